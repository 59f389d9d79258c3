"""What the metrics are computed from: a whole grid to draw from, or given rows."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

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

    def __getitem__(self, rows: slice | np.ndarray) -> "Sample":
        return Sample(self.codes[rows], self.factors[rows])


class Sampler(ABC):
    """One random stream of codes. `fixed` (G,) names, for each of G groups, the factor that is held fixed."""

    def __init__(self, sizes: tuple[int, ...], draws: Draws) -> None:
        self.sizes = sizes
        self._draws = draws

    @abstractmethod
    def sample(self, count: int) -> Sample:
        """Independent draws."""

    @abstractmethod
    def groups(self, fixed: np.ndarray) -> np.ndarray:
        """Codes (GROUP_SIZE, G, D). All in a group share one value of its factor."""

    @abstractmethod
    def pairs(self, fixed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Two sets of codes (GROUP_SIZE, G, D). Each pair shares its own value of its group's factor."""

    def fixed_factors(self, count: int) -> Iterator[np.ndarray]:
        """`fixed` for `count` groups, in blocks."""
        for start in range(0, count, GROUPS_PER_BLOCK):
            yield self._draws.below(len(self.sizes), min(GROUPS_PER_BLOCK, count - start))


class GridSampler(Sampler):
    """Draws factor values, and looks their codes up."""

    def __init__(self, look_up: LookUp, sizes: tuple[int, ...], draws: Draws) -> None:
        super().__init__(sizes, draws)
        self._look_up = look_up

    def sample(self, count: int) -> Sample:
        values = self._values(count)
        return Sample(self._codes(values), values)

    def groups(self, fixed: np.ndarray) -> np.ndarray:
        groups = np.arange(len(fixed))
        values = self._values(GROUP_SIZE, len(fixed))
        values[:, groups, fixed] = values[0, groups, fixed]
        return self._codes(values)

    def pairs(self, fixed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        groups = np.arange(len(fixed))
        first, second = self._values(2, GROUP_SIZE, len(fixed))
        second[:, groups, fixed] = first[:, groups, fixed]
        return self._codes(first), self._codes(second)

    def _values(self, *shape: int) -> np.ndarray:
        """Uniform value indices (*shape, K)."""
        return self._draws.below(np.array(self.sizes), (*shape, len(self.sizes)))

    def _codes(self, values: np.ndarray) -> np.ndarray:
        """Values (..., K) to float64 codes (..., D)."""
        codes = self._look_up(values.reshape(-1, len(self.sizes)), self._draws)
        return codes.astype(np.float64, copy=False).reshape(*values.shape[:-1], -1)


class Population(Protocol):
    def sampler(self, name: str) -> Sampler:
        """For the metrics that hold a factor fixed. Each name has its own stream, so no score depends on another."""

    def split(self) -> tuple[Sample, Sample]:
        """The train and test rows of DCI, MIG, SAP and modularity."""


@dataclass(frozen=True)
class WholeGrid:
    """Every combination of factor values can be encoded."""

    look_up: LookUp
    sizes: tuple[int, ...]
    seed: int

    def sampler(self, name: str) -> Sampler:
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

    def sampler(self, name: str) -> Sampler:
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
        rows = Sample(self.codes.astype(np.float64, copy=False), self.factors)
        return rows[:cut], rows[cut:]


def require_two_factors(count: int) -> None:
    if count < 2:
        raise NotComputable("It compares factors with each other, and only one varies. Give at least two.")


def require_classifier_size(train: Sample) -> None:
    if len(train.codes) > MAX_CLASSIFIER_ROWS:
        raise NotComputable(
            f"Its classifiers train on at most {MAX_CLASSIFIER_ROWS:,} rows, not {len(train.codes):,}. "
            f"Give the whole grid, or {TRAIN_COUNT + TEST_COUNT:,} random rows as published scores use."
        )
