"""What each of the eight regimes keeps for its test split."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from rpmgen.draws import scramble
from rpmgen.pgm.scenes import COLOURS, VALUE_COUNTS
from rpmgen.pgm.triples import (
    AND,
    ATTRIBUTES,
    COLOUR,
    LINE_COLOUR,
    LINE_TYPE,
    LOGIC,
    NUMBER,
    OR,
    POSITION,
    PROGRESSION,
    RELATIONS,
    SIZE,
    TRIPLES,
    TYPE,
    UNION,
    XOR,
)

GRADED = (SIZE, COLOUR, LINE_COLOUR)
"""The attributes whose values a regime can hold out."""

Term = tuple[int | None, int]
"""A relation, or None for any, on an attribute."""

CLASHES: tuple[tuple[Term, ...], ...] = (
    ((None, NUMBER), (None, POSITION)),
    # A union of line types shows one line a panel, and one line cannot show a set of colours.
    *(((relation, LINE_COLOUR), (UNION, LINE_TYPE)) for relation in LOGIC),
)
"""What no puzzle can have."""


@dataclass(frozen=True)
class Regime:
    combinations: tuple[tuple[Term, ...], ...] = ()
    """Every test puzzle has all the terms of one of these, and no other puzzle does."""
    test_values: tuple[int, ...] = ()
    """The only colours and sizes of test puzzles, which no other puzzle shows."""

    def values(self, split: str) -> tuple[int, ...]:
        """The colours and sizes that a split shows."""
        if split == "test" and self.test_values:
            return self.test_values
        return tuple(value for value in range(COLOURS) if value not in self.test_values)

    def admits(self, split: str, rules: np.ndarray) -> np.ndarray:
        """Which of the (N, 7) rules the split may have."""
        is_held_out = has_any(rules, self.combinations)
        return is_held_out if split == "test" and self.combinations else ~is_held_out

    def held_out(self) -> dict[str, Any]:
        """For the manifest."""
        if self.test_values:
            values = {
                ATTRIBUTES[attribute]: [value for value in self.test_values if value < VALUE_COUNTS[attribute]]
                for attribute in GRADED
            }
            return {"values": values}
        if self.combinations:
            return {"rules": [" + ".join(map(_name, terms)) for terms in self.combinations]}
        return {}


def has_any(rules: np.ndarray, wanted: tuple[tuple[Term, ...], ...]) -> np.ndarray:
    """Which of the (N, 7) rules have all the terms of some combination."""
    found = np.zeros(len(rules), bool)
    for terms in wanted:
        found |= np.all([_has_term(rules, term) for term in terms], axis=0)
    return found


def _has_term(rules: np.ndarray, term: Term) -> np.ndarray:
    relation, attribute = term
    return rules[:, attribute] > 0 if relation is None else rules[:, attribute] == relation


def _name(term: Term) -> str:
    relation, attribute = term
    return ATTRIBUTES[attribute] if relation is None else f"{RELATIONS[relation]} {ATTRIBUTES[attribute]}"


def _held_out_pairs(count: int) -> tuple[tuple[Term, ...], ...]:
    """A fixed, arbitrary pick of the pairs of triples that can share a puzzle."""
    pairs = [
        (first, second)
        for first, second in combinations(TRIPLES, 2)
        if first[1] != second[1] and (first[1], second[1]) != (NUMBER, POSITION) and (first, second) not in CLASHES
    ]
    shuffled = np.argsort(scramble(np.arange(len(pairs))))
    return tuple(pairs[index] for index in sorted(shuffled[:count]))


_HELD_OUT_TRIPLES = (
    (PROGRESSION, SIZE),
    (XOR, COLOUR),
    (UNION, TYPE),
    (PROGRESSION, NUMBER),
    (OR, POSITION),
    (AND, LINE_COLOUR),
    (XOR, LINE_TYPE),
)
_HELD_OUT_ATTRIBUTE_PAIRS = ((SIZE, COLOUR), (TYPE, POSITION), (TYPE, LINE_COLOUR), (NUMBER, LINE_TYPE))

REGIMES = {
    "neutral": Regime(),
    "interpolation": Regime(test_values=(1, 3, 5, 7, 9)),
    "extrapolation": Regime(test_values=(5, 6, 7, 8, 9)),
    "held-out-triples": Regime(tuple((triple,) for triple in _HELD_OUT_TRIPLES)),
    "held-out-triple-pairs": Regime(_held_out_pairs(35)),
    "held-out-attribute-pairs": Regime(tuple(((None, a), (None, b)) for a, b in _HELD_OUT_ATTRIBUTE_PAIRS)),
    "held-out-shape-colour": Regime((((None, COLOUR),),)),
    "held-out-line-type": Regime((((None, LINE_TYPE),),)),
}
