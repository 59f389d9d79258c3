"""Your own reasoner, encoder, model, recipes and relation. From the folder that holds this file:

daren train sprites.zarr --out run --recipe my_ideas:linear_daren --steps 3000
daren train sprites.zarr --out cnn --recipe my_ideas:stacked_cnn --set width=16
rpmgen build sprites --relations constant,my_ideas:Mirror --out mirror.zarr
"""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from daren import DataShape, Model, Reasoner, Recipe, Stage, StepInput, answer_losses, recipes
from rpmgen import Draws, Relation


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
    return replace(recipes.daren(), name="linear-daren", encoder="my_ideas:Linear", reasoner="my_ideas:Nearest")


class StackedCnn(Model):
    """Stacks the context and one choice as channels, and scores the stack. No panel has a code of its own."""

    @dataclass(frozen=True)
    class Settings(Model.Settings):
        width: int = 32

    def __init__(self, recipe: Recipe, shape: DataShape) -> None:
        super().__init__(recipe, shape)
        width = self.settings.width
        self.network = nn.Sequential(
            *(nn.Conv2d(9 * shape.panel_shape[2], width, 3, stride=2), nn.ReLU()),
            *(nn.Conv2d(width, width, 3, stride=2), nn.ReLU()),
            *(nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear(width, 1)),
        )

    def solve(self, panels: Tensor) -> Tensor:
        pixels = panels.movedim(-1, 2) / 255  # (puzzles, panels, C, H, W)
        context, choices = pixels[:, :8].flatten(1, 2), pixels[:, 8:]
        scores = [self.network(torch.cat([context, choice], dim=1)) for choice in choices.unbind(dim=1)]
        return torch.cat(scores, dim=1)

    def losses(self, given: StepInput, stage: Stage) -> dict[str, Tensor]:
        return answer_losses(self.solve(given.puzzles.panels), given.puzzles.answer)


def stacked_cnn() -> Recipe:
    stages = [Stage("reason", 2000, reason=True)]
    return Recipe("stacked-cnn", stages, model="my_ideas:StackedCnn", learning_rate=1e-3, max_gradient_norm=1.0)


class Mirror(Relation):
    """The ends of a line are equal, and its middle differs. Puzzles are on the last axis."""

    def line(self, draws: Draws, size: int, parameter: np.ndarray) -> np.ndarray:
        end, middle = draws.distinct(size, 2, len(parameter))
        return np.stack([end, middle, end])

    def fits(self, lines: np.ndarray) -> np.ndarray:
        return ((lines[:, 0] == lines[:, 2]) & (lines[:, 0] != lines[:, 1])).all(axis=0)
