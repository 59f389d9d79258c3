"""A run's log, as JSON lines and as TensorBoard events."""

import time

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from daren.run import Run, log_line
from rpmgen.files import write_whole


class Journal:
    """Starts from the entries up to `step`: those after a checkpoint are about to be made again."""

    def __init__(self, run: Run, step: int) -> None:
        entries = [entry for entry in run.log() if entry["step"] <= step]
        write_whole(run.log_file, "".join(map(log_line, entries)).encode())
        (run.folder / "tensorboard").mkdir(exist_ok=True)
        self._lines = run.log_file.open("a")
        # Written in this thread, where a full disk is an ordinary error; TensorBoard's own writer hangs on one.
        self._events = RecordWriter((run.folder / "tensorboard" / "events.out.tfevents.daren").open("wb"))
        self._events.write(Event(wall_time=time.time(), file_version="brain.Event:2").SerializeToString())
        for entry in entries:
            self._plot(entry)

    def write(self, entry: dict[str, float | str]) -> None:
        self._lines.write(log_line(entry))
        self._lines.flush()
        self._plot(entry)

    def close(self) -> None:
        self._lines.close()
        self._events.close()

    def _plot(self, entry: dict[str, float | str]) -> None:
        values = [Summary.Value(tag=k, simple_value=v) for k, v in entry.items() if k not in ("step", "stage")]
        event = Event(wall_time=time.time(), step=entry["step"], summary=Summary(value=values))
        self._events.write(event.SerializeToString())
        self._events.flush()
