"""Solves puzzles from their panels' factor values alone.

It states each built-in relation afresh, sharing no logic with the sampler that it checks: it reads the two complete
lines and predicts the missing value. Shapes: K factors, A choices, N puzzles.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rpmgen.grid.relations import Relation, load_relations, relation_codes

Line = Sequence[np.ndarray]


class Fit(NamedTuple):
    """How one factor fits one relation with one parameter."""

    holds: np.ndarray
    """(N,): both complete lines fit."""
    parameter: np.ndarray | int
    completes: np.ndarray
    """(A, N): the choice completes the last line."""


Reader = Callable[[Line, Line, Line, np.ndarray], Iterator[Fit]]

_LINES = {"rows": ((0, 1, 2), (3, 4, 5), (6, 7)), "columns": ((0, 3, 6), (1, 4, 7), (2, 5))}


@dataclass(frozen=True)
class Solution:
    rules: np.ndarray
    """(K, N) relation codes."""
    parameters: np.ndarray
    """(K, N)"""
    along: dict[str, np.ndarray]
    """For each direction, whether every rule holds along it (N,)."""
    ambiguous: np.ndarray
    """(N,): some factor can be read in two ways."""
    broken: np.ndarray
    """(A, N): how many rules each choice breaks."""


def solve(context: np.ndarray, choices: np.ndarray, relations: Sequence[str], directions: Sequence[str]) -> Solution:
    """`context` is (K, 8, N) and `choices` (K, A, N): signed positions among each factor's kept values."""
    names = relation_codes(relations)
    readers = {code: _READERS.get(names[code]) or _ask(own) for code, own in load_relations(relations).items()}
    factors = [
        _solve_factor(cells, options, readers, directions) for cells, options in zip(context, choices, strict=True)
    ]
    return Solution(
        rules=np.concatenate([factor.rules for factor in factors]),
        parameters=np.concatenate([factor.parameters for factor in factors]),
        along={direction: np.all([factor.along[direction] for factor in factors], axis=0) for direction in directions},
        ambiguous=np.any([factor.ambiguous for factor in factors], axis=0),
        broken=np.asarray(np.sum([factor.broken for factor in factors], axis=0, dtype=np.uint8)),
    )


def _solve_factor(
    cells: np.ndarray, options: np.ndarray, readers: dict[int, Reader], directions: Sequence[str]
) -> Solution:
    """As if it were the only factor, from its context (8, N) and its choices (A, N)."""
    count = options.shape[1]
    rule = np.zeros(count, np.uint8)
    parameter = np.zeros(count, np.int16)
    ambiguous = np.zeros(count, bool)
    breaks = np.zeros(options.shape, bool)
    found = {direction: np.zeros(count, bool) for direction in directions}
    for direction in directions:
        first, second, last = ([cells[cell] for cell in line] for line in _LINES[direction])
        for code, reader in readers.items():
            for fit in reader(first, second, last, options):
                # Finding the same rule in both directions is harmless as long as the answer is the same.
                other_answer = (breaks == fit.completes).any(axis=0)
                conflicts = (rule != code) | found[direction] | other_answer
                ambiguous |= fit.holds & (rule > 0) & conflicts
                np.copyto(rule, code, where=fit.holds)
                np.copyto(parameter, fit.parameter, where=fit.holds)
                found[direction] |= fit.holds
                breaks |= fit.holds & ~fit.completes
    along = {direction: found[direction] | (rule == 0) for direction in directions}
    return Solution(rule[None], parameter[None], along, ambiguous, breaks.view(np.uint8))


def _constant(first: Line, second: Line, last: Line, options: np.ndarray) -> Iterator[Fit]:
    holds = (first[0] == first[1]) & (first[1] == first[2]) & (second[0] == second[1]) & (second[1] == second[2])
    yield Fit(holds, 0, (options == last[0]) & (options == last[1]))


def _progression(first: Line, second: Line, last: Line, options: np.ndarray) -> Iterator[Fit]:
    step = first[1] - first[0]
    first_holds = (step != 0) & (first[2] == first[1] + step)
    second_holds = (second[1] == second[0] + step) & (second[2] == second[1] + step)
    completes = (last[1] == last[0] + step) & (options == last[1] + step)
    yield Fit(first_holds & second_holds, step, completes)


def _arithmetic(first: Line, second: Line, last: Line, options: np.ndarray) -> Iterator[Fit]:
    for sign in (1, -1):
        holds = (first[0] + sign * first[1] == first[2]) & (second[0] + sign * second[1] == second[2])
        yield Fit(holds, sign, options == last[0] + sign * last[1])


def _distribute(equal_pairs: int) -> Reader:
    """Three different values have no equal pair; two values, one of them twice, have one."""

    def read(first: Line, second: Line, last: Line, options: np.ndarray) -> Iterator[Fit]:
        pairs = (first[0] == first[1]).astype(np.uint8) + (first[0] == first[2]) + (first[1] == first[2])
        final = (last[0], last[1], options)
        holds = (pairs == equal_pairs) & _reorders(first, second)
        yield Fit(holds, 0, _reorders(first, final) & _reorders(second, final))

    return read


def _reorders(line: Line, other: Line) -> np.ndarray:
    """Whether `other` has the values of `line`, as often, in another order."""
    result = (line[0] != other[0]) | (line[1] != other[1]) | (line[2] != other[2])
    for value in line:
        result &= _occurrences(value, line) == _occurrences(value, other)
    return result


def _occurrences(value: np.ndarray, line: Line) -> np.ndarray:
    return (value == line[0]).view(np.uint8) + (value == line[1]) + (value == line[2])


def _ask(relation: Relation) -> Reader:
    """A user's relation has only its own check."""

    def read(first: Line, second: Line, last: Line, options: np.ndarray) -> Iterator[Fit]:
        completes = np.stack([relation.fits(np.array([first, second, [*last, option]])) > 0 for option in options])
        yield Fit(relation.fits(np.array([first, second])) > 0, 0, completes)

    return read


_READERS: dict[str, Reader] = {
    "constant": _constant,
    "progression": _progression,
    "arithmetic": _arithmetic,
    "distribute-three": _distribute(equal_pairs=0),
    "distribute-two": _distribute(equal_pairs=1),
}
