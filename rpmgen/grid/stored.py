"""What each row of a store's `grid/panels` shows."""

import numpy as np

from rpmgen.store.reader import Store


def grid_values(store: Store) -> np.ndarray:
    """The factor values (G, K) of each row of `grid/panels`, with a column for each of `manifest.space.grid`.

    A combination of values may have several rows, or none.
    """
    if "grid/factors" in store:
        return store.read("grid/factors").astype(np.int64)
    grid = store.manifest.space.grid
    return grid.values(np.arange(grid.cell_count))
