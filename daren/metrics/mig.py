"""Mutual information gap (Chen et al., 2018): is each factor held by a single latent?"""

import numpy as np
from scipy.stats import entropy

from daren.metrics.gap import top_two_gap
from daren.metrics.information import mutual_information
from daren.metrics.samples import Sample


def mig_score(train: Sample) -> float:
    """The mean over factors of the top-two gap in mutual information, as a share of the factor's entropy."""
    gaps = top_two_gap(lambda sample: mutual_information(sample.codes, sample.factors), train)
    return float(np.mean(gaps / [entropy(np.bincount(factor)) for factor in train.factors.T]))
