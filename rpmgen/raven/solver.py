"""Solves RAVEN puzzles from their scenes. It is told no rules, and shares no logic with the sampler.

For each component it tries every rule on the arrangement, the type, the size and the colour. A choice fits if, for
each of the four, some rule holds along all three rows.

Shapes: N puzzles, which come last until the end. A *reading* is bool (8, N): with which choices a rule holds.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rpmgen.puzzles import CONTEXT_PANELS
from rpmgen.raven.layouts import MAX_COMPONENTS
from rpmgen.raven.rules import (
    ARITHMETIC,
    ATTRIBUTES,
    COLOUR,
    CONSTANT,
    DISTRIBUTE_THREE,
    NUMBER,
    POSITION,
    PROGRESSION,
    RELATIONS,
    SIZE,
    TYPE,
)
from rpmgen.raven.scenes import by_layout, to_objects

STEPS = (-2, -1, 1, 2)
BITS_PER_DIGIT = 4
"""Enough for a count of objects, or for a level."""

RowTest = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Solution:
    fitting: np.ndarray
    """bool (N, 8)"""
    holds: np.ndarray
    """bool (N, 8, component, relation, attribute): the rules that hold with each choice."""


def solve(scenes: np.ndarray) -> Solution:
    """Well-formed scenes (N, 16, 37), each puzzle's in one layout."""
    choices = scenes.shape[1] - CONTEXT_PANELS
    fitting = np.zeros((len(scenes), choices), bool)
    holds = np.zeros((len(scenes), choices, MAX_COMPONENTS, len(RELATIONS), len(ATTRIBUTES)), bool)
    for layout, rows in by_layout(scenes[:, 0, 0]):
        objects = to_objects(scenes[rows].swapaxes(0, 1))
        fits = np.ones((choices, len(rows)), bool)
        for index in range(len(layout.components)):
            readings = _read_component(objects[:, layout.slots(index)])
            fits &= readings[:, [NUMBER, POSITION]].any(axis=(0, 1))
            fits &= readings[:, [TYPE, SIZE, COLOUR]].any(axis=0).all(axis=0)
            holds[rows, :, index] = readings.transpose(3, 2, 0, 1)
        fitting[rows] = fits.T
    return Solution(fitting, holds)


def _read_component(objects: np.ndarray) -> np.ndarray:
    """One component's objects (field, slot, 16, N) to readings (relation, attribute, 8, N)."""
    present = objects[0] > 0
    readings = np.zeros((len(RELATIONS), len(ATTRIBUTES), *present[0, CONTEXT_PANELS:].shape), bool)
    readings[1:, NUMBER] = _read_numbers(present.sum(axis=0, dtype=np.int8))
    readings[:, POSITION] = _read_position(present)
    readings[CONSTANT, NUMBER] = readings[CONSTANT, POSITION]
    may_replace_objects = (readings[1:, NUMBER].any(axis=0) | readings[ARITHMETIC, POSITION]).any(axis=0)
    may_replace_objects &= ~readings[CONSTANT, POSITION].any(axis=0)

    for attribute, levels in zip((TYPE, SIZE, COLOUR), objects.astype(np.int8), strict=False):
        highest = levels.max(axis=0)
        is_shared = ((levels == highest) | ~present).all(axis=0)
        all_shared = _along_rows(lambda a, b, c: a & b & c, is_shared)
        # A byte is the level plus one, which is how sizes add up. Colours add up from 0.
        readings[1:, attribute] = _read_numbers(highest - np.int8(attribute == COLOUR)) & all_shared
        readings[ARITHMETIC, attribute] &= attribute != TYPE
        readings[CONSTANT, attribute] = (_along_rows(_equal, highest) & all_shared) | _keeps_objects(levels)
        # Constant holds object by object, so it asks nothing of objects that differ and are replaced.
        is_noise = may_replace_objects & ~readings[:, attribute].any(axis=(0, 1)) & ~is_shared.all(axis=0)
        readings[CONSTANT, attribute] |= is_noise
    return readings


def _read_numbers(values: np.ndarray) -> np.ndarray:
    """The readings of progression, arithmetic and distribute-three in (16, N) numbers."""
    progressions = [
        _along_rows(lambda a, b, c, step=step: (b - a == step) & (c - b == step), values)  # type: ignore[misc]
        for step in STEPS
    ]
    arithmetic = _along_rows(lambda a, b, c: a + b == c, values) | _along_rows(lambda a, b, c: a - b == c, values)
    return np.array([np.any(progressions, axis=0), arithmetic, _distributes_three(values)])


def _read_position(present: np.ndarray) -> np.ndarray:
    """The readings of all four relations in bool (slot, 16, N)."""
    sets = _as_number(present, bits=1)
    readings = np.zeros((len(RELATIONS), *sets[CONTEXT_PANELS:].shape), bool)
    readings[CONSTANT] = _along_rows(_equal, sets)
    for step in STEPS:
        moved = _as_number(np.roll(present, step, axis=0), bits=1)
        pairs = np.stack([sets, moved], axis=-1)
        readings[PROGRESSION] |= _along_rows(lambda a, b, c: (a[..., 1] == b[..., 0]) & (b[..., 1] == c[..., 0]), pairs)
    unions = _along_rows(lambda a, b, c: a | b == c, sets)
    readings[ARITHMETIC] = unions | _along_rows(lambda a, b, c: a & ~b == c, sets)
    readings[DISTRIBUTE_THREE] = _distributes_three(sets)
    return readings


def _keeps_objects(levels: np.ndarray) -> np.ndarray:
    """The reading that each row has the same objects throughout: in the same slots, if the context keeps them there."""
    in_place = _as_number(levels, BITS_PER_DIGIT)
    tally = ((levels > 0) * np.left_shift(1, BITS_PER_DIGIT * levels, dtype=np.int64)).sum(axis=0)
    context = in_place[:CONTEXT_PANELS]
    stay_in_place = _equal(*context[0:3]) & _equal(*context[3:6]) & (context[6] == context[7])
    return np.where(stay_in_place, _along_rows(_equal, in_place), _along_rows(_equal, tally))


def _distributes_three(values: np.ndarray) -> np.ndarray:
    """Three different values, of which each row and each column has all."""
    a, b, c, d, e, f, g, h = values[:CONTEXT_PANELS]
    choices = values[CONTEXT_PANELS:]
    shifts_left = (d == b) & (e == c) & (f == a) & (g == c) & (h == a) & (choices == b)
    shifts_right = (d == c) & (e == a) & (f == b) & (g == b) & (h == c) & (choices == a)
    return (a != b) & (b != c) & (c != a) & (shifts_left | shifts_right)


def _along_rows(test: RowTest, panels: np.ndarray) -> np.ndarray:
    """The reading of a test of one row, from something about each of the 16 panels."""
    return test(*panels[0:3]) & test(*panels[3:6]) & test(panels[6], panels[7], panels[CONTEXT_PANELS:])


def _equal(a: np.ndarray, b: np.ndarray, c: np.ndarray) -> np.ndarray:
    return (a == b) & (b == c)


def _as_number(digits: np.ndarray, bits: int) -> np.ndarray:
    """(slot, ...) to one whole number (...), with so many bits for each slot."""
    number = np.zeros(digits.shape[1:], np.int64)
    for digit in digits:
        number = number << bits | digit
    return number
