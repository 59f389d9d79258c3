"""Solves puzzles from their panels' factor values alone.

It states each built-in relation afresh, sharing no logic with the sampler that it checks: it reads the two complete
lines and predicts the missing value. Shapes: K factors, A choices, N puzzles.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from rpmgen.grid.relations import Relation, load_relations, relation_codes

Line = Sequence[np.ndarray]
Reading = tuple[np.ndarray, np.ndarray | int, np.ndarray]
"""Whether the complete lines fit (N,), the relation's parameter, and which choices complete the last line (A, N)."""
Reader = Callable[[Line, Line, Line, np.ndarray], Iterator[Reading]]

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
    factor_count, choice_count, count = choices.shape
    names = relation_codes(relations)
    readers = {code: _READERS.get(names[code]) or _ask(own) for code, own in load_relations(relations).items()}
    rules, parameters = np.zeros((factor_count, count), np.uint8), np.zeros((factor_count, count), np.int16)
    along = {direction: np.ones(count, bool) for direction in directions}
    ambiguous, broken = np.zeros(count, bool), np.zeros((choice_count, count), np.uint8)
    for factor, (cells, options) in enumerate(zip(context, choices, strict=True)):
        breaks = np.zeros((choice_count, count), bool)
        found = {direction: np.zeros(count, bool) for direction in directions}
        for direction in directions:
            first, second, last = ([cells[cell] for cell in line] for line in _LINES[direction])
            for code, reader in readers.items():
                for holds, parameter, completes in reader(first, second, last, options):
                    # Reading the same rule in both directions is harmless as long as the answer is the same.
                    other = (rules[factor] != code) | found[direction] | (breaks == completes).any(axis=0)
                    ambiguous |= holds & (rules[factor] > 0) & other
                    np.copyto(rules[factor], code, where=holds)
                    np.copyto(parameters[factor], parameter, where=holds)
                    found[direction] |= holds
                    breaks |= holds & ~completes
        broken += breaks
        for direction in directions:
            along[direction] &= found[direction] | (rules[factor] == 0)
    return Solution(rules, parameters, along, ambiguous, broken)


def _constant(first: Line, second: Line, last: Line, options: np.ndarray) -> Iterator[Reading]:
    holds = (first[0] == first[1]) & (first[1] == first[2]) & (second[0] == second[1]) & (second[1] == second[2])
    yield holds, 0, (options == last[0]) & (options == last[1])


def _progression(first: Line, second: Line, last: Line, options: np.ndarray) -> Iterator[Reading]:
    step = first[1] - first[0]
    holds = (step != 0) & (first[2] == first[1] + step) & (second[1] == second[0] + step)
    yield holds & (second[2] == second[1] + step), step, (last[1] == last[0] + step) & (options == last[1] + step)


def _arithmetic(first: Line, second: Line, last: Line, options: np.ndarray) -> Iterator[Reading]:
    for sign in (1, -1):
        holds = (first[0] + sign * first[1] == first[2]) & (second[0] + sign * second[1] == second[2])
        yield holds, sign, options == last[0] + sign * last[1]


def _distribute(equal_pairs: int) -> Reader:
    """Three different values have no equal pair; two values, one of them twice, have one."""

    def read(first: Line, second: Line, last: Line, options: np.ndarray) -> Iterator[Reading]:
        pairs = (first[0] == first[1]).astype(np.uint8) + (first[0] == first[2]) + (first[1] == first[2])
        final = (last[0], last[1], options)
        yield (pairs == equal_pairs) & _reorders(first, second), 0, _reorders(first, final) & _reorders(second, final)

    return read


def _reorders(line: Line, other: Line) -> np.ndarray:
    """Whether `other` has the values of `line`, as often, in another order."""
    result = (line[0] != other[0]) | (line[1] != other[1]) | (line[2] != other[2])
    for value in line:
        here, there = ((value == a).view(np.uint8) + (value == b) + (value == c) for a, b, c in (line, other))
        result &= here == there
    return result


def _ask(relation: Relation) -> Reader:
    """A user's relation has only its own check."""

    def read(first: Line, second: Line, last: Line, options: np.ndarray) -> Iterator[Reading]:
        completes = np.stack([relation.fits(np.array([first, second, [*last, option]])) > 0 for option in options])
        yield relation.fits(np.array([first, second])) > 0, 0, completes

    return read


_READERS: dict[str, Reader] = {
    "constant": _constant,
    "progression": _progression,
    "arithmetic": _arithmetic,
    "distribute-three": _distribute(equal_pairs=0),
    "distribute-two": _distribute(equal_pairs=1),
}
