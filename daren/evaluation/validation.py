"""Scoring a model while it trains."""

import torch
from torch import Tensor

from daren.data.bank import read_rows, renumbered
from daren.evaluation.predict import choose, encode_rows
from daren.hardware import CPU
from daren.models.model import Model, PanelModel
from daren.precision import true_float32
from rpmgen.store.reader import Store

VALIDATION_PUZZLES = 1000


class Validation:
    """The start of `val`, read once and kept in memory."""

    def __init__(self, store: Store, array: str) -> None:
        self._store = store
        self._array = array
        self._puzzles = store.puzzles("val", 0, VALIDATION_PUZZLES)
        self._rows, self._members = renumbered(self._puzzles.panels)
        self._panels: Tensor | None = None

    @true_float32()
    def accuracy(self, model: Model, device: torch.device) -> float:
        if self._panels is None:
            self._panels = read_rows(self._store, self._array, self._rows, CPU)
        held = encode_rows(model, self._panels, device) if isinstance(model, PanelModel) else self._panels.to(device)
        return float((choose(model, held, self._members) == self._puzzles.answer).mean())
