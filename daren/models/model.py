"""What the training loop, evaluation and figures ask of a model.

Shapes: B puzzles, A choices, E numbers that the encoder gives a panel, D numbers in its representation.
"""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

import torch
from torch import Tensor, nn

from daren.batch import DataShape, StepInput
from daren.config import Recipe, Stage
from rpmgen.plugins import look_up
from rpmgen.store.reader import Store

MODELS = {"gaussian": "daren.models.gaussian:GaussianModel", "evidence": "daren.evidence.model:EvidenceModel"}
# Entries of `losses` that are logged but not minimized.
READINGS = ("accuracy",)


@dataclass(frozen=True)
class Explanation:
    caption: str
    rows: list[str]
    values: Tensor
    """(rows, A)"""
    style: str = ".2f"


class Model(nn.Module):
    reads = "panels"
    """The store's array that `encode` takes rows of."""
    encoder: nn.Module
    decoder: nn.Module | None

    def __init__(self, recipe: Recipe, shape: DataShape) -> None:
        super().__init__()
        self.recipe = recipe

    def encode(self, panels: Tensor) -> Tensor:
        """uint8 (N, H, W, C) to float32 codes (N, E)."""
        raise NotImplementedError

    def represent(self, codes: Tensor) -> Tensor:
        """Codes (..., E) to the latents that the decoder takes, (..., D)."""
        raise NotImplementedError

    def open_latents(self) -> Tensor | slice:
        """An index into D without the latents that the model has switched off. Metrics and figures use the rest."""
        return slice(None)

    def log_variance(self, codes: Tensor) -> Tensor | None:
        """Of the posterior around `represent`; None where the model has no posterior."""
        return None

    def score(self, codes: Tensor) -> Tensor:
        """The codes of the context and the choices, (B, 8 + A, E), to scores (B, A). It never sees the answer."""
        raise NotImplementedError

    def losses(self, given: StepInput, stage: Stage) -> dict[str, Tensor]:
        """Weighted scalars. The step minimizes their sum, so each must reach only the weights that it should move."""
        raise NotImplementedError

    def explain(self, codes: Tensor) -> Explanation | None:
        """For one puzzle's codes (8 + A, E), what the model takes for the rule and how each choice fares."""
        return None

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [{"params": list(self.parameters()), "lr": self.recipe.learning_rate}]

    def start_stage(self, stage: Stage, store: Store, seed: int) -> None:
        """Called once before a stage's first step. What it changes must be in the model's weights or buffers."""

    def encode_puzzles(self, panels: Tensor) -> Tensor:
        return self.encode(panels.flatten(0, 1)).unflatten(0, panels.shape[:2])

    def enter(self, stage: Stage) -> None:
        """Training mode, except for a frozen encoder, whose batch norm is frozen too."""
        self.train()
        self.encoder.train(not stage.freeze_encoder).requires_grad_(not stage.freeze_encoder)


def build_model(recipe: Recipe, shape: DataShape, seed: int = 0) -> Model:
    found = look_up("model", recipe.model, MODELS, Model)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        model = (resolve_name(found) if isinstance(found, str) else found)(recipe, shape)
    return model.to(memory_format=torch.channels_last)


@contextmanager
def own_seed(part: str) -> Iterator[None]:
    """Initializes a part from the run's seed and its name, so that changing one part leaves the others as they were."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(zlib.crc32(f"{torch.initial_seed()} {part}".encode()))
        yield
