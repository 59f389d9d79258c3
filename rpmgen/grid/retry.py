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


def several_tries(rows: np.ndarray) -> np.ndarray:
    """Repeats stragglers, since a round costs about the same for ten rows as for a thousand."""
    return rows.repeat(min(32, 1024 // len(rows))) if len(rows) <= 512 else rows


def first_good(good: np.ndarray, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """From the outcome of `several_tries`: whether each row had a good try, and which try that was."""
    if len(good) == rows:
        return good, np.arange(rows)
    by_row = good.reshape(rows, -1)
    return by_row.max(axis=1), np.arange(0, len(good), by_row.shape[1]) + by_row.argmax(axis=1)
