"""Reads a store that was imported from RAVEN's published files."""

from itertools import product

import numpy as np

from rpmgen.family import Masks
from rpmgen.importers.published import ImportedFamily
from rpmgen.puzzles import Puzzles
from rpmgen.raven.layouts import LAYOUT_NAMES
from rpmgen.raven.published import RavenFormat
from rpmgen.raven.rules import ATTRIBUTES, META_COLUMNS, RELATIONS


class RavenFamily(ImportedFamily):
    published_format = RavenFormat()

    def rules(self, puzzles: Puzzles) -> dict[tuple[str, str], np.ndarray]:
        if "rules" not in puzzles.labels:
            return {}
        columns = dict(zip(META_COLUMNS, np.moveaxis(puzzles.labels["rules"] > 0, -1, 0), strict=True))
        return {
            (relation, attribute): (columns[relation] & columns[attribute]).any(axis=1)
            for relation, attribute in product(RELATIONS, ATTRIBUTES)
        }

    def rule_counts(self, puzzles: Puzzles) -> np.ndarray:
        if "rules" not in puzzles.labels:
            return np.zeros(len(puzzles), int)
        return np.count_nonzero(puzzles.labels["rules"].any(axis=2), axis=1)

    def own_groups(self, puzzles: Puzzles) -> dict[str, Masks]:
        return {"layout": {name: puzzles.labels["layout"] == code for code, name in enumerate(LAYOUT_NAMES)}}
