"""Some pictures of a store and a model's view of them, which several figures draw on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from daren.evaluation.predict import encode_rows
from daren.models.model import PanelModel
from daren.objectives.elbo import prior_divergence
from rpmgen.grid.stored import grid_values
from rpmgen.puzzles import CONTEXT_PANELS
from rpmgen.store.reader import Store

SAMPLE_SIZE = 5000
MIN_SAMPLE_SIZE = 16
MAX_SAMPLE_BYTES = 2**28
MAX_SHOWN_LATENTS = 12


@dataclass(frozen=True)
class Pictures:
    panels: np.ndarray
    factors: dict[str, np.ndarray]
    """Each picture's value of each factor; empty where the store does not know."""

    @classmethod
    def of(cls, store: Store, split: str, size: int = SAMPLE_SIZE) -> "Pictures":
        """At random from the grid where there is one, else from the split's first puzzles."""
        size = max(MIN_SAMPLE_SIZE, min(size, MAX_SAMPLE_BYTES // store.record("panels").row_bytes))
        space = store.manifest.space
        random = np.random.default_rng(0)
        if "grid/panels" in store:
            values = grid_values(store)
            rows = random.integers(len(values), size=size)
            return cls(store.take("grid/panels", rows), dict(zip(space.grid.names, values[rows].T, strict=True)))
        rows = random.permutation(store.puzzles(split, 0, size // CONTEXT_PANELS).context.ravel())
        factors = dict(zip(space.names, store.take("factors", rows).T, strict=True)) if "factors" in store else {}
        return cls(store.take("panels", rows), factors)


@dataclass(frozen=True)
class Encoded:
    model: PanelModel
    pictures: Pictures
    device: torch.device

    @cached_property
    def codes(self) -> Tensor:
        return encode_rows(self.model, torch.from_numpy(self.pictures.panels), self.device)

    @cached_property
    def means(self) -> np.ndarray:
        return self.model.represent(self.codes).cpu().numpy()

    @cached_property
    def log_variances(self) -> Tensor | None:
        return self.model.log_variance(self.codes)

    @cached_property
    def divergences(self) -> np.ndarray | None:
        """Each latent's mean KL divergence from the prior, where the model has a posterior."""
        if self.log_variances is None:
            return None
        return prior_divergence(self.model.represent(self.codes), self.log_variances).mean(dim=0).cpu().numpy()

    @cached_property
    def leading(self) -> np.ndarray:
        """The open latents that carry most, most first: by their KL, or else by their variance."""
        weights = self.means.var(axis=0) if self.divergences is None else self.divergences
        latents = torch.arange(len(weights), device=self.device)[self.model.open_latents()].cpu().numpy()
        return latents[np.argsort(-weights[latents], kind="stable")[:MAX_SHOWN_LATENTS]]

    @torch.no_grad()
    def decode(self, latents: np.ndarray) -> np.ndarray:
        """(..., D) to uint8 (..., H, W, C)."""
        assert self.model.decoder is not None
        logits = self.model.decoder(torch.from_numpy(latents).flatten(0, -2).to(self.device))
        pixels = (255 * logits.sigmoid()).round().to(torch.uint8).permute(0, 2, 3, 1)
        return pixels.unflatten(0, latents.shape[:-1]).cpu().numpy()


def latent_names(latents: np.ndarray) -> list[str]:
    return [f"z{latent}" for latent in latents]
