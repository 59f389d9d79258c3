"""Fixed solvers that are denied the two complete lines. Shapes: N puzzles, A choices, K attributes."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rpmgen.family import SymbolicFamily, family_of
from rpmgen.flaws import readable
from rpmgen.puzzles import DIRECTIONS, Puzzles
from rpmgen.store.reader import Store

# The views: what a solver may see.
CHOICES_ONLY = "choices_only"
LAST_LINE = "last_line"
RULE_KNOWN = "rule_known"

# Enough for a standard error under 0.3 points.
HEADLINE_PUZZLES = 32_768
# The cells of the context that begin the line which the answer ends.
LAST_ROW = [6, 7]
LAST_COLUMN = [2, 5]


@dataclass(frozen=True)
class Clues:
    """What is left of some puzzles without their complete lines, as attribute values."""

    choices: np.ndarray
    """(N, A, K)"""
    first: np.ndarray
    second: np.ndarray
    """(N, 1, K) each: the two given panels of the last row, or of the last column where the attribute's rule runs."""
    ruled: np.ndarray
    """(N, 1, K): which attributes carry a rule."""
    answer: np.ndarray

    @classmethod
    def of(cls, family: SymbolicFamily, puzzles: Puzzles) -> "Clues":
        seen = np.concatenate([puzzles.context[:, LAST_ROW + LAST_COLUMN], puzzles.choices], axis=1)
        row, column, choices = np.split(family.attributes(seen).astype(np.int32), [2, 4], axis=1)
        directions = family.directions(puzzles)
        in_rows = np.full(len(puzzles), DIRECTIONS.index("rows"))
        by_attribute = np.stack([directions.get(name, in_rows) for name in family.attribute_names], axis=1)
        line = np.where(by_attribute[:, None] == DIRECTIONS.index("columns"), column, row)
        return cls(choices, line[:, :1], line[:, 1:], family.ruled(puzzles)[:, None], puzzles.answer)

    @cached_property
    def popularity(self) -> np.ndarray:
        """(N, A, K): how many choices have this one's value."""
        counts = np.zeros(self.choices.shape, np.int16)
        for other in range(self.choices.shape[1]):
            counts += self.choices == self.choices[:, other, None]
        return counts


def _most_typical(clues: Clues) -> np.ndarray:
    return clues.popularity.sum(axis=2)


def _least_typical(clues: Clues) -> np.ndarray:
    return -_most_typical(clues)


def _matches_shared_values(clues: Clues) -> np.ndarray:
    is_shared = clues.first == clues.second
    return (is_shared & (clues.choices == clues.first)).sum(axis=2)


def _continues_steps(clues: Clues) -> np.ndarray:
    step = clues.second - clues.first
    return (clues.choices == clues.second + step).sum(axis=2)


def _most_typical_where_ruled(clues: Clues) -> np.ndarray:
    return (clues.popularity * clues.ruled).sum(axis=2)


Solver = Callable[[Clues], np.ndarray]
"""Scores each choice: (N, A)."""

SOLVERS: dict[str, dict[str, Solver]] = {
    CHOICES_ONLY: {"most typical": _most_typical, "least typical": _least_typical},
    LAST_LINE: {"matches what the line shares": _matches_shared_values, "continues the line's steps": _continues_steps},
    RULE_KNOWN: {"most typical on the rule's factors": _most_typical_where_ruled},
}


def accuracy(scores: np.ndarray, answer: np.ndarray) -> float:
    """The expected accuracy of picking the best of (N, A) scores, with ties broken at random."""
    best = scores == scores.max(axis=1, keepdims=True)
    return float((best[np.arange(len(answer)), answer] / best.sum(axis=1)).mean())


def best_shortcut(clues: Clues, among: np.ndarray | slice = slice(None)) -> float:
    """The best accuracy, `among` some of the puzzles, of the fixed solvers that do not know the rule."""
    solvers = [*SOLVERS[CHOICES_ONLY].values(), *SOLVERS[LAST_LINE].values()]
    return max(accuracy(solver(clues)[among], clues.answer[among]) for solver in solvers)


def shortcut_score(store: Store | str | os.PathLike[str], split: str) -> float | None:
    """The best accuracy of the fixed solvers that know neither the complete lines nor the rule.

    None for a store that does not know what its panels show.
    """
    family = family_of(store)
    if not isinstance(family, SymbolicFamily):
        return None
    puzzles = family.store.puzzles(split, 0, HEADLINE_PUZZLES)
    puzzles = puzzles[readable(family, puzzles)]
    return best_shortcut(Clues.of(family, puzzles)) if len(puzzles) else None
