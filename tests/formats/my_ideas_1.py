"""Your own reasoner, encoder, recipe and relation. From the folder that holds this file:

daren train sprites.zarr --out run --recipe my_ideas_1:linear_daren
rpmgen build sprites --relations constant,my_ideas_1:Mirror --out mirror.zarr
"""

from dataclasses import replace

import numpy as np
from torch import Tensor, nn

from daren import recipes
from daren.batch import DataShape
from daren.config import Recipe
from daren.models.reasoner import Reasoner
from rpmgen.draws import Draws
from rpmgen.grid.relations import Relation


class Nearest(Reasoner):
    """Prefers the choice nearest to the last row, in the latents that the top rows hold still."""

    def __init__(self, recipe: Recipe, shape: DataShape, code_size: int) -> None:
        super().__init__(recipe, shape, code_size)
        self.gate = nn.Sequential(nn.Linear(code_size, code_size), nn.Softplus())

    def forward(self, context: Tensor, choices: Tensor) -> Tensor:
        weights = self.gate(context[:, :6].unflatten(1, (2, 3)).var(dim=2).sum(dim=1))
        return -(weights[:, None] * (choices - context[:, 6:].mean(dim=1, keepdim=True)) ** 2).sum(dim=2)


class Linear(nn.Sequential):
    """An encoder takes pixels (N, C, H, W) to any number of features."""

    def __init__(self, shape: DataShape) -> None:
        super().__init__(nn.Flatten(), nn.Linear(int(np.prod(shape.panel_shape)), 128))


def linear_daren() -> Recipe:
    return replace(recipes.daren(), name="linear-daren", encoder="my_ideas_1:Linear", reasoner="my_ideas_1:Nearest")


class Mirror(Relation):
    """The ends of a line are equal, and its middle differs. Puzzles are on the last axis."""

    def line(self, draws: Draws, size: int, parameter: np.ndarray) -> np.ndarray:
        end, middle = draws.distinct(size, 2, len(parameter))
        return np.stack([end, middle, end])

    def fits(self, lines: np.ndarray) -> np.ndarray:
        return ((lines[:, 0] == lines[:, 2]) & (lines[:, 0] != lines[:, 1])).all(axis=0)
