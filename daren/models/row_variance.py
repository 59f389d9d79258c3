"""DAReN's reasoner (equation 17): an MLP on how much each latent varies along each row."""

import torch
from torch import Tensor, nn

from daren.batch import DataShape
from daren.config import Recipe
from daren.hardware import in_float32
from daren.models.reasoner import Reasoner, SharedDropout, mlp

# The bare root has an infinite gradient at 0, which a constant row reaches.
EPSILON = 1e-6


class RowVariance(Reasoner):
    def __init__(self, recipe: Recipe, shape: DataShape, code_size: int) -> None:
        super().__init__(recipe, shape, code_size)
        self.hidden = mlp(3 * code_size, 512, 512, 512)
        self.dropout = SharedDropout(recipe.dropout)
        self.score = nn.Linear(512, 1)

    def forward(self, context: Tensor, choices: Tensor) -> Tensor:
        top = spread(context[:, 0:6:3], context[:, 1:6:3], context[:, 2:6:3]).flatten(1)
        last = spread(context[:, 6:7], context[:, 7:8], choices)
        # Choices can differ by less than bfloat16 resolves, and this network is a hundredth of a step.
        with in_float32(last):
            hidden = self.hidden(torch.cat([top[:, None].expand(-1, last.shape[1], -1), last], dim=2))
            return self.score(self.dropout(hidden))[..., 0]


def spread(first: Tensor, second: Tensor, third: Tensor) -> Tensor:
    """The standard deviation of three values."""
    return (((first - second) ** 2 + (first - third) ** 2 + (second - third) ** 2) / 9 + EPSILON).sqrt()
