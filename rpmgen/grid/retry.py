"""Bounded rejection sampling over many puzzles at once."""

from collections.abc import Callable

import numpy as np

from rpmgen.errors import UserError

# The rarest acceptance that a plan allows is about 1 in 100, which fails this often with odds near 1e-22.
MAX_ROUNDS = 5000
# A round costs about the same for ten rows as for this many, so when few are left each gets several tries.
CHEAP_ROWS = 1024
MAX_TRIES_IN_A_ROUND = 32

Attempt = Callable[[np.ndarray], np.ndarray]
"""Redraws the given rows, and says which of them are now good."""


def retry(rows: np.ndarray, attempt: Attempt, max_rounds: int = MAX_ROUNDS) -> np.ndarray:
    """Call `attempt` on the rows that are not yet good. Returns any that never were."""
    for _ in range(max_rounds):
        if not len(rows):
            break
        rows = rows[~attempt(rows)]
    return rows


def retry_or_refuse(rows: np.ndarray, attempt: Attempt, max_rounds: int = MAX_ROUNDS) -> None:
    if len(retry(rows, attempt, max_rounds)):
        raise UserError(
            "The grid is too small for these puzzles: some could not be completed. Keep more factors or values, "
            "or enable fewer relations or directions."
        )


def several_tries(rows: np.ndarray) -> np.ndarray:
    """Each row, repeated once for each try that it gets in this round."""
    tries = min(MAX_TRIES_IN_A_ROUND, CHEAP_ROWS // len(rows))
    return rows.repeat(tries) if tries > 1 else rows


def first_good(good: np.ndarray, row_count: int) -> tuple[np.ndarray, np.ndarray]:
    """From the outcome of `several_tries`: whether each row had a good try, and which try that was."""
    if len(good) == row_count:
        return good, np.arange(row_count)
    by_row = good.reshape(row_count, -1)
    first_tries = np.arange(0, len(good), by_row.shape[1])
    return by_row.max(axis=1), first_tries + by_row.argmax(axis=1)
