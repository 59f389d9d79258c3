"""The one loop that runs every recipe's stages.

Each step's batch and noise depend only on (seed, stage, step), so a checkpoint needs no generator's state, and a
resumed run repeats an unbroken one.
"""

import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager

import torch
from torch import Tensor

from daren import ranks
from daren.checkpoint import Checkpoint
from daren.config import Runtime, Stage
from daren.evaluation.validation import Validation
from daren.memory import keep_freed_memory
from daren.migration import without_unbuilt_parts
from daren.run import Run
from daren.training.feed import Feed
from daren.training.forecast import Forecast
from daren.training.journal import Journal
from daren.training.step import Step
from daren.training.stopping import stop_request
from rpmgen.errors import UserError
from rpmgen.progress import progress
from rpmgen.store.reader import Store

# Knuth's multiplicative hash, which keeps the seeds of different stages far apart.
SEED_STRIDE = 2654435761
SHOWN_IN_BAR = ("reconstruction", "accuracy", "val_accuracy")


class Loop:
    """Trains `run` from the checkpoint `start` to the end of its recipe."""

    def __init__(self, run: Run, store: Store, device: torch.device, start: Checkpoint) -> None:
        self._run = run
        self._store = store
        self._device = device
        self._recipe = run.config.recipe
        self._runtime = self._recipe.read(Runtime)
        self._model = run.model(device, start)
        self._start = without_unbuilt_parts(start, self._model)
        self._is_first_rank = ranks.index() == 0
        self._validation = Validation(store, self._model.reads) if "val" in store.manifest.splits else None
        self._feed = Feed(store, run.config, self._model, device)
        self._forecast = Forecast(run.config, self._model, self._feed, device)
        self._journal: Journal | None = None
        self._clock_zero = time.monotonic() - start.seconds
        self._saved_at = time.monotonic()
        self._saved_step = start.step

    def run(self) -> None:
        cards = [self._device.index] if self._device.type == "cuda" else []
        if not cards:
            keep_freed_memory()
        with ExitStack() as stack:
            if self._is_first_rank:
                self._journal = stack.enter_context(closing(Journal(self._run, self._start.step)))
            stack.enter_context(_cudnn_benchmark())
            stack.enter_context(torch.random.fork_rng(cards))
            stack.enter_context(closing(self._feed))
            for index, stage in enumerate(self._recipe.stages):
                already_done = max(0, self._start.step - self._recipe.stage_starts[index])
                if already_done < stage.steps:
                    self._run_stage(index, already_done, self._begin_stage(index, already_done))

    def _begin_stage(self, index: int, already_done: int) -> Step:
        stage = self._recipe.stages[index]
        self._model.enter(stage)
        self._feed.enter(index)
        if not already_done:
            generator = self._seed_noise(index, step=-1)
            self._model.start_stage(stage, self._store, generator.initial_seed())
            ranks.follow_first(self._model)
            self._model.enter(stage)
        step = Step(self._model, stage, self._device)
        if already_done:
            step.restore(self._start.optimizer)
        return step

    def _run_stage(self, index: int, already_done: int, step: Step) -> None:
        stage = self._recipe.stages[index]
        validated_steps = _validated_steps(stage, self._runtime.validations)
        totals = _Totals()
        title = stage.name if self._is_first_rank else None
        with stop_request() as stop, progress(title, stage.steps, " steps", already_done) as bar:
            for number in range(already_done, stage.steps):
                self._seed_noise(index, number)
                totals.add(step(self._feed[number], number))
                bar.update()

                done = number + 1
                run_step = self._recipe.stage_starts[index] + done
                stopping = stop.is_set()
                must_save = stopping or done == stage.steps
                logs = must_save or done in validated_steps or done % self._runtime.log_every == 0
                saves = must_save or self._checkpoint_is_due(logs)

                if logs or saves:
                    self._require_finite([totals.sums], run_step)
                if logs:
                    entry = totals.take_means()
                    if done in validated_steps:
                        entry |= self._validate(stage)
                    bar.set_postfix({key: f"{entry[key]:.3g}" for key in SHOWN_IN_BAR if key in entry}, refresh=False)
                    self._record(run_step, stage.name, self._feed.epoch(done), entry)
                if saves and self._is_first_rank:
                    # The next stage has a fresh optimizer. The last stage keeps its own, so that it can be lengthened.
                    hands_over = done == stage.steps and run_step < self._recipe.steps
                    self._save(run_step, optimizer={} if hands_over else step.state())
                if stopping:
                    break
                self._forecast.note_step(index, done - already_done, stage.steps - done, self._seconds())

    def _seconds(self) -> float:
        """Of training, over all the times that the run was resumed."""
        return time.monotonic() - self._clock_zero

    def _checkpoint_is_due(self, all_ranks_report: bool) -> bool:
        """Ranks' clocks differ, so with several a checkpoint waits for a step at which all of them report."""
        if ranks.count() > 1 and not all_ranks_report:
            return False
        return time.monotonic() - self._saved_at >= self._runtime.checkpoint_seconds

    def _seed_noise(self, stage_index: int, step: int) -> torch.Generator:
        on_cuda = self._device.type == "cuda"
        generator = torch.cuda.default_generators[self._device.index] if on_cuda else torch.default_generator
        stage_seed = zlib.crc32(f"{self._run.config.seed} {stage_index}".encode())
        return generator.manual_seed(stage_seed * SEED_STRIDE + step + 1)

    def _validate(self, stage: Stage) -> dict[str, float]:
        if not (self._validation and self._is_first_rank):
            return {}
        accuracy = self._validation.accuracy(self._model.eval(), self._device)
        self._model.enter(stage)
        return {"val_accuracy": accuracy}

    def _record(self, step: int, stage: str, epoch: float, values: dict[str, float]) -> None:
        if self._journal:
            seconds = round(self._seconds(), 2)
            self._journal.write({"step": step, "stage": stage, "epoch": round(epoch, 4), "seconds": seconds, **values})

    def _save(self, step: int, optimizer: dict[str, Tensor]) -> None:
        weights = self._model.state_dict()
        self._require_finite([*weights.values(), *optimizer.values()], step)
        self._run.save(Checkpoint(step, self._seconds(), weights, optimizer))
        self._saved_at = time.monotonic()
        self._saved_step = step

    def _require_finite(self, tensors: Iterable[Tensor], step: int) -> None:
        if not all(tensor.isfinite().all() for tensor in tensors):
            raise UserError(
                f"The loss or a weight was no longer finite by step {step}. The checkpoint of step {self._saved_step} "
                f"in {self._run.folder} is kept. Start a new run with a lower learning_rate or lower loss weights."
            )


