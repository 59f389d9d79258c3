"""Tables of every row of three panels that a triple allows. A panel's value is a set, held as a bitmask.

The sampler draws every rule along rows, and transposes those that run along columns.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import permutations

import numpy as np

from rpmgen.draws import Draws
from rpmgen.pgm.regimes import GRADED
from rpmgen.pgm.scenes import APPEARANCE, COLOURS, LINES, SLOTS, VALUE_COUNTS
from rpmgen.pgm.triples import (
    AND,
    LINE_COLOUR,
    LINE_TYPE,
    NUMBER,
    OR,
    POSITION,
    PROGRESSION,
    RELATIONS,
    UNION,
    XOR,
    is_logic,
)
from rpmgen.puzzles import CONTEXT_PANELS

FALLING = len(RELATIONS)
"""The sampler's own code for a progression with a step of -1. It is recorded as `PROGRESSION`."""
OPERATIONS = {XOR: np.bitwise_xor, OR: np.bitwise_or, AND: np.bitwise_and}

# The odds that the first and the second set of an XOR, OR or AND have 0, 1, 2... values. They give PGM's mean sizes.
SET_SIZE_ODDS = ((0, 1, 1, 1, 1, 0), (0, 1, 6, 6, 7, 4))
POSITION_SIZE_ODDS = ((0, 6, 4, 3, 2, 0), (0, 3, 9, 5, 3, 1))
LINE_TYPE_SIZE_ODDS = ((0, 1, 1, 1, 0), (0, 2, 5, 5, 1))
# Makes whole numbers of the odds of single rows, with a sum that `Draws.below` can take.
ODDS_SCALE = 2**22

LIMITED_SET_SIZE = 3
"""One rule may say which objects there are, while another gives them a set of values. Every panel then has at least
this many objects, and at most this many values, so that any two sets can be shown together."""


class WeightedGroups:
    """Draws an item from those that have a given key, in proportion to its weight."""

    def __init__(self, keys: np.ndarray, weights: np.ndarray) -> None:
        self._order = np.argsort(keys, kind="stable")
        self._cumulative_weights = np.cumsum(weights[self._order])
        self._totals = np.bincount(keys, weights).astype(np.int64)
        self._starts = np.cumsum(self._totals) - self._totals

    def draw(self, draws: Draws, keys: np.ndarray) -> np.ndarray:
        """For each key, the index of an item."""
        tickets = self._starts[keys] + draws.below(self._totals[keys], keys.shape)
        return self._order[np.searchsorted(self._cumulative_weights, tickets, side="right")]


class RowTable:
    """The (R, 3) `rows` that one rule allows, and their odds. A puzzle's three rows are all of one `kind`."""

    def __init__(self, rows: np.ndarray, odds: np.ndarray, kinds: np.ndarray) -> None:
        self._rows = rows
        self._kinds = kinds
        self._by_ending = WeightedGroups(rows[:, 2], odds)
        self._by_kind = WeightedGroups(kinds, odds)
        self._all = WeightedGroups(np.zeros(len(rows), np.uint8), odds)
        self.endings = np.flatnonzero(np.bincount(rows[:, 2]))

    def draw_endings(self, draws: Draws, count: int) -> np.ndarray:
        """Sets that can be an answer, each as often as it ends a row."""
        return self._rows[self._all.draw(draws, np.zeros(count, np.uint8)), 2]

    def draw_context(self, draws: Draws, answers: np.ndarray) -> np.ndarray:
        """(N, 8) sets in reading order that lead to these answers."""
        last = self._by_ending.draw(draws, answers)
        first_two = self._by_kind.draw(draws, np.repeat(self._kinds[last, None], 2, axis=1))
        matrices = self._rows[np.column_stack([first_two, last])]
        return matrices.reshape(len(answers), -1)[:, :CONTEXT_PANELS]


@dataclass(frozen=True)
class Rule:
    """What decides a table."""

    relation: int
    attribute: int
    graded: tuple[int, ...]
    """The colours and sizes that the split shows."""
    is_limited: bool = False
    """See `LIMITED_SET_SIZE`."""


def group_by_rule(rules: np.ndarray, graded: tuple[int, ...]) -> Iterator[tuple[Rule, np.ndarray]]:
    """Each rule among the (N, 7) `rules`, with the indices of the puzzles that have it."""
    limited = _limited(rules, graded)
    for attribute, relations in enumerate(rules.T):
        for is_limited in (False, True):
            among = (relations > 0) & (limited[:, attribute] == is_limited)
            for relation in np.unique(relations[among]).tolist():
                yield Rule(relation, attribute, graded, is_limited), np.flatnonzero(among & (relations == relation))


