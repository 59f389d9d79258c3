"""PGM as it is published: its files, and the rules of a store that was imported from them."""

import re
from collections.abc import Mapping
from posixpath import basename
from typing import Any, ClassVar

import numpy as np

from rpmgen.importers.published import (
    Decoded,
    Identity,
    ImportedFamily,
    PublishedFormat,
    checked_answer,
    checked_array,
    read_npz,
)
from rpmgen.npz import Malformed
from rpmgen.pgm.triples import ATTRIBUTES, RELATIONS, TRIPLES, meta_columns
from rpmgen.puzzles import Puzzles
from rpmgen.store.layout import PANELS

SIDE = 160
RULES_KEY = "relation_structure_encoded"
RULES_SHAPE = (4, 12)
FILE_NAME = re.compile(r"PGM_(?P<regime>.+)_(?P<split>train|val|test)_(?P<number>[0-9]{1,9})\.npz")
OUR_REGIME_NAMES = {
    "attr.rels": "held-out-triples",
    "attr.rel.pairs": "held-out-triple-pairs",
    "attrs.pairs": "held-out-attribute-pairs",
    "attrs.shape.color": "held-out-shape-colour",
    "attrs.line.type": "held-out-line-type",
}
"""For the published names that differ from ours."""


class PgmFormat(PublishedFormat):
    naming = "PGM_REGIME_SPLIT_ID.npz"
    licence = "non-commercial research only"
    citation = "Barrett, Hill, Santoro, Morcos and Lillicrap, Measuring abstract reasoning in neural networks, 2018"
    label_axes: ClassVar[Mapping[str, tuple[str, ...]]] = {"rules": ("rule", "meta_column")}

    def identify(self, name: str) -> Identity:
        match = FILE_NAME.fullmatch(basename(name))
        if not match:
            raise Malformed(f"PGM files are named {self.naming}")
        return Identity(match["split"], int(match["number"]), regime=match["regime"])

    def decode(self, identity: Identity, content: bytes, side_content: bytes | None) -> Decoded:
        arrays = read_npz(content, ("image", "target", RULES_KEY, "meta_target"))
        # The array declares the panels as its last axis, but holds them one after another.
        panels = checked_array(arrays, "image", [(SIDE, SIDE, PANELS)]).reshape(PANELS, SIDE, SIDE)
        labels = {"answer": checked_answer(arrays, "target")}
        if RULES_KEY in arrays:
            labels["rules"] = checked_array(arrays, RULES_KEY, [RULES_SHAPE], bits=1)
        if "meta_target" in arrays:
            labels["meta_target"] = checked_array(arrays, "meta_target", [RULES_SHAPE[1:]], bits=1)
        return Decoded(panels, labels)

    def spec(self, first: Identity) -> dict[str, Any]:
        return {"regime": OUR_REGIME_NAMES.get(first.regime, first.regime)}


class PgmFamily(ImportedFamily):
    published_format = PgmFormat()

    def rules(self, puzzles: Puzzles) -> dict[tuple[str, str], np.ndarray]:
        if "rules" not in puzzles.labels:
            return {}
        rows = puzzles.labels["rules"]
        return {
            (RELATIONS[code], ATTRIBUTES[attribute]): rows[:, :, meta_columns(code, attribute)].all(axis=2).any(axis=1)
            for code, attribute in TRIPLES
        }
