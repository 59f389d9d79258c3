"""Writing a store.

1. Work goes to `OUT.partial`, under a lock.
2. One task writes each shard, then a receipt with its checksum. A rerun of the same plan skips those shards.
3. `finish` hashes the splits, writes the manifest and renames the folder to `OUT`.
"""

import math
import os
import shutil
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import zarr
from zarr.codecs import ZstdCodec

from rpmgen.destination import RECEIPTS, RESULT, SCRATCH, FolderDestination
from rpmgen.errors import UserError
from rpmgen.progress import progress, tracked
from rpmgen.store import hashes
from rpmgen.store.manifest import ArrayRecord, Manifest
from rpmgen.store.reader import Store, files_of_store, shard_key
from rpmgen.workers import Workers

SHARD_BYTES = 32 * 2**20
CHUNK_BYTES = 2**20
ZSTD_LEVEL = 1
# Finds only repeats, such as a plain background. A photo is written 2.7 times as fast, and is a tenth larger.
ZSTD_LEVEL_FOR_PHOTOS = -5
# For rows of `panels`. Signed, since zarr misreads the order of unsigned indices.
ROW_TYPE = np.int32
CHECKSUM_DIGITS = 16
PROGRESS_SECONDS = 0.25
PANEL_DIMENSIONS = ("panel", "height", "width", "channel")


