"""A dataset's factors, and the arithmetic between factor values and cells of their grid."""

import math
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Factor:
    """One axis of a grid. Its values are the indices 0 to `size - 1`."""

    name: str
    size: int
    keep: tuple[int, ...]
    """The values that puzzles use, ascending."""
    rule: bool = True
    """False for a factor that is drawn at random for each panel."""
    ordered: bool = False
    """Whether steps between kept values mean something, as for a position but not a shape."""
    in_grid: bool = True
    """False leaves the axis out of the stored grid, where each cell gets one fixed, random value of it."""
    value_names: tuple[str, ...] = ()
    file_stride: int | None = None
    """Its stride in the order of factors that the dataset's labels have, where the catalog's order is another."""


@dataclass(frozen=True)
class FactorSpace:
    """A full grid of factors. A *cell* is a position in it, counted in C order."""

    factors: tuple[Factor, ...]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(factor.name for factor in self.factors)

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(factor.size for factor in self.factors)

    @property
    def cell_count(self) -> int:
        return math.prod(self.sizes)

    @property
    def strides(self) -> tuple[int, ...]:
        return tuple(math.prod(self.sizes[axis + 1 :]) for axis in range(len(self.factors)))

    @property
    def rule_axes(self) -> tuple[int, ...]:
        return tuple(axis for axis, factor in enumerate(self.factors) if factor.rule)

    @property
    def grid(self) -> "FactorSpace":
        """The space of the stored grid."""
        return FactorSpace(tuple(factor for factor in self.factors if factor.in_grid))

    def cells(self, values: np.ndarray) -> np.ndarray:
        """Values (..., K) to cells (...)."""
        return np.asarray(np.ravel_multi_index(tuple(np.moveaxis(values, -1, 0)), self.sizes))

    def values(self, cells: np.ndarray) -> np.ndarray:
        """Cells (...) to values (..., K)."""
        return np.stack(np.unravel_index(cells, self.sizes), axis=-1)
