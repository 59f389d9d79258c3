"""Solves puzzles from what their panels show. It shares no logic with the sampler, which it checks.

Shapes: N puzzles, 7 attributes, and sets of values as bitmasks.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rpmgen.pgm.triples import AND, ATTRIBUTES, OR, PROGRESSION, RELATIONS, TRIPLES, UNION, XOR

NO_SET = -1
LINES_BY_DIRECTION = (((0, 1, 2), (3, 4, 5), (6, 7)), ((0, 3, 6), (1, 4, 7), (2, 5)))


@dataclass(frozen=True)
class Solution:
    readings: np.ndarray
    """bool (N, 2, 6, 7): by direction, relation and attribute, whether both complete lines fit."""
    fitting: np.ndarray
    """bool (N, 8): the choices that complete the last line under every reading."""


def solve(sets: np.ndarray) -> Solution:
    """`sets` is (N, 16, 7). An attribute that never changes in the context carries no rule."""
    sets = np.ascontiguousarray(sets.transpose(2, 1, 0), np.int16)
    changes = sets[:, :8].min(axis=1) != sets[:, :8].max(axis=1)
    readings = np.zeros((2, len(RELATIONS), len(ATTRIBUTES), sets.shape[-1]), bool)
    fitting = np.ones(sets[0, 8:].shape, bool)
    for direction, cells in enumerate(LINES_BY_DIRECTION):
        for relation, attribute in TRIPLES:
            first, second, last = (sets[attribute, list(line)] for line in cells)
            complete = COMPLETIONS[relation]
            holds = changes[attribute].copy()
            for line in (first, second):
                holds &= complete(line[0], line[1], first) == line[2]
            readings[direction, relation, attribute] = holds
            fitting &= ~holds | (sets[attribute, 8:] == complete(last[0], last[1], first))
    return Solution(np.moveaxis(readings, -1, 0), fitting.T)


def _value(sets: np.ndarray) -> np.ndarray:
    """The one value of each set; NaN for any other set."""
    fraction, exponent = np.frexp(sets)
    return np.where(fraction == 0.5, exponent - 1, np.nan)


def _progression(left: np.ndarray, middle: np.ndarray, example: np.ndarray) -> np.ndarray:
    step = _value(example[1]) - _value(example[0])
    following = _value(middle) + step
    steady = (step != 0) & (_value(left) + step == _value(middle)) & (following >= 0)
    return np.where(steady, 1 << np.where(steady, following, 0).astype(np.int32), NO_SET)


def _consistent_union(left: np.ndarray, middle: np.ndarray, example: np.ndarray) -> np.ndarray:
    unused = (example != left) & (example != middle)
    shown = (example == left).any(axis=0) & (example == middle).any(axis=0) & (left != middle)
    possible = shown & (unused.sum(axis=0) == 1) & ~np.isnan(_value(example)).any(axis=0)
    return np.where(possible, (example * unused).sum(axis=0), NO_SET)


# Each gives the set that ends a line, from the line's first two sets and the puzzle's first complete line.
COMPLETIONS: dict[int, Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]] = {
    PROGRESSION: _progression,
    XOR: lambda left, middle, _: left ^ middle,
    OR: lambda left, middle, _: left | middle,
    AND: lambda left, middle, _: left & middle,
    UNION: _consistent_union,
}
