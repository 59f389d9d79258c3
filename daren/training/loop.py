"""The one loop that runs every recipe's stages.

Each step's batch and noise depend only on (seed, stage, step), so a checkpoint needs no generator's state, and a
resumed run repeats an unbroken one.
"""

import signal
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

import torch
from torch import Tensor

from daren import ranks
from daren.checkpoint import Checkpoint
from daren.evaluation.predict import Validation
from daren.run import Run
from daren.training.feed import Feed
from daren.training.journal import Journal
from daren.training.step import Step
from rpmgen.errors import UserError
from rpmgen.progress import progress
from rpmgen.store.reader import Store


class Loop:
    def __init__(self, run: Run, store: Store, device: torch.device, start: Checkpoint) -> None:
        self._run, self._store, self._device, self._start = run, store, device, start
        self._recipe, self._model = run.config.recipe, run.model(device, start)
        self._leads = ranks.index() == 0
        self._generator = (
            torch.cuda.default_generators[device.index] if device.type == "cuda" else torch.default_generator
        )
        self._validation = Validation(store, self._model.reads) if "val" in store.manifest.splits else None
        self._clock_zero, self._saved_at, self._saved_step = (
            time.monotonic() - start.seconds,
            time.monotonic(),
            start.step,
        )
        self._journal: Journal | None = None

    def run(self) -> None:
        with ExitStack() as stack:
            if self._leads:
                self._journal = stack.enter_context(closing(Journal(self._run, self._start.step)))
            stack.enter_context(torch.backends.cudnn.flags(enabled=True, benchmark=True))
            stack.enter_context(torch.random.fork_rng([self._device.index] if self._device.type == "cuda" else []))
            feed = stack.enter_context(closing(Feed(self._store, self._run.config, self._model, self._device)))
            for index, (stage, first) in enumerate(zip(self._recipe.stages, self._recipe.stage_starts, strict=True)):
                if stage.steps and self._start.step < first + stage.steps:
                    self._model.enter(stage)
                    feed.enter(index)
                    self._run_stage(index, first, feed)

    def _run_stage(self, index: int, first: int, feed: Feed) -> None:
        recipe, stage, model = self._recipe, self._recipe.stages[index], self._model
        begin = max(0, self._start.step - first)
        feed[begin]  # Loads the data before the bar starts.
        if not begin:
            self._seed(index, -1)
            model.start_stage(stage, self._store, self._generator.initial_seed())
            ranks.follow_first(model)
            model.enter(stage)
        step = Step(model, stage, self._device)
        step.restore(self._start.optimizer if begin else {})
        validated = {
            stage.steps * (part + 1) // recipe.validations for part in range(min(recipe.validations, stage.steps))
        }
        totals = _Totals()
        with (
            _stop_request() as stop,
            progress(stage.name if self._leads else None, stage.steps, " steps", begin) as bar,
        ):
            for done in range(begin + 1, stage.steps + 1):
                self._seed(index, done - 1)
                totals.add(step(feed[done - 1], done - 1))
                bar.update()
                last, stopping = done == stage.steps, stop.is_set()
                validates = stage.reason and done in validated
                logs = last or stopping or validates or done % recipe.log_every == 0
                # Ranks' clocks differ, so with several a checkpoint waits for a step at which all of them report.
                due = time.monotonic() - self._saved_at >= recipe.checkpoint_seconds and (logs or ranks.count() == 1)
                if logs or due:
                    self._require_finite([totals.sums], first + done)
                if logs:
                    entry = totals.take() | (self._validate(index) if validates else {})
                    bar.set_postfix({k: f"{v:.3g}" for k, v in entry.items() if k in SHOWN}, refresh=False)
                    self._record(first + done, stage.name, feed.epoch(done), entry)
                if self._leads and (last or stopping or due):
                    self._save(first + done, {} if last else step.state())
                if stopping:
                    raise KeyboardInterrupt

    def _seed(self, index: int, step: int) -> None:
        self._generator.manual_seed(zlib.crc32(f"{self._run.config.seed} {index}".encode()) * 2654435761 + step + 1)

    def _validate(self, index: int) -> dict[str, float]:
        if not (self._validation and self._leads):
            return {}
        accuracy = self._validation.accuracy(self._model.eval(), self._device)
        self._model.enter(self._recipe.stages[index])
        return {"val_accuracy": accuracy}

    def _record(self, step: int, stage: str, epoch: float, values: dict[str, float]) -> None:
        if self._journal:
            seconds = round(time.monotonic() - self._clock_zero, 2)
            self._journal.write({"step": step, "stage": stage, "epoch": round(epoch, 4), "seconds": seconds, **values})

    def _save(self, step: int, optimizer: dict[str, Tensor]) -> None:
        weights = self._model.state_dict()
        self._require_finite([*weights.values(), *optimizer.values()], step)
        self._run.save(Checkpoint(step, time.monotonic() - self._clock_zero, weights, optimizer))
        self._saved_at, self._saved_step = time.monotonic(), step

    def _require_finite(self, tensors: list[Tensor], step: int) -> None:
        if not all(tensor.isfinite().all() for tensor in tensors):
            raise UserError(
                f"The loss or a weight was no longer finite by step {step}. The checkpoint of step {self._saved_step} "
                f"in {self._run.folder} is kept. Start a new run with a lower learning_rate or lower loss weights."
            )


SHOWN = ("reconstruction", "accuracy", "val_accuracy")


class _Totals:
    """Adds up losses on the device, so that steps between two log entries never wait for it."""

    def __init__(self) -> None:
        self.sums, self._names, self._count = torch.zeros(()), [""], 0

    def add(self, losses: dict[str, Tensor]) -> None:
        values = torch.stack(list(losses.values()))
        self.sums, self._names, self._count = (
            self.sums + values if self._count else values,
            list(losses),
            self._count + 1,
        )

    def take(self) -> dict[str, float]:
        means, self._count = self.sums / self._count, 0
        ranks.average([means])
        return dict(zip(self._names, means.tolist(), strict=True))


@contextmanager
def _stop_request() -> Iterator[threading.Event]:
    """Lets Ctrl-C, or a cluster's SIGTERM, finish the step and save it. Ranks could not agree on a step in time."""
    stop = threading.Event()
    can_listen = threading.current_thread() is threading.main_thread() and ranks.count() == 1
    numbers = [n for n in (signal.SIGINT, signal.SIGTERM) if can_listen and signal.getsignal(n) != signal.SIG_IGN]
    previous = {number: signal.signal(number, lambda *_: stop.set()) for number in numbers}
    try:
        yield stop
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
