"""The BetaVAE score (Higgins et al., 2017): can a linear model tell which factor pairs of images share?"""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from daren.metrics.samples import TEST_COUNT, TRAIN_COUNT, Sampler, require_two_factors


def beta_vae_score(sampler: Sampler) -> float:
    """The test accuracy of scikit-learn's default logistic regression."""
    require_two_factors(len(sampler.sizes))
    train = _points(sampler, TRAIN_COUNT)
    test = _points(sampler, TEST_COUNT)
    # The default iteration limit is part of the protocol, so reaching it is nothing to act on.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return float(LogisticRegression().fit(*train).score(*test))


def _points(sampler: Sampler, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Mean absolute differences (count, D) over a group of pairs, and the factor (count,) that each pair shares."""
    differences = []
    shared = []
    for fixed in sampler.fixed_factors(count):
        first, second = sampler.pairs(fixed)
        differences.append(np.abs(first - second).mean(axis=0))
        shared.append(fixed)
    return np.concatenate(differences), np.concatenate(shared)
