"""The files of RAVEN, I-RAVEN, RAVEN-FAIR and their forks."""

import re
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any, ClassVar

import numpy as np

from rpmgen.importers.published import Decoded, Identity, PublishedFormat, checked_answer, checked_array, read_npz
from rpmgen.npz import Malformed
from rpmgen.raven.layouts import LAYOUT_NAMES, LAYOUTS
from rpmgen.raven.rules import META_COLUMNS, RULES_PER_COMPONENT
from rpmgen.store.layout import PANELS, SIZES

FILE_NAME = re.compile(r"RAVEN_(?P<number>[0-9]{1,9})_(?P<split>train|val|test)\.npz")
IMAGE_SHAPES = [(PANELS, side, side) for side in SIZES]
RULES_SHAPES = [(components * RULES_PER_COMPONENT, len(META_COLUMNS)) for components in (2, 3)]
"""A-I-RAVEN and I-RAVEN-Mesh have room for a third component."""


class RavenFormat(PublishedFormat):
    naming = "RAVEN_K_SPLIT.npz"
    licence = "that of the files' publisher"
    citation = "Zhang, Gao, Jia, Zhu and Zhu, RAVEN: a dataset for relational and analogical visual reasoning, 2019"
    label_axes: ClassVar[Mapping[str, tuple[str, ...]]] = {"rules": ("rule", "meta_column")}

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
        labels = {
            # One widely shared copy of I-RAVEN has `targ`, and no rules.
            "answer": checked_answer(arrays, "targ" if "targ" in arrays else "target"),
            "layout": np.array(LAYOUT_NAMES.index(identity.layout), np.uint8),
            "direction": np.array(0, np.uint8),  # Every rule runs along rows.
        }
        if "meta_matrix" in arrays:
            labels["rules"] = checked_array(arrays, "meta_matrix", RULES_SHAPES, bits=1)
        if "meta_target" in arrays:
            labels["meta_target"] = checked_array(arrays, "meta_target", [(len(META_COLUMNS),)], bits=1)
        return Decoded(panels, labels)

    def spec(self, first: Identity) -> dict[str, Any]:
        return {"layouts": list(LAYOUT_NAMES)}