def _limited(rules: np.ndarray, graded: tuple[int, ...]) -> np.ndarray:
    """bool (N, 7): the rules that `LIMITED_SET_SIZE` limits."""
    limited = np.zeros(rules.shape, bool)
    for places, deciding in ((POSITION, [NUMBER, POSITION]), (LINE_TYPE, [LINE_TYPE])):
        appearance = APPEARANCE[places]
        has_both = rules[:, deciding].any(axis=1) & is_logic(rules[:, appearance]).any(axis=1)
        limited[:, deciding + appearance] = np.expand_dims(has_both, 1)
    limited[:, LINE_COLOUR] |= limits_line_colours(graded)
    return limited


def limits_line_colours(graded: tuple[int, ...]) -> bool:
    """Few colours make few contexts. Small sets leave a choice of lines to show them, so that every split has some."""
    return len(graded) < COLOURS


def values_of(attribute: int, graded: tuple[int, ...]) -> tuple[int, ...]:
    """The attribute's values in a split that shows the `graded` colours and sizes."""
    if attribute == NUMBER:
        return tuple(range(1, SLOTS + 1))
    values = range(VALUE_COUNTS[attribute])
    return tuple(value for value in values if value in graded or attribute not in GRADED)


@cache
def subsets(values: tuple[int, ...]) -> np.ndarray:
    """Every set of these values, the empty one first."""
    full_set = sum(1 << value for value in values)
    sets = np.arange(full_set + 1, dtype=np.uint16)
    return sets[sets | full_set == full_set]


@cache
def row_table(rule: Rule) -> RowTable:
    values = values_of(rule.attribute, rule.graded)
    if rule.relation in OPERATIONS:
        return _logic_table(rule, values)
    if rule.attribute == NUMBER and rule.is_limited:
        values = tuple(number for number in values if number >= LIMITED_SET_SIZE)
    singles = 1 << np.array(values, np.uint16)
    if rule.relation == UNION:
        rows = np.array(list(permutations(singles, 3)))
        return RowTable(rows, odds=np.ones(len(rows), np.int64), kinds=np.bitwise_or.reduce(rows, axis=1))
    rows = np.lib.stride_tricks.sliding_window_view(singles if rule.relation == PROGRESSION else singles[::-1], 3)
    return RowTable(rows, odds=np.ones(len(rows), np.int64), kinds=np.zeros(len(rows), np.uint8))


def _logic_table(rule: Rule, values: tuple[int, ...]) -> RowTable:
    """The sizes of the first two sets follow the measured odds. Rows with the same two sizes are equally likely."""
    size_odds = {POSITION: POSITION_SIZE_ODDS, LINE_TYPE: LINE_TYPE_SIZE_ODDS}.get(rule.attribute, SET_SIZE_ODDS)
    first_odds, second_odds = map(np.array, size_odds)
    min_size, max_size = _size_limits(rule)
    sets = subsets(values)
    first_sets = sets[np.isin(np.bitwise_count(sets), np.flatnonzero(first_odds))]
    second_sets = sets[np.isin(np.bitwise_count(sets), np.flatnonzero(second_odds))]
    first = np.repeat(first_sets, len(second_sets))
    second = np.tile(second_sets, len(first_sets))
    rows = np.stack([first, second, OPERATIONS[rule.relation](first, second)])
    sizes = np.bitwise_count(rows)

    # With no value in common XOR is also OR, and with all of them OR is also AND.
    allowed = (first & second > 0) & (first != second)
    allowed &= (sizes.min(axis=0) >= min_size) & (sizes.max(axis=0) <= max_size)
    rows = rows[:, allowed].T
    size_pairs = np.ravel_multi_index(sizes[:2, allowed], (len(first_odds), len(second_odds)))
    pair_odds = np.outer(first_odds, second_odds).ravel()
    odds = ODDS_SCALE * pair_odds[size_pairs] // np.bincount(size_pairs)[size_pairs]
    return RowTable(rows, odds, kinds=np.zeros(len(rows), np.uint8))


def _size_limits(rule: Rule) -> tuple[int, int]:
    """The fewest and the most values that a set may have."""
    if not rule.is_limited:
        return 1, LINES if rule.attribute == LINE_COLOUR else SLOTS
    if rule.attribute in (POSITION, LINE_TYPE):
        return LIMITED_SET_SIZE, SLOTS
    return 1, LIMITED_SET_SIZE
