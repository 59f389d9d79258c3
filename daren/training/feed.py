"""The batches of each stage."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch

from daren import ranks
from daren.batch import PuzzleBatch, StepInput
from daren.config import Batches, GridBatches, Stage
from daren.data.bank import as_tensor
from daren.data.loader import GridLoader, PuzzleLoader
from daren.evaluation.predict import encode_rows
from daren.models.model import Model, PanelModel
from daren.run_config import RunConfig
from rpmgen.puzzles import CONTEXT_PANELS
from rpmgen.store.reader import Store

SPECIMEN_PUZZLES = 4


@dataclass(frozen=True)
class _Needs:
    puzzles: int
    """In a batch; 0 for none."""
    grid: bool
    codes: bool
    """Whether the puzzles' panels are encoded once, by a frozen encoder."""


class Feed:
    """After `enter`, `feed[step]` is a step's input; steps count from the stage's start."""

    def __init__(self, store: Store, config: RunConfig, model: Model, device: torch.device) -> None:
        self._store = store
        self._config = config
        self._model = model
        self._device = device
        self._batch_size = config.recipe.read(Batches).batch_size
        self._grid_batch_size = config.recipe.read(GridBatches).grid_batch_size or self._batch_size
        self._puzzles: PuzzleLoader | None = None
        self._grid: GridLoader | None = None
        self._loaded: _Needs | None = None

    def enter(self, index: int) -> None:
        """Pictures stay loaded if this stage reads what the last one did. Codes do not: the encoder may have moved."""
        self._stage = self._config.recipe.stages[index]
        puzzles = self._batch_size * self._stage.batch_factor if self._stage.needs_puzzles else 0
        needs = _Needs(puzzles, self._stage.needs_grid, self._reuses_codes(self._stage))
        seed = (self._config.seed, index)
        if needs == self._loaded and not needs.codes:
            for loader in self._loaders():
                loader.reshuffle(seed)
        else:
            self.close()
            self._load(needs, seed)

    def __getitem__(self, step: int) -> StepInput:
        return StepInput(
            puzzles=None if self._puzzles is None else self._puzzles[step],
            pictures=None if self._grid is None else self._grid[step],
            progress=torch.full((), step / max(1, self._stage.steps - 1), device=self._device),
        )

    def specimen(self, stage: Stage, model: Model) -> StepInput:
        """An input with the shapes of any stage's, made of a few training puzzles, without loading its data."""
        few = self._store.puzzles("train", 0, SPECIMEN_PUZZLES)
        panels = self._store.take(model.reads, few.panels)

        def repeated(values: np.ndarray, count: int) -> torch.Tensor:
            return ranks.share(as_tensor(values[np.arange(count) % len(values)])).to(self._device)

        puzzles = None
        if stage.needs_puzzles:
            size = self._batch_size * stage.batch_factor
            labels = {name: repeated(values, size) for name, values in few.labels.items()}
            inputs = repeated(panels, size)
            encoded = self._reuses_codes(stage)
            if encoded:
                inputs = self._encode(model, inputs.flatten(0, 1)).unflatten(0, inputs.shape[:2])
            answer = repeated(few.answer, size).long()
            puzzles = PuzzleBatch(inputs, answer, labels, encoded, rows=repeated(few.panels, size))
        pictures = repeated(np.concatenate(panels), self._grid_batch_size) if stage.needs_grid else None
        return StepInput(puzzles, pictures, torch.zeros((), device=self._device))

    def epoch(self, step: int) -> float:
        """Of the puzzles, if the stage has any."""
        return self._loaders()[0].epoch(step)

    def close(self) -> None:
        for loader in self._loaders():
            loader.close()
        self._puzzles = None
        self._grid = None
        self._loaded = None

    def _load(self, needs: _Needs, seed: tuple[int, int]) -> None:
        if needs.puzzles:
            self._puzzles = PuzzleLoader(
                self._store,
                batch_size=needs.puzzles,
                seed=seed,
                device=self._device,
                memory_gb=self._config.recipe.memory_gb,
                host_gb=self._config.memory_gb,
                array=self._model.reads,
                encode=partial(self._encode, self._model) if needs.codes else None,
            )
        if needs.grid:
            self._grid = GridLoader(
                self._store,
                batch_size=self._grid_batch_size,
                seed=seed,
                device=self._device,
                memory_gb=self._config.recipe.memory_gb,
                host_gb=self._config.memory_gb,
            )
        self._loaded = needs

    def _encode(self, model: Model, panels: torch.Tensor) -> torch.Tensor:
        assert isinstance(model, PanelModel), "`check_stage` lets no other model freeze an encoder"
        return encode_rows(model, panels, self._device)

    def _loaders(self) -> list[PuzzleLoader | GridLoader]:
        return [loader for loader in (self._puzzles, self._grid) if loader is not None]

    def _reuses_codes(self, stage: Stage) -> bool:
        """Whether the encoder is frozen, no puzzle's pixels are needed, and the stage meets panels more than once."""
        if not stage.freeze_encoder or stage.reconstructs - {"grid"}:
            return False
        puzzles = stage.steps * self._batch_size * stage.batch_factor
        drawn = puzzles * (CONTEXT_PANELS + self._store.choice_count("train"))
        return drawn > self._store.record("panels").shape[0]
