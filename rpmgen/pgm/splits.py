"""Deals puzzles to the splits by a hash with no seed, so that no two stores' splits can overlap either."""

import numpy as np

from rpmgen.draws import scramble
from rpmgen.pgm.triples import COLUMNS
from rpmgen.puzzles import in_share_of

TOP_ROWS = [0, 1, 2, 3, 4, 5]
LEFT_COLUMNS = [0, 3, 6, 1, 4, 7]


def belongs(split: str, sets: np.ndarray, rules: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Whether puzzles with these (N, 16, 7) sets and (N, 7) rules and directions go to this split.

    The hash covers the two top rows, or the two left columns if every rule runs along columns.
    """
    only_columns = ((directions == COLUMNS) | (rules == 0)).all(axis=1)
    hashed = np.where(only_columns[:, None, None], sets[:, LEFT_COLUMNS], sets[:, TOP_ROWS])
    hashed = hashed.reshape(len(sets), -1).astype(np.uint64)
    weights = scramble(np.arange(hashed.shape[1]))
    return in_share_of(split, scramble(hashed @ weights) % np.uint64(16))
