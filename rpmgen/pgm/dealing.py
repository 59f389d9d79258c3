"""Turns each panel's sets of values into a scene, by giving every object one value of each set."""

import numpy as np

from rpmgen.draws import Draws
from rpmgen.pgm.scenes import APPEARANCE, FIELDS, SCENE_BYTES, VALUE_COUNTS

_MAX_VALUES = max(VALUE_COUNTS.values())
_HAS_VALUE = (np.arange(2**_MAX_VALUES)[:, None] >> np.arange(_MAX_VALUES) & 1).astype(bool)
"""By set and value."""
_NTH_BYTE = np.argsort(~_HAS_VALUE, axis=1, kind="stable").astype(np.uint8) + 1
"""By set and n: the scene's byte for the set's nth value."""


def deal(draws: Draws, sets: np.ndarray) -> np.ndarray:
    """(P, 7) sets to (P, 33) scenes. Each value goes to at least one object, and the other objects repeat some."""
    scenes = np.zeros((len(sets), SCENE_BYTES), np.uint8)
    for places, appearance in APPEARANCE.items():
        occupied = _HAS_VALUE[sets[:, places], : VALUE_COUNTS[places]]
        for attribute in appearance:
            values = sets[:, attribute]
            field = scenes[:, FIELDS[attribute]]
            field[:] = _NTH_BYTE[values, :1] * occupied
            mixed = np.flatnonzero(np.bitwise_count(values) > 1)
            field[mixed] = _deal_mixed(draws, values[mixed, None], occupied[mixed])
    return scenes


def _deal_mixed(draws: Draws, values: np.ndarray, occupied: np.ndarray) -> np.ndarray:
    """The objects take turns in random order: the first take one value each, and the rest take any."""
    turns = np.arange(occupied.shape[1])
    value_counts = np.bitwise_count(values)
    nth_value = np.where(turns < value_counts, turns, draws.below(value_counts, occupied.shape))

    # Empty places sort last. Adding the place breaks ties, so that every sorting method gives one order.
    lots = np.where(occupied, draws.words(occupied.shape), np.int64(2**32))
    place_at_turn = np.sort(lots * len(turns) + turns, axis=1) % len(turns)
    dealt = np.empty(occupied.shape, np.uint8)
    np.put_along_axis(dealt, place_at_turn, _NTH_BYTE[values, nth_value], axis=1)
    return dealt * occupied
