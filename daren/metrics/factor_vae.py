"""The FactorVAE score (Kim and Mnih, 2018): does the latent that varies least name the factor held fixed?"""

import numpy as np

from daren.metrics.samples import TEST_COUNT, TRAIN_COUNT, Sampler, require_two_factors

SCALE_COUNT = 10_000
MIN_DEVIATION = 0.05


def factor_vae_score(sampler: Sampler) -> float:
    """The test accuracy of a majority vote from latent to factor; 0 if no latent is active."""
    require_two_factors(len(sampler.sizes))
    variances = sampler.sample(SCALE_COUNT).codes.var(axis=0, ddof=1)
    active = np.sqrt(variances) >= MIN_DEVIATION
    if not active.any():
        return 0.0
    majority = _votes(sampler, TRAIN_COUNT, variances, active).argmax(axis=1)
    test = _votes(sampler, TEST_COUNT, variances, active)
    return float(test[np.arange(len(test)), majority].sum() / TEST_COUNT)


def _votes(sampler: Sampler, count: int, variances: np.ndarray, active: np.ndarray) -> np.ndarray:
    """(active latents, K): how often each latent varied least while each factor was fixed."""
    votes = np.zeros((active.sum(), len(sampler.sizes)), np.int64)
    for fixed in sampler.fixed_factors(count):
        within = sampler.groups(fixed).var(axis=0, ddof=1)
        steadiest = (within[:, active] / variances[active]).argmin(axis=1)
        np.add.at(votes, (steadiest, fixed), 1)
    return votes
