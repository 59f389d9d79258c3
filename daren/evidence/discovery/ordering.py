"""Numbers a slot's values in order: by its rules if one of them needs an order, or else by its pictures.

Shapes: P panels, N matrices, V values. `matrices` (3, 3, N) holds panel numbers.
"""

from collections.abc import Sequence
from functools import cache
from itertools import combinations

import numpy as np
import torch
import torch.nn.functional as F
from scipy.cluster.hierarchy import leaves_list, linkage
from torch import Tensor

from daren.batch import as_pixels
from daren.evidence.augmentation import outlines
from daren.evidence.hypotheses import Hypothesis, line_table

RESTARTS = 8
THUMBNAIL_SIDES = (16, 8, 4)
# A thumbnail's weight falls with its side to this power. At 1, all would count alike.
THUMBNAIL_DECAY = 1.5


def order_by_rules(
    labels: np.ndarray, matrices: np.ndarray, hypotheses: Sequence[Hypothesis], random: np.random.Generator
) -> np.ndarray:
    """Renumbers labels (P,) so that the most lines fit a relation that needs an order, by hill climbing."""
    size = int(labels.max()) + 1
    ordered = [each for each in hypotheses if each.relation.needs_order and size >= each.relation.least_values]
    if not ordered:
        return labels
    values = labels.take(matrices)
    # Lines across another rule are no guide: puzzles are drawn so that those fit nothing.
    for hypothesis in hypotheses:
        if not hypothesis.relation.needs_order:
            values = values.compress(~hypothesis.fits(values), axis=2)
    counts = np.zeros(size**3, np.float32)
    for hypothesis in {each.direction: each for each in ordered}.values():
        places = hypothesis.as_rows(values).swapaxes(0, 1).astype(np.int32)
        counts += np.bincount(_line_numbers(places, size).ravel(), minlength=size**3)
    tables = [line_table(kind, size) for kind in dict.fromkeys(type(each.relation) for each in ordered)]
    fitting = np.concatenate([table.lines[table.present] for table in tables]).T

    def fitting_lines(orders: np.ndarray) -> np.ndarray:
        return counts.take(_line_numbers(orders[fitting], size)).sum(axis=0)

    # An order (V,) lists the labels from first to last.
    orders = random.permuted(np.tile(np.arange(size, dtype=np.int32), (RESTARTS, 1)), axis=1).T
    orders[:, 0] = np.arange(size)
    climbing = np.arange(RESTARTS)
    while len(climbing):
        neighbours = orders[:, climbing][_moves(size).T]
        moves = fitting_lines(neighbours).argmax(axis=0)
        orders[:, climbing] = neighbours[:, moves, np.arange(len(climbing))]
        climbing = climbing[moves > 0]
    return orders[:, fitting_lines(orders).argmax()].argsort().astype(labels.dtype)[labels]


def thumbnails(panels: Tensor) -> Tensor:
    """Of pixels and outlines (N, some), at several sizes, so that two places that do not overlap can still be near."""
    pixels = torch.cat([as_pixels(panels), outlines(panels)[:, None]], dim=1)
    parts = [F.adaptive_avg_pool2d(pixels, side).flatten(1) / side**THUMBNAIL_DECAY for side in THUMBNAIL_SIDES]
    return torch.cat(parts, dim=1)


def order_by_appearance(labelings: Sequence[np.ndarray], shown: np.ndarray, pictures: np.ndarray) -> list[np.ndarray]:
    """Renumbers each slot's labels (P,) so that neighbours have the most alike effect on the panels `shown`."""
    sizes = [int(labels.max()) + 1 for labels in labelings]
    # One ridge regression on all slots keeps a loud factor's chance imbalance out of a quiet one's effects.
    design = np.hstack([np.eye(size)[labels[shown]] for labels, size in zip(labelings, sizes, strict=True)])
    design -= design.mean(axis=0)
    effects = np.linalg.solve(design.T @ design + np.eye(sum(sizes)), design.T @ pictures)
    ordered = []
    for labels, own_effects in zip(labelings, np.split(effects, np.cumsum(sizes)[:-1]), strict=True):
        order = leaves_list(linkage(own_effects, "single", optimal_ordering=True))
        ordered.append(order.argsort()[labels])
    return ordered


def _line_numbers(lines: np.ndarray, size: int) -> np.ndarray:
    """Lines (3, ...) as three-digit numbers in base `size`."""
    return (lines[0] * size + lines[1]) * size + lines[2]


@cache
def _moves(size: int) -> np.ndarray:
    """Permutations (some, V): the identity first, then for each run: reversed, its ends swapped, and rotated."""
    moves = [list(range(size))]
    for start, end in combinations(range(size), 2):
        before, run, after = range(start), range(start, end + 1), range(end + 1, size)
        moves.append([*before, *run[::-1], *after])
        moves.append([*before, end, *run[1:-1], start, *after])
        moves.append([*before, *run[1:], start, *after])
        moves.append([*before, end, *run[:-1], *after])
    return np.unique(moves, axis=0)
