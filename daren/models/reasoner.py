"""What every reasoner is, and the layers that they share. Shapes: B puzzles, A choices, D numbers in a code."""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn

from daren import ranks
from daren.batch import DataShape, PuzzleBatch
from daren.config import Recipe
from daren.models.model import answer_losses
from daren.settings import Weight


class Reasoner(nn.Module):
    """Subclass this, and write `forward(context (B, 8, D), choices (B, A, D))` to return scores (B, A).

    Give it a `Settings` class of its own, and `--set` reaches those fields as `self.settings`.
    """

    @dataclass(frozen=True)
    class Settings:
        reasoning_weight: Weight = 100.0
        """The weight of the answer's cross-entropy."""

    def __init__(self, recipe: Recipe, shape: DataShape, code_size: int) -> None:
        super().__init__()
        self.recipe = recipe
        self.settings = recipe.read(self.Settings)

    def losses(self, context: Tensor, choices: Tensor, batch: PuzzleBatch) -> dict[str, Tensor]:
        """Weighted terms to minimize. Override this to add your own."""
        return self.answer_loss(self(context, choices), batch)

    def answer_loss(self, scores: Tensor, batch: PuzzleBatch) -> dict[str, Tensor]:
        return answer_losses(scores, batch.answer, self.settings.reasoning_weight)

    def edges(self, matrix: Tensor) -> Tensor | None:
        """For completed matrices (B, 9, D), every pair's features (B, 9, 9, F), if the reasoner relates pairs."""
        return None


def mlp(*widths: int) -> nn.Sequential:
    """Linear layers, each followed by a ReLU."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers)


class SharedDropout(nn.Module):
    """Drops the same features (B, A, F) for all of a puzzle's choices, so that no choice is luckier than another."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, features: Tensor) -> Tensor:
        if not self.training or not self.rate:
            return features
        kept = ranks.noise(torch.rand, (len(features), 1, features.shape[2]), features.device) >= self.rate
        return features * (kept / (1 - self.rate))
