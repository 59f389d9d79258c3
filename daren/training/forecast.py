"""Says after a few steps how long the whole run will take.

The stage under way is timed as it runs. A later one can cost ten times as much, so it is timed on a scratch model.
"""

import logging
import time

import torch
from tqdm import tqdm

from daren import ranks
from daren.config import Stage
from daren.models.build import build_model
from daren.models.model import Model
from daren.recipes import RECIPES
from daren.run_config import RunConfig
from daren.training.feed import Feed
from daren.training.step import STEPS_BEFORE_CAPTURE, Step

log = logging.getLogger(__name__)

# The first steps choose kernels and capture a graph.
UNTIMED_STEPS = STEPS_BEFORE_CAPTURE + 2
TIMED_STEPS = 10
TRIAL_STEPS = 3
MINUTE = 60
HOUR = 3600
LONG_SECONDS = 2 * HOUR


class Forecast:
    """Reports once in each stage. It counts steps alone, not validation or what a model does between stages."""

    def __init__(self, config: RunConfig, model: Model, feed: Feed, device: torch.device) -> None:
        self._config = config
        self._model = model
        self._feed = feed
        self._device = device
        self._timed_from = 0.0
        self._trial_seconds: dict[str, float | None] = {}
        self._has_advised = False

    def note_step(self, index: int, steps_run: int, steps_left: int, seconds_spent: float) -> None:
        """`steps_run` counts this process's steps of the stage `index`; `seconds_spent` is the whole run's."""
        if steps_run == UNTIMED_STEPS:
            self._timed_from = self._now()
        if steps_run != UNTIMED_STEPS + TIMED_STEPS:
            return
        step_seconds = (self._now() - self._timed_from) / TIMED_STEPS
        current, *later = self._config.recipe.stages[index:]
        seconds_left = {current.name: steps_left * step_seconds}
        for stage in later:
            if stage.steps:
                seconds_left[stage.name] = stage.steps * (self._step_seconds(stage) or step_seconds)
        if ranks.index() == 0:
            with tqdm.external_write_mode():  # Takes the progress bar off its line meanwhile.
                self._report(seconds_spent, seconds_left)

    def _report(self, seconds_spent: float, seconds_left: dict[str, float]) -> None:
        all_left = sum(seconds_left.values())
        by_stage = ", ".join(f"{name} {duration(seconds)}" for name, seconds in seconds_left.items())
        log.info(f"Expected time for the whole run: about {duration(seconds_spent + all_left)}. To come: {by_stage}.")
        if self._device.type == "cpu" and all_left > LONG_SECONDS and not self._has_advised:
            self._has_advised = True
            log.warning(f"That is long on a CPU. {_shorter_way(self._config.recipe.name)}")

    def _step_seconds(self, stage: Stage) -> float | None:
        if stage.name not in self._trial_seconds:
            try:
                self._trial_seconds[stage.name] = self._trial(stage)
            except Exception as error:  # A model may need its `start_stage` first, and a forecast must not end a run.
                log.warning(f"The stage '{stage.name}' could not be timed, and counts at the present pace: {error}")
                self._trial_seconds[stage.name] = None
        return self._trial_seconds[stage.name]

    def _trial(self, stage: Stage) -> float:
        """The fastest of a few eager steps."""
        recipe = self._config.recipe.with_settings({"cuda_graph": False})
        scratch = build_model(recipe, self._config.shape).to(self._device)
        scratch.load_state_dict(self._model.state_dict())
        scratch.enter(stage)
        given = self._feed.specimen(stage, scratch)
        step = Step(scratch, stage, self._device)
        seconds = []
        for _ in range(TRIAL_STEPS):
            start = self._now()
            step(given, 0)
            seconds.append(self._now() - start)
        return min(seconds)

    def _now(self) -> float:
        if self._device.type == "cuda":
            torch.cuda.synchronize(self._device)
        return time.perf_counter()


def duration(seconds: float) -> str:
    if seconds < 2 * MINUTE:
        return f"{seconds:.0f} s"
    if seconds < 2 * HOUR:
        return f"{seconds / MINUTE:.0f} minutes"
    return f"{seconds / HOUR:,.1f} hours"


def _shorter_way(recipe_name: str) -> str:
    quick = f"{recipe_name}-quick"
    if quick in RECIPES:
        return f"`recipe={quick!r}` trains the same networks on a schedule made for one."
    return "A new run with fewer `steps=`, or on a GPU, would end sooner."
