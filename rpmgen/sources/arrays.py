"""Arrays on disk, read by row."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import ClassVar

import numpy as np

from rpmgen.errors import UserError
from rpmgen.progress import progress
from rpmgen.sources.source import in_pieces

# No deflated stream expands by more than this.
MAX_EXPANSION = 1032
MAX_SIDE = 2048


@dataclass(frozen=True)
class RowArray(ABC):
    path: Path
    shape: tuple[int, ...]
    dtype: np.dtype

    any_order: ClassVar[bool] = False
    """Whether `read` takes rows in any order. If not, they must be strictly ascending."""
    sequential: ClassVar[bool] = False

    @property
    def row_bytes(self) -> int:
        return math.prod(self.shape[1:]) * self.dtype.itemsize

    @property
    def held_bytes(self) -> int:
        """What a read holds in memory besides its pieces."""
        return 0

    @abstractmethod
    def read(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        """The values of `rows`, in non-empty pieces of bounded size."""

    def check(self) -> None:  # noqa: B027
        """Test any checksum of the file's own that `read` passes over."""


@dataclass(frozen=True)
class DirectArray(RowArray):
    """Plain C-order values from `offset` on."""

    offset: int = 0

    any_order = True

    def read(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        # Not a memory map: mapped pages count as the process's memory, and a file that shrinks would kill it.
        size = self.row_bytes
        with self.path.open("rb", buffering=0) as file:
            for piece in in_pieces(rows, size):
                buffer = np.empty(len(piece) * size, np.uint8)
                breaks = np.flatnonzero(np.diff(piece) != 1) + 1
                for start, stop in pairwise([0, *breaks.tolist(), len(piece)]):
                    file.seek(self.offset + int(piece[start]) * size)
                    if file.readinto(buffer.data[start * size : stop * size]) != (stop - start) * size:
                        raise damaged(self.path, "it ends early")
                yield buffer.view(self.dtype).reshape(len(piece), *self.shape[1:])


def write_scratch(path: Path, pieces: Iterable[np.ndarray], count: int) -> DirectArray:
    """Lay `count` rows out plainly, so that they can be read in any order."""
    with path.open("wb") as file, progress("Unpacking", count, " images") as bar:
        for piece in pieces:
            file.write(np.ascontiguousarray(piece).data)
            bar.update(len(piece))
    return DirectArray(path, (count, *piece.shape[1:]), piece.dtype)


def damaged(path: Path, cause: object) -> UserError:
    return UserError(f"{path} is damaged or cut short: {str(cause).rstrip('.')}. Copy or download it again.")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Blames the file for what its parser raises: each library fails in several ways on bad bytes."""
    try:
        yield
    except (UserError, MemoryError, PermissionError):
        raise
    except Exception as error:
        raise damaged(path, error) from None
