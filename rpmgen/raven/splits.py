"""Gives every pair of top rows to one split, so that splits never overlap, even between stores with different seeds.

A plain hash would not do. Distribute-three fixes the top rows but for their order, so a fair answer could be left with
no top rows in its split. Here the hash ignores the order of each attribute's two rows, and the orders are added to it.
Swapping the rows of a colour moves a puzzle two splits on, and swapping any other moves it one, so all are in reach.
"""

import numpy as np

from rpmgen.draws import scramble
from rpmgen.raven.rules import ATTRIBUTES, COLOUR

SPLIT_NAMES = ("train", "val", "test", "test_fair")
_VALUE_BITS = 16


def belongs(split: str, top_rows: np.ndarray) -> np.ndarray:
    """Attribute values (component, attribute, 3 columns, 2 rows, N) to bool (N,)."""
    first, second, third = np.moveaxis(top_rows.astype(np.uint64), 2, 0)
    upper, lower = np.moveaxis((first << _VALUE_BITS | second) << _VALUE_BITS | third, 2, 0)
    salts = scramble(np.arange(upper[..., 0].size)).reshape(*upper.shape[:2], 1)
    unordered = scramble((scramble(upper ^ salts) + scramble(lower ^ salts)).sum(axis=(0, 1)))
    moves = np.where(np.arange(len(ATTRIBUTES)) == COLOUR, 2, 1)[:, None]
    orders = (moves * (upper < lower)).sum(axis=(0, 1)).astype(np.uint64)
    return (unordered + orders) % len(SPLIT_NAMES) == SPLIT_NAMES.index(split)
