"""The attributes that carry no rule: drawn afresh for each object and panel, or fixed within a puzzle.

`places` is `POSITION` or `LINE_TYPE`: the attribute that says which shapes, or which lines, a panel has.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from rpmgen.draws import Draws
from rpmgen.pgm.rows import LIMITED_SET_SIZE, WeightedGroups, limits_line_colours, subsets, values_of
from rpmgen.pgm.scenes import APPEARANCE, LINES, SLOTS, VALUE_COUNTS
from rpmgen.pgm.triples import LINE_COLOUR, LINE_TYPE, NUMBER, POSITION, is_logic

# In percent. They are chosen so that the shares over all puzzles are PGM's, as `benchmarks.pgm_statistics` shows.
FIXED_SHAPE_APPEARANCE = 43
FIXED_LINE_COLOUR = 50
FIXED_NUMBER = 53
"""Of the puzzles with a rule on size, colour or type."""
FIXED_LINE_TYPE = 31
"""Of the puzzles with no rule on lines."""
NO_SHAPES = 3
"""Of the puzzles with no rule on shapes."""

ROOMY_COUNTS = (5, 6)
"""A fixed number of objects that must show sets of values is one of these, unless a choice needs more."""
MAX_PLAIN_LINES = 3
"""Without distractors, how many lines may show one colour."""


@dataclass(frozen=True)
class Distractors:
    """How each puzzle's unruled attributes behave. It is drawn before the answer, so it cannot point to it."""

    fixed: np.ndarray
    """bool (N, 7)"""
    min_objects: np.ndarray
    max_objects: np.ndarray
    """(N, 7), set for the two `places`. Unless the number is fixed, a panel has more where its sets need them."""

    def __getitem__(self, puzzles: np.ndarray) -> "Distractors":
        return Distractors(self.fixed[puzzles], self.min_objects[puzzles], self.max_objects[puzzles])


def varying_distractors(draws: Draws, rules: np.ndarray, choices: np.ndarray) -> Distractors:
    """As in PGM, for (N, 7) rules and the (N, 8, 7) sets that they give the choices."""

    def sometimes(percent: int) -> np.ndarray:
        return draws.below(100, len(rules)) < percent

    fixed = np.zeros(rules.shape, bool)
    min_objects = np.ones(rules.shape, np.int32)
    max_objects = np.ones(rules.shape, np.int32)
    for attribute in APPEARANCE[POSITION]:
        fixed[:, attribute] = sometimes(FIXED_SHAPE_APPEARANCE)
    fixed[:, LINE_COLOUR] = sometimes(FIXED_LINE_COLOUR)

    has_shape_rule = rules[:, APPEARANCE[POSITION]].any(axis=1)
    fixed[:, NUMBER] = has_shape_rule & sometimes(FIXED_NUMBER)
    shows_sets = is_logic(rules[:, APPEARANCE[POSITION]]).any(axis=1)
    fixed_number = np.where(shows_sets, _roomy_count(draws, choices, POSITION), 1)
    has_no_shapes = ~has_shape_rule & sometimes(NO_SHAPES)
    min_objects[:, POSITION] = np.where(fixed[:, NUMBER], fixed_number, 0)
    max_objects[:, POSITION] = np.select([fixed[:, NUMBER], has_no_shapes], [fixed_number, 0], SLOTS)

    # A rule on line colour has just one line for each colour.
    has_line_rule = rules[:, LINE_COLOUR] > 0
    fixed[:, LINE_TYPE] = ~has_line_rule & sometimes(FIXED_LINE_TYPE)
    max_objects[~has_line_rule & ~fixed[:, LINE_TYPE], LINE_TYPE] = LINES
    return Distractors(fixed, min_objects, max_objects)


def fixed_distractors(draws: Draws, rules: np.ndarray, choices: np.ndarray, graded: tuple[int, ...]) -> Distractors:
    """Nothing changes without a rule, and a kind of object that has no rule is left out."""
    min_objects = np.zeros(rules.shape, np.int32)
    max_objects = np.zeros(rules.shape, np.int32)
    for places, max_plain in ((POSITION, SLOTS), (LINE_TYPE, MAX_PLAIN_LINES)):
        has_rule = rules[:, APPEARANCE[places]].any(axis=1)
        shows_sets = is_logic(rules[:, APPEARANCE[places]]).any(axis=1)
        min_objects[has_rule, places] = 1
        max_objects[has_rule, places] = max_plain
        if places == LINE_TYPE and limits_line_colours(graded):
            min_objects[shows_sets, places] = LIMITED_SET_SIZE
            max_objects[shows_sets, places] = LINES - 1
        else:
            min_objects[shows_sets, places] = _roomy_count(draws, choices[shows_sets], places)
            max_objects[shows_sets, places] = min_objects[shows_sets, places]
    return Distractors(np.ones(rules.shape, bool), min_objects, max_objects)