def _validated_steps(stage: Stage, validations: int) -> set[int]:
    """Evenly spaced, and ending with the stage."""
    if not stage.reason:
        return set()
    count = min(validations, stage.steps)
    return {stage.steps * part // count for part in range(1, count + 1)}


class _Totals:
    """Adds up losses on the device, so that steps between two log entries never wait for it."""

    def __init__(self) -> None:
        self.sums = torch.zeros(())
        self._names: list[str] = []
        self._count = 0

    def add(self, losses: dict[str, Tensor]) -> None:
        values = torch.stack(list(losses.values()))
        self.sums = self.sums + values if self._count else values
        self._names = list(losses)
        self._count += 1

    def take_means(self) -> dict[str, float]:
        """Over the steps since the last call, and over the ranks."""
        means = self.sums / self._count
        self._count = 0
        ranks.average([means])
        return dict(zip(self._names, means.tolist(), strict=True))


@contextmanager
def _cudnn_benchmark() -> Iterator[None]:
    """Lets cuDNN time its algorithms, unless the caller wants repeatable ones. `cudnn.flags` would reset the rest."""
    cudnn = torch.backends.cudnn
    before = cudnn.benchmark
    if not (cudnn.deterministic or torch.are_deterministic_algorithms_enabled()):
        cudnn.benchmark = True
    try:
        yield
    finally:
        cudnn.benchmark = before
