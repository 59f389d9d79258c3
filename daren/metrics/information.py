"""Mutual information between binned latents and factors, in nats."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import mutual_info_score

from daren.metrics.inputs import checked_rows

BINS = 20


def mutual_information(codes: ArrayLike, factors: ArrayLike) -> np.ndarray:
    """Codes (N, D) and factors (N, K) to (D, K), over all rows. A constant latent or factor gives zeros."""
    codes, values = checked_rows(codes, factors)
    return np.array([[_information(bins, factor) for factor in values.T] for bins in map(_binned, codes.T)])


def _binned(latent: np.ndarray) -> np.ndarray:
    edges = np.linspace(float(latent.min()), float(latent.max()), BINS + 1)
    return np.searchsorted(edges[:-1], latent, side="right") - 1


def _information(bins: np.ndarray, factor: np.ndarray) -> float:
    # Counting here spares scikit-learn a sort of both columns for each pair.
    counts = np.bincount(factor * BINS + bins, minlength=(factor.max() + 1) * BINS).reshape(-1, BINS)
    return mutual_info_score(None, None, contingency=counts[:, counts.any(axis=0)])