def _roomy_count(draws: Draws, choices: np.ndarray, places: int) -> np.ndarray:
    """A number of objects that can show every choice, and most contexts: (N,)."""
    roomy = np.take(ROOMY_COUNTS, draws.below(len(ROOMY_COUNTS), len(choices)))
    return np.maximum(roomy, objects_needed(choices, places).max(axis=1))


def objects_needed(sets: np.ndarray, places: int) -> np.ndarray:
    """The fewest shapes, or lines, that can show the (..., 7) sets: (...)."""
    return np.maximum.reduce([np.bitwise_count(sets[..., attribute]) for attribute in APPEARANCE[places]])


def fill_unruled(
    draws: Draws, sets: np.ndarray, rules: np.ndarray, distractors: Distractors, graded: tuple[int, ...]
) -> None:
    """Complete the (N, 16, 7) `sets`, which hold the values of the rules."""
    for places, appearance in APPEARANCE.items():
        counts = _draw_counts(draws, sets, rules, distractors, places)
        unruled = rules[:, places] == 0
        is_fixed = distractors.fixed[:, places]
        sets[unruled & is_fixed, :, places] = _nested_places(draws, places, counts[unruled & is_fixed])
        sets[unruled & ~is_fixed, :, places] = _random_places(draws, places, counts[unruled & ~is_fixed])
        for attribute in appearance:
            singles = 1 << np.array(values_of(attribute, graded), np.uint16)
            unruled = rules[:, attribute] == 0
            is_fixed = distractors.fixed[:, attribute]
            sets[unruled & is_fixed, :, attribute] = _one_value(draws, singles, counts[unruled & is_fixed])
            sets[unruled & ~is_fixed, :, attribute] = _random_values(draws, singles, counts[unruled & ~is_fixed])
    sets[..., NUMBER] = np.uint16(1) << np.bitwise_count(sets[..., POSITION])


def _draw_counts(
    draws: Draws, sets: np.ndarray, rules: np.ndarray, distractors: Distractors, places: int
) -> np.ndarray:
    """How many shapes, or lines, each panel has: (N, 16)."""
    is_fixed = distractors.fixed[:, NUMBER if places == POSITION else LINE_TYPE, None]
    fewest = np.maximum(distractors.min_objects[:, places, None], objects_needed(sets, places) * ~is_fixed)
    most = np.maximum(distractors.max_objects[:, places, None], fewest)
    counts = fewest + draws.below(most - fewest + 1, fewest.shape)
    counts = np.where(is_fixed, counts[:, :1], counts)

    ruled = rules[:, places] > 0
    counts[ruled] = np.bitwise_count(sets[ruled, :, places])
    if places == POSITION:
        ruled = rules[:, NUMBER] > 0
        # The set of a number n is 1 << n, which has n bits below its own.
        counts[ruled] = np.bitwise_count(sets[ruled, :, NUMBER] - 1)
    return counts


def _nested_places(draws: Draws, places: int, counts: np.ndarray) -> np.ndarray:
    """A puzzle fills its places in one order, so they change only if their number does."""
    total = VALUE_COUNTS[places]
    filled = np.zeros((len(counts), total + 1), np.int32)
    filled[:, 1:] = np.cumsum(1 << draws.distinct(total, total, len(counts)).T, axis=1)
    return np.take_along_axis(filled, counts, axis=1)


def _random_places(draws: Draws, places: int, counts: np.ndarray) -> np.ndarray:
    sets, by_size = _sets_by_size(places)
    return sets[by_size.draw(draws, counts)]


@cache
def _sets_by_size(places: int) -> tuple[np.ndarray, WeightedGroups]:
    sets = subsets(tuple(range(VALUE_COUNTS[places])))
    return sets, WeightedGroups(np.bitwise_count(sets), np.ones(len(sets), np.int64))


def _one_value(draws: Draws, singles: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Every object of a puzzle takes the same value."""
    return singles[draws.below(len(singles), (len(counts), 1))] * (counts > 0)


def _random_values(draws: Draws, singles: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Every object takes a value of its own."""
    sets = np.zeros(counts.shape, np.uint16)
    for earlier_objects in range(counts.max(initial=0)):
        sets |= singles.take(draws.below(len(singles), counts.shape)) * (counts > earlier_objects)
    return sets
