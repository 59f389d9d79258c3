"""What the metrics are computed from: a whole grid to draw from, or given rows.

A population gives `split()`, the train and test rows of DCI, MIG, SAP and modularity, and `sampler(name)`, for the
two metrics that hold a factor fixed.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from daren.metrics.scores import NotComputable
from rpmgen.draws import Draws

TRAIN_COUNT = 10_000
TEST_COUNT = 5_000
GROUP_SIZE = 64
# Groups are drawn this many at a time, whatever the batch size, so that the draws never depend on it.
GROUPS_PER_BLOCK = 250
MAX_CLASSIFIER_ROWS = 100_000

LookUp = Callable[[np.ndarray, Draws], np.ndarray]
"""Value indices (n, K) to codes (n, D). The draws choose among several codes of one cell."""


@dataclass(frozen=True)
class Sample:
    codes: np.ndarray
    """float64 (N, D)"""
    factors: np.ndarray
    """Value indices (N, K)."""


@dataclass(frozen=True)
class GridSampler:
    """One random stream over a grid."""

    look_up: LookUp
    sizes: tuple[int, ...]
    draws: Draws

    def values(self, *shape: int) -> np.ndarray:
        """Uniform value indices (*shape, K)."""
        return self.draws.below(np.array(self.sizes), (*shape, len(self.sizes)))

    def codes(self, values: np.ndarray) -> np.ndarray:
        """Values (..., K) to float64 codes (..., D)."""
        codes = self.look_up(values.reshape(-1, len(self.sizes)), self.draws)
        return codes.astype(np.float64, copy=False).reshape(*values.shape[:-1], -1)

    def sample(self, count: int) -> Sample:
        values = self.values(count)
        return Sample(self.codes(values), values)

    def fixed_factors(self, count: int) -> Iterator[np.ndarray]:
        """For each of `count` groups, the factor to hold fixed; in blocks."""
        for start in range(0, count, GROUPS_PER_BLOCK):
            yield self.draws.below(len(self.sizes), min(GROUPS_PER_BLOCK, count - start))


@dataclass(frozen=True)
class WholeGrid:
    """Every combination of factor values can be encoded."""

    look_up: LookUp
    sizes: tuple[int, ...]
    seed: int

    def sampler(self, name: str) -> GridSampler:
        """Each name has its own stream, so no score depends on which others are computed."""
        return GridSampler(self.look_up, self.sizes, Draws(self.seed, name))

    def split(self) -> tuple[Sample, Sample]:
        sampler = self.sampler("split")
        return sampler.sample(TRAIN_COUNT), sampler.sample(TEST_COUNT)


@dataclass(frozen=True)
class GivenRows:
    """Rows that leave out some of their grid."""

    codes: np.ndarray
    factors: np.ndarray
    sizes: tuple[int, ...]

    def sampler(self, name: str) -> GridSampler:
        raise NotComputable(
            f"It draws groups with one factor held fixed, so it needs a code for each of the "
            f"{math.prod(self.sizes):,} combinations of factor values, and these {len(self.codes):,} rows miss some. "
            "Encode the whole grid."
        )

    def tests_unseen_values(self) -> bool:
        train, test = self.split()
        return any(
            not np.isin(tested, trained).all() for tested, trained in zip(test.factors.T, train.factors.T, strict=True)
        )

    def split(self) -> tuple[Sample, Sample]:
        cut = 2 * len(self.codes) // 3  # The same two thirds as TRAIN_COUNT is of all draws.
        if cut < 2 * max(self.sizes):
            raise NotComputable(
                f"A factor has {max(self.sizes)} values and only {cut} rows train, fewer than two for each. "
                "Give more rows, or bin a continuous factor."
            )
        if (self.factors[:cut] == self.factors[0]).all(axis=0).any():
            raise NotComputable(
                "A factor has one value throughout the first two thirds of the rows, which are the training set. "
                "Shuffle the rows, or give more."
            )
        codes = self.codes.astype(np.float64, copy=False)
        return Sample(codes[:cut], self.factors[:cut]), Sample(codes[cut:], self.factors[cut:])


def require_two_factors(count: int) -> None:
    if count < 2:
        raise NotComputable("It compares factors with each other, and only one varies. Give at least two.")


def require_classifier_size(train: Sample) -> None:
    if len(train.codes) > MAX_CLASSIFIER_ROWS:
        raise NotComputable(
            f"Its classifiers train on at most {MAX_CLASSIFIER_ROWS:,} rows, not {len(train.codes):,}. "
            f"Give the whole grid, or {TRAIN_COUNT + TEST_COUNT:,} random rows as published scores use."
        )
