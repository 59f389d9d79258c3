"""The pictures that a split may show. The sampler works with keys, and a pool then gives each panel a picture."""

import math
from abc import ABC, abstractmethod

import numpy as np

from rpmgen.draws import Draws
from rpmgen.factors import FactorSpace
from rpmgen.grid.partition import is_unseen, keys_of
from rpmgen.grid.plan import SplitPlan


class Pool(ABC):
    has_holes: bool
    """Whether some combination of the split's values has no picture."""

    def __init__(self, space: FactorSpace, plan: SplitPlan) -> None:
        self._space = space
        self._unseen = plan.unseen_panels
        self._values = [plan.values.get(factor.name, factor.keep) for factor in space.factors]

    @property
    def restricted(self) -> bool:
        """Whether `may_show` is ever false."""
        return self.has_holes or self._unseen is not None

    def may_show(self, keys: np.ndarray) -> np.ndarray:
        if self._unseen is None:
            return np.ones(keys.shape, bool)
        return is_unseen(self._space, keys) == self._unseen

    @abstractmethod
    def pictures(self) -> np.ndarray:
        """All that the split may show."""

    @abstractmethod
    def draw(self, draws: Draws, *keys: np.ndarray) -> list[np.ndarray]:
        """For each array of keys, a picture for each of them."""


class GridPool(Pool):
    """Of a full grid, where a picture is a cell: a key, with any values of the factors that never carry a rule."""

    has_holes = False

    def pictures(self) -> np.ndarray:
        cells = np.asarray(np.ravel_multi_index(np.ix_(*self._values), self._space.sizes)).ravel()
        return cells[self.may_show(keys_of(self._space, cells))] if self.restricted else cells

    def draw(self, draws: Draws, *keys: np.ndarray) -> list[np.ndarray]:
        cells = list(keys)
        for factor, stride in zip(self._space.factors, self._space.strides, strict=True):
            if not factor.rule:
                offsets = np.array(factor.keep, cells[0].dtype) * stride
                cells = [part + offsets.take(draws.below(len(offsets), part.shape)) for part in cells]
        return cells


class CollectionPool(Pool):
    """Of a collection, where a key has any number of pictures, or none."""

    def __init__(self, space: FactorSpace, plan: SplitPlan, pictures: np.ndarray, cells: np.ndarray) -> None:
        """`pictures` are those that the split's share has, and `cells` are theirs."""
        super().__init__(space, plan)
        in_use = np.ones(len(cells), bool)
        for values, size, stride in zip(self._values, space.sizes, space.strides, strict=True):
            in_use &= np.isin(cells // stride % size, values)
        keys = keys_of(space, cells[in_use])
        order = np.argsort(keys, kind="stable")
        self._pictures = pictures[in_use][order]
        self._keys, self._starts, self._counts = np.unique(keys[order], return_index=True, return_counts=True)
        self.combinations = math.prod(len(values) for values in plan.values.values())
        self.missing = self.combinations - len(self._keys)
        self.has_holes = self.missing > 0

    def may_show(self, keys: np.ndarray) -> np.ndarray:
        allowed = super().may_show(keys)
        if self.has_holes:
            allowed &= self._keys.take(np.searchsorted(self._keys, keys), mode="clip") == keys
        return allowed

    def pictures(self) -> np.ndarray:
        return self._pictures[self.may_show(self._keys).repeat(self._counts)]

    def draw(self, draws: Draws, *keys: np.ndarray) -> list[np.ndarray]:
        pictures = []
        for part in keys:
            groups = np.searchsorted(self._keys, part)
            picks = draws.below(self._counts.take(groups), part.shape)
            pictures.append(self._pictures.take(self._starts.take(groups) + picks))
        return pictures
