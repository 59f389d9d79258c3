"""Reads the rules of imported puzzles, which keep their publishers' encodings."""

from itertools import product

import numpy as np

from rpmgen.family import Family
from rpmgen.pgm.triples import ATTRIBUTES, RELATIONS, TRIPLES, meta_columns
from rpmgen.puzzles import Puzzles

RAVEN_RELATIONS = ("constant", "progression", "arithmetic", "distribute-three")
RAVEN_ATTRIBUTES = ("number", "position", "type", "size", "colour")


class PgmFamily(Family):
    def rules(self, puzzles: Puzzles) -> dict[tuple[str, str], np.ndarray]:
        return _rows_with(puzzles, {(RELATIONS[code], ATTRIBUTES[at]): meta_columns(code, at) for code, at in TRIPLES})


class RavenFamily(Family):
    def rules(self, puzzles: Puzzles) -> dict[tuple[str, str], np.ndarray]:
        columns = RAVEN_RELATIONS + RAVEN_ATTRIBUTES
        rules = product(RAVEN_RELATIONS, RAVEN_ATTRIBUTES)
        return _rows_with(puzzles, {rule: [columns.index(word) for word in rule] for rule in rules})


def _rows_with(puzzles: Puzzles, columns: dict[tuple[str, str], list[int]]) -> dict[tuple[str, str], np.ndarray]:
    """For each rule, the puzzles with a row of `rules` that sets all its columns. Some files come without rules."""
    if "rules" not in puzzles.labels:
        return {}
    rows = puzzles.labels["rules"]
    return {rule: (rows[:, :, wanted].sum(axis=2) == len(wanted)).any(axis=1) for rule, wanted in columns.items()}
