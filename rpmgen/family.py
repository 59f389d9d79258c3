"""A family is a kind of puzzle: one folder of code, and one entry in `FAMILIES`.

| Base class | Its stores | It serves |
|---|---|---|
| `Family` | have pixels, answers and perhaps rules | `show`, `export`, `grade`, `eval` |
| `SymbolicFamily` | also know what each panel shows | the solvers of `verify` and `audit`; puzzles as text |
| `GeneratedFamily` | are also made here, from a `Spec` | `build`, `rebuild`, `list` |

Shapes: N puzzles, K attributes. A *mask* is bool (N,), and picks some of the puzzles.
"""

import os
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar

import numpy as np

from rpmgen.errors import unknown
from rpmgen.plugins import look_up, require_allowed
from rpmgen.puzzles import DIRECTIONS, Puzzles
from rpmgen.spec import BuildOptions, Spec
from rpmgen.store.manifest import Manifest
from rpmgen.store.reader import Store, as_store

FAMILIES = {
    "grid": "rpmgen.grid.family:GridFamily",
    "pgm-style": "rpmgen.pgm.family:PgmStyleFamily",
    "raven-style": "rpmgen.raven.family:RavenStyleFamily",
    "pgm": "rpmgen.pgm.imported:PgmFamily",
    "raven": "rpmgen.raven.imported:RavenFamily",
}
DATASET_FAMILY = "grid"
"""The family that builds puzzles from any dataset in a catalog."""

Masks = dict[str, np.ndarray]


@dataclass(frozen=True)
class RavenRecord:
    """One puzzle as `export_raven` writes it, but for its `image` and `target`."""

    folder: str
    arrays: dict[str, np.ndarray]
    """The npz file's other arrays, such as `meta_matrix`."""
    side_files: dict[str, bytes] = field(default_factory=dict)
    """Files beside the npz, by their suffix, such as `.xml`."""
    number: int | None = None
    """The K of `RAVEN_K_SPLIT.npz`; by default the puzzle's number in its split."""


class Family(ABC):
    """Reads the rules of one store's puzzles. Only `rules` has to be written."""

    def __init__(self, store: Store) -> None:
        self.store = store

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.store!r})"

    @classmethod
    def of(cls, store: Store) -> "Family":
        """The reader for this store. An importer's family returns a symbolic one where the store has `scenes`."""
        return cls(store)

    @classmethod
    def plugin_names(cls, manifest: Manifest) -> list[str]:
        """Every name in a manifest that checking or rebuilding would look up, and so may be `MODULE:NAME`."""
        return []

    @abstractmethod
    def rules(self, puzzles: Puzzles) -> dict[tuple[str, str], np.ndarray]:
        """For each (relation, attribute) that can occur, the mask of the puzzles that have it."""

    @property
    def enabled_relations(self) -> tuple[str, ...]:
        """The relations that this store's puzzles may have."""
        manifest = self.store.manifest
        return tuple(manifest.spec.get("relations") or (name for name in manifest.relations if name != "none"))

    @property
    def enabled_directions(self) -> tuple[str, ...]:
        """The directions in which this store's rules may run."""
        return tuple(self.store.manifest.spec.get("directions", DIRECTIONS))

    def rule_counts(self, puzzles: Puzzles) -> np.ndarray:
        """(N,). Write this where a puzzle can have a rule twice, as in two components."""
        return sum(self.rules(puzzles).values(), np.zeros(len(puzzles), int))

    def directions(self, puzzles: Puzzles) -> dict[str, np.ndarray]:
        """By attribute, where it is known: the direction of each puzzle's rule (N,), as a position in `DIRECTIONS`."""
        if "direction" not in puzzles.labels:
            return {}
        return {attribute: puzzles.labels["direction"] for _, attribute in self.rules(puzzles)}

    def own_groups(self, puzzles: Puzzles) -> dict[str, Masks]:
        """Further ways to split results, such as `{"layout": {"center_single": mask, ...}}`."""
        return {}

    def rule_groups(self, puzzles: Puzzles) -> dict[str, Masks]:
        """The puzzles by `factor`, `relation`, `rule_count` and each of `own_groups`. Empty groups are left out."""
        by_factor: Masks = {}
        by_relation: Masks = {}
        for (relation, attribute), mask in self.rules(puzzles).items():
            by_factor[attribute] = by_factor.get(attribute, False) | mask
            by_relation[relation] = by_relation.get(relation, False) | mask
        counts = self.rule_counts(puzzles)
        by_count = {str(count): counts == count for count in np.unique(counts)} if counts.any() else {}
        groups = {"factor": by_factor, "relation": by_relation, "rule_count": by_count, **self.own_groups(puzzles)}
        return {kind: {name: mask for name, mask in masks.items() if mask.any()} for kind, masks in groups.items()}

    def describe_rules(self, puzzles: Puzzles) -> list[list[str]]:
        """For each puzzle, a line of text for each of its rules."""
        directions = self.directions(puzzles)
        described: list[list[str]] = [[] for _ in range(len(puzzles))]
        for (relation, attribute), mask in self.rules(puzzles).items():
            for index in np.flatnonzero(mask):
                along = f" in {DIRECTIONS[directions[attribute][index]]}" if attribute in directions else ""
                described[index].append(f"{attribute}: {relation}{along}")
        return described

    def raven_records(self, split: str, start: int, puzzles: Puzzles) -> list[RavenRecord] | None:
        """How `export_raven` files these puzzles, which begin at `start`. None gives RAVEN's nearest equivalents."""
        return None

    def redraw(self, panels: np.ndarray, size: int) -> np.ndarray | None:
        """Flat rows of `panels`, drawn afresh as uint8 (n, size, size, C). None makes an export resize the pixels."""
        return None


