"""The two ways to get a code for any cell of a grid: look it up, or call the user's function."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from daren.metrics.inputs import checked_codes
from daren.metrics.samples import LookUp
from rpmgen.draws import Draws
from rpmgen.errors import UserError

Represent = Callable[[np.ndarray], ArrayLike]
"""Value indices, int64 (n, K), to codes (n, D)."""


def table_lookup(codes: np.ndarray, values: np.ndarray, sizes: tuple[int, ...]) -> LookUp | None:
    """Looks codes (N, D) up by their values (N, K); None unless the rows cover the whole grid."""
    cell_count = math.prod(sizes)
    if cell_count > len(values):
        return None
    cells = np.ravel_multi_index(tuple(values.T), sizes)
    repeats = np.bincount(cells, minlength=cell_count)
    if not repeats.all():
        return None
    if cell_count == len(values):
        table = codes[np.argsort(cells)]
        return lambda wanted, _draws: table.take(np.ravel_multi_index(tuple(wanted.T), sizes), axis=0)

    # A cell's rows are sorted by what they hold, so that the order of rows and of latents does not matter.
    table = codes[np.lexsort((*np.sort(codes, axis=1).T, cells))]
    firsts = np.cumsum(repeats) - repeats

    def look_up(wanted: np.ndarray, draws: Draws) -> np.ndarray:
        cell = np.ravel_multi_index(tuple(wanted.T), sizes)
        return table.take(firsts[cell] + draws.below(repeats[cell], len(cell)), axis=0)

    return look_up


class BatchedCalls:
    """Calls `represent` on at most `batch_size` rows, with zeros in the columns of factors that do not vary."""

    def __init__(self, represent: Represent, varying: np.ndarray, batch_size: int) -> None:
        self._represent = represent
        self._varying = varying
        self._batch_size = batch_size
        self.latent_count = 0

    def __call__(self, wanted: np.ndarray, _draws: Draws) -> np.ndarray:
        values = np.zeros((len(wanted), len(self._varying)), np.int64)
        values[:, self._varying] = wanted
        starts = range(0, len(values), self._batch_size)
        return np.concatenate([self._batch(values[start : start + self._batch_size]) for start in starts])

    def _batch(self, values: np.ndarray) -> np.ndarray:
        codes = checked_codes(self._represent(values))
        self.latent_count = self.latent_count or codes.shape[1]
        if codes.shape != (len(values), self.latent_count):
            raise UserError(
                f"The representation gave codes of shape {codes.shape} for {len(values)} rows of factor values. "
                "It must return one row for each, always of the same length."
            )
        # A copy, because the function may reuse its output buffer.
        return codes.astype(np.float64)
