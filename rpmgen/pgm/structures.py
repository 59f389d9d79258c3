"""The sets of triples that a split may draw, and how often."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from rpmgen.draws import Draws
from rpmgen.pgm.lines import domain
from rpmgen.pgm.regimes import CLASHES, REGIMES, has_any
from rpmgen.pgm.triples import ATTRIBUTES, CARRIES, CHOICES, NONE, RELATIONS, is_logic

ODDS = np.array([0, 68, 27, 4, 1])
"""Of each number of triples; close to the real PGM's."""


@dataclass(frozen=True)
class Structures:
    rules: np.ndarray
    """(S, 7), ordered by their number of triples."""
    stand_ins: np.ndarray
    """(S, 7): the same rules, unless they are one triple with fewer than eight single values to offer as choices.

    Sets of values then fill the other choices, and this logic rule takes over when one of those is the answer.
    """

    def draw(self, draws: Draws, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Rules and their stand-ins."""
        totals = np.bincount(np.count_nonzero(self.rules, axis=1), minlength=len(ODDS))
        odds = np.cumsum(ODDS * (totals > 0))
        sizes = np.searchsorted(odds, draws.below(odds[-1], count), side="right")
        rows = (np.cumsum(totals) - totals)[sizes] + draws.below(totals[sizes], count)
        return self.rules[rows], self.stand_ins[rows]


@cache
def structures(
    regime: str, split: str, relations: tuple[str, ...], rule_counts: tuple[int, ...], attributes: tuple[str, ...]
) -> Structures:
    options = [
        np.array([NONE, *(code for code in codes if RELATIONS[code] in relations and name in attributes)], np.uint8)
        for name, codes in zip(ATTRIBUTES, CARRIES, strict=True)
    ]
    rules = np.stack(np.meshgrid(*options, indexing="ij"), axis=-1).reshape(-1, len(ATTRIBUTES))
    rules = rules[np.isin(np.count_nonzero(rules, axis=1), rule_counts)]
    rules = rules[~has_any(rules, CLASHES) & REGIMES[regime].admits(split, rules)]
    rules = rules[np.argsort(np.count_nonzero(rules, axis=1), kind="stable")]

    stand_ins = rules.copy()
    alone = np.count_nonzero(rules, axis=1) == 1
    for attribute, codes in enumerate(rules.T):
        if len(domain(attribute, REGIMES[regime].values(split))) < CHOICES:
            narrow, logic = alone & (codes > 0) & ~is_logic(codes), codes[alone & is_logic(codes)]
            stand_ins[narrow, attribute] = np.resize(logic, narrow.sum()) if len(logic) else NONE
    possible = stand_ins.any(axis=1)
    return Structures(rules[possible], stand_ins[possible])
