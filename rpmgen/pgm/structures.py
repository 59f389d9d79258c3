"""The sets of triples that a split may draw, and how often. The PGM paper calls such a set a structure."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from rpmgen.draws import Draws
from rpmgen.pgm.regimes import CLASHES, REGIMES, has_any
from rpmgen.pgm.rows import FALLING, values_of
from rpmgen.pgm.triples import ATTRIBUTES, CARRIES, CHOICES, LOGIC, NONE, PROGRESSION, RELATIONS, UNION

TRIPLE_COUNT_ODDS = np.array([0, 68, 27, 4, 1])
"""Of each number of triples; close to PGM's."""


@dataclass(frozen=True)
class Structures:
    rules: np.ndarray
    """(S, 7), ordered by their number of triples."""
    fallbacks: np.ndarray
    """(S, 7): a rule may have too few possible answers to fill the choices, as a rising size has only seven.

    This relation then supplies the other choices, and replaces the rule if one of those is picked as the answer.
    """

    def draw(self, draws: Draws, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Rules and their fallbacks."""
        group_sizes = np.bincount(np.count_nonzero(self.rules, axis=1), minlength=len(TRIPLE_COUNT_ODDS))
        group_starts = np.cumsum(group_sizes) - group_sizes
        cumulative_odds = np.cumsum(TRIPLE_COUNT_ODDS * (group_sizes > 0))
        triple_counts = np.searchsorted(cumulative_odds, draws.below(cumulative_odds[-1], count), side="right")
        drawn = group_starts[triple_counts] + draws.below(group_sizes[triple_counts], count)
        return self.rules[drawn], self.fallbacks[drawn]


@cache
def structures(
    regime: str, split: str, relations: tuple[str, ...], rule_counts: tuple[int, ...], attributes: tuple[str, ...]
) -> Structures:
    """Every structure that has these relations, counts and attributes, and that the regime allows in the split."""
    options = [
        np.array([NONE, *(code for code in codes if RELATIONS[code] in relations and name in attributes)], np.uint8)
        for name, codes in zip(ATTRIBUTES, CARRIES, strict=True)
    ]
    rules = np.stack(np.meshgrid(*options, indexing="ij"), axis=-1).reshape(-1, len(ATTRIBUTES))
    rules = rules[np.isin(np.count_nonzero(rules, axis=1), rule_counts)]
    rules = rules[~has_any(rules, CLASHES) & REGIMES[regime].admits(split, rules)]
    rules = rules[np.argsort(np.count_nonzero(rules, axis=1), kind="stable")]

    fallbacks = np.where(rules == PROGRESSION, FALLING, rules)
    lone = np.flatnonzero(np.count_nonzero(rules, axis=1) == 1)
    for structure in lone:
        attribute = int(rules[structure].argmax())
        value_count = len(values_of(attribute, REGIMES[regime].values(split)))
        allowed = rules[lone, attribute].tolist()
        fallbacks[structure, attribute] = _lone_fallback(rules[structure, attribute], value_count, allowed)
    possible = fallbacks.any(axis=1)
    return Structures(rules[possible], fallbacks[possible])


def _lone_fallback(relation: int, value_count: int, allowed: list[int]) -> int:
    """A relation with eight answers, from those `allowed` alone on the same attribute. `NONE` if there is none."""
    if relation in LOGIC:
        return relation
    if value_count >= CHOICES:
        return UNION if UNION in allowed else FALLING
    return next((logic for logic in LOGIC if logic in allowed), NONE)
