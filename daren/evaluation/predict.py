"""Solving a store's puzzles with a model, in float32. Each different panel is encoded once."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from daren.data.bank import as_tensor, read_rows, renumbered
from daren.models.model import Model
from rpmgen.progress import progress
from rpmgen.puzzles import Puzzles
from rpmgen.store.reader import Store

PANELS_AT_ONCE = 1024
PUZZLES_AT_ONCE = {"cpu": 256, "cuda": 4096}
MAX_CODE_BYTES = 2**30
VALIDATION_PUZZLES = 1000


@torch.no_grad()
def encode_rows(model: Model, panels: Tensor, device: torch.device, batch_size: int = PANELS_AT_ONCE) -> Tensor:
    return torch.cat([model.encode(part.to(device)) for part in panels.split(batch_size)])


def encode_stored(
    model: Model,
    store: Store,
    array: str,
    rows: np.ndarray,
    device: torch.device,
    title: str | None = "Encoding panels",
) -> Tensor:
    """The codes of ascending rows of a store's array."""
    return read_rows(store, array, rows, device, partial(encode_rows, model, device=device), title)


def predict(model: Model, store: Store, puzzles: Puzzles, device: torch.device) -> np.ndarray:
    """The choice that the model prefers in each puzzle."""
    panels = puzzles.panels
    code_bytes = encode_rows(model, as_tensor(store.read(model.reads, 0, 1)), device).nbytes
    # Only where panels are not shared, as in PGM, can their codes outgrow memory; parts then lose nothing.
    parts = -(-min(panels.size, store.record(model.reads).shape[0]) * code_bytes // MAX_CODE_BYTES)
    choices = []
    for part in np.array_split(panels, parts):
        rows, members = renumbered(part)
        codes = encode_stored(model, store, model.reads, rows, device)
        choices.append(_choose(model, codes, members, "Solving"))
    return np.concatenate(choices)


class Validation:
    """The start of `val`, kept in memory for scoring during training."""

    def __init__(self, store: Store, array: str) -> None:
        self._store, self._array = store, array
        self._puzzles = store.puzzles("val", 0, VALIDATION_PUZZLES)
        self._rows, self._members = renumbered(self._puzzles.panels)
        self._panels: Tensor | None = None

    def accuracy(self, model: Model, device: torch.device) -> float:
        if self._panels is None:
            self._panels = read_rows(self._store, self._array, self._rows, torch.device("cpu"))
        chosen = _choose(model, encode_rows(model, self._panels, device), self._members)
        return float((chosen == self._puzzles.answer).mean())


@torch.no_grad()
def _choose(model: Model, codes: Tensor, members: np.ndarray, title: str | None = None) -> np.ndarray:
    # Made once: a small tensor kept from each batch would stop malloc from reusing that batch's large ones.
    chosen, size = codes.new_empty(len(members), dtype=torch.long), PUZZLES_AT_ONCE[codes.device.type]
    with progress(title, len(members), " puzzles") as bar:
        for rows, part in zip(as_tensor(members).to(codes.device).split(size), chosen.split(size), strict=True):
            part.copy_(model.score(codes[rows]).argmax(dim=1))
            bar.update(len(rows))
    return chosen.cpu().numpy()
