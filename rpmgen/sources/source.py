"""What a build needs from a dataset.

A dataset's *pictures* are numbered in the order of their cells. In a *full grid* each cell has one, so a picture's
number is its cell. In a *collection* a cell has any number, or none.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from rpmgen.factors import FactorSpace
from rpmgen.store.manifest import Provenance
from rpmgen.workers import Workers

# Small enough to stay in the processor's cache between a reader's steps.
PIECE_BYTES = 2**22


class Source(ABC):
    """A dataset's pictures. Sources travel to workers, so they hold no open file."""

    space: FactorSpace
    panel_shape: tuple[int, int, int]
    provenance: Provenance
    cells: np.ndarray | None = None
    """Each picture's cell in a collection; None for a full grid."""
    file_digests: np.ndarray | None = None
    """Where each picture is a file: a uint64 hash of it, which `resize` does not change."""
    is_photos: bool = False
    """True for JPEG files, whose pixels hardly compress."""
    shares_pictures: bool = False
    """True where the catalog lets all splits show the same pictures."""
    sequential: bool = False
    """True where any read costs a pass from the file's start. A build then makes one call, with ascending pictures."""
    held_bytes: int = 0
    """What one `read` holds in memory besides its pieces. A build can run fewer at once where this is large."""
    settings: str = ""
    """A digest of what decides the panels besides the file's hash."""

    @property
    def picture_count(self) -> int:
        return self.space.cell_count if self.cells is None else len(self.cells)

    @property
    def fingerprint(self) -> object:
        """All that decides the panels, in a form that JSON can hold. A build never resumes across a change in it."""
        return self.provenance, self.space, self.settings

    @abstractmethod
    def read(self, pictures: np.ndarray) -> Iterator[np.ndarray]:
        """The panels of `pictures` in their order, as uint8 (n, H, W, C) pieces of bounded size, with white at 255."""

    def prepared(self, scratch: Path, workers: Workers) -> "Source":
        """The source to read from, after any one-off unpacking into `scratch`, which the build deletes."""
        return self

    def cells_of(self, pictures: np.ndarray) -> np.ndarray:
        return pictures if self.cells is None else self.cells[pictures]

    def picture_name(self, picture: int) -> str:
        """How a user would find the picture."""
        values = self.space.values(self.cells_of(np.array(picture)))
        pairs = zip(self.space.names, values.tolist(), strict=True)
        return "(" + ", ".join(f"{name}={value}" for name, value in pairs) + ")"


def in_pieces(rows: np.ndarray, row_bytes: int, limit: int = PIECE_BYTES) -> Iterator[np.ndarray]:
    """`rows` in runs whose pictures fit in `limit` bytes."""
    step = max(1, limit // row_bytes)
    return (rows[start : start + step] for start in range(0, len(rows), step))
