"""Tables of every row of three panels that a triple allows. A panel's value is a set, held as a bitmask."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import permutations

import numpy as np

from rpmgen.draws import Draws
from rpmgen.pgm.regimes import GRADED
from rpmgen.pgm.scenes import LINES, SLOTS, VALUES
from rpmgen.pgm.triples import (
    AND,
    COLOUR,
    LINE_COLOUR,
    LINE_TYPE,
    NUMBER,
    OR,
    POSITION,
    PROGRESSION,
    SIZE,
    TYPE,
    UNION,
    XOR,
    is_logic,
)

MAX_VALUES = 3
"""Of one size, colour or type attribute in a panel."""
LONGEST_STEP = 3
OPERATIONS = {XOR: np.bitwise_xor, OR: np.bitwise_or, AND: np.bitwise_and}
PAINTS = {POSITION: [SIZE, COLOUR, TYPE], LINE_TYPE: [LINE_COLOUR]}
"""The two attributes that say which objects are there, and the attributes that each of those objects shows."""


class Groups:
    """Draws a row uniformly from those that have a given key."""

    def __init__(self, keys: np.ndarray) -> None:
        self._order = np.argsort(keys, kind="stable")
        self.sizes = np.bincount(keys)
        self._starts = np.cumsum(self.sizes) - self.sizes

    def draw(self, draws: Draws, keys: np.ndarray) -> np.ndarray:
        return self._order[self._starts[keys] + draws.below(self.sizes[keys], keys.shape)]


@dataclass(frozen=True)
class LineTable:
    lines: np.ndarray
    """(L, 3)"""
    kinds: np.ndarray
    """(L,): what a puzzle's lines must share, which is a progression's step or a union's values."""
    endings: np.ndarray
    """The sets that can be an answer."""
    by_ending: Groups
    by_kind: Groups

    def draw_context(self, draws: Draws, answers: np.ndarray) -> np.ndarray:
        """(N, 8) sets in row order that lead to these answers."""
        last = self.by_ending.draw(draws, answers)
        first_two = self.by_kind.draw(draws, np.repeat(self.kinds[last, None], 2, axis=1))
        return self.lines[np.column_stack([first_two, last])].reshape(-1, 9)[:, :8]


def domain(attribute: int, graded: tuple[int, ...]) -> tuple[int, ...]:
    """The attribute's values in a split that shows the `graded` colours and sizes."""
    if attribute in GRADED:
        return graded
    others = {TYPE: range(VALUES), NUMBER: range(1, SLOTS + 1), POSITION: range(SLOTS), LINE_TYPE: range(LINES)}
    return tuple(others[attribute])


def fewest_objects(rules: np.ndarray, attribute: int) -> np.ndarray:
    """How many shapes or lines a panel needs, to show any set that a logic rule may ask of them: (N,)."""
    paints = PAINTS.get(POSITION if attribute == NUMBER else attribute, [])
    return np.where(is_logic(rules[:, paints]).any(axis=1), MAX_VALUES, 1)


@cache
def subsets(values: tuple[int, ...]) -> np.ndarray:
    """Every set of these values, the empty one first."""
    masks = np.arange(2**VALUES, dtype=np.uint16)
    return masks[masks | sum(1 << value for value in values) == sum(1 << value for value in values)]


def tables_of(rules: np.ndarray, graded: tuple[int, ...]) -> Iterator[tuple[np.ndarray, int, LineTable]]:
    """Each table that the (N, 7) rules use, after the puzzles and the attribute that use it."""
    for attribute, relations in enumerate(rules.T):
        keys = relations + 8 * fewest_objects(rules, attribute)
        for key in np.unique(keys[relations > 0]).tolist():
            yield np.flatnonzero(keys == key), attribute, line_table(key % 8, attribute, graded, key // 8)


@cache
def line_table(relation: int, attribute: int, graded: tuple[int, ...], fewest: int) -> LineTable:
    values = domain(attribute, graded)[fewest - 1 if attribute == NUMBER else 0 :]
    if relation in (PROGRESSION, UNION):
        places = np.array(list(permutations(range(len(values)), 3)))
        lines = (1 << np.array(values)[places]).astype(np.uint16)
        kinds = np.bitwise_or.reduce(lines, axis=1)
        if relation == PROGRESSION:
            step, next_step = np.diff(places).T
            steady = (step == next_step) & (abs(step) <= LONGEST_STEP)
            lines, kinds = lines[steady], step[steady] + LONGEST_STEP
    else:
        lines = _logic_lines(relation, values, fewest, SLOTS if attribute in PAINTS else MAX_VALUES)
        kinds = np.zeros(len(lines), np.uint8)
    by_ending = Groups(lines[:, 2])
    return LineTable(lines, kinds, np.flatnonzero(by_ending.sizes), by_ending, Groups(kinds))


def _logic_lines(relation: int, values: tuple[int, ...], fewest: int, most: int) -> np.ndarray:
    def fits(sets: np.ndarray) -> np.ndarray:
        return (np.bitwise_count(sets) >= fewest) & (np.bitwise_count(sets) <= most)

    sets = subsets(values)[fits(subsets(values))]
    first, second = np.repeat(sets, len(sets)), np.tile(sets, len(sets))
    third = OPERATIONS[relation](first, second)
    # A line that ends in a copy of one of its panels would not show the operation at work.
    telling = fits(third) & (third != first) & (third != second)
    return np.column_stack([first[telling], second[telling], third[telling]])
