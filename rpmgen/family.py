"""What `show`, `verify`, `audit` and evaluation need to know about a kind of puzzle."""

from abc import ABC, abstractmethod
from pkgutil import resolve_name

import numpy as np

from rpmgen.errors import unknown
from rpmgen.puzzles import Puzzles
from rpmgen.store.reader import Store

FAMILIES = {
    "grid": "rpmgen.grid.family:GridFamily",
    "pgm-style": "rpmgen.pgm.family:PgmStyleFamily",
    "pgm": "rpmgen.importers.family:PgmFamily",
    "raven": "rpmgen.importers.family:RavenFamily",
}


class Family(ABC):
    """Reads the rules and the symbolic content of one store's puzzles."""

    symbolic: bool = False
    """Whether the store knows what each panel shows, so that `attributes` and `faults` work."""

    def __init__(self, store: Store) -> None:
        self.store = store

    @abstractmethod
    def rules(self, puzzles: Puzzles) -> dict[tuple[str, str], np.ndarray]:
        """For each (relation, attribute) that can occur, which of the puzzles have it: bool (N,)."""

    def rule_groups(self, puzzles: Puzzles) -> dict[str, dict[str, np.ndarray]]:
        """The puzzles by `factor`, `relation` and `rule_count`, as masks (N,). Empty groups are left out."""
        rules = {rule: mask for rule, mask in self.rules(puzzles).items() if mask.any()}
        by_factor: dict[str, np.ndarray] = {}
        by_relation: dict[str, np.ndarray] = {}
        for (relation, attribute), mask in rules.items():
            by_factor[attribute] = by_factor.get(attribute, False) | mask
            by_relation[relation] = by_relation.get(relation, False) | mask
        counts = np.sum([*rules.values()], axis=0)
        by_count = {str(count): counts == count for count in np.unique(counts)} if rules else {}
        return {"factor": by_factor, "relation": by_relation, "rule_count": by_count}

    @property
    def attribute_names(self) -> tuple[str, ...]:
        """The K attributes that can carry a rule, as `rules` names them."""
        raise NotImplementedError

    def attributes(self, panels: np.ndarray) -> np.ndarray:
        """Rows of `panels` (...) to non-negative integers (..., K), equal where the panels agree on an attribute."""
        raise NotImplementedError

    def faults(self, split: str, puzzles: Puzzles) -> dict[str, np.ndarray]:
        """Solve the puzzles and check the regime. Maps each complaint to the puzzles that earn it: bool (N,)."""
        raise NotImplementedError


def family_of(store: Store) -> Family:
    if store.manifest.family not in FAMILIES:
        raise unknown("puzzle family", store.manifest.family, FAMILIES)
    return resolve_name(FAMILIES[store.manifest.family])(store)
