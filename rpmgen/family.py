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
