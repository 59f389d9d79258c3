"""What the families that keep `scenes`, a row of numbers for each panel, share in reading and checking them."""

from collections.abc import Callable

import numpy as np

from rpmgen.family import Masks
from rpmgen.puzzles import Puzzles
from rpmgen.store.reader import Store

# Bounds the memory that checking takes.
CHECKED_AT_ONCE = 4096


def map_scenes(function: Callable[[np.ndarray], np.ndarray], store: Store, panels: np.ndarray) -> np.ndarray:
    """`function`, from scenes (P, bytes) to values (P, ...), for rows of `panels` in an array of any shape."""
    no_values = function(np.empty((0, store.record("scenes").shape[1]), np.uint8))
    values = np.empty((panels.size, *no_values.shape[1:]), no_values.dtype)
    for positions, scenes in store.pieces("scenes", panels.ravel().astype(np.int64)):
        values[positions] = function(scenes)
    return values.reshape(*panels.shape, *values.shape[1:])


def in_batches(check: Callable[[Puzzles], Masks], puzzles: Puzzles) -> Masks:
    """The masks of `check`, which is given a bounded number of puzzles at a time."""
    parts = [check(puzzles[start : start + CHECKED_AT_ONCE]) for start in range(0, len(puzzles), CHECKED_AT_ONCE)]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def has_repeat(choices: np.ndarray) -> np.ndarray:
    """Whether two of each puzzle's (N, 8, K) choices are equal: (N,)."""
    as_strings = np.ascontiguousarray(choices).view(f"S{choices[0, 0].nbytes}")[..., 0]
    ordered = np.sort(as_strings, axis=1)
    return (ordered[:, 1:] == ordered[:, :-1]).any(axis=1)
