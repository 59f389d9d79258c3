"""A model's latents for a store's pictures, and how disentangled they are."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from daren.data.bank import read_rows
from daren.data.items import require_grid
from daren.evaluation.loading import device_of
from daren.evaluation.predict import encode_rows
from daren.hardware import CPU
from daren.models.model import PanelModel
from rpmgen.errors import UserError, unknown
from rpmgen.grid.stored import grid_values
from rpmgen.store.reader import Store

if TYPE_CHECKING:
    from daren.metrics import Scores

# The metrics' estimators take time in proportion to this.
MAX_LATENTS = 256


def why_no_codes(model: object) -> str | None:
    """None for a model that gives each picture a code."""
    if not isinstance(model, PanelModel):
        return "This model does not encode panels one at a time, so a picture has no code."
    if model.reads != "panels":
        return "This model is given the true factors, so it has no representation of pictures."
    return None


def why_no_metrics(model: object, store: Store) -> str | None:
    """None if the model's disentanglement can be measured on this store."""
    try:
        require_grid(store, "Measuring disentanglement")
    except UserError as error:
        return str(error)
    if reason := why_no_codes(model):
        return reason
    assert isinstance(model, PanelModel)
    other_way = "To score its codes all the same, use `daren encode` and `daren score`."
    if not model.has_latents(model.recipe):
        return f"This model's encoder gives features, and no latents to disentangle. {other_way}"
    blank = torch.zeros(2, *store.panel_shape, dtype=torch.uint8)
    width = model.represent(encode_rows(model, blank, device_of(model))).shape[1]
    if width > MAX_LATENTS:
        return f"Evaluation scores up to {MAX_LATENTS} latents, and this model has {width}. {other_way}"
    return None


def scored_factors(store: Store, leave_out: Sequence[str]) -> list[int]:
    """The columns of `grid_values` that remain."""
    names = store.manifest.space.grid.names
    for name in leave_out:
        if name not in names:
            raise unknown("factor", name, names)
    columns = [column for column, name in enumerate(names) if name not in leave_out]
    if not columns:
        raise UserError("`leave_out=` names every factor. Keep at least one.")
    return columns


def stored_latents(
    model: PanelModel,
    store: Store,
    array: str,
    rows: np.ndarray,
    device: torch.device,
    title: str | None = "Encoding pictures",
) -> np.ndarray:
    """The open latents (n, D) of ascending rows of a store's array. For a posterior, these are its means."""

    def latents(panels: Tensor) -> Tensor:
        return model.represent(encode_rows(model, panels, device))[:, model.open_latents()].cpu()

    return read_rows(store, array, rows, CPU, latents, title).numpy()


def disentanglement(
    model: PanelModel,
    store: Store,
    device: torch.device,
    metrics: Iterable[str] | None = None,
    leave_out: Sequence[str] = (),
) -> "Scores":
    """On the store's unquantized grid. A factor that is left out still varies, as any nuisance does."""
    # Importing scikit-learn and Numba takes two seconds, which only this needs.
    from daren.metrics import ALL, score_dataset

    factors = grid_values(store)[:, scored_factors(store, leave_out)]
    encode = partial(stored_latents, model, store, "grid/panels", device=device)
    return score_dataset(encode, factors, metrics=metrics or ALL)
