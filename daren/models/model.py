"""What training, evaluation and figures ask of a model.

Shapes: B puzzles, A choices, N panels, E numbers that the encoder gives a panel, D latents.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from daren.batch import DataShape, PuzzleBatch, StepInput
from daren.config import Recipe, Stage
from daren.settings import Positive
from rpmgen.errors import UserError
from rpmgen.store.reader import Store

# Entries of `losses` that are logged but not minimized.
LOGGED_ONLY = ("accuracy",)


class Model(nn.Module):
    """Subclass this, and write `losses` and `solve`. The other methods have defaults."""

    @dataclass(frozen=True)
    class Settings:
        learning_rate: Positive = 1e-4
        max_gradient_norm: Positive | None = None

    reads = "panels"
    """The store's array that a batch's panels are rows of."""
    reconstructs: ClassVar[frozenset[str]] = frozenset()
    """What a stage may ask the model to autoencode."""
    shares_first_stage: ClassVar[bool] = False
    """Whether a first stage with no reasoning ends the same whatever follows it, so that runs can share it."""

    def __init__(self, recipe: Recipe, shape: DataShape) -> None:
        super().__init__()
        self.recipe = recipe
        self.shape = shape
        self.settings = recipe.read(self.Settings)

    def losses(self, given: StepInput, stage: Stage) -> dict[str, Tensor]:
        """Weighted scalars. The step minimizes their sum, so each must reach only the weights that it should move."""
        raise NotImplementedError

    def solve(self, panels: Tensor) -> Tensor:
        """The context and the choices, uint8 (B, 8 + A, H, W, C), to a score for each choice (B, A)."""
        raise NotImplementedError

    @classmethod
    def parts(cls, recipe: Recipe) -> list[type]:
        """The settings classes that the model reads under this recipe. `--set` takes their fields, and no others."""
        return [cls.Settings]

    @classmethod
    def has_latents(cls, recipe: Recipe) -> bool:
        """Whether the model learns a few latents for each panel, which the disentanglement metrics can score."""
        return False

    @classmethod
    def check_store(cls, recipe: Recipe, store: Store) -> None:
        """Refuse a store that the model cannot learn from under this recipe."""

    def check_stage(self, stage: Stage) -> None:
        """Refuse a stage that the model cannot train."""
        if missing := stage.reconstructs - self.reconstructs:
            raise UserError(
                f"The stage '{stage.name}' autoencodes the {' and '.join(sorted(missing))}, which the model "
                f"'{self.recipe.model}' cannot. Choose another recipe or model, or set {stage.name}.steps=0."
            )
        if stage.freeze_encoder and not isinstance(self, PanelModel):
            raise UserError(f"The stage '{stage.name}' freezes an encoder, and '{self.recipe.model}' has none.")

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [{"params": list(self.parameters()), "lr": self.settings.learning_rate}]

    def optimizer(self) -> torch.optim.Optimizer:
        """A fresh one for each stage, which scales its rates. A CUDA graph needs it to be `capturable`."""
        on_cuda = next(self.parameters()).is_cuda
        return torch.optim.Adam(self.parameter_groups(), fused=True, capturable=on_cuda)

    def clip_gradients(self) -> None:
        """Called between the backward pass and the optimizer's step."""
        if self.settings.max_gradient_norm is not None:
            nn.utils.clip_grad_norm_(self.parameters(), self.settings.max_gradient_norm)

    def start_stage(self, stage: Stage, store: Store, seed: int) -> None:
        """Called once before a stage's first step. What it changes must be in the model's weights or buffers."""

    def enter(self, stage: Stage) -> None:
        """Training mode, except in modules whose weights are all frozen: their batch norm must not move either."""
        self.train()
        for module in self.modules():
            weights = list(module.parameters())
            if weights and not any(weight.requires_grad for weight in weights):
                module.eval()


@dataclass(frozen=True)
class Explanation:
    """What a model takes for a puzzle's rule, and how each choice fares, as a small table."""

    caption: str
    rows: list[str]
    values: Tensor
    """(rows, A)"""
    style: str = ".2f"


class PanelModel(Model):
    """A model that encodes each panel alone. Write `encode` and `score` in place of `solve`.

    In return each panel is encoded once in evaluation, and the latents get metrics and figures.
    """

    encoder: nn.Module
    """What a stage with `freeze_encoder` freezes."""

    def __init__(self, recipe: Recipe, shape: DataShape) -> None:
        super().__init__(recipe, shape)
        self.decoder: nn.Module | None = None
        """Latents (N, D) to the logits of pixels (N, C, H, W), if the model has one."""
        self._frozen_by_stage: list[nn.Parameter] = []

    def encode(self, panels: Tensor) -> Tensor:
        """uint8 (N, H, W, C) to float32 codes (N, E)."""
        raise NotImplementedError

    def score(self, codes: Tensor) -> Tensor:
        """The codes of the context and the choices, (B, 8 + A, E), to scores (B, A)."""
        raise NotImplementedError

    def solve(self, panels: Tensor) -> Tensor:
        return self.score(self.encode_puzzles(panels))

    def encode_puzzles(self, panels: Tensor) -> Tensor:
        return self.encode(panels.flatten(0, 1)).unflatten(0, panels.shape[:2])

    def puzzle_codes(self, batch: PuzzleBatch) -> Tensor:
        """(B, 8 + A, E). Under a frozen encoder the batch holds them already."""
        return batch.panels if batch.encoded else self.encode_puzzles(batch.panels)

    @classmethod
    def has_latents(cls, recipe: Recipe) -> bool:
        return True

    def represent(self, codes: Tensor) -> Tensor:
        """Codes (..., E) to the latents that the decoder takes, (..., D)."""
        return codes

    def open_latents(self) -> Tensor | slice:
        """An index into D without the latents that the model has switched off. Metrics and figures use the rest."""
        return slice(None)

    def log_variance(self, codes: Tensor) -> Tensor | None:
        """Of the posterior around `represent`; None where the model has no posterior."""
        return None

    def explain(self, codes: Tensor) -> Explanation | None:
        """For one puzzle's codes (8 + A, E); None where the model has nothing to show."""
        return None

    def pair_features(self, matrix: Tensor) -> Tensor | None:
        """For completed matrices' codes (B, 9, E), each pair's features (B, 9, 9, F), if the model relates pairs."""
        return None

    def enter(self, stage: Stage) -> None:
        # Only what an earlier stage froze is thawed. What the encoder froze itself stays so.
        for weight in self._frozen_by_stage:
            weight.requires_grad_(True)
        self._frozen_by_stage = []
        if stage.freeze_encoder:
            self._frozen_by_stage = [weight for weight in self.encoder.parameters() if weight.requires_grad]
            self.encoder.requires_grad_(False)
        super().enter(stage)


def answer_losses(scores: Tensor, answer: Tensor, weight: float = 1.0) -> dict[str, Tensor]:
    """The cross-entropy of scores (B, A), with the batch's accuracy for the log."""
    return {
        "reasoning": weight * F.cross_entropy(scores.float(), answer),
        "accuracy": (scores.argmax(dim=1) == answer).float().mean(),
    }
