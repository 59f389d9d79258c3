"""What a build needs from a dataset."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from rpmgen.factors import FactorSpace
from rpmgen.store.manifest import Provenance

# Small enough to stay in the processor's cache between a reader's steps.
PIECE_BYTES = 2**22


class Source(ABC):
    """One picture for each cell of a factor grid. Sources travel to workers, so they hold no open file."""

    space: FactorSpace
    panel_shape: tuple[int, int, int]
    provenance: Provenance
    sequential: bool = False
    """True where any read costs a pass from the file's start. A build then makes one call, with ascending cells."""
    held_bytes: int = 0
    """What one `read` holds in memory besides its pieces. A build can run fewer at once where this is large."""
    settings: str = ""
    """A digest of what decides the panels besides the file's hash, so that a build never resumes across a change."""

    @abstractmethod
    def read(self, cells: np.ndarray) -> Iterator[np.ndarray]:
        """The panels of `cells` in their order, as uint8 (n, H, W, C) pieces of bounded size, with white at 255."""

    def prepared(self, scratch: Path) -> "Source":
        """The source to read from, after any one-off unpacking into `scratch`, which the build deletes."""
        return self


def in_pieces(rows: np.ndarray, row_bytes: int, limit: int = PIECE_BYTES) -> Iterator[np.ndarray]:
    """`rows` in runs whose pictures fit in `limit` bytes."""
    step = max(1, limit // row_bytes)
    return (rows[start : start + step] for start in range(0, len(rows), step))
