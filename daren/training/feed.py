"""The batches of one stage."""

from functools import partial

import torch

from daren.batch import StepInput
from daren.config import Stage
from daren.data.loader import GridLoader, PuzzleLoader
from daren.evaluation.predict import encode_rows
from daren.models.model import Model
from daren.run import RunConfig
from rpmgen.puzzles import CONTEXT_PANELS
from rpmgen.store.reader import Store


class Feed:
    """`feed[step]` is a step's input; steps count from the stage's start."""

    def __init__(self, store: Store, config: RunConfig, index: int, model: Model, device: torch.device) -> None:
        recipe = config.recipe
        self._stage, self._device = recipe.stages[index], device
        self._puzzles = self._grid = None
        seed, budget = (config.seed, index), config.memory_gb
        if self._stage.needs_puzzles:
            encodes_once = self._stage.freeze_encoder and _codes_are_reused(store, self._stage, recipe.batch_size)
            self._puzzles = PuzzleLoader(
                store,
                batch_size=recipe.batch_size,
                seed=seed,
                device=device,
                memory_gb=budget,
                array=model.reads,
                encode=partial(encode_rows, model, device=device) if encodes_once else None,
            )
        if self._stage.autoencode == "grid":
            self._grid = GridLoader(
                store,
                batch_size=recipe.grid_batch_size or recipe.batch_size,
                seed=seed,
                device=device,
                memory_gb=budget,
            )

    def __getitem__(self, step: int) -> StepInput:
        progress = torch.full((), step / max(1, self._stage.steps - 1), device=self._device)
        return StepInput(
            self._puzzles[step] if self._puzzles else None, self._grid[step] if self._grid else None, progress
        )

    def epoch(self, step: int) -> float:
        loader = self._puzzles or self._grid
        return loader.epoch(step) if loader else 0

    def close(self) -> None:
        for loader in filter(None, (self._puzzles, self._grid)):
            loader.close()


def _codes_are_reused(store: Store, stage: Stage, batch_size: int) -> bool:
    """Whether the stage needs no pixels, and draws more panels than the store has."""
    drawn = stage.steps * batch_size * (CONTEXT_PANELS + store.choice_count("train"))
    return stage.autoencode in ("nothing", "grid") and drawn > store.record("panels").shape[0]
