"""A random part of a large grid, which stands in for all of it so that few pictures need encoding.

DCI, MIG, SAP and modularity get the very draws that the whole grid would give them. The FactorVAE and BetaVAE scores
would draw three million pictures; here they form their groups among the pool's.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from daren.metrics.samples import GROUP_SIZE, TEST_COUNT, TRAIN_COUNT, Sample, Sampler, WholeGrid
from rpmgen.draws import Draws

# Even a factor with 256 values then has about 200 pictures of each, for groups of 64.
POOL_SIZE = 50_000


@dataclass(frozen=True)
class Pool:
    drawn: Sample
    """Independent draws from the grid, starting with those of `split`."""
    sizes: tuple[int, ...]
    seed: int

    @classmethod
    def draw(cls, numbered: WholeGrid, encode: Callable[[np.ndarray], np.ndarray]) -> "Pool":
        """The one "latent" of `numbered` is each picture's row. `encode` is called once, on ascending rows."""
        rest = numbered.sampler("pool").sample(POOL_SIZE - TRAIN_COUNT - TEST_COUNT)
        parts = [*numbered.split(), rest]
        rows = np.concatenate([part.codes[:, 0] for part in parts]).astype(np.int64)
        factors = np.concatenate([part.factors for part in parts])
        different, places = np.unique(rows, return_inverse=True)
        codes = encode(different).astype(np.float64)
        return cls(Sample(codes[places], factors), numbered.sizes, numbered.seed)

    def sampler(self, name: str) -> Sampler:
        return PoolSampler(self.drawn, self.sizes, Draws(self.seed, name))

    def split(self) -> tuple[Sample, Sample]:
        return self.drawn[:TRAIN_COUNT], self.drawn[TRAIN_COUNT : TRAIN_COUNT + TEST_COUNT]


class PoolSampler(Sampler):
    """Draws rows of the pool. To hold a factor fixed, it draws among the rows that have the value."""

    def __init__(self, pool: Sample, sizes: tuple[int, ...], draws: Draws) -> None:
        super().__init__(sizes, draws)
        self._pool = pool
        # For each factor: the rows sorted by its value, and where each value's rows start among them.
        self._order = np.argsort(pool.factors.T, axis=1, kind="stable")
        self._counts = np.stack([np.bincount(column, minlength=max(sizes)) for column in pool.factors.T])
        self._starts = self._counts.cumsum(axis=1) - self._counts

    def sample(self, count: int) -> Sample:
        return self._pool[self._rows(count)]

    def groups(self, fixed: np.ndarray) -> np.ndarray:
        return self._pool.codes.take(self._rows_like(self._rows(len(fixed)), fixed), axis=0)

    def pairs(self, fixed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        first = self._rows(GROUP_SIZE, len(fixed))
        second = self._rows_like(first, fixed)
        return self._pool.codes.take(first, axis=0), self._pool.codes.take(second, axis=0)

    def _rows(self, *shape: int) -> np.ndarray:
        return self._draws.below(len(self._pool.codes), shape)

    def _rows_like(self, rows: np.ndarray, fixed: np.ndarray) -> np.ndarray:
        """(GROUP_SIZE, G) rows that have the same value of the `fixed` factor as `rows`, which broadcast to that."""
        values = self._pool.factors[rows, fixed]
        offsets = self._draws.below(self._counts[fixed, values], (GROUP_SIZE, len(fixed)))
        return self._order[fixed, self._starts[fixed, values] + offsets]
