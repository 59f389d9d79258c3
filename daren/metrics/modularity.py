"""Modularity (Ridgeway and Mozer, 2018): does each latent inform about a single factor?"""

import numpy as np

from daren.metrics.information import mutual_information
from daren.metrics.samples import Sample, require_two_factors


def modularity_score(train: Sample) -> float:
    """The mean over latents of 1 - (mean squared information on the other factors) / (that on the best factor).

    A latent with no information counts 0.
    """
    require_two_factors(train.factors.shape[1])
    squares = np.sort(mutual_information(train.codes, train.factors) ** 2, axis=1)
    best = squares[:, -1]
    others = squares[:, :-1].mean(axis=1)
    return float(np.mean(1 - np.divide(others, best, out=np.ones_like(best), where=best > 0)))
