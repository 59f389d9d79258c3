"""The published layouts of PGM and RAVEN files."""

import re
from dataclasses import dataclass

import numpy as np

from rpmgen.importers.npz import Malformed, read_arrays
from rpmgen.store.layout import CHOICES, PANELS

SIDE = 160


@dataclass(frozen=True)
class Identity:
    """What a file's name says."""

    split: str
    number: int
    variant: str
    """PGM's regime; empty for RAVEN."""
    layout: int
    """RAVEN's layout, as a position in `Format.layouts`; 0 for PGM."""


@dataclass(frozen=True)
class Format:
    family: str
    naming: str
    pattern: re.Pattern[str]
    image_shape: tuple[int, ...]
    rules_key: str
    rules_shape: tuple[int, int]
    licence: str
    citation: str
    layouts: tuple[str, ...] = ()

    def identify(self, name: str) -> Identity:
        """`name` is a path with forward slashes."""
        folder, _, file = name.rpartition("/")
        match = self.pattern.fullmatch(file)
        if not match:
            raise Malformed(f"{self.family.upper()} files are named {self.naming}")
        folder = folder.rpartition("/")[2]
        layout = self.layouts.index(folder) if folder in self.layouts else 0
        return Identity(match["split"], int(match["number"]), match.groupdict().get("variant", ""), layout)

    def decode(self, content: bytes, size: int) -> dict[str, np.ndarray]:
        """`panels` (16, size, size), `answer` and, where the file has them, `rules` and `meta_target`; all uint8."""
        arrays = read_arrays(content, ("image", "target", "targ", self.rules_key, "meta_target"))
        # PGM's array declares the panels as its last axis, but holds them one after another.
        panels = _checked(arrays, "image", self.image_shape, 255).reshape(PANELS, SIDE, SIDE)
        decoded = {
            "panels": panels if size == SIDE else _halve(panels),
            "answer": _checked(arrays, "targ" if "targ" in arrays else "target", (), CHOICES - 1),
        }
        if self.rules_key in arrays:
            decoded["rules"] = _checked(arrays, self.rules_key, self.rules_shape, 1)
        if "meta_target" in arrays:
            decoded["meta_target"] = _checked(arrays, "meta_target", self.rules_shape[1:], 1)
        return decoded


def _checked(arrays: dict[str, np.ndarray], name: str, shape: tuple[int, ...], most: int) -> np.ndarray:
    if name not in arrays:
        raise Malformed(f"it has no '{name}' array")
    values = arrays[name]
    if values.shape != shape:
        raise Malformed(f"'{name}' has the shape {values.shape}, not {shape}")
    # Every limit is one less than a power of two, so one pass finds any bit beyond it, the sign included.
    if not 0 <= np.bitwise_or.reduce(values, axis=None) <= most:
        raise Malformed(f"'{name}' has values outside 0 to {most}")
    return values.astype(np.uint8, order="C")


def _halve(panels: np.ndarray) -> np.ndarray:
    """The mean of each 2x2 block, with halves rounded up."""
    pairs = panels.view(np.uint16)
    across = (pairs & 255) + (pairs >> 8)
    return ((across[:, ::2] + across[:, 1::2] + 2) >> 2).astype(np.uint8)


PGM = Format(
    family="pgm",
    naming="PGM_REGIME_SPLIT_ID.npz",
    pattern=re.compile(r"PGM_(?P<variant>.+)_(?P<split>train|val|test)_(?P<number>[0-9]{1,9})\.npz"),
    image_shape=(SIDE, SIDE, PANELS),
    rules_key="relation_structure_encoded",
    rules_shape=(4, 12),
    licence="non-commercial research only",
    citation="Barrett, Hill, Santoro, Morcos and Lillicrap, Measuring abstract reasoning in neural networks, 2018",
)

RAVEN = Format(
    family="raven",
    naming="RAVEN_K_SPLIT.npz",
    pattern=re.compile(r"RAVEN_(?P<number>[0-9]{1,9})_(?P<split>train|val|test)\.npz"),
    image_shape=(PANELS, SIDE, SIDE),
    rules_key="meta_matrix",
    rules_shape=(8, 9),
    licence="that of the files' publisher",
    citation="Zhang, Gao, Jia, Zhu and Zhu, RAVEN: a dataset for relational and analogical visual reasoning, 2019",
    layouts=(
        "unknown",
        "center_single",
        "distribute_four",
        "distribute_nine",
        "left_center_single_right_center_single",
        "up_center_single_down_center_single",
        "in_center_single_out_center_single",
        "in_distribute_four_out_center_single",
    ),
)
