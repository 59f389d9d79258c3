"""What every format shares: cutting the puzzles into batches for workers, and reading a batch's pixels."""

import math
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import numpy as np

from rpmgen.destination import RESULT, FolderDestination
from rpmgen.family import Family, family_class_of
from rpmgen.progress import progress
from rpmgen.puzzles import CONTEXT_PANELS, Puzzles
from rpmgen.sheets import picture
from rpmgen.store.hashes import HASHED_RUN
from rpmgen.store.reader import Store
from rpmgen.workers import start_workers

Result = TypeVar("Result")
Run = tuple[str, int, int]
"""A split, and the numbers at which some of its puzzles start and stop."""

# What a worker holds at once. A longer batch shares more panels, which are resized only once.
BATCH_BYTES = 128 * 2**20
MAX_BATCH_PUZZLES = 2048
RESIZED_BYTES = 160 * 2**20
REDRAWN_BYTES = 32 * 2**20
# With fewer, starting a process takes longer than it saves.
MIN_PUZZLES_PER_WORKER = 500
# Decoding `panels` more often than this costs more than one decoded copy on disk.
MAX_PASSES = 3


@dataclass(frozen=True)
class _Bank:
    """A temporary file with the raw pixels of some `rows` of `panels`, which ascend."""

    file: Path
    rows: np.ndarray


@dataclass(frozen=True)
class Batch:
    """Consecutive puzzles of one split, from its puzzle number `start`."""

    store: Store
    family_class: type[Family]
    split: str
    start: int
    puzzles: Puzzles
    size: int | None
    read: Callable[[], np.ndarray]
    """Gives the stored pixels of the puzzles' distinct panels, in ascending order of row."""

    @cached_property
    def family(self) -> Family:
        return self.family_class.of(self.store)

    def pixels(self) -> Iterator[list[np.ndarray]]:
        """For each puzzle in turn, its panels as uint8 (H, W, C): drawn afresh at `size` if the family can do that."""
        rows = self.puzzles.panels
        height, width, channels = self.store.panel_shape
        if self.size is None or self.size == height == width:
            return self._stored(lambda panel: panel)
        if self.family.redraw(rows[0, :1], self.size) is None:
            return self._stored(self._resized, capacity=RESIZED_BYTES // (self.size**2 * channels))
        return self._redrawn(self.size)

    def _stored(self, convert: Callable[[np.ndarray], np.ndarray], capacity: int | None = None) -> Iterator[list]:
        """Puzzles may share panels, so each is read once, and converted once while `capacity` of them are kept."""
        rows = self.puzzles.panels
        _, positions = np.unique(rows, return_inverse=True)
        stored = self.read()
        converted = lru_cache(capacity)(lambda position: convert(stored[position]))
        for puzzle in positions.reshape(len(rows), -1).tolist():
            yield [converted(position) for position in puzzle]

    def _resized(self, panel: np.ndarray) -> np.ndarray:
        assert self.size is not None
        return np.atleast_3d(np.asarray(picture(panel).resize((self.size, self.size))))

    def _redrawn(self, size: int) -> Iterator[list[np.ndarray]]:
        rows = self.puzzles.panels
        step = max(1, REDRAWN_BYTES // (rows.shape[1] * size**2))
        for start in range(0, len(rows), step):
            part = rows[start : start + step]
            drawn = self.family.redraw(part.ravel(), size)
            assert drawn is not None, "A family that redraws one panel at a size must redraw all."
            yield from map(list, drawn.reshape(*part.shape, *drawn.shape[1:]))


@dataclass(frozen=True)
class Job:
    """A checked request for an export."""

    store: Store
    counts: dict[str, int]
    """How many puzzles to take from the start of each split."""
    size: int | None
    workers: int | None

    def map(
        self, function: Callable[[Batch], Result], scratch: Path | None = None
    ) -> Generator[tuple[str, Result], None, None]:
        """For each batch in order, its split and what `function` makes of it on a worker.

        Close the result if it may be left early, so that the workers stop before their files are cleared.

        Args:
            scratch: The folder to hold temporary files; by default the system's.
        """
        total = sum(self.counts.values())
        with (
            TemporaryDirectory(dir=scratch) as temporary,
            start_workers(self.workers, most=total // MIN_PUZZLES_PER_WORKER) as workers,
        ):
            runs = list(self._runs(workers.count))
            bank = self._gather(runs, Path(temporary) / "panels", workers.count)
            batches = (self._batch(run, bank) for run in runs)
            with progress("Exporting", total, " puzzles") as bar:
                for (split, start, stop), result in zip(runs, workers.map(function, batches), strict=True):
                    yield split, result
                    bar.update(stop - start)

    def _runs(self, worker_count: int) -> Iterator[Run]:
        """Equal runs, as long as memory allows, of which each worker gets the same number."""
        for split, count in self.counts.items():
            puzzle_bytes = (CONTEXT_PANELS + self.store.choice_count(split)) * self.store.record("panels").row_bytes
            longest = min(max(1, BATCH_BYTES // puzzle_bytes), MAX_BATCH_PUZZLES)
            rounds = math.ceil(count / (longest * worker_count))
            length = math.ceil(count / (rounds * worker_count))
            for start in range(0, count, length):
                yield split, start, min(start + length, count)

    def _gather(self, runs: list[Run], file: Path, threads: int) -> _Bank | None:
        """Where the runs would decode the same shards again and again, decode the panels that they use once."""
        record = self.store.record("panels")
        shards_of_first_run = len(np.unique(self.store.puzzles(*runs[0]).panels // record.shard_rows))
        if shards_of_first_run * len(runs) <= MAX_PASSES * len(record.shards):
            return None
        is_used = np.zeros(record.shape[0], bool)
        for split, count in self.counts.items():
            for start in range(0, count, HASHED_RUN):
                is_used[self.store.puzzles(split, start, min(start + HASHED_RUN, count)).panels] = True
        rows = np.flatnonzero(is_used)
        with file.open("wb") as output, progress("Gathering panels", len(rows), " panels") as bar:
            for _, panels in self.store.pieces("panels", rows, threads):
                output.write(panels.data)
                bar.update(len(panels))
        return _Bank(file, rows)

    def _batch(self, run: Run, bank: _Bank | None) -> Batch:
        split, start, _ = run
        puzzles = self.store.puzzles(*run)
        if bank is None:
            read = partial(self.store.take, "panels", np.unique(puzzles.panels))
        else:
            positions = np.searchsorted(bank.rows, np.unique(puzzles.panels))
            read = partial(_read_bank, bank.file, self.store.panel_shape, positions)
        return Batch(self.store, family_class_of(self.store), split, start, puzzles, self.size, read)


def _read_bank(file: Path, panel_shape: tuple[int, int, int], positions: np.ndarray) -> np.ndarray:
    panels = np.empty((len(positions), *panel_shape), np.uint8)
    with file.open("rb", buffering=0) as bank:
        for panel, position in zip(panels, positions.tolist(), strict=True):
            bank.seek(position * panel.nbytes)
            bank.readinto(panel.data)
    return panels


@contextmanager
def new_folder(out: Path) -> Iterator[Path]:
    """An empty folder, which becomes `out` if the block succeeds. An export replaces nothing."""
    destination = FolderDestination(out, "an export")
    with destination.staging("export", resume=False) as work:
        (work / RESULT).mkdir()
        yield work / RESULT
        destination.publish()
