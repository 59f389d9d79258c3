"""Shares a collection's pictures out among the splits, so that a test shows pictures that training never saw.

Within each cell, the different pictures are ranked by a hash of their content. The first go to `test`, the next to
`val`, and the rest to `train`. No seed, file name or order of rows has a say, so all stores of a collection agree.
"""

import numpy as np

from rpmgen.draws import scramble
from rpmgen.factors import FactorSpace
from rpmgen.grid.plan import SplitPlan
from rpmgen.grid.pools import CollectionPool
from rpmgen.grid.stored import SPLIT_FLAGS, split_flag

TEST_SHARE = 1 / 5
VAL_SHARE = 1 / 10
TRAIN = SPLIT_FLAGS["train"]
VAL = SPLIT_FLAGS["val"]
TEST = SPLIT_FLAGS["test"]


class Collection:
    def __init__(
        self, space: FactorSpace, cells: np.ndarray, digests: np.ndarray, file_digests: np.ndarray | None, shared: bool
    ) -> None:
        """Each array has a row for each picture: its cell, a hash of its panel, and a hash of its file, if any."""
        self._space = space
        self.cells = cells
        self._digests = digests
        self._shared = shared
        ranking = scramble(digests if file_digests is None else file_digests)
        self._ranked = np.argsort(ranking, kind="stable")
        self.flags = np.full(len(cells), TRAIN | VAL | TEST, np.uint8) if shared else _flags(cells, digests, ranking)
        """For each picture, the `SPLIT_FLAGS` of the splits that may show it."""

    def pool(self, plan: SplitPlan) -> CollectionPool:
        pictures = self._ranked[self.flags[self._ranked] & split_flag(plan.name) > 0]
        return CollectionPool(self._space, plan, pictures, self.cells[pictures])

    def notes(self) -> list[str]:
        counts = np.unique(self.cells, return_counts=True)[1]
        spread = f"{counts.min():,}" if counts.min() == counts.max() else f"{counts.min():,} to {counts.max():,}"
        summary = f"{len(self.cells):,} pictures, {spread} for each of {len(counts):,} combinations."
        if missing := self._space.cell_count - len(counts):
            summary += f" Combinations with no picture, which puzzles avoid: {missing:,}."
        return [summary, self._sharing(len(counts))]

    def _sharing(self, combinations: int) -> str:
        if self._shared:
            return "Splits share pictures, as the catalog's `share_pictures` asks."
        in_training = self.flags & TRAIN > 0
        in_test = self.flags & TEST > 0
        in_both = in_test & np.isin(self._digests, self._digests[in_training])
        sharing = len(np.unique(self.cells[in_both]))
        if sharing == combinations:
            return "Splits share pictures, since no combination has two different ones."
        amounts = (
            f"{np.count_nonzero(in_test & ~in_both):,} are held out for test and "
            f"{np.count_nonzero(self.flags == VAL):,} for val"
        )
        if not sharing:
            return f"Test pictures are never training pictures: {amounts}."
        return (
            f"Splits share pictures in {sharing:,} of the {combinations:,} combinations, which have too few different "
            f"ones. In the others, {amounts}."
        )


def _flags(cells: np.ndarray, digests: np.ndarray, ranking: np.ndarray) -> np.ndarray:
    # Copies of a picture count once, and go to one split together.
    order = np.lexsort((ranking, digests, cells))
    is_first = np.ones(len(cells), bool)
    is_first[1:] = (np.diff(cells[order]) != 0) | (np.diff(digests[order]) != 0)
    originals = order[is_first]
    flags = np.empty(len(cells), np.uint8)
    flags[order] = _share_out(cells[originals], digests[originals], ranking[originals])[np.cumsum(is_first) - 1]
    return flags


def _share_out(cells: np.ndarray, digests: np.ndarray, ranking: np.ndarray) -> np.ndarray:
    """Flags for pictures with ascending cells, of which no two in a cell are the same."""
    # A picture that another cell has too may be in training there, so it comes last.
    _, which, copies = np.unique(digests, return_inverse=True, return_counts=True)
    order = np.lexsort((ranking, copies[which] > 1, cells))
    cell_start = np.searchsorted(cells, cells, side="left")
    counts = np.searchsorted(cells, cells, side="right") - cell_start
    rank = np.empty(len(cells), np.intp)
    rank[order] = np.arange(len(cells)) - cell_start

    test_count = np.minimum(np.maximum(_rounded(counts * TEST_SHARE), 1), counts - 1)
    val_count = _rounded(counts * VAL_SHARE)
    # A split that gets no picture of its own in a cell shows training's.
    training = TRAIN | np.where(val_count, 0, VAL) | np.where(test_count, 0, TEST)
    return np.select([rank < test_count, rank < test_count + val_count], [TEST, VAL], training)


def _rounded(numbers: np.ndarray) -> np.ndarray:
    return np.floor(numbers + 0.5).astype(np.intp)
