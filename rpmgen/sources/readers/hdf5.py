"""HDF5 files, read a whole chunk at a time.

Shapes3D's chunks each hold one 4x4 patch of one channel of 15,000 images. The images that share chunks are a *slab*.
Each chunk of a slab is inflated once and only the wanted rows are kept; images are then put together a few at a time.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
from isal import isal_zlib as zlib

from rpmgen.damage import damaged, reading
from rpmgen.errors import UserError
from rpmgen.sources.readers.arrays import RowArray
from rpmgen.sources.source import PIECE_BYTES, in_pieces

# Holds a slab of Shapes3D. A larger slab is inflated once for each part of this size.
KEPT_BYTES = 192 * 2**20
MAX_CHUNK_BYTES = 2**30
# Putting patches together jumps about in memory, which is quick only within a fast cache.
ASSEMBLED_BYTES = 2**19


@dataclass(frozen=True)
class Hdf5Array(RowArray):
    name: str
    slab_rows: int

    @property
    def held_bytes(self) -> int:
        return min(self.slab_rows * self.row_bytes, KEPT_BYTES)

    def read(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        slabs_at_once = PIECE_BYTES // (self.slab_rows * self.row_bytes)
        with _opened(self.path) as file:
            dataset = file[self.name]
            for group in _groups(rows, self.slab_rows * max(slabs_at_once, 1)):
                if slabs_at_once or not dataset.chunks or self.dtype.hasobject:
                    yield dataset[group[0] : group[-1] + 1].take(group - group[0], axis=0)
                    continue
                for part in in_pieces(group, self.row_bytes, KEPT_BYTES):
                    yield from _read_slab(dataset, part)

    def merge_first(self, count: int) -> RowArray:
        shape = (math.prod(self.shape[:count]), *self.shape[count:])
        return _MergedArray(self.path, shape, self.dtype, self.name, self.shape[:count])


@dataclass(frozen=True)
class _MergedArray(RowArray):
    """Rows that several axes number. It reads the largest blocks of those axes that fit in memory."""

    name: str
    row_shape: tuple[int, ...]

    @property
    def held_bytes(self) -> int:
        return min(self.shape[0] * self.row_bytes, KEPT_BYTES)

    def read(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        outer = self.row_shape[:1]
        while outer != self.row_shape and self.shape[0] // math.prod(outer) * self.row_bytes > KEPT_BYTES:
            outer = self.row_shape[: len(outer) + 1]
        block_rows = self.shape[0] // math.prod(outer)
        with _opened(self.path) as file:
            for group in _groups(rows, block_rows):
                index = np.unravel_index(group[0] // block_rows, outer)
                block = file[self.name][index].reshape(block_rows, *self.shape[1:])
                yield from (block[piece] for piece in in_pieces(group % block_rows, self.row_bytes))


def is_hdf5(path: Path) -> bool:
    return h5py.is_hdf5(path)


def hdf5_names(path: Path) -> list[str]:
    links: list[str] = []
    with _opened(path) as file:
        file.visit_links(links.append)
        return [name for name in links if isinstance(file.get(name), h5py.Dataset)]


def open_hdf5(path: Path, name: str) -> RowArray:
    with _opened(path) as file:
        dataset = file[name]
        if dataset.is_virtual or dataset.external or dataset.file != file:
            raise UserError(f"'{name}' in {path} only points to other files. Copy its values into one file.")
        for code in _filters(dataset):
            if not h5py.h5z.filter_avail(code):
                raise UserError(
                    f"'{name}' in {path} needs HDF5 filter {code}. Point HDF5_PLUGIN_PATH at its plugin (the "
                    "hdf5plugin package has the common ones), or save the file with gzip."
                )
        shape = dataset.shape or ()
        if not _is_whole(dataset, path):
            raise damaged(path, f"'{name}' declares the shape {shape}, more than the file holds")
        chunks = dataset.chunks
        if chunks and math.prod(chunks) * dataset.dtype.itemsize > MAX_CHUNK_BYTES:
            raise UserError(f"'{name}' in {path} has chunks of more than 1 GiB. Save it with smaller chunks.")
        return Hdf5Array(path, shape, dataset.dtype, name, slab_rows=chunks[0] if chunks else 1)


def _is_whole(dataset: h5py.Dataset, path: Path) -> bool:
    """HDF5 reads what was never written as zeros, with no error."""
    if dataset.chunks:
        return dataset.id.get_num_chunks() >= math.prod(_chunk_counts(dataset.shape, dataset.chunks))
    return dataset.dtype.hasobject or dataset.nbytes <= min(dataset.id.get_storage_size(), path.stat().st_size)


def _groups(rows: np.ndarray, size: int) -> list[np.ndarray]:
    """Ascending rows, grouped by the block of `size` rows that they lie in."""
    return np.split(rows, np.flatnonzero(np.diff(rows // size)) + 1) if len(rows) else []


def _read_slab(dataset: h5py.Dataset, rows: np.ndarray) -> Iterator[np.ndarray]:
    slab_rows, *patch_shape = dataset.chunks
    image_shape = dataset.shape[1:]
    patch_counts = _chunk_counts(image_shape, patch_shape)
    slab_start = int(rows[0] - rows[0] % slab_rows)
    picks = rows - slab_start
    only_deflated = _filters(dataset) == [h5py.h5z.FILTER_DEFLATE]

    kept = np.empty((math.prod(patch_counts), len(rows), math.prod(patch_shape)), dataset.dtype)
    corners = itertools.product(*(range(0, size, side) for size, side in zip(image_shape, patch_shape, strict=True)))
    for target, corner in zip(kept, corners, strict=True):
        chunk = _read_chunk(dataset, (slab_start, *corner), only_deflated)
        chunk.reshape(slab_rows, -1).take(picks, axis=0, out=target, mode="clip")  # The default mode copies twice.

    # Where each value of an image lies among its patches laid end to end.
    coordinates = np.indices(image_shape).reshape(len(image_shape), -1)
    which_patch, within_patch = np.divmod(coordinates, np.array(patch_shape)[:, None])
    places = np.ravel_multi_index((*which_patch, *within_patch), (*patch_counts, *patch_shape))
    # With each patch as one opaque item, a transposition moves whole patches.
    patches = kept.view(f"V{kept.strides[1]}")[..., 0]
    for piece in in_pieces(np.arange(len(rows)), places.size * kept.itemsize, ASSEMBLED_BYTES):
        by_image = np.ascontiguousarray(patches[:, piece[0] : piece[-1] + 1].T).view(kept.dtype)
        yield by_image.take(places, axis=1, mode="wrap").reshape(-1, *image_shape)


def _read_chunk(dataset: h5py.Dataset, corner: tuple[int, ...], only_deflated: bool) -> np.ndarray:
    chunks = dataset.chunks
    if only_deflated:
        skipped_filters, stored = dataset.id.read_direct_chunk(corner)
        if not skipped_filters:
            size = math.prod(chunks) * dataset.dtype.itemsize
            inflater = zlib.decompressobj()
            content = inflater.decompress(stored, size + 1)
            if not inflater.eof or len(content) != size:
                raise ValueError("a chunk has the wrong length")
            return np.frombuffer(content, dataset.dtype)
    values = dataset[tuple(slice(first, first + side) for first, side in zip(corner, chunks, strict=True))]
    return np.pad(values, [(0, side - size) for side, size in zip(chunks, values.shape, strict=True)])


def _chunk_counts(shape: Sequence[int], chunks: Sequence[int]) -> list[int]:
    return [math.ceil(size / side) for size, side in zip(shape, chunks, strict=True)]


def _filters(dataset: h5py.Dataset) -> list[int]:
    settings = dataset.id.get_create_plist()
    return [settings.get_filter(index)[0] for index in range(settings.get_nfilters())]


@contextmanager
def _opened(path: Path) -> Iterator[h5py.File]:
    # HDF5 shares one handle among all who open a path, and refuses if their settings differ from the first one's.
    # Through a file object it takes no lock, and has no quarrel with a caller who has the file open.
    with reading(path), path.open("rb") as stream, h5py.File(stream, "r") as file:
        yield file
