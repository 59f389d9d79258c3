"""How well a model autoencodes: what its decoder gives back, and how far its posterior is from the prior."""

from functools import partial
from typing import TypedDict

import numpy as np
import torch
from torch import Tensor

from daren.batch import as_pixels
from daren.data.bank import read_rows
from daren.evaluation.batches import in_batches
from daren.evaluation.predict import encode_rows
from daren.hardware import CPU
from daren.models.model import PanelModel
from daren.objectives.elbo import prior_divergence
from rpmgen.puzzles import Puzzles
from rpmgen.store.reader import Store

SAMPLED_PUZZLES = 256


class Autoencoding(TypedDict):
    """Means over the context panels of the first 256 puzzles. Each is None for a model that lacks the part."""

    reconstruction_error: float | None
    """The squared error of a panel that is decoded from its posterior's mean, summed over its values from 0 to 1."""
    kl: float | None
    """A panel's KL divergence from the prior, in nats."""
    kl_per_latent: list[float] | None


def autoencoding(model: object, store: Store, puzzles: Puzzles, device: torch.device) -> Autoencoding:
    results: Autoencoding = {"reconstruction_error": None, "kl": None, "kl_per_latent": None}
    if not isinstance(model, PanelModel) or model.reads != "panels":
        return results
    rows, uses = np.unique(puzzles.context[:SAMPLED_PUZZLES].astype(np.int64), return_counts=True)
    panels = read_rows(store, "panels", rows, CPU)

    def mean(per_panel: Tensor) -> np.ndarray:
        return np.average(per_panel.cpu().numpy(), axis=0, weights=uses)

    codes = encode_rows(model, panels, device)
    log_variance = model.log_variance(codes)
    if log_variance is not None:
        divergences = mean(prior_divergence(model.represent(codes), log_variance))
        results["kl"] = float(divergences.sum())
        results["kl_per_latent"] = divergences.tolist()
    if model.decoder is not None:
        results["reconstruction_error"] = float(mean(in_batches(partial(_squared_errors, model), panels, device)))
    return results


def _squared_errors(model: PanelModel, panels: Tensor) -> Tensor:
    assert model.decoder is not None
    decoded = model.decoder(model.represent(model.encode(panels))).sigmoid()
    return (decoded - as_pixels(panels)).square().sum(dim=(1, 2, 3))
