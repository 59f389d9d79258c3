"""PGM's files, as they are published and as people save them again."""

import re
from collections.abc import Mapping
from posixpath import basename
from typing import Any, ClassVar

import numpy as np

from rpmgen.importers.published import (
    Decoded,
    Identity,
    PublishedFormat,
    checked_answer,
    checked_array,
    read_npz,
)
from rpmgen.npz import Malformed
from rpmgen.pgm.outlines import PANEL
from rpmgen.pgm.reading import read_scenes
from rpmgen.pgm.render import SIDES
from rpmgen.pgm.scenes import SCENE_BYTES, is_unknown
from rpmgen.pgm.triples import MAX_TRIPLES, META_COLUMNS
from rpmgen.store.layout import PANELS

IMAGE_SHAPES = [shape for side in SIDES for shape in ((side, side, PANELS), (PANELS, side, side))]
MIN_ROUGHNESS_RATIO = 1.05
"""On published puzzles the wrong way is at least 1.19 times as rough. Noise gives 1, and is taken as published."""
RULES_KEY = "relation_structure_encoded"
RULES_SHAPE = (MAX_TRIPLES, len(META_COLUMNS))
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
    scene_axes: ClassVar[Mapping[str, int]] = {"field": SCENE_BYTES}

    def identify(self, name: str) -> Identity:
        match = FILE_NAME.fullmatch(basename(name))
        if not match:
            raise Malformed(f"PGM files are named {self.naming}")
        return Identity(match["split"], int(match["number"]), regime=match["regime"])

    def decode(self, identity: Identity, content: bytes, side_content: bytes | None) -> Decoded:
        arrays = read_npz(content, ("image", "target", RULES_KEY, "meta_target"))
        panels, scenes = _panels_and_scenes(checked_array(arrays, "image", IMAGE_SHAPES))
        labels = {"answer": checked_answer(arrays, "target")}
        if RULES_KEY in arrays:
            labels["rules"] = checked_array(arrays, RULES_KEY, [RULES_SHAPE], bits=1)
        if "meta_target" in arrays:
            labels["meta_target"] = checked_array(arrays, "meta_target", [RULES_SHAPE[1:]], bits=1)
        return Decoded(panels, labels, scenes)

    def spec(self, first: Identity) -> dict[str, Any]:
        return {"regime": OUR_REGIME_NAMES.get(first.regime, first.regime)}


def _panels_and_scenes(image: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """An image of one of `IMAGE_SHAPES` as (16, side, side) panels, and their scenes if they have the full size.

    The published array declares the panels as its last axis, but holds them one after another. A copy that was saved
    again may truly have them last. Only the pixels tell the two apart: read the wrong way, they are much rougher.
    """
    side = image.shape[1]
    panels = image.reshape(PANELS, side, side)
    scenes = _scenes(panels)
    is_proven = scenes is not None and not is_unknown(scenes).any()
    if image.shape[0] != PANELS and not is_proven:
        as_declared = np.ascontiguousarray(image.transpose(2, 0, 1))
        if _roughness(panels) > MIN_ROUGHNESS_RATIO * _roughness(as_declared):
            return as_declared, _scenes(as_declared)
    return panels, scenes


def _scenes(panels: np.ndarray) -> np.ndarray | None:
    return read_scenes(panels) if panels.shape[1] == PANEL else None


def _roughness(panels: np.ndarray) -> int:
    """How many pixels differ from their neighbour to the right, plus how many from that below."""
    across = np.count_nonzero(panels[:, :, 1:] != panels[:, :, :-1])
    down = np.count_nonzero(panels[:, 1:] != panels[:, :-1])
    return int(across + down)
