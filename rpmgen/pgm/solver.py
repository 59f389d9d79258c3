"""Solves puzzles from what their panels show. It shares no logic with the sampler, which it checks.

A *reading* is a relation on an attribute in one direction. A *line* here is a row or a column.

Published puzzles have two quirks, which `solve` allows on request:

- A consistent union may repeat a value, as in the numbers (1, 1, 7).
- An OR of line colours may have more greys than there are lines to show them. The panel then shows some of them.

Shapes: N puzzles, 2 directions, 6 relations, 7 attributes, 8 choices. Sets of values are bitmasks.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rpmgen.pgm.scenes import LINES
from rpmgen.pgm.triples import (
    AND,
    ATTRIBUTES,
    CHOICES,
    LINE_COLOUR,
    LINE_TYPE,
    OR,
    PROGRESSION,
    RELATIONS,
    TRIPLES,
    UNION,
    XOR,
)
from rpmgen.puzzles import CONTEXT_PANELS

NO_SET = -1
CELLS_BY_DIRECTION = (([0, 1, 2], [3, 4, 5], [6, 7]), ([0, 3, 6], [1, 4, 7], [2, 5]))
CHOICE_CELLS = list(range(CONTEXT_PANELS, CONTEXT_PANELS + CHOICES))


@dataclass(frozen=True)
class Solution:
    holds: np.ndarray
    """bool (N, 2, 6, 7): by direction, relation and attribute, whether both complete lines fit."""
    accepts: np.ndarray
    """bool (N, 2, 6, 7, 8): whether each choice completes the last line under that reading."""
    varies: np.ndarray
    """bool (N, 7): whether the attribute changes within the context."""

    @property
    def readings(self) -> np.ndarray:
        """As `holds`, but an attribute that never changes carries no rule."""
        return self.holds & self.varies[:, None, None]

    @property
    def fitting(self) -> np.ndarray:
        """bool (N, 8): the choices that complete the last line under every one of the `readings`."""
        return ~(self.readings[..., None] & ~self.accepts).any(axis=(1, 2, 3))

    def fitting_under(self, triples: np.ndarray) -> np.ndarray:
        """bool (N, 8): the choices that complete each of the bool (N, 6, 7) triples, in a direction where it holds."""
        completes = (self.holds[..., None] & self.accepts).any(axis=1)
        return ~(triples[..., None] & ~completes).any(axis=(1, 2))


def solve(sets: np.ndarray, *, quirks: bool = False) -> Solution:
    """Try every reading on the (N, 16, 7) `sets`."""
    sets = np.ascontiguousarray(sets.transpose(2, 1, 0), np.int16)
    holds = np.zeros((len(CELLS_BY_DIRECTION), len(RELATIONS), len(ATTRIBUTES), sets.shape[-1]), bool)
    accepts = np.zeros((*holds.shape[:-1], CHOICES, sets.shape[-1]), bool)
    completions = COMPLETIONS | {UNION: _union_with_repeats} if quirks else COMPLETIONS
    for direction, cells in enumerate(CELLS_BY_DIRECTION):
        for relation, attribute in TRIPLES:
            reading = (direction, relation, attribute)
            first, second, last = (sets[attribute, line] for line in cells)
            complete = completions[relation]
            holds[reading] = (complete(first, first) == first[2]) & (complete(second, first) == second[2])
            accepts[reading] = complete(last, first) == sets[attribute, CHOICE_CELLS]
    context = sets[:, :CONTEXT_PANELS]
    varies = context.min(axis=1) != context.max(axis=1)
    if quirks:
        _allow_overfull_colours(sets, holds, accepts, varies)
    return Solution(np.moveaxis(holds, -1, 0), np.moveaxis(accepts, -1, 0), varies.T)


def _allow_overfull_colours(sets: np.ndarray, holds: np.ndarray, accepts: np.ndarray, varies: np.ndarray) -> None:
    """Redo the readings of OR on line colour, so that a panel may show part of a union that it has no room for."""
    colours = sets[LINE_COLOUR]
    lines_shown = np.bitwise_count(sets[LINE_TYPE])
    lines_are_ruled = holds[:, :, LINE_TYPE].any(axis=(0, 1)) & varies[LINE_TYPE]
    room = np.where(lines_are_ruled, lines_shown, LINES)

    def shows_part(cell: int | list[int], union: np.ndarray) -> np.ndarray:
        return (np.bitwise_count(union) > room[cell]) & (colours[cell] > 0) & (colours[cell] & ~union == 0)

    for direction, (*complete_lines, last) in enumerate(CELLS_BY_DIRECTION):
        reading = (direction, OR, LINE_COLOUR)
        holds[reading] = True
        for left, middle, right in complete_lines:
            union = colours[left] | colours[middle]
            holds[reading] &= (colours[right] == union) | shows_part(right, union)
        # A wrong choice with few lines is often part of a large union by chance. The answer fills its room.
        partial = shows_part(CHOICE_CELLS, colours[last[0]] | colours[last[1]])
        unused_room = np.where(partial, room[CHOICE_CELLS] - lines_shown[CHOICE_CELLS], LINES)
        accepts[reading] |= partial & (unused_room == unused_room.min(axis=0))


def _value(sets: np.ndarray) -> np.ndarray:
    """The one value of each set; NaN for any other set."""
    fraction, exponent = np.frexp(sets)
    return np.where(fraction == 0.5, exponent - 1, np.nan)


def _progression(line: np.ndarray, example: np.ndarray) -> np.ndarray:
    step = _value(example[1]) - _value(example[0])
    following = _value(line[1]) + step
    steady = (step != 0) & (_value(line[0]) + step == _value(line[1])) & (following >= 0)
    return np.where(steady, 1 << np.where(steady, following, 0).astype(np.int32), NO_SET)


def _union_with_repeats(line: np.ndarray, example: np.ndarray) -> np.ndarray:
    """The example's value that is left once the line's first two are crossed off."""
    ending = np.full(example.shape[1:], NO_SET)
    for left_over, (one, other) in enumerate([(1, 2), (0, 2), (0, 1)]):
        in_order = (line[0] == example[one]) & (line[1] == example[other])
        swapped = (line[0] == example[other]) & (line[1] == example[one])
        ending = np.where(in_order | swapped, example[left_over], ending)
    return np.where(np.isnan(_value(example)).any(axis=0), NO_SET, ending)


def _consistent_union(line: np.ndarray, example: np.ndarray) -> np.ndarray:
    all_differ = (example != np.roll(example, 1, axis=0)).all(axis=0)
    return np.where(all_differ, _union_with_repeats(line, example), NO_SET)


COMPLETIONS: dict[int, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    PROGRESSION: _progression,
    XOR: lambda line, _: line[0] ^ line[1],
    OR: lambda line, _: line[0] | line[1],
    AND: lambda line, _: line[0] & line[1],
    UNION: _consistent_union,
}
"""Each gives the set that ends a line, from the line's first two sets and the puzzle's first complete line."""