def rows_within(limit: int, row_bytes: int) -> int:
    """The largest power of two of rows that fits in `limit` bytes; at least one."""
    return 2 ** max(0, (limit // row_bytes).bit_length() - 1)


def in_shards(pieces: Iterable[np.ndarray], shard_rows: int) -> Iterator[np.ndarray]:
    """The rows of `pieces` in groups of `shard_rows`, then any that remain."""
    filled = 0
    for piece in pieces:
        while len(piece):
            if not filled:
                shard = np.empty((shard_rows, *piece.shape[1:]), piece.dtype)
            taken, piece = np.split(piece, [shard_rows - filled])
            shard[filled : filled + len(taken)] = taken
            filled += len(taken)
            if filled == shard_rows:
                yield shard
                filled = 0
    if filled:
        yield shard[:filled]


@dataclass(frozen=True)
class ArrayWriter:
    """One array of an unfinished store. It can be sent to a worker that sees the same files."""

    work: Path
    name: str
    shape: tuple[int, ...]
    dtype: str
    shard_rows: int

    @property
    def shard_count(self) -> int:
        return math.ceil(self.shape[0] / self.shard_rows)

    @property
    def receipts(self) -> Path:
        return self.work / RECEIPTS / self.name

    def rows(self, shard: int) -> slice:
        return slice(shard * self.shard_rows, min((shard + 1) * self.shard_rows, self.shape[0]))

    def write(self, shard: int, values: np.ndarray) -> None:
        """Write one whole shard."""
        values = np.ascontiguousarray(values, self.dtype)
        # Zarr merges a write into a shard that exists, which fails if that shard is the damaged one.
        (self.work / RESULT / shard_key(self.name, shard, values.ndim)).unlink(missing_ok=True)
        self._open().with_config({"write_empty_chunks": True})[self.rows(shard)] = values
        digests = hashes.panel_digests(values).tobytes() if self.name == "panels" else b""
        (self.receipts / str(shard)).write_bytes(hashes.checksum(values).encode() + digests)

    def write_all(self, values: np.ndarray) -> None:
        for shard in range(self.shard_count):
            self.write(shard, values[self.rows(shard)])

    def is_written(self, shard: int) -> bool:
        """Whether an earlier attempt left this shard whole."""
        try:
            checksum, digests = self.receipt(shard)
            values = np.asarray(self._open()[self.rows(shard)])
        except Exception:  # Any trouble means only that the shard is written again.
            return False
        return checksum == hashes.checksum(values) and (self.name != "panels" or len(digests) == len(values))

    def rows_written(self) -> int:
        """By the number of receipts, so it is exact only at the end."""
        return min(len(list(self.receipts.iterdir())) * self.shard_rows, self.shape[0])

    def receipt(self, shard: int) -> tuple[str, np.ndarray]:
        """The shard's checksum and, for `panels`, a digest of each panel."""
        content = (self.receipts / str(shard)).read_bytes()
        return content[:CHECKSUM_DIGITS].decode(), np.frombuffer(content[CHECKSUM_DIGITS:], "<u8")

    def record(self) -> ArrayRecord:
        checksums = tuple(self.receipt(shard)[0] for shard in range(self.shard_count))
        return ArrayRecord(self.shape, self.dtype, self.shard_rows, checksums)

    def _open(self) -> Any:
        return zarr.open_array(self.work / RESULT / self.name, mode="r+", zarr_format=3)


class StoreWriter:
    """Declares a store's arrays and finishes it. `writing_store` makes one."""

    def __init__(self, destination: FolderDestination) -> None:
        self._destination = destination
        self._work = destination.work
        self.scratch = self._work / SCRATCH
        """For the producer's own files; it lasts until the store is finished."""
        self.scratch.mkdir(exist_ok=True)
        self._root = zarr.open_group(self._work / RESULT, mode="a", zarr_format=3)
        self._arrays: dict[str, ArrayWriter] = {}

    def array(
        self,
        name: str,
        shape: tuple[int, ...],
        dtype: npt.DTypeLike,
        dimensions: Sequence[str],
        shard_rows: int | None = None,
        photos: bool = False,
    ) -> ArrayWriter:
        """Declare an array. Declaring it again with another length keeps its shards, for data of unknown length."""
        row_bytes = math.prod(shape[1:]) * np.dtype(dtype).itemsize
        if shard_rows is None:
            enough_for_all = 2 ** (shape[0] - 1).bit_length()
            shard_rows = min(rows_within(SHARD_BYTES, row_bytes), enough_for_all)
        chunk_rows = math.gcd(shard_rows, rows_within(CHUNK_BYTES, row_bytes))
        if name in self._root:
            stored: Any = self._root[name]
            stored.resize(shape)
        else:
            self._root.create_array(
                name,
                shape=shape,
                dtype=dtype,
                chunks=(chunk_rows, *shape[1:]),
                shards=(shard_rows, *shape[1:]),
                compressors=ZstdCodec(level=ZSTD_LEVEL_FOR_PHOTOS if photos else ZSTD_LEVEL),
                dimension_names=dimensions,
            )
        array = ArrayWriter(self._work, name, shape, np.dtype(dtype).name, shard_rows)
        self._arrays[name] = array
        array.receipts.mkdir(parents=True, exist_ok=True)
        return array

    def discard(self, names: Iterable[str]) -> None:
        """Forget those of these arrays that were declared, so that they can be written afresh with other rows."""
        for name in self._arrays.keys() & set(names):
            shutil.rmtree(self._arrays.pop(name).receipts)
            del self._root[name]

    def describe_group(self, name: str, attributes: dict[str, Any]) -> None:
        self._root.require_group(name).attrs.update(attributes)

    @contextmanager
    def showing_progress(self, description: str, unit: str, arrays: Sequence[ArrayWriter]) -> Iterator[None]:
        """A bar of the rows written to `arrays`. It counts receipts, so it moves during a long task on any worker."""
        finished = threading.Event()

        def written() -> int:
            return sum(array.rows_written() for array in arrays)

        def watch() -> None:
            while not finished.wait(PROGRESS_SECONDS):
                bar.update(written() - bar.n)
            bar.update(written() - bar.n)

        with progress(description, sum(array.shape[0] for array in arrays), unit, written()) as bar:
            watcher = threading.Thread(target=watch, daemon=True)
            watcher.start()
            try:
                yield
            finally:
                finished.set()
                watcher.join()

    def draft(self, manifest: Manifest) -> Store:
        """The arrays declared so far, which must all be written, as a readable store."""
        checksums = {name: array.record() for name, array in self._arrays.items()}
        return Store(self._work / RESULT, replace(manifest, checksums=checksums))

    def finish(self, manifest: Manifest, workers: Workers, expected_hash: str | None = None) -> Store:
        """Complete `manifest` and put the store in place, unless its hash differs from an expected one."""
        draft = self.draft(manifest)
        panels = self._arrays["panels"]
        digests = self.scratch / "digests"
        hashes.save_digests(digests, (panels.receipt(shard)[1] for shard in range(panels.shard_count)))
        split_hashes = _hash_splits(draft, digests, workers)
        manifest = replace(
            draft.manifest,
            splits={name: replace(split, content_hash=split_hashes[name]) for name, split in manifest.splits.items()},
            content_hash=hashes.store_hash(split_hashes),
        )
        if expected_hash not in (None, manifest.content_hash):
            raise UserError(
                f"The rebuilt puzzles have the hash {manifest.content_hash}, not the manifest's {expected_hash}. "
                "The source's pixels or a relation's code must differ from those of the first build."
            )
        for leftover in (self._work / RESULT).rglob("*.partial"):  # zarr's, from a write that a kill cut short
            leftover.unlink()
        self._root.attrs.put(manifest.to_attributes())
        self._destination.publish()
        return Store(self._destination.path)


def _hash_splits(store: Store, digests: Path, workers: Workers) -> dict[str, str]:
    runs = hashes.hashed_runs(store.manifest)
    run_hashes = tracked(workers.map(partial(_hash_run, store, digests), runs), "Hashing", len(runs), " shards")
    return hashes.split_hashes(runs, list(run_hashes))


def _hash_run(store: Store, digests: Path, run: tuple[str, int]) -> str:
    split, start = run
    return hashes.run_hash(store.puzzles(split, start, start + hashes.HASHED_RUN), digests)


@contextmanager
def writing_store(
    out: str | os.PathLike[str], plan: object, *, overwrite: bool = False, keep_if_refused: bool = False
) -> Iterator[StoreWriter]:
    """Start or resume the store at `out`. `plan` is whatever decides its content, in a form that JSON can hold.

    Start workers inside this block, so that they have stopped before it cleans up.
    """
    destination = check_destination(out, overwrite)
    with destination.staging(plan, keep_if_refused=keep_if_refused):
        yield StoreWriter(destination)


def check_destination(out: str | os.PathLike[str], overwrite: bool) -> FolderDestination:
    """Refuse a path that cannot take a store. A build that first downloads or plans calls this before it does."""
    if Path(out).suffix == ".zip":
        raise UserError(f"A store is built as a folder, not as {Path(out).name}. Build it, then run `rpmgen pack`.")
    return FolderDestination(out, "a store", files_of_store, overwrite=overwrite)
