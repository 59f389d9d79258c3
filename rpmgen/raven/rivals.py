"""The sampler's guard against top rows that also fit a rule which would lead to another answer."""

import numpy as np

from rpmgen.raven.rules import CONSTANT, DISTRIBUTE_THREE
from rpmgen.raven.scenes import MIXED
from rpmgen.raven.tracks import Track


def is_misleading(track: Track, rules: np.ndarray, unruled: np.ndarray, shown: np.ndarray) -> np.ndarray:
    """bool (N,), from what a component shows: attribute values (attribute, 3 columns, 3 rows, N).

    A rival that gives the same answer does no harm, as when the union of a position with itself keeps it constant.
    Where the track is `unruled` noise, no rule at all may fit, and some panel must show that its objects differ.
    """
    if len(track.rules) == 1:
        return np.zeros(len(rules), bool)
    values = shown[track.attribute].swapaxes(0, 1)
    fits = _fitting_rows(track, values)
    is_own = np.arange(len(track.rules))[:, None] == rules
    agrees = fits[:, 2] & (track.attribute[:, None] == track.attribute[rules]) & (track.relation != CONSTANT)[:, None]
    has_rival = (fits[:, 0] & fits[:, 1] & (unruled | ~(is_own | agrees))).any(axis=0)
    top_rows = values[:, 0, :2]
    looks_constant = (top_rows == top_rows[0]).all(axis=(0, 1))
    shows_mixture = (top_rows >= MIXED).any(axis=(0, 1))
    return has_rival | (unruled & (looks_constant | ~shows_mixture))


def _fitting_rows(track: Track, values: np.ndarray) -> np.ndarray:
    """Each rule's attribute (3 columns, R, 3 rows, N) to whether each row follows that rule: (R, 3, N)."""
    # A track of levels has one value past them for all mixtures, which no rule continues.
    first, second, third = np.minimum(values, len(track.values) - 1)
    fits = track.third[np.arange(len(track.rules))[:, None, None], first, second] == third
    for index in np.flatnonzero(track.relation == DISTRIBUTE_THREE):
        top, middle, bottom = values[:, index].swapaxes(0, 1)
        left = np.roll(top, -1, axis=0)
        right = np.roll(top, 1, axis=0)
        turns_left = (middle == left).all(axis=0)
        fits[index, 0] = (top != left).all(axis=0)
        fits[index, 1] = turns_left | (middle == right).all(axis=0)
        fits[index, 2] = (bottom == np.where(turns_left, right, left)).all(axis=0)
    return fits
