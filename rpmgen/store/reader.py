"""Reading a store. Zarr returns zeros for a missing shard, so every shard is checked as it is read."""

import os
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from zarr.storage import LocalStore, ZipStore

from rpmgen.errors import UserError
from rpmgen.progress import tracked
from rpmgen.puzzles import Puzzles
from rpmgen.store.hashes import checksum
from rpmgen.store.manifest import ArrayRecord, Manifest
from rpmgen.store.staging import partial_path
from rpmgen.workers import threaded


class Store:
    """A finished store, as a folder or a zip. It can be sent to, or forked into, another process."""

    def __init__(self, path: str | os.PathLike[str], manifest: Manifest | None = None) -> None:
        """`manifest` stands in for the stored one while a writer reads back its unfinished work."""
        self.path = Path(path).absolute()
        self._handles: tuple[int, zarr.Group, dict[str, Any]] | None = None
        if not self.path.exists():
            unfinished = partial_path(self.path).exists()
            advice = "Its build is unfinished: run that command again." if unfinished else "Check the path."
            raise UserError(f"There is no store at {path}. {advice}")
        if manifest is None:
            try:
                attributes = self._open()[0].attrs.asdict()
            except (FileNotFoundError, ValueError, TypeError, KeyError, zipfile.BadZipFile, NotImplementedError):
                raise UserError(
                    f"{path} is not an rpmgen store: it has no readable zarr.json. Make one with `rpmgen build`."
                ) from None
            manifest = Manifest.from_attributes(attributes, path)
        self.manifest = manifest

    def __repr__(self) -> str:
        splits = ", ".join(f"{split.count:,} {name}" for name, split in self.manifest.splits.items())
        return f"<Store {self.path}: {self.manifest.source.name}, {splits}>"

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_handles": None}

    def __contains__(self, array: str) -> bool:
        return array in self.manifest.checksums

    @property
    def panel_shape(self) -> tuple[int, int, int]:
        _, height, width, channels = self.record("panels").shape
        return height, width, channels

    def record(self, array: str) -> ArrayRecord:
        return self.manifest.checksums[array]

    def count(self, split: str) -> int:
        if split not in self.manifest.splits:
            raise UserError(f"{self.path} has no '{split}' split, only: {', '.join(self.manifest.splits)}.")
        return self.manifest.splits[split].count

    def choice_count(self, split: str) -> int:
        self.count(split)
        return self.record(f"splits/{split}/choices").shape[1]

    def shard(self, array: str, index: int) -> np.ndarray:
        record = self.record(array)
        start = index * record.shard_rows
        shape = (min(record.shard_rows, record.shape[0] - start), *record.shape[1:])
        try:
            group, arrays = self._open()
            if array not in arrays:
                arrays[array] = group[array]
            stored = arrays[array]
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
                "Copy the store again, or rebuild it with `rpmgen rebuild`."
            )
        return values

    def shards(self, array: str) -> Iterator[np.ndarray]:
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
        if start < stop and start // size == (stop - 1) // size:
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
            shard, wanted = self.shard(array, int(shards[positions[0]])), rows[positions] % size
            return positions, shard if np.array_equal(wanted, np.arange(len(shard))) else shard.take(wanted, axis=0)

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
        self.count(split)
        prefix = f"splits/{split}/"
        arrays = [array for array in self.manifest.checksums if array.startswith(prefix)]
        return Puzzles.from_arrays({array.removeprefix(prefix): self.read(array, start, stop) for array in arrays})

    def _open(self) -> tuple[zarr.Group, dict[str, Any]]:
        # A forked child must not share its parent's position in a zip file.
        if self._handles is None or self._handles[0] != os.getpid():
            storage = LocalStore(self.path, read_only=True) if self.path.is_dir() else ZipStore(self.path, mode="r")
            self._handles = os.getpid(), zarr.open_group(storage, mode="r", zarr_format=3), {}
        return self._handles[1:]


def shard_key(array: str, index: int, dimensions: int) -> str:
    """A shard's file, relative to the store."""
    return "/".join([array, "c", str(index), *"0" * (dimensions - 1)])


def as_store(store: "Store | str | os.PathLike[str]") -> Store:
    return store if isinstance(store, Store) else Store(store)
