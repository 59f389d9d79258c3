"""Arrays on disk, read by row."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import ClassVar

import numpy as np

from rpmgen.damage import damaged
from rpmgen.errors import UserError
from rpmgen.progress import progress
from rpmgen.sources.source import in_pieces

MAX_LOADED_BYTES = 2**31


@dataclass(frozen=True)
class RowArray(ABC):
    path: Path
    shape: tuple[int, ...]
    dtype: np.dtype

    any_order: ClassVar[bool] = False
    """Whether `read` takes rows in any order. If not, they must be strictly ascending."""
    sequential: ClassVar[bool] = False
    """Whether every `read` costs a pass from the file's start."""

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

    def merge_first(self, count: int) -> "RowArray":
        """The array with its first `count` axes as one. As written here, it suits values that lie in C order."""
        return replace(self, shape=(math.prod(self.shape[:count]), *self.shape[count:]))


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
                gaps = np.flatnonzero(np.diff(piece) != 1) + 1
                for start, stop in pairwise([0, *gaps.tolist(), len(piece)]):
                    file.seek(self.offset + int(piece[start]) * size)
                    if file.readinto(buffer.data[start * size : stop * size]) != (stop - start) * size:
                        raise damaged(self.path, "it ends early")
                yield buffer.view(self.dtype).reshape(len(piece), *self.shape[1:])


@dataclass(frozen=True)
class LoadedArray(RowArray):
    """An array whose rows are each spread over the whole file, so that all of it is loaded."""

    row_axes: tuple[int, ...] = field(default=(0,), kw_only=True)
    """The axes of `load()` that number the rows, in C order."""

    sequential = True

    @property
    def held_bytes(self) -> int:
        return self.shape[0] * self.row_bytes

    @abstractmethod
    def load(self) -> np.ndarray: ...

    def read(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        if self.held_bytes > MAX_LOADED_BYTES:
            raise UserError(
                f"{self.path} is laid out so that it must be loaded whole, and the limit for that is "
                f"{MAX_LOADED_BYTES // 2**30} GiB. Save np.ascontiguousarray of it, with the images on the first axis."
            )
        count = len(self.row_axes)
        values = np.moveaxis(self.load(), self.row_axes, range(count))
        for piece in in_pieces(rows, self.row_bytes):
            yield np.ascontiguousarray(values[np.unravel_index(piece, values.shape[:count])])

    def merge_first(self, count: int) -> RowArray:
        return self.rows_along(tuple(range(count)))

    def rows_along(self, axes: tuple[int, ...]) -> RowArray:
        """The array with these of its stored axes as its first."""
        row_count = math.prod(self.shape[axis] for axis in axes)
        others = [size for axis, size in enumerate(self.shape) if axis not in axes]
        return replace(self, shape=(row_count, *others), row_axes=axes)


def write_scratch(path: Path, pieces: Iterable[np.ndarray], count: int) -> DirectArray:
    """Lay `count` rows out plainly, so that they can be read in any order."""
    with path.open("wb") as file, progress("Unpacking", count, " images") as bar:
        for piece in pieces:
            file.write(np.ascontiguousarray(piece).data)
            bar.update(len(piece))
    return DirectArray(path, (count, *piece.shape[1:]), piece.dtype)
