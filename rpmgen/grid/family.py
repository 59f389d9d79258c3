"""Stores of puzzles over a factor grid."""

from functools import cached_property

import msgspec
import numpy as np

from rpmgen.family import Family
from rpmgen.grid.checks import Checker
from rpmgen.grid.plan import SplitPlan
from rpmgen.grid.regimes import HeldOut
from rpmgen.puzzles import Puzzles


class GridFamily(Family):
    symbolic = True

    def rules(self, puzzles: Puzzles) -> dict[tuple[str, str], np.ndarray]:
        manifest = self.store.manifest
        return {
            (relation, manifest.factors[axis].name): puzzles.labels["rules"][:, axis] == code
            for axis in manifest.space.rule_axes
            for code, relation in enumerate(manifest.relations)
            if relation in manifest.spec["relations"]
        }

    @property
    def attribute_names(self) -> tuple[str, ...]:
        return tuple(factor.name for factor in self.store.manifest.factors if factor.rule)

    def attributes(self, panels: np.ndarray) -> np.ndarray:
        """Positions among the kept values."""
        space = self.store.manifest.space
        table = [np.searchsorted(space.factors[axis].keep, self._values[:, axis]) for axis in space.rule_axes]
        return np.stack(table, axis=1).astype(np.int16).take(panels, axis=0)

    def faults(self, split: str, puzzles: Puzzles) -> dict[str, np.ndarray]:
        manifest = self.store.manifest
        plan = msgspec.convert(manifest.splits[split].spec, SplitPlan)
        return Checker(manifest.space, plan, msgspec.convert(manifest.held_out, HeldOut), self._values).faults(puzzles)

    @cached_property
    def _values(self) -> np.ndarray:
        return self.store.read("factors")
