"""Draws one factor's values over the matrix, so that its two complete lines have one reading or none.

A matrix is (3, 3, N): line, place in the line, puzzle. A puzzle along columns is transposed afterwards.
"""

from dataclasses import dataclass

import numpy as np

from rpmgen.draws import Draws
from rpmgen.grid.relations import Relation, draw_matrices
from rpmgen.grid.retry import insist


@dataclass(frozen=True)
class FactorSampler:
    size: int
    relations: dict[int, Relation]
    """All that are enabled, by code. Code 0 is a distractor."""
    both_directions: bool

    def draw(self, draws: Draws, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Whole matrices (3, 3, N) and their relations' parameters (N,)."""
        matrices, parameters = np.empty((3, 3, len(codes)), np.int16), np.zeros(len(codes), np.int16)

        for code, group in self._groups(codes):

            def attempt(rows: np.ndarray, code: int = code) -> np.ndarray:
                if code:
                    drawn, parameters[rows] = draw_matrices(self.relations[code], draws, self.size, len(rows))
                else:
                    drawn = draws.below(self.size, (3, 3, len(rows)))
                matrices[..., rows] = drawn = drawn.astype(np.int16)
                return self._reads_as(drawn, code)

            insist(group, attempt)
        return matrices, parameters

    def redraw_before(self, draws: Draws, codes: np.ndarray, parameters: np.ndarray, last: np.ndarray) -> np.ndarray:
        """Matrices with the given last lines (3, N) and new lines before them."""
        matrices = np.empty((3, 3, len(codes)), np.int16)

        for code, group in self._groups(codes):

            def attempt(rows: np.ndarray, code: int = code) -> np.ndarray:
                drawn = np.empty((3, 3, len(rows)), np.int16)
                drawn[2] = last.take(rows, axis=1)
                if code:
                    drawn[:2] = self.relations[code].lines_before(draws, self.size, parameters[rows], drawn[2])
                else:
                    drawn[:2] = draws.below(self.size, (2, 3, len(rows)))
                matrices[..., rows] = drawn
                return self._reads_as(drawn, code)

            insist(group, attempt)
        return matrices

    def fits_nothing(self, matrices: np.ndarray) -> np.ndarray:
        return self._reads_as(matrices, 0)

    def _reads_as(self, matrices: np.ndarray, code: int) -> np.ndarray:
        good = np.ones(matrices.shape[-1], bool)
        for other, relation in self.relations.items():
            good &= relation.fits(matrices[:2]) == (other == code)
            if self.both_directions and not (other == code and relation.symmetric):
                good &= relation.fits(matrices.swapaxes(0, 1)[:2]) == 0
        return good

    def _groups(self, codes: np.ndarray) -> list[tuple[int, np.ndarray]]:
        return [(code, np.flatnonzero(codes == code)) for code in (0, *self.relations)]
