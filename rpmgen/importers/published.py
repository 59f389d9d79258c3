"""What a family says about its published files, so that `rpmgen import` can read them."""

import io
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from rpmgen.family import Family
from rpmgen.npz import Malformed, read_arrays
from rpmgen.store.layout import CHOICES

MAX_ARRAY_BYTES = 4 * 2**20
UNKNOWN = 255
"""Every byte of the scene of a panel that could not be read."""


@dataclass(frozen=True)
class Identity:
    """What a file's name says. No two files of a dataset have the same."""

    split: str
    number: int
    regime: str = ""
    """All the files of a dataset have the same one."""
    layout: str = ""
    """A part of the dataset whose files are numbered on their own."""


@dataclass(frozen=True)
class Decoded:
    """One puzzle. Every array is uint8."""

    panels: np.ndarray
    """(16, side, side): the context, then the choices. The side is 160 or 80."""
    labels: dict[str, np.ndarray]
    """`answer`, and the other arrays of a split."""
    scenes: np.ndarray | None = None
    """(16, ...), with `UNKNOWN` for a panel that could not be read. None means that no panel could."""


class PublishedFormat(ABC):
    """A dataset with one npz file for each puzzle. Its methods raise `Malformed` for a file that is not one."""

    naming: ClassVar[str]
    """How its files are named, for messages."""
    licence: ClassVar[str]
    citation: ClassVar[str]
    label_axes: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    """The names of the axes after the first, for each label that has any."""
    scene_axes: ClassVar[Mapping[str, int]] = {}
    """The name and length of each axis of one panel's scene."""
    side_suffix: ClassVar[str | None] = None
    """The suffix of a file that may lie beside each npz, such as `.xml`."""

    @abstractmethod
    def identify(self, name: str) -> Identity:
        """`name` is a path with forward slashes."""

    @abstractmethod
    def decode(self, identity: Identity, content: bytes, side_content: bytes | None) -> Decoded:
        """From the bytes of the npz file, and those of the file beside it if there is one."""

    def spec(self, first: Identity) -> dict[str, Any]:
        """What the manifest's `spec` should say of the dataset whose first file this is."""
        return {}


class ImportedFamily(Family):
    """A family whose stores `rpmgen import` makes."""

    published_format: ClassVar[PublishedFormat]


def read_npz(content: bytes, names: Collection[str]) -> dict[str, np.ndarray]:
    """Those of the named arrays that one puzzle's file has."""
    return read_arrays(io.BytesIO(content), names, MAX_ARRAY_BYTES)


def checked_array(
    arrays: dict[str, np.ndarray], name: str, shapes: Collection[tuple[int, ...]], bits: int = 8
) -> np.ndarray:
    """The named array as uint8. It must have one of these shapes, and whole numbers that fit in so many bits."""
    if name not in arrays:
        raise Malformed(f"it has no '{name}' array")
    values = arrays[name]
    if values.dtype.kind not in "biu":
        raise Malformed(f"'{name}' holds {values.dtype}, not whole numbers")
    if values.shape not in shapes:
        raise Malformed(f"'{name}' has the shape {values.shape}, not {' or '.join(map(str, shapes))}")
    # One pass finds any higher bit, the sign included.
    if not 0 <= int(np.bitwise_or.reduce(values, axis=None)) < 2**bits:
        raise Malformed(f"'{name}' has values outside 0 to {2**bits - 1}")
    return values.astype(np.uint8, order="C")


def checked_answer(arrays: dict[str, np.ndarray], name: str) -> np.ndarray:
    """The named array, which must be the position of one of the eight choices."""
    return checked_array(arrays, name, [()], bits=(CHOICES - 1).bit_length())


def halve(panels: np.ndarray) -> np.ndarray:
    """uint8 (..., H, W) to the mean of each 2x2 block, with halves rounded up."""
    pairs = np.ascontiguousarray(panels).view(np.uint16)
    across = (pairs & 0xFF) + (pairs >> 8)
    return ((across[..., ::2, :] + across[..., 1::2, :] + 2) >> 2).astype(np.uint8)
