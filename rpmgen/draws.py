"""Random numbers that stay the same in every NumPy version.

NumPy fixes the streams of its bit generators but not those of `Generator` methods, so everything that decides a
store's content is derived here from raw bits.
"""

import math
import zlib

import numpy as np


class Draws:
    """One stream of random numbers, named by a key such as (seed, split, block)."""

    def __init__(self, *key: int | str) -> None:
        words = [zlib.crc32(part.encode()) if isinstance(part, str) else part for part in key]
        self._bits = np.random.PCG64(np.random.SeedSequence(words))

    def words(self, shape: int | tuple[int, ...]) -> np.ndarray:
        """Uniform uint32."""
        count = shape if isinstance(shape, int) else math.prod(shape)
        return self._bits.random_raw((count + 1) // 2).view(np.uint32)[:count].reshape(shape)

    def below(self, bound: int | np.ndarray, shape: int | tuple[int, ...]) -> np.ndarray:
        """Uniform int32 in [0, bound); an array of bounds broadcasts to `shape`."""
        # The high half of word * bound, which needs no division.
        scaled = np.multiply(self.words(shape), np.asarray(bound, np.uint64), dtype=np.uint64)
        scaled >>= np.uint64(32)
        return scaled.astype(np.int32)

    def distinct(self, bound: int | np.ndarray, picks: int, count: int) -> np.ndarray:
        """For each of `count` columns, `picks` different numbers below `bound` in random order: (picks, count)."""
        drawn = np.stack([self.below(bound - pick, count) for pick in range(picks)])
        # Decodes a Lehmer code: each pick skips over the earlier ones.
        for pick in range(picks - 2, -1, -1):
            drawn[pick + 1 :] += drawn[pick + 1 :] >= drawn[pick]
        return drawn


def scramble(numbers: np.ndarray) -> np.ndarray:
    """SplitMix64's finalizer: a fixed, seedless hash of each number, as uint64."""
    mixed = numbers.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> np.uint64(31))
