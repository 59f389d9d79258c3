"""What a store says about its pictures."""

import numpy as np

from rpmgen.store.reader import Store

SPLIT_FLAGS = {"train": 1, "val": 2, "test": 4}
"""In a store of a collection, `shown_in` has for each panel the sum of the flags of the splits that may show it."""


def split_flag(split: str) -> int:
    """`test_fair` counts as `test`."""
    return SPLIT_FLAGS[split.partition("_")[0]]


def grid_values(store: Store) -> np.ndarray:
    """The factor values (G, K) of each row of `grid/panels`, with a column for each of `manifest.space.grid`.

    A combination of values may have several rows, or none.
    """
    if "grid/factors" in store:
        return store.read("grid/factors").astype(np.int64)
    grid = store.manifest.space.grid
    return grid.values(np.arange(grid.cell_count))
