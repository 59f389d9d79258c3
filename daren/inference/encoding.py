"""A model's codes for all of a store's pictures."""

import math
import os
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch

from daren.evaluation.loading import ModelLike, loading
from daren.evaluation.representation import stored_latents, why_no_codes
from daren.hardware import CPU
from daren.memory import GB, free_bytes
from daren.metrics.scoring import shuffled_rows
from daren.models.model import PanelModel
from rpmgen.destination import SIGNATURE, FileDestination
from rpmgen.errors import UserError
from rpmgen.grid.stored import grid_values
from rpmgen.store.reader import Store


@dataclass(frozen=True, repr=False)
class Codes:
    """The codes of N pictures. `daren.score_codes(found.codes, found.factors)` scores them."""

    codes: np.ndarray
    """float32 (N, D): the open latents, which for a VAE are the posterior's means."""
    factors: np.ndarray | None
    """(N, K): each picture's factor values. None where the store has no factors, as in PGM."""
    factor_names: tuple[str, ...]
    array: str
    rows: np.ndarray
    """(N,): each picture's row in that array of the store."""

    def __repr__(self) -> str:
        count, latents = self.codes.shape
        return f"<Codes of {count:,} rows of {self.array}: {latents} latents, factors {list(self.factor_names)}>"


def encode(
    model: ModelLike,
    store: Store | str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    *,
    device: str | torch.device | None = None,
) -> Codes:
    """Encode every picture of a store's grid or, if it has none, every panel of its puzzles.

    Pictures that miss a combination of factor values are shuffled, since the metrics then train on the first rows and
    test on the last.

    Args:
        model: A run, a checkpoint, a packed model or a loaded one.
        store: By default, the one that the model was trained on.
        out: An npz file to write, as `daren score` reads it.
    """
    destination = None if out is None else FileDestination(out, "a file of codes")
    with loading(model, device) as loaded:
        if reason := why_no_codes(loaded.model):
            raise UserError(reason)
        encoder = cast(PanelModel, loaded.model)
        store = loaded.store(store)
        array = "grid/panels" if "grid/panels" in store else "panels"
        rows = np.arange(store.record(array).shape[0])
        _require_room(len(rows) * stored_latents(encoder, store, array, rows[:1], loaded.device, title=None).nbytes)
        codes = stored_latents(encoder, store, array, rows, loaded.device)
    factors = _factors(store)
    if factors is not None and not _is_whole_grid(store, factors):
        rows = shuffled_rows(len(rows))
        codes = codes[rows]
        factors = factors[rows]
    found = Codes(codes, factors, store.manifest.space.grid.names, array, rows)
    if destination:
        with destination.writing() as temporary:
            _write(temporary, found)
    return found


def _require_room(code_bytes: int) -> None:
    if code_bytes > free_bytes(CPU):
        raise UserError(f"The codes would take {code_bytes / GB:.1f} GB, more than is free. Name a smaller store.")


def _factors(store: Store) -> np.ndarray | None:
    if "grid/panels" in store:
        return grid_values(store)
    if "factors" not in store:
        return None
    in_grid = [factor.in_grid for factor in store.manifest.factors]
    return store.read("factors")[:, in_grid].astype(np.int64)


def _is_whole_grid(store: Store, factors: np.ndarray) -> bool:
    combinations = np.unique(store.manifest.space.grid.cells(factors))
    return len(combinations) == math.prod(len(np.unique(column)) for column in factors.T)


def _write(path: Path, found: Codes) -> None:
    arrays: dict[str, Any] = {"codes": found.codes, "rows": found.rows}
    if found.factors is not None:
        arrays |= {"factors": found.factors, "factor_names": np.array(found.factor_names)}
    with path.open("wb") as file:
        np.savez(file, **arrays)
    with zipfile.ZipFile(path, "a") as archive:
        archive.comment = SIGNATURE.encode()
