"""A source over an array of images: finds each picture's row, and turns its pixels into a panel."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from rpmgen.factors import FactorSpace
from rpmgen.sources.pixels import PixelFormat
from rpmgen.sources.readers.arrays import RowArray, write_scratch
from rpmgen.sources.source import Source, in_pieces
from rpmgen.store.manifest import Provenance
from rpmgen.workers import Workers

REORDERED_BYTES = 2**27


@dataclass
class ArraySource(Source):
    space: FactorSpace
    provenance: Provenance
    images: RowArray
    pixels: PixelFormat
    rows: np.ndarray | None = None
    """Each picture's row of `images`; None where that is the picture's own number."""
    cells: np.ndarray | None = None
    file_names: np.ndarray | None = None
    file_digests: np.ndarray | None = None
    is_photos: bool = False
    shares_pictures: bool = False
    settings: str = ""

    def __post_init__(self) -> None:
        self.panel_shape = self.pixels.panel_shape(self.images)
        self.sequential = self.images.sequential
        self.held_bytes = self.images.held_bytes

    def prepared(self, scratch: Path, workers: Workers) -> Source:
        is_read_once_in_order = self.rows is None and self.cells is None
        if self.pixels.size is None and (self.images.any_order or is_read_once_in_order):
            return self
        count = self.images.shape[0]
        pieces = map(self.panels, self.images.read(np.arange(count)))
        return replace(self, images=write_scratch(scratch / "images.bin", pieces, count), pixels=PixelFormat())

    def read(self, pictures: np.ndarray) -> Iterator[np.ndarray]:
        return map(self.panels, self.stored(pictures))

    def stored(self, pictures: np.ndarray) -> Iterator[np.ndarray]:
        """The images of `pictures` as the file has them."""
        rows = (pictures if self.rows is None else self.rows[pictures]).astype(np.int64)
        if self.images.any_order or np.all(np.diff(rows) > 0):
            yield from self.images.read(rows)
            return
        for piece in in_pieces(rows, self.images.row_bytes, REORDERED_BYTES):
            ascending, positions = np.unique(piece, return_inverse=True)
            images = np.concatenate(list(self.images.read(ascending)))
            yield from (images[part] for part in in_pieces(positions, self.images.row_bytes))

    def panels(self, images: np.ndarray) -> np.ndarray:
        return self.pixels.panels(images, self.images.path)

    def picture_name(self, picture: int) -> str:
        if self.file_names is None:
            place = f"image {picture if self.rows is None else self.rows[picture]}"
        else:
            place = self.file_names[picture]
        return f"{place} {super().picture_name(picture)}"
