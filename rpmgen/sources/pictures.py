"""A source over an array of images: finds each cell's row and brings its pixels to uint8."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from rpmgen.errors import UserError
from rpmgen.factors import FactorSpace
from rpmgen.sources.arrays import MAX_SIDE, RowArray, write_scratch
from rpmgen.sources.source import Source, in_pieces
from rpmgen.store.manifest import Provenance

CHANNELS = (1, 3)
REORDERED_BYTES = 2**27


@dataclass
class Pictures(Source):
    space: FactorSpace
    provenance: Provenance
    images: RowArray
    pixel_max: float | None = None
    rows: np.ndarray | None = None
    """Each cell's row of `images`; None where they are in C order."""

    def __post_init__(self) -> None:
        shape, path = self.images.shape, self.images.path
        if self.images.dtype.kind not in "buif":
            raise UserError(f"The images in {path} have the type {self.images.dtype}. Save them as numbers.")
        self._channels_first = len(shape) == 4 and shape[3] not in CHANNELS and shape[1] in CHANNELS
        panel = (*shape[2:], shape[1]) if self._channels_first else (*shape[1:], 1) if len(shape) == 3 else shape[1:]
        if len(panel) != 3 or panel[2] not in CHANNELS:
            raise UserError(
                f"The images in {path} have the shape {shape}. Save them as (images, height, width) for grey or "
                "(images, height, width, 3) for RGB, or set `images` to the right array."
            )
        if not 1 <= min(panel[:2]) <= max(panel[:2]) <= MAX_SIDE:
            raise UserError(f"The images in {path} are {panel[1]}x{panel[0]}. Sides must be 1 to {MAX_SIDE} pixels.")
        self.panel_shape = (panel[0], panel[1], panel[2])
        self.sequential, self.held_bytes = self.images.sequential, self.images.held_bytes

    def prepared(self, scratch: Path) -> Source:
        if self.images.any_order or self.rows is None:
            return self
        count = self.images.shape[0]
        pieces = map(self.panels, self.images.read(np.arange(count)))
        return replace(self, images=write_scratch(scratch / "images.bin", pieces, count), pixel_max=255)

    def read(self, cells: np.ndarray) -> Iterator[np.ndarray]:
        return map(self.panels, self.stored(cells))

    def stored(self, cells: np.ndarray) -> Iterator[np.ndarray]:
        """The images of `cells` as the file has them."""
        rows = cells.astype(np.int64) if self.rows is None else self.rows[cells].astype(np.int64)
        if self.images.any_order or np.all(np.diff(rows) > 0):
            yield from self.images.read(rows)
            return
        for piece in in_pieces(rows, self.images.row_bytes, REORDERED_BYTES):
            ascending, positions = np.unique(piece, return_inverse=True)
            images = np.concatenate(list(self.images.read(ascending)))
            yield from (images[part] for part in in_pieces(positions, self.images.row_bytes))

    def panels(self, images: np.ndarray) -> np.ndarray:
        """Stored images as uint8 (n, H, W, C), with white at 255."""
        if self._channels_first:
            images = np.moveaxis(images, 1, -1)
        return np.ascontiguousarray(self._to_bytes(images)).reshape(-1, *self.panel_shape)

    def _to_bytes(self, images: np.ndarray) -> np.ndarray:
        white = 1 if images.dtype.kind == "b" else self.pixel_max or 255
        if images.dtype == np.uint8 and white == 255:
            return images
        low, high, path = float(images.min()), float(images.max()), self.images.path
        if not (low >= 0 and math.isfinite(high)):
            raise UserError(f"{path} has negative or non-finite pixels. Save the images with black at 0.")
        if high > white * (1 + 1e-6):
            raise UserError(
                f"{path} has a pixel of {high:g}, but white is taken to be {white:g}. "
                "Set `pixel_max` in the catalog to the stored value of white."
            )
        if images.dtype.kind != "f" and (255 / white).is_integer():
            return images.astype(np.uint8, copy=False) * np.uint8(255 / white)
        return np.rint(images.astype(np.float64) * (255 / white)).astype(np.uint8)
