"""The batches of each stage."""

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
    """After `enter`, `feed[step]` is a step's input; steps count from the stage's start."""

    def __init__(self, store: Store, config: RunConfig, model: Model, device: torch.device) -> None:
        self._store, self._config, self._model, self._device = store, config, model, device
        self._puzzles: PuzzleLoader | None = None
        self._grid: GridLoader | None = None
        self._holds: tuple[bool, bool] | None = None

    def enter(self, index: int) -> None:
        """Pictures stay loaded if this stage reads what the last one did."""
        recipe, store, model, device = self._config.recipe, self._store, self._model, self._device
        self._stage = stage = recipe.stages[index]
        encodes_once = stage.freeze_encoder and _codes_are_reused(store, stage, recipe.batch_size)
        needs, seed = (stage.needs_puzzles, stage.autoencode == "grid"), (self._config.seed, index)
        if needs == self._holds and not encodes_once:
            for loader in filter(None, (self._puzzles, self._grid)):
                loader.reshuffle(seed)
            return
        self.close()
        self._holds, budget = None if encodes_once else needs, self._config.memory_gb
        if stage.needs_puzzles:
            self._puzzles = PuzzleLoader(
                store,
                batch_size=recipe.batch_size,
                seed=seed,
                device=device,
                memory_gb=budget,
                array=model.reads,
                encode=partial(encode_rows, model, device=device) if encodes_once else None,
            )
        if stage.autoencode == "grid":
            batch_size = recipe.grid_batch_size or recipe.batch_size
            self._grid = GridLoader(store, batch_size=batch_size, seed=seed, device=device, memory_gb=budget)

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
        self._puzzles = self._grid = None


def _codes_are_reused(store: Store, stage: Stage, batch_size: int) -> bool:
    """Whether the stage needs no pixels, and draws more panels than the store has."""
    drawn = stage.steps * batch_size * (CONTEXT_PANELS + store.choice_count("train"))
    return stage.autoencode in ("nothing", "grid") and drawn > store.record("panels").shape[0]
