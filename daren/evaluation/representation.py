"""A model's codes over a store's whole, unquantized grid."""

from collections.abc import Iterable

import numpy as np
import torch

from daren.data.loader import require_grid
from daren.evaluation.predict import encode_stored
from daren.metrics import ALL, Scores, score_dataset
from daren.models.model import Model
from rpmgen.errors import UserError
from rpmgen.store.reader import Store

# The metrics' estimators take time in proportion to this, and the grid's codes must fit in memory.
MAX_LATENTS = 256


def check_scorable(model: Model, store: Store, device: torch.device) -> None:
    require_grid(store, "Measuring disentanglement")
    if model.reads != "panels":
        raise UserError("This model is given the true factors, so it has no representation to score.")
    with torch.no_grad():
        width = model.represent(model.encode(torch.zeros(1, *store.panel_shape, dtype=torch.uint8).to(device))).shape[1]
    if width > MAX_LATENTS:
        raise UserError(f"The metrics take up to {MAX_LATENTS} latents, and this model's code has {width}.")


def disentanglement(model: Model, store: Store, device: torch.device, metrics: Iterable[str] = ALL) -> Scores:
    grid = store.manifest.space.grid

    def encode(rows: np.ndarray) -> torch.Tensor:
        return model.represent(encode_stored(model, store, "grid/panels", rows, device))[:, model.open_latents()]

    return score_dataset(encode, grid.values(np.arange(grid.cell_count)), metrics=metrics)
