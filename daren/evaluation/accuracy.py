"""An accuracy with its uncertainty."""

import math
from dataclasses import dataclass

import numpy as np

Z_95 = 1.959964


@dataclass(frozen=True)
class Accuracy:
    accuracy: float
    interval: tuple[float, float]
    """Wilson's, at 95%."""
    kappa: float
    """Cohen's, against uniform guessing: 0 at chance and 1 for a perfect score."""
    count: int

    @classmethod
    def of(cls, right: np.ndarray, choice_count: int) -> "Accuracy":
        count, share, chance = len(right), float(right.mean()), 1 / choice_count
        pull = Z_95**2 / count
        centre, margin = share + pull / 2, math.sqrt(pull * share * (1 - share) + pull**2 / 4)
        low, high = ((centre + sign * margin) / (1 + pull) for sign in (-1, 1))
        return cls(
            share, (max(0.0, min(low, share)), min(1.0, max(high, share))), (share - chance) / (1 - chance), count
        )
