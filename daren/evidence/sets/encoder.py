"""From pixels to groups of bits. A bit says that the panel shows one value of an attribute.

Shapes: N panels, S slots, F features, G groups, K bits.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from daren.evidence.sets.families import FamilyPrior
from daren.evidence.sets.glimpses import GREY_BINS, RINGS, SIDE, Glimpses, nearest_colours, soft_one_hot
from daren.evidence.sets.lines import LineReader

PRESENCE_SHARPNESS = 2
REACH_WIDTH = 32


@dataclass(frozen=True)
class Objects:
    """What lies in each slot, as probabilities."""

    present: Tensor
    """(S, N)"""
    values: Tensor
    """(S, 3, K, N): one value of each of `OBJECT_ATTRIBUTES`."""


class SetEncoder(nn.Module):
    def __init__(self, family: FamilyPrior, bits: int, width: int) -> None:
        super().__init__()
        self.bits = bits
        self.slot_counts = [len(component.centres) for component in family.components]
        self.glimpses = Glimpses(family.components, family.objects_turn)
        self.objects = ObjectReader(self.glimpses.features, width, bits)
        self.lines = LineReader(bits, in_slots=self.glimpses.pixels) if family.has_lines else None

    def forward(self, panels: Tensor) -> tuple[Tensor, Objects]:
        """uint8 (N, H, W, 1) to bits (N, G, K) in the order of `FamilyPrior.groups`, and the objects behind them."""
        greys = _at_working_size(panels[..., 0])
        objects = self.objects(self.glimpses(greys))
        components = zip(objects.present.split(self.slot_counts), objects.values.split(self.slot_counts), strict=True)
        bits = torch.cat([self._sets(present, values) for present, values in components]).permute(2, 0, 1)
        if self.lines is not None:
            bits = torch.cat([bits, self.lines(greys)], dim=1)
        return bits.contiguous(), objects

    def _sets(self, present: Tensor, values: Tensor) -> Tensor:
        """One component's groups (G, K, N). A value is shown if any of its objects has it."""
        shown = (present[:, None, None] * values).max(dim=0).values
        slots = len(present)
        if slots == 1:
            return shown
        number = soft_one_hot(present.sum(dim=0), self.bits)
        position = F.pad(present, (0, 0, 0, self.bits - slots))
        return torch.cat([shown, number[None], position[None]])


class ObjectReader(nn.Module):
    """One small network for every slot. An object's colour is looked up from the grey at its centre."""

    def __init__(self, features: int, width: int, bits: int) -> None:
        super().__init__()
        self.output_sizes = [1, bits, bits]
        self.standardize = nn.BatchNorm1d(features, affine=False)
        self.layers = nn.Sequential(
            Dense(features - RINGS, width),
            nn.ReLU(inplace=True),
            Dense(width, width),
            nn.ReLU(inplace=True),
            Dense(width, sum(self.output_sizes)),
        )
        # Only the size is told how far an object reaches. If the type were too, both would learn the size.
        self.size_from_reach = nn.Sequential(Dense(RINGS, REACH_WIDTH), nn.ReLU(inplace=True), Dense(REACH_WIDTH, bits))
        # With each logit standardized, no value starts out unused, and none hardens at once.
        self.sharpen = nn.BatchNorm1d(sum(self.output_sizes))
        self.colours = nn.Parameter(nearest_colours(GREY_BINS, bits).T.contiguous())

    def forward(self, glimpses: Tensor) -> Objects:
        """From (S, F, N)."""
        look, reach = self.standardize(glimpses).tensor_split([-RINGS], dim=1)
        present, size, kind = self.layers(look).split(self.output_sizes, dim=1)
        logits = torch.cat([present, size + self.size_from_reach(reach), kind], dim=1)
        present, size, kind = self.sharpen(logits).split(self.output_sizes, dim=1)
        colour = self.colours.expand(len(glimpses), -1, -1).bmm(glimpses[:, :GREY_BINS])
        values = torch.stack([size, colour, kind], dim=1).softmax(dim=2)
        return Objects((PRESENCE_SHARPNESS * present[:, 0]).sigmoid(), values)


class Dense(nn.Linear):
    """A linear layer for (S, F, N), which saves transposing the glimpses."""

    def forward(self, features: Tensor) -> Tensor:
        return torch.baddbmm(self.bias[:, None], self.weight.expand(len(features), -1, -1), features)


def _at_working_size(greys: Tensor) -> Tensor:
    """Larger panels are averaged down, with halves rounded up, as the importers do it."""
    if greys.shape[1] == SIDE:
        return greys
    return (F.avg_pool2d(greys.float(), greys.shape[1] // SIDE) + 0.5).byte()
