"""Puts each slot's values in order. Shapes: P panels, N matrices, S slots, V values."""

from dataclasses import replace
from itertools import combinations

import torch
import torch.nn.functional as F
from scipy.cluster.hierarchy import leaves_list, linkage
from torch import Tensor

from daren.batch import DataShape, as_pixels
from daren.evidence.census import MIN_GAIN
from daren.evidence.likelihood import NEED_ORDER
from daren.evidence.network import outlines
from daren.evidence.reasoner import EvidenceReasoner, doubted

THUMBNAIL_SIDES = (16, 8, 4)


def thumbnails(panels: Tensor) -> Tensor:
    """At several sizes, so that two places that do not overlap can still be near."""
    pixels = torch.cat([as_pixels(panels), outlines(panels)[:, None]], dim=1)
    return torch.cat([F.adaptive_avg_pool2d(pixels, side).flatten(1) / side**1.5 for side in THUMBNAIL_SIDES], dim=1)


def ordered_by_looks(slots: list[Tensor], shown: Tensor, pictures: Tensor) -> list[Tensor]:
    """Renumbers each slot's values (P,) so that neighbours have the most alike effect on the panels `shown`."""
    designs = [F.one_hot(values)[shown].float() for values in slots]
    # One regression on all slots keeps a loud factor's chance imbalance out of a quiet one's effects.
    design = torch.cat(designs, dim=1)
    design -= design.mean(dim=0)
    effects = torch.linalg.solve(design.T @ design + torch.eye(design.shape[1]), design.T @ pictures)
    trees = (
        linkage(part.numpy(), "single", optimal_ordering=True) for part in effects.split([d.shape[1] for d in designs])
    )
    return [torch.from_numpy(leaves_list(tree).argsort())[values] for tree, values in zip(trees, slots, strict=True)]


def ordered_by_rules(values: Tensor, matrices: Tensor, shape: DataShape) -> Tensor:
    """Pictures may mislead, and cannot say which end is 0. The steps and sums in `matrices` (N, 9) settle it."""
    size = int(values.max()) + 1
    both = torch.stack([values, size - 1 - values], dim=1)
    values = both[:, _gains(both, matrices, shape).argmax()]
    shape = replace(shape, relations=tuple(set(shape.relations) & set(NEED_ORDER)))
    runs = [(0, 0), *combinations(range(size), 2)] if shape.relations else []
    while runs:
        reversals = torch.stack([values.where((values < a) | (values > b), a + b - values) for a, b in runs], dim=1)
        gains = _gains(reversals, matrices, shape)
        if gains.max() < gains[0] + MIN_GAIN:
            break
        values = reversals[:, gains.argmax()]
    return values


def _gains(orders: Tensor, matrices: Tensor, shape: DataShape) -> Tensor:
    reasoner = EvidenceReasoner(shape, orders.shape[1], int(orders.max()) + 1)
    return reasoner.gains(doubted(F.one_hot(orders[matrices], int(orders.max()) + 1).float())).sum(dim=0)
