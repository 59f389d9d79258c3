"""Bounded rejection sampling over many puzzles at once."""

from collections.abc import Callable

import numpy as np

from rpmgen.errors import UserError

# The rarest acceptance that a plan allows is about 1 in 100, which fails this often with odds near 1e-22.
PATIENCE = 5000


def retry(rows: np.ndarray, attempt: Callable[[np.ndarray], np.ndarray], patience: int = PATIENCE) -> np.ndarray:
    """Call `attempt`, which redraws some rows and says which are now good, on those left. Returns any that remain."""
    for _ in range(patience):
        if not len(rows):
            break
        rows = rows[~attempt(rows)]
    return rows


def insist(rows: np.ndarray, attempt: Callable[[np.ndarray], np.ndarray], patience: int = PATIENCE) -> None:
    if len(retry(rows, attempt, patience)):
        raise UserError(
            "The grid is too small for these puzzles: some could not be completed. Keep more factors or values, "
            "or enable fewer relations or directions."
        )
