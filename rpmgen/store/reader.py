"""Reading a store. Zarr returns zeros for a missing shard, so every shard is checked as it is read."""

import os
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import zarr
from zarr.storage import LocalStore, ZipStore

from rpmgen.destination import partial_path
from rpmgen.errors import UserError
from rpmgen.progress import tracked
from rpmgen.puzzles import Puzzles
from rpmgen.store.hashes import checksum
from rpmgen.store.manifest import ArrayRecord, Manifest
from rpmgen.workers import threaded

METADATA = "zarr.json"
ZIP_MAGIC = b"PK\x03\x04"


@dataclass(frozen=True)
class _Handles:
    process: int
    root: zarr.Group
    arrays: dict[str, Any]


class Store:
    """A finished store, as a folder or a zip. It can be sent to, or forked into, another process.

    `puzzles(split)` gives row numbers, and `take("panels", rows)` their pixels. An `array` is a path in the Zarr group,
    such as `panels` or `splits/test/answer`. Every read raises `UserError` on a damaged shard.

    Attributes:
        path: The absolute path.
        manifest: What the store holds and how it was made.
    """

    def __init__(self, path: str | os.PathLike[str], manifest: Manifest | None = None) -> None:
        """`manifest` stands in for the stored one while a writer reads back its unfinished work."""
        self.path = Path(path).absolute()
        self._handles: _Handles | None = None
        if not self.path.exists():
            unfinished = partial_path(self.path).exists()
            advice = "Its build is unfinished: run that command again." if unfinished else "Check the path."
            raise UserError(f"There is no store at {path}. {advice}")
        self.manifest = manifest or Manifest.from_attributes(self._root_attributes(path), path)

    def __repr__(self) -> str:
        splits = ", ".join(f"{split.count:,} {name}" for name, split in self.manifest.splits.items())
        return f"<Store {self.path}: {self.manifest.source.name}, {splits}>"

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_handles": None}

    def __contains__(self, array: str) -> bool:
        return array in self.manifest.checksums

    @property
    def panel_shape(self) -> tuple[int, int, int]:
        """Height, width and channels."""
        _, height, width, channels = self.record("panels").shape
        return height, width, channels

    def record(self, array: str) -> ArrayRecord:
        """An array's shape, type and checksums."""
        return self.manifest.checksums[array]

    def count(self, split: str) -> int:
        """The number of puzzles in a split."""
        if split not in self.manifest.splits:
            raise UserError(f"{self.path} has no '{split}' split, only: {', '.join(self.manifest.splits)}.")
        return self.manifest.splits[split].count

    def choice_count(self, split: str) -> int:
        """The number of choices in each puzzle of a split."""
        self.count(split)
        return self.record(f"splits/{split}/choices").shape[1]

    def shard(self, array: str, index: int) -> np.ndarray:
        """The rows of one shard."""
        record = self.record(array)
        start = index * record.shard_rows
        shape = (min(record.shard_rows, record.shape[0] - start), *record.shape[1:])
        try:
            stored = self._array(array)
            whole = stored.shape == record.shape and stored.dtype == record.dtype
            values = np.asarray(stored[start : start + shape[0]]) if whole else None
        except (MemoryError, PermissionError):
            raise
        except Exception:  # Each codec and container fails in its own way on bad bytes.
            values = None
        if values is None or checksum(values) != record.shards[index]:
            key = shard_key(array, index, len(shape))
            raise UserError(
                f"{self.path} is damaged: shard {key} is missing or does not match its checksum. "
                "Copy the store again, or make it again with `rpmgen rebuild` or `rpmgen import`."
            )
        return values

    def shards(self, array: str) -> Iterator[np.ndarray]:
        """The rows of each shard in turn, which is the fastest way through an array."""
        return (self.shard(array, index) for index in range(len(self.record(array).shards)))

    def shard_list(self, arrays: Iterable[str]) -> list[tuple[str, int]]:
        """The array and the index of every shard of these arrays."""
        return [(array, index) for array in arrays for index in range(len(self.record(array).shards))]

    def check(self, arrays: Iterable[str], threads: int = 1) -> None:
        """Read every shard of these arrays, only to learn now whether one is damaged."""
        shards = self.shard_list(arrays)
        with threaded(threads) as workers:
            checked = workers.map(lambda shard: len(self.shard(*shard)), shards)
            list(tracked(checked, "Checking the store", len(shards), " shards"))

    def read(self, array: str, start: int = 0, stop: int | None = None) -> np.ndarray:
        """A run of rows; by default the whole array."""
        record = self.record(array)
        stop = record.shape[0] if stop is None else min(stop, record.shape[0])
        size = record.shard_rows
        is_in_one_shard = start < stop and start // size == (stop - 1) // size
        if is_in_one_shard:
            return self.shard(array, start // size)[start % size :][: stop - start]
        values = np.empty((max(stop - start, 0), *record.shape[1:]), record.dtype)
        for first in range(start - start % size, stop, size):
            part = self.shard(array, first // size)[max(start - first, 0) : stop - first]
            values[max(first - start, 0) :][: len(part)] = part
        return values

    def pieces(self, array: str, rows: np.ndarray, threads: int = 1) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each shard that the flat `rows` touch, in order: their positions in `rows`, and their values."""
        size = self.record(array).shard_rows
        shards = rows // size
        order = np.argsort(shards, kind="stable")

        def piece(positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            shard = self.shard(array, int(shards[positions[0]]))
            wanted = rows[positions] % size
            is_whole = np.array_equal(wanted, np.arange(len(shard)))
            return positions, shard if is_whole else shard.take(wanted, axis=0)

        groups = np.split(order, np.flatnonzero(np.diff(shards[order])) + 1) if len(rows) else []
        with threaded(threads) as workers:
            yield from workers.map(piece, groups)

    def take(self, array: str, rows: np.ndarray) -> np.ndarray:
        """Rows in any order and shape. Each shard that they touch is read once."""
        record = self.record(array)
        if len(record.shards) == 1:
            return self.shard(array, 0).take(rows, axis=0)
        values = np.empty((rows.size, *record.shape[1:]), record.dtype)
        for positions, part in self.pieces(array, rows.ravel().astype(np.int64)):
            values[positions] = part
        return values.reshape(*rows.shape, *record.shape[1:])

    def puzzles(self, split: str, start: int = 0, stop: int | None = None) -> Puzzles:
        """A run of a split's puzzles; by default all of them."""
        self.count(split)
        prefix = f"splits/{split}/"
        arrays = [array for array in self.manifest.checksums if array.startswith(prefix)]
        return Puzzles.from_arrays({array.removeprefix(prefix): self.read(array, start, stop) for array in arrays})

    def _root_attributes(self, name: object) -> dict[str, Any]:
        try:
            return self._open().root.attrs.asdict()
        except (FileNotFoundError, ValueError, TypeError, KeyError, zipfile.BadZipFile, NotImplementedError) as error:
            if isinstance(error, zipfile.BadZipFile) and _starts_as_zip(self.path):
                raise UserError(f"{name} is damaged: the zip is cut short or corrupt. Copy it again.") from None
            raise UserError(
                f"{name} is not an rpmgen store: it has no readable {METADATA}. Make one with `rpmgen build`."
            ) from None

    def _array(self, name: str) -> Any:
        handles = self._open()
        if name not in handles.arrays:
            handles.arrays[name] = handles.root[name]
        return handles.arrays[name]

    def _open(self) -> _Handles:
        # A forked child must not share its parent's position in a zip file.
        if self._handles is None or self._handles.process != os.getpid():
            if self.path.is_dir():
                root = zarr.open_group(LocalStore(self.path, read_only=True), mode="r", zarr_format=3)
            else:
                folder = _folder_in_zip(self.path)
                root = zarr.open_group(ZipStore(self.path, mode="r"), path=folder, mode="r", zarr_format=3)
            self._handles = _Handles(os.getpid(), root, {})
        return self._handles


def _starts_as_zip(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(len(ZIP_MAGIC)) == ZIP_MAGIC


def _folder_in_zip(file: Path) -> str:
    """Where a zip's store begins: at its top if `pack` made it, or in a folder if a file manager did."""
    with zipfile.ZipFile(file) as archive:
        members = [PurePosixPath(name) for name in archive.namelist()]
    groups = {member.parent for member in members if member.name == METADATA}
    roots = sorted("/".join(group.parts) for group in groups if groups.isdisjoint(group.parents))
    if len(roots) > 1:
        raise UserError(f"{file} holds several stores, such as {roots[0]} and {roots[1]}. Unzip it, and name one.")
    return roots[0] if roots else ""


def files_of_store(path: Path) -> set[str] | None:
    """The relative path of every file that we wrote in the store at `path`; None if it is no store that we can read."""
    try:
        manifest = Store(path).manifest
    except UserError:
        return None
    files: set[str] = set()
    for array, record in manifest.checksums.items():
        nodes = [PurePosixPath(array), *PurePosixPath(array).parents]
        files.update(str(node / METADATA) for node in nodes)
        files.update(shard_key(array, index, len(record.shape)) for index in range(len(record.shards)))
    return files


def shard_key(array: str, index: int, dimensions: int) -> str:
    """A shard's file, relative to the store."""
    return "/".join([array, "c", str(index), *"0" * (dimensions - 1)])


def as_store(store: "Store | str | os.PathLike[str]") -> Store:
    return store if isinstance(store, Store) else Store(store)
