"""The files of RAVEN, I-RAVEN, RAVEN-FAIR and their forks."""

import re
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any, ClassVar

import numpy as np

from rpmgen.importers.published import Decoded, Identity, PublishedFormat, checked_answer, checked_array, read_npz
from rpmgen.npz import Malformed
from rpmgen.puzzles import is_test_split
from rpmgen.raven.annotations import read_scenes
from rpmgen.raven.layouts import LAYOUT_NAMES, LAYOUTS, Layout
from rpmgen.raven.rules import META_COLUMNS, RULES_PER_COMPONENT
from rpmgen.raven.scenes import SCENE_AXES
from rpmgen.store.layout import PANELS, SIZES

FILE_NAME = re.compile(r"RAVEN_(?P<number>[0-9]{1,9})_(?P<split>train|val|test)\.npz")
IMAGE_SHAPES = [(PANELS, side, side) for side in SIZES]
RULES_SHAPES = [(components * RULES_PER_COMPONENT, len(META_COLUMNS)) for components in (2, 3)]
"""A-I-RAVEN and I-RAVEN-Mesh have room for a third component."""
STRUCTURE_COLUMNS = (
    *("Singleton", "Left_Right", "Up_Down", "Out_In"),
    *("Left", "Right", "Up", "Down", "Out", "In", "Grid"),
    *("Center_Single", "Distribute_Four", "Distribute_Nine"),
    *("Left_Center_Single", "Right_Center_Single", "Up_Center_Single", "Down_Center_Single"),
    *("Out_Center_Single", "In_Center_Single", "In_Distribute_Four"),
)
"""Those of `meta_structure`."""
SPLIT_DIGITS = {"train": range(6), "val": range(6, 8), "test": range(8, 10)}
"""The last digit of a published file's number gives its split."""


class RavenFormat(PublishedFormat):
    naming = "RAVEN_K_SPLIT.npz"
    licence = "that of the files' publisher"
    citation = "Zhang, Gao, Jia, Zhu and Zhu, RAVEN: a dataset for relational and analogical visual reasoning, 2019"
    label_axes: ClassVar[Mapping[str, tuple[str, ...]]] = {"rules": ("rule", "meta_column")}
    scene_axes = SCENE_AXES
    side_suffix = ".xml"

    def identify(self, name: str) -> Identity:
        path = PurePosixPath(name)
        match = FILE_NAME.fullmatch(path.name)
        if not match:
            raise Malformed(f"RAVEN files are named {self.naming}")
        layout = path.parent.name if path.parent.name in LAYOUTS else "unknown"
        return Identity(match["split"], int(match["number"]), layout=layout)

    def decode(self, identity: Identity, content: bytes, side_content: bytes | None) -> Decoded:
        arrays = read_npz(content, ("image", "target", "targ", "meta_matrix", "meta_target"))
        panels = checked_array(arrays, "image", IMAGE_SHAPES)
        scenes = None if side_content is None else read_scenes(side_content)
        layout = LAYOUT_NAMES.index(identity.layout) if scenes is None else scenes[:, 0].min()
        labels = {
            # One widely shared copy of I-RAVEN has `targ`, and no rules.
            "answer": checked_answer(arrays, "targ" if "targ" in arrays else "target"),
            "layout": np.array(layout, np.uint8),
            "direction": np.array(0, np.uint8),  # Every rule runs along rows.
        }
        if "meta_matrix" in arrays:
            labels["rules"] = checked_array(arrays, "meta_matrix", RULES_SHAPES, bits=1)
        if "meta_target" in arrays:
            labels["meta_target"] = checked_array(arrays, "meta_target", [(len(META_COLUMNS),)], bits=1)
        return Decoded(panels, labels, scenes)

    def spec(self, first: Identity) -> dict[str, Any]:
        return {"layouts": list(LAYOUT_NAMES)}


def structure_arrays(layout: Layout) -> dict[str, np.ndarray]:
    """A file's `structure`, which is the tree of its layout with "/" closing each node, and `meta_structure`."""
    names = ["Scene", layout.structure]
    for component in layout.components:
        names += [component.name, component.arrangement, "/", "/"]
    names += ["/", "/"]
    return {"structure": np.array(names, "S"), "meta_structure": np.isin(STRUCTURE_COLUMNS, names).astype(np.uint8)}


def file_numbers(split: str, places: np.ndarray) -> np.ndarray:
    """The numbers that the published files have at these places among those of one split and layout."""
    digits = SPLIT_DIGITS["test" if is_test_split(split) else split]
    tens, index = np.divmod(places, len(digits))
    return 10 * tens + digits.start + index
