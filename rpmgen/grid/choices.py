"""The three kinds of wrong answer.

Shapes: K rule-eligible factors, A choices, N puzzles. Values are positions among a factor's `sizes` (K, 1).
"""

from itertools import accumulate

import numpy as np

from rpmgen.draws import Draws


def hard(draws: Draws, sizes: np.ndarray, right: np.ndarray, ruled: np.ndarray) -> np.ndarray:
    """One wrong choice (K, N): a single rule is broken and the distractors are redrawn."""
    # Numbers each puzzle's rules from 1. With so few factors, this is much faster than np.cumsum.
    rule_numbers = np.stack(list(accumulate(ruled.view(np.int8))))
    rule_counts = rule_numbers[-1]
    broken = ruled & (rule_numbers == 1 + draws.below(rule_counts, right.shape[1]))
    return _vary(draws, sizes, right, same=ruled & ~broken, different=broken)


def easy(draws: Draws, sizes: np.ndarray, right: np.ndarray, ruled: np.ndarray) -> np.ndarray:
    """Any panel (K, N); the caller redraws those that break no rule."""
    return draws.below(sizes, right.shape).astype(np.int16)


def fair(draws: Draws, sizes: np.ndarray, completion: np.ndarray, rule_sets: np.ndarray) -> np.ndarray:
    """All choices (K, A, N). Each completes the last line on its own rule set (K, A, N) and on no other's factors."""
    others = rule_sets.any(axis=1, keepdims=True) & ~rule_sets
    return _vary(draws, sizes[..., None], completion[:, None], same=rule_sets, different=others)


def _vary(draws: Draws, sizes: np.ndarray, values: np.ndarray, same: np.ndarray, different: np.ndarray) -> np.ndarray:
    """Random values, which equal `values` where `same` and do not where `different`."""
    drawn = draws.below(sizes - different, same.shape).astype(np.int16)
    drawn += different & (drawn >= values)  # Skips over the value to avoid.
    return drawn + same * (values - drawn)  # As np.where, which is slower on a random mask.
