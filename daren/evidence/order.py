"""Puts each slot's values in order. Shapes: P panels, N matrices, S slots, V values."""

import torch
import torch.nn.functional as F
from scipy.cluster.hierarchy import leaves_list, linkage
from torch import Tensor

from daren.batch import DataShape, as_pixels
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


def from_the_right_end(values: Tensor, matrices: Tensor, shape: DataShape) -> Tensor:
    """Pictures cannot say which end of a slot is 0, but sums can. `matrices` is (N, 9)."""
    both = torch.stack([values, values.max() - values], dim=1)
    reasoner = EvidenceReasoner(shape, 2, int(values.max()) + 1)
    return both[:, reasoner.gains(doubted(F.one_hot(both[matrices]).float())).sum(dim=0).argmax()]
