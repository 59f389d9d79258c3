"""Fixed, seedless hashes that keep splits apart in every store.

A panel's *key* is its cell with the factors that never carry a rule set to 0.
"""

import numpy as np

from rpmgen.draws import scramble
from rpmgen.factors import FactorSpace
from rpmgen.puzzles import in_share_of

TOP_PANELS = 6
HASH_BITS = 64
SPLIT_BITS = 4
UNSEEN_BITS = 2
UNSEEN_SHARE = 1 / 2**UNSEEN_BITS

_ODD_WEIGHTS = scramble(np.arange(TOP_PANELS)) | np.uint64(1)


def keys_of(space: FactorSpace, cells: np.ndarray) -> np.ndarray:
    keys = cells.astype(np.int64)
    for factor, stride in zip(space.factors, space.strides, strict=True):
        if not factor.rule:
            keys -= cells // stride % factor.size * stride
    return keys


def belongs_to(split: str, space: FactorSpace, top_keys: np.ndarray) -> np.ndarray:
    """Whether the top two rows' keys (6, N) are that split's."""
    weighted = _in_file_order(space, top_keys).astype(np.uint64) * _ODD_WEIGHTS[:, None]
    return in_share_of(split, _top_bits(weighted.sum(axis=0), SPLIT_BITS))


def is_unseen(space: FactorSpace, keys: np.ndarray) -> np.ndarray:
    """The quarter of all panels that the `held-out-panels` regime keeps for testing."""
    return _top_bits(_in_file_order(space, keys), UNSEEN_BITS) == 0


def _top_bits(numbers: np.ndarray, count: int) -> np.ndarray:
    return scramble(numbers) >> np.uint64(HASH_BITS - count)


def _in_file_order(space: FactorSpace, keys: np.ndarray) -> np.ndarray:
    """The keys that a catalog would give if it listed the factors as the labels do, so that all catalogs agree."""
    if all(factor.file_stride is None for factor in space.factors):
        return keys
    reordered = np.zeros_like(keys)
    for factor, stride in zip(space.factors, space.strides, strict=True):
        reordered += keys // stride % factor.size * (factor.file_stride or stride)
    return reordered
