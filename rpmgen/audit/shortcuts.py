"""Fixed solvers that are denied the two complete lines. Shapes: N puzzles, A choices, K attributes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rpmgen.family import Family, family_of
from rpmgen.puzzles import Puzzles
from rpmgen.store.reader import Store

CHOICES_ONLY, LAST_LINE, RULE_KNOWN = "choices_only", "last_line", "rule_known"
# Enough for a standard error under 0.3 points.
HEADLINE_PUZZLES = 32_768


@dataclass(frozen=True)
class Glimpse:
    """What is left of some puzzles without their complete lines."""

    choices: np.ndarray
    """(N, A, K)"""
    first: np.ndarray
    second: np.ndarray
    """(N, 1, K) each: the two given panels of the last row, or of the last column."""
    ruled: np.ndarray
    """(N, 1, K): which attributes carry a rule."""
    answer: np.ndarray

    @classmethod
    def of(cls, family: Family, puzzles: Puzzles) -> "Glimpse":
        along_columns = puzzles.labels["direction"][:, None] == 1
        last_line = np.where(along_columns, puzzles.context[:, [2, 5]], puzzles.context[:, [6, 7]])
        values = family.attributes(np.concatenate([last_line, puzzles.choices], axis=1)).astype(np.int32)
        groups, none = family.rule_groups(puzzles)["factor"], np.zeros(len(puzzles), bool)
        ruled = np.stack([groups.get(name, none) for name in family.attribute_names], axis=1)
        return cls(values[:, 2:], values[:, :1], values[:, 1:2], ruled[:, None], puzzles.answer)

    @cached_property
    def popularity(self) -> np.ndarray:
        """(N, A, K): how many choices have this one's value."""
        counts = np.zeros(self.choices.shape, np.int16)
        for other in range(self.choices.shape[1]):
            counts += self.choices == self.choices[:, other, None]
        return counts


Solver = Callable[[Glimpse], np.ndarray]
SOLVERS: dict[str, dict[str, Solver]] = {
    CHOICES_ONLY: {
        "most typical": lambda g: g.popularity.sum(axis=2),
        "least typical": lambda g: -g.popularity.sum(axis=2),
    },
    LAST_LINE: {
        "matches what the line shares": lambda g: ((g.choices == g.first) & (g.first == g.second)).sum(axis=2),
        "continues the line's steps": lambda g: (g.choices - g.second == g.second - g.first).sum(axis=2),
    },
    RULE_KNOWN: {
        "most typical on the rule's factors": lambda g: (g.popularity * g.ruled).sum(axis=2),
    },
}


def accuracy(scores: np.ndarray, answer: np.ndarray) -> float:
    """The expected accuracy of picking the best of (N, A) scores, with ties broken at random."""
    best = scores == scores.max(axis=1, keepdims=True)
    return float((best[np.arange(len(answer)), answer] / best.sum(axis=1)).mean())


def shortcut_score(store: Store, split: str) -> float | None:
    """The best accuracy of the fixed solvers that know neither the complete lines nor the rule.

    None for an imported store, which does not know what its panels show.
    """
    family = family_of(store)
    if not family.symbolic:
        return None
    glimpse = Glimpse.of(family, store.puzzles(split, 0, HEADLINE_PUZZLES))
    solvers = [*SOLVERS[CHOICES_ONLY].values(), *SOLVERS[LAST_LINE].values()]
    return max(accuracy(solver(glimpse), glimpse.answer) for solver in solvers)
