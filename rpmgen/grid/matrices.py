"""Draws one factor's values over the matrix, so that its two complete lines have one reading or none.

A matrix is (3, 3, N): line, place in the line, puzzle. A puzzle along columns is transposed afterwards.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rpmgen.draws import Draws
from rpmgen.grid.relations import Relation, draw_matrices, draw_parameters
from rpmgen.grid.retry import first_good, retry_or_refuse, several_tries


@dataclass(frozen=True)
class FactorSampler:
    size: int
    relations: dict[int, Relation]
    """All that are enabled, by code. Code 0 is a distractor."""
    both_directions: bool

    def draw(self, draws: Draws, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Whole matrices (3, 3, N) and their relations' parameters (N,)."""
        parameters = np.zeros(len(codes), np.int16)
        for code, relation in self.relations.items():
            rows = np.flatnonzero(codes == code)
            if len(rows):
                parameters[rows] = draw_parameters(relation, draws, self.size, len(rows))

        def propose(code: int, rows: np.ndarray) -> np.ndarray:
            if code:
                return draw_matrices(self.relations[code], draws, self.size, parameters[rows])
            return draws.below(self.size, (3, 3, len(rows)))

        return self._accepted(codes, propose), parameters

    def redraw_before(self, draws: Draws, codes: np.ndarray, parameters: np.ndarray, last: np.ndarray) -> np.ndarray:
        """Matrices with the given last lines (3, N) and new lines before them."""

        def propose(code: int, rows: np.ndarray) -> np.ndarray:
            line = last.take(rows, axis=1)
            if code:
                before = self.relations[code].lines_before(draws, self.size, parameters[rows], line)
            else:
                before = draws.below(self.size, (2, 3, len(rows)))
            return np.concatenate([before, line[None]], dtype=np.int16)

        return self._accepted(codes, propose)

    def reads_as(self, matrices: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Whether each matrix's complete lines fit the relation of its code, in one way, and no other."""
        good = np.ones(len(codes), bool)
        across = np.ascontiguousarray(matrices.swapaxes(0, 1)[:2]) if self.both_directions else None
        for code, relation in self.relations.items():
            own = codes == code
            good &= relation.fits(matrices[:2]) == own
            if across is not None:
                good &= (relation.fits(across) == 0) | (own & relation.symmetric)
        return good

    def _accepted(self, codes: np.ndarray, propose: Callable[[int, np.ndarray], np.ndarray]) -> np.ndarray:
        # With the rows sorted by code, each relation draws one run and one check serves them all.
        order = np.argsort(codes, kind="stable")
        rounds = [np.empty((3, 3, 0), np.int16)]
        # Where each row's latest matrix lies among all the rounds' proposals, laid end to end.
        places = np.empty(len(codes), np.intp)
        proposed = 0

        def attempt(rows: np.ndarray) -> np.ndarray:
            nonlocal proposed
            tries = several_tries(rows)
            wanted = codes[tries]
            runs = np.split(tries, np.flatnonzero(wanted[1:] != wanted[:-1]) + 1)
            matrices = np.concatenate([propose(codes[run[0]], run) for run in runs], axis=2, dtype=np.int16)
            good, first = first_good(self.reads_as(matrices, wanted), len(rows))
            rounds.append(matrices)
            places[rows] = proposed + first
            proposed += len(tries)
            return good

        retry_or_refuse(order, attempt)
        return np.concatenate(rounds, axis=2).take(places, axis=2)
