"""The Scattering Compositional Learner (Wu, Dong, Grosse and Ba, 2020), at the sizes that its authors train.

To scatter is to split features into groups, apply one small network to every group, and join the results. SCL does so
twice: one network reads attributes off each group of a panel's features, and one reads relations off each attribute's
nine values.

Shapes: N panels, B puzzles, A choices.
"""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from daren.batch import DataShape, StepInput, as_pixels
from daren.config import Recipe, Stage
from daren.models.model import Model, PanelModel, answer_losses
from daren.models.reasoner import mlp
from daren.settings import Positive, Weight
from rpmgen.puzzles import CONTEXT_PANELS

CHANNELS = (16, 16, 32, 32)
ATTRIBUTES = 80
GROUPS = 10
ATTRIBUTE_WIDTH = 128
RELATION_WIDTHS = (64, 32)
RELATIONS = 5
SCORE_WIDTH = 128
# So that a residual block starts near the identity.
RESIDUAL_STD = 0.005


class Scl(PanelModel):
    @dataclass(frozen=True)
    class Settings(Model.Settings):
        learning_rate: Positive = 5e-3
        weight_decay: Weight = 0.01

    settings: Settings

    def __init__(self, recipe: Recipe, shape: DataShape) -> None:
        super().__init__(recipe, shape)
        self.encoder = AttributeEncoder(shape)
        self.relation = nn.Sequential(
            mlp(CONTEXT_PANELS + 1, *RELATION_WIDTHS), nn.Linear(RELATION_WIDTHS[-1], RELATIONS)
        )
        relations = ATTRIBUTES * RELATIONS
        self.output = nn.Sequential(Residual(relations), mlp(relations, SCORE_WIDTH), nn.Linear(SCORE_WIDTH, 1))

    def encode(self, panels: Tensor) -> Tensor:
        self.shape.require_panels(panels)
        pixels = as_pixels(panels)
        # On a white background, batch norm's running means would lag so far behind the weights that testing fails.
        return self.encoder(pixels - pixels.mean(dim=(2, 3), keepdim=True)).float()

    def score(self, codes: Tensor) -> Tensor:
        choices = codes[:, CONTEXT_PANELS:, None]
        context = codes[:, None, :CONTEXT_PANELS].expand(-1, choices.shape[1], -1, -1)
        nine_values = torch.cat([context, choices], dim=2).mT  # (B, A, ATTRIBUTES, 9)
        return self.output(self.relation(nine_values).flatten(2))[..., 0]

    def losses(self, given: StepInput, stage: Stage) -> dict[str, Tensor]:
        batch = given.puzzles
        assert batch is not None
        return answer_losses(self.score(self.puzzle_codes(batch)), batch.answer)

    def parameter_groups(self) -> list[dict[str, Any]]:
        """AdamW."""
        decay = {"weight_decay": self.settings.weight_decay, "decoupled_weight_decay": True}
        return [group | decay for group in super().parameter_groups()]

    @classmethod
    def has_latents(cls, recipe: Recipe) -> bool:
        return False


class AttributeEncoder(nn.Module):
    """The object network and the attribute network: pixels (N, C, H, W) to (N, ATTRIBUTES)."""

    def __init__(self, shape: DataShape) -> None:
        super().__init__()
        height, width, channels = shape.panel_shape
        self.cnn = nn.Sequential()
        for inputs, outputs in pairwise((channels, *CHANNELS)):
            self.cnn.extend([nn.Conv2d(inputs, outputs, 3, 2, padding=1), nn.BatchNorm2d(outputs), nn.ReLU(True)])
        stride = 2 ** len(CHANNELS)
        self.mix_places = nn.Linear(math.ceil(height / stride) * math.ceil(width / stride), ATTRIBUTES)
        group_size = ATTRIBUTES // GROUPS
        self.attribute = nn.Sequential(
            mlp(CHANNELS[-1] * group_size, ATTRIBUTE_WIDTH), nn.Linear(ATTRIBUTE_WIDTH, group_size)
        )
        self.merge = Residual(ATTRIBUTES)

    def forward(self, pixels: Tensor) -> Tensor:
        maps = self.mix_places(self.cnn(pixels).flatten(2))  # (N, channels, ATTRIBUTES)
        groups = maps.unflatten(2, (GROUPS, -1)).transpose(1, 2).flatten(2)
        return self.merge(self.attribute(groups).flatten(1))


class Residual(nn.Sequential):
    """The paper's feedforward residual block."""

    def __init__(self, width: int) -> None:
        super().__init__()
        for _ in range(2):
            linear = nn.Linear(width, width)
            nn.init.normal_(linear.weight, std=RESIDUAL_STD)
            self.extend([nn.LayerNorm(width), nn.ReLU(), linear])

    def forward(self, features: Tensor) -> Tensor:
        return features + super().forward(features)
