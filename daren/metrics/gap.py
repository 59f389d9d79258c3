"""The lead of each factor's best latent over its second best, which MIG and SAP both average."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from daren.metrics.samples import Sample


def top_two_gap(matrix_of: Callable[..., np.ndarray], *samples: Sample) -> np.ndarray:
    """The gap (K,) in the matrix (D, K) made from `samples`. A lone latent is compared with a constant one."""
    if samples[0].codes.shape[1] == 1:
        samples = tuple(replace(sample, codes=np.pad(sample.codes, ((0, 0), (0, 1)))) for sample in samples)
    ranked = np.sort(matrix_of(*samples), axis=0)
    return ranked[-1] - ranked[-2]
