"""What every reasoner is, and the layers that they share. Shapes: B puzzles, A choices, D numbers in a code."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from daren import ranks
from daren.batch import DataShape, PuzzleBatch
from daren.config import Recipe


class Reasoner(nn.Module):
    """Subclass this, and write `forward(context (B, 8, D), choices (B, A, D))` to return scores (B, A)."""

    def __init__(self, recipe: Recipe, shape: DataShape, code_size: int) -> None:
        super().__init__()
        self.recipe = recipe

    def losses(self, context: Tensor, choices: Tensor, batch: PuzzleBatch) -> dict[str, Tensor]:
        """Weighted terms to minimize. Override this to add your own."""
        return self.answer_loss(self(context, choices), batch)

    def answer_loss(self, scores: Tensor, batch: PuzzleBatch) -> dict[str, Tensor]:
        return {
            "reasoning": self.recipe.reasoning_weight * F.cross_entropy(scores.float(), batch.answer),
            "accuracy": (scores.argmax(dim=1) == batch.answer).float().mean(),
        }


def mlp(*widths: int) -> nn.Sequential:
    """Linear layers, each followed by a ReLU."""
    return nn.Sequential(*(layer for sizes in pairwise(widths) for layer in (nn.Linear(*sizes), nn.ReLU(True))))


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
