"""Stores of puzzles over a factor grid."""

from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from rpmgen.family import GeneratedFamily
from rpmgen.grid.checks import Checker
from rpmgen.grid.plan import SplitPlan
from rpmgen.grid.regimes import HeldOut
from rpmgen.grid.spec import GridSpec
from rpmgen.puzzles import Puzzles
from rpmgen.spec import BuildOptions
from rpmgen.store.manifest import Manifest
from rpmgen.store.reader import Store


class GridFamily(GeneratedFamily):
    spec_type = GridSpec
    legend = "Each panel is given by its factors. A value is a level, counted from 0."

    @classmethod
    def build(cls, spec: GridSpec, out: Path, options: BuildOptions) -> Store:
        # The readers of image files are slow to import, and only a build needs them.
        from rpmgen.grid.build import build_grid_store

        return build_grid_store(spec, out, options)

    @classmethod
    def plugin_names(cls, manifest: Manifest) -> list[str]:
        specs = [manifest.spec, *(split.spec for split in manifest.splits.values())]
        return [name for spec in specs for name in spec.get("relations", ())]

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
        held_out = msgspec.convert(manifest.held_out, HeldOut)
        shown_in = self.store.read("shown_in") if "shown_in" in self.store else None
        return Checker(manifest.space, plan, held_out, self._values, shown_in).faults(puzzles)

    def panel_values(self, panels: np.ndarray) -> list[dict[str, Any]]:
        """Every factor's value in the source's own grid."""
        names = self.store.manifest.space.names
        return [dict(zip(names, values, strict=True)) for values in self._values.take(panels, axis=0).tolist()]

    def panel_texts(self, split: str, panels: np.ndarray) -> list[str]:
        """A level is a position among the values that the split uses, since that is what relations count."""
        manifest = self.store.manifest
        values = self._values.take(panels, axis=0)
        columns = []
        for name, used in manifest.splits[split].spec["values"].items():
            levels = np.searchsorted(used, values[:, manifest.space.names.index(name)])
            columns.append([f"{name} {level}" for level in levels.tolist()])
        return [", ".join(words) for words in zip(*columns, strict=True)]

    @cached_property
    def _values(self) -> np.ndarray:
        return self.store.read("factors")
