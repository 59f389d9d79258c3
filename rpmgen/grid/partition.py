"""Fixed, seedless hashes that keep splits apart in every store.

A panel's *key* is its cell with the factors that never carry a rule set to 0.
"""

import numpy as np

from rpmgen.draws import scramble

UNSEEN_SHARE = 1 / 4

_SIXTEENTHS = {"train": (0, 14), "val": (14, 15), "test": (15, 16)}
_WEIGHTS = scramble(np.arange(6)) | np.uint64(1)


def belongs_to(split: str, top_keys: np.ndarray) -> np.ndarray:
    """Whether the top two rows' keys (6, N) are that split's. `test_fair` counts as `test`."""
    start, stop = _SIXTEENTHS[split.partition("_")[0]]
    sixteenth = scramble((top_keys.astype(np.uint64) * _WEIGHTS[:, None]).sum(axis=0)) >> np.uint64(60)
    return (sixteenth >= start) & (sixteenth < stop)


def is_unseen(keys: np.ndarray) -> np.ndarray:
    """The quarter of all panels that the `held-out-panels` regime keeps for testing."""
    return scramble(keys) >> np.uint64(62) == 0