class SymbolicFamily(Family):
    """A family whose stores know what each panel shows."""

    legend: ClassVar[str] = ""
    """What a reader must know about `panel_texts` besides the texts themselves."""

    @property
    @abstractmethod
    def attribute_names(self) -> tuple[str, ...]:
        """The K attributes that can carry a rule."""

    @abstractmethod
    def attributes(self, panels: np.ndarray) -> np.ndarray:
        """Rows of `panels` (...) to non-negative integers (..., K), equal where the panels agree on an attribute."""

    @abstractmethod
    def faults(self, split: str, puzzles: Puzzles) -> Masks:
        """Solve the puzzles and check the regime. Maps each complaint to the puzzles that earn it.

        A fault makes a generated store invalid. In published puzzles it is counted, as a finding.
        """

    def findings(self, split: str, puzzles: Puzzles) -> Masks:
        """Facts that `verify` and `audit` count and that are never fatal, such as "a relation fits by accident"."""
        return {}

    def known(self, panels: np.ndarray) -> np.ndarray:
        """Rows of `panels` (...) to bool (...): False where an importer could not read a panel.

        A puzzle with such a panel is counted, and reaches neither `faults`, `findings` nor a solver.
        """
        return np.ones(panels.shape, bool)

    @property
    def skipped_checks(self) -> tuple[str, ...]:
        """What `faults` cannot check in this store, and why, for `verify` to say."""
        return ()

    def ruled(self, puzzles: Puzzles) -> np.ndarray:
        """bool (N, K): which attributes carry a rule. Write this if `rules` does not use `attribute_names`."""
        by_attribute = self.rule_groups(puzzles)["factor"]
        never = np.zeros(len(puzzles), bool)
        return np.stack([by_attribute.get(name, never) for name in self.attribute_names], axis=1)

    def panel_values(self, panels: np.ndarray) -> list[dict[str, Any]]:
        """For flat rows of `panels`, each one's factor values, as JSON can hold them.

        They become columns of a table, so every panel has the same keys, and each key keeps one type.
        """
        return [dict(zip(self.attribute_names, values, strict=True)) for values in self.attributes(panels).tolist()]

    def panel_texts(self, split: str, panels: np.ndarray) -> list[str]:
        """For flat rows of `panels`, one line each, with all that is needed to solve the split's puzzles unseen."""
        return [", ".join(f"{name} {value}" for name, value in shown.items()) for shown in self.panel_values(panels)]


class GeneratedFamily(SymbolicFamily):
    """A family whose stores are made here, and so must be free of faults."""

    spec_type: ClassVar[type[Spec]]
    description: ClassVar[str] = ""
    licence: ClassVar[str] = "Apache-2.0"
    citation: ClassVar[str] = ""
    earlier_revisions: ClassVar[dict[int, str]] = {}
    """For each earlier `Spec.revision`, a commit whose generator can rebuild its stores."""

    @classmethod
    @abstractmethod
    def build(cls, spec: Any, out: Path, options: BuildOptions) -> Store:
        """Write the store for a `spec_type`, or finish an interrupted build of it."""


def family_class(name: str) -> type[Family]:
    """The class for a key of `FAMILIES`, or for a user's `MODULE:CLASS`."""
    if name in FAMILIES:
        return resolve_name(FAMILIES[name])
    if ":" not in name:
        raise unknown("puzzle family", name, FAMILIES)
    return look_up("puzzle family", name, {}, Family)


def family_of(store: Store | str | os.PathLike[str]) -> Family:
    """The family that reads this store's rules. One from outside the package must have been imported."""
    store = as_store(store)
    return family_class_of(store).of(store)


def family_class_of(store: Store) -> type[Family]:
    """What to send to a worker, which has imported none of the modules that the user allowed here."""
    require_allowed(store.manifest.family, store.path)
    return family_class(store.manifest.family)


def drawn_families() -> dict[str, type[GeneratedFamily]]:
    """The families that need no dataset, so that `rpmgen build` takes their own names."""
    classes = {name: family_class(name) for name in FAMILIES if name != DATASET_FAMILY}
    return {name: family for name, family in classes.items() if issubclass(family, GeneratedFamily)}
