"""What a slot's nine values may follow: a relation, along rows or columns.

Nothing here knows a particular relation. Each one's table of lines is enumerated from its own `Relation.fits`.
Shapes, as in `rpmgen.grid`: a line is (3, N) and a matrix (3, 3, N), with the N puzzles on the last axis.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np

from rpmgen.draws import Draws
from rpmgen.grid.relations import Relation, draw_parameters, load_relations, relation_codes
from rpmgen.puzzles import DIRECTIONS

# With this many draws for each possible line, the odds of missing one are about e^-30.
DRAWS_PER_LINE = 30
CHECKED_MATRICES = 1024


@dataclass(frozen=True)
class Hypothesis:
    name: str
    relation: Relation
    direction: str

    def __str__(self) -> str:
        return f"{self.name} in {self.direction}"

    @property
    def meaning(self) -> str:
        """Equal for hypotheses that fit the same matrices, as a symmetric relation does in both directions."""
        return self.name if self.relation.symmetric else str(self)

    def as_rows(self, matrices: np.ndarray) -> np.ndarray:
        """Transposed if need be, so that the lines that follow the relation are rows."""
        return matrices.swapaxes(0, 1) if self.direction == "columns" else matrices

    def fits(self, matrices: np.ndarray) -> np.ndarray:
        return self.relation.fits(self.as_rows(matrices)) > 0


def load_hypotheses(relations: Sequence[str], directions: Sequence[str]) -> list[Hypothesis]:
    """Every relation in every direction, in the order of a store's codes."""
    names = relation_codes(relations)
    return [
        Hypothesis(names[code], relation, direction)
        for code, relation in load_relations(relations).items()
        for direction in DIRECTIONS
        if direction in directions
    ]


@dataclass(frozen=True)
class LineTable:
    """The lines that fit a relation, in G groups of up to M. A matrix fits when its three lines are of one group.

    A group is what the lines of one puzzle share: a step for `progression`, three values for `distribute-three`.
    """

    lines: np.ndarray
    """(G, M, 3), padded with zeros."""
    present: np.ndarray
    """(G, M): False for padding."""
    distinct: bool
    """Whether a matrix's three lines must all differ."""

    def chance(self, frequencies: np.ndarray) -> float:
        """The probability that nine independent values, with these frequencies (V,), fit."""
        line = frequencies[self.lines].prod(axis=2) * self.present
        total = line.sum(axis=1)
        triples = total**3
        if self.distinct:
            # Newton's identity takes out the triples that repeat a line.
            triples += 2 * (line**3).sum(axis=1) - 3 * total * (line**2).sum(axis=1)
        return float(triples.sum())


@cache
def line_table(relation_type: type[Relation], size: int) -> LineTable:
    """For a factor of `size` values, which must be enough to carry the relation."""
    relation = relation_type()
    lines, distinct = _fitting_lines(relation, size)
    groups = []
    grouped = np.zeros(lines.shape[1], bool)
    for index in range(lines.shape[1]):
        if grouped[index]:
            continue
        ways = relation.fits(np.stack(np.broadcast_arrays(lines[:, index, None], lines)))
        # A line that fits under two parameters, as 3 + 0 = 3 - 0 does, is gathered by the other lines of each.
        if ways[index] > 1:
            continue
        members = ways > 0
        members[index] = True
        groups.append(lines.T[members])
        grouped |= members
    counts = np.array([len(group) for group in groups])
    present = np.arange(counts.max()) < counts[:, None]
    padded = np.zeros((*present.shape, 3), np.int64)
    padded[present] = np.concatenate(groups)
    return LineTable(padded, present, distinct)


def has_line_table(relation: Relation, size: int) -> bool:
    """Whether `line_table` describes the relation: on a sample, any three lines of a group fit, in any order."""
    table = line_table(type(relation), size)
    random = np.random.default_rng(0)
    groups = random.integers(len(table.lines), size=CHECKED_MATRICES)
    members = random.integers(table.present.sum(axis=1)[groups], size=(3, len(groups)))
    matrices = table.lines[groups, members].transpose(0, 2, 1).astype(np.int16)
    all_differ = np.all([one != other for one, other in combinations(members, 2)], axis=0)
    expected = all_differ | (not table.distinct)
    return bool(expected.any() and np.array_equal(relation.fits(matrices) > 0, expected))


def _fitting_lines(relation: Relation, size: int) -> tuple[np.ndarray, bool]:
    """The lines (3, L) that can be part of a matrix, and whether a matrix may not repeat one."""
    every_line = np.indices((size, size, size), np.int16).reshape(3, -1)
    repeatable = relation.fits(np.stack([every_line, every_line])) > 0
    if repeatable.any():
        return every_line[:, repeatable], False
    draws = Draws("line table")
    drawn = relation.line(draws, size, draw_parameters(relation, draws, size, DRAWS_PER_LINE * size**3))
    return every_line[:, np.unique(np.ravel_multi_index(tuple(drawn), (size, size, size)))], True
