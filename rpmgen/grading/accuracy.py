"""An accuracy with its uncertainty."""

import math
from typing import TypedDict

import numpy as np

# The standard normal leaves 2.5% above this.
Z_95 = 1.959964


class Accuracy(TypedDict):
    accuracy: float
    interval: list[float]
    """The two ends of Wilson's interval, at 95%."""
    kappa: float
    """Cohen's, against uniform guessing: 0 at chance and 1 for a perfect score."""
    count: int


def accuracy_of(right: np.ndarray, choice_count: int) -> Accuracy:
    """From whether each puzzle was answered rightly, bool (N,)."""
    share = float(right.mean())
    chance = 1 / choice_count
    return {
        "accuracy": share,
        "interval": wilson_interval(share, len(right)),
        "kappa": (share - chance) / (1 - chance),
        "count": len(right),
    }


def wilson_interval(share: float, count: int) -> list[float]:
    """SciPy has this too, but importing `scipy.stats` would double the time that grading takes."""
    shrinkage = Z_95**2 / count
    centre = (share + shrinkage / 2) / (1 + shrinkage)
    margin = math.sqrt(shrinkage * share * (1 - share) + shrinkage**2 / 4) / (1 + shrinkage)
    # At a share of 0 or 1, rounding would leave that end a hair off.
    low = 0.0 if share == 0 else centre - margin
    high = 1.0 if share == 1 else centre + margin
    return [low, high]
