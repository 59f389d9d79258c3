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

from rpmgen.errors import UserError
from rpmgen.sources.arrays import RowArray, damaged, reading
from rpmgen.sources.source import PIECE_BYTES, in_pieces

# Holds a slab of Shapes3D. A larger slab is inflated once for each part of this size.
KEPT_BYTES = 192 * 2**20
MAX_CHUNK_BYTES = 2**30


@dataclass(frozen=True)
class Hdf5Array(RowArray):
    name: str
    slab_rows: int

    @property
    def held_bytes(self) -> int:
        return min(self.slab_rows * self.row_bytes, KEPT_BYTES)

    def read(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        slabs_at_once = PIECE_BYTES // (self.slab_rows * self.row_bytes)
        step = self.slab_rows * max(slabs_at_once, 1)
        with _opened(self.path) as file:
            dataset = file[self.name]
            for group in np.split(rows, np.flatnonzero(np.diff(rows // step)) + 1) if len(rows) else ():
                if slabs_at_once or not dataset.chunks or self.dtype.hasobject:
                    yield dataset[group[0] : group[-1] + 1].take(group - group[0], axis=0)
                else:
                    for part in in_pieces(group, self.row_bytes, KEPT_BYTES):
                        yield from _read_slab(dataset, part)


def hdf5_names(path: Path) -> list[str]:
    names: list[str] = []
    with _opened(path) as file:
        file.visit_links(lambda name: names.append(name) if isinstance(file.get(name), h5py.Dataset) else None)
    return names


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
        # HDF5 reads what was never written as zeros, with no error.
        shape, chunks = dataset.shape or (), dataset.chunks
        if chunks:
            whole = dataset.id.get_num_chunks() >= math.prod(_chunk_counts(shape, chunks))
        else:
            whole = dataset.nbytes <= min(dataset.id.get_storage_size(), path.stat().st_size) or dataset.dtype.hasobject
        if not whole:
            raise damaged(path, f"'{name}' declares the shape {shape}, more than the file holds")
        if chunks and math.prod(chunks) * dataset.dtype.itemsize > MAX_CHUNK_BYTES:
            raise UserError(f"'{name}' in {path} has chunks of more than 1 GiB. Save it with smaller chunks.")
        return Hdf5Array(path, shape, dataset.dtype, name, chunks[0] if chunks else 1)


def _read_slab(dataset: h5py.Dataset, rows: np.ndarray) -> Iterator[np.ndarray]:
    (slab_rows, *patch), image = dataset.chunks, dataset.shape[1:]
    start, counts = int(rows[0] - rows[0] % slab_rows), _chunk_counts(image, patch)
    picks, only_deflated = rows - start, _filters(dataset) == [h5py.h5z.FILTER_DEFLATE]
    kept = np.empty((math.prod(counts), len(rows), math.prod(patch)), dataset.dtype)
    corners = itertools.product(*(range(0, size, side) for size, side in zip(image, patch, strict=True)))
    for target, corner in zip(kept, corners, strict=True):
        chunk = _read_chunk(dataset, (start, *corner), only_deflated)
        chunk.reshape(slab_rows, -1).take(picks, axis=0, out=target, mode="clip")  # The default mode copies twice.

    # Where each value of an image lies among its patches laid end to end.
    which, within = np.divmod(np.indices(image).reshape(len(image), -1), np.array(patch)[:, None])
    places = np.ravel_multi_index((*which, *within), (*counts, *patch))
    patches = kept.view(f"V{kept.strides[1]}")[..., 0]
    for piece in in_pieces(np.arange(len(rows)), places.size * kept.itemsize, PIECE_BYTES // 8):
        gathered = np.ascontiguousarray(patches[:, piece[0] : piece[-1] + 1].T).view(kept.dtype)
        yield gathered.take(places, axis=1, mode="wrap").reshape(-1, *image)


def _read_chunk(dataset: h5py.Dataset, corner: tuple[int, ...], only_deflated: bool) -> np.ndarray:
    chunks, dtype = dataset.chunks, dataset.dtype
    if only_deflated:
        skipped_filters, stored = dataset.id.read_direct_chunk(corner)
        if not skipped_filters:
            size = math.prod(chunks) * dtype.itemsize
            inflater = zlib.decompressobj()
            content = inflater.decompress(stored, size + 1)
            if not inflater.eof or len(content) != size:
                raise ValueError("a chunk has the wrong length")
            return np.frombuffer(content, dtype)
    values = dataset[tuple(slice(first, first + side) for first, side in zip(corner, chunks, strict=True))]
    return np.pad(values, [(0, side - size) for side, size in zip(chunks, values.shape, strict=True)])


def _chunk_counts(shape: Sequence[int], chunks: Sequence[int]) -> list[int]:
    return [-(-size // side) for size, side in zip(shape, chunks, strict=True)]


def _filters(dataset: h5py.Dataset) -> list[int]:
    settings = dataset.id.get_create_plist()
    return [settings.get_filter(index)[0] for index in range(settings.get_nfilters())]


@contextmanager
def _opened(path: Path) -> Iterator[h5py.File]:
    # Network file systems often have no locks, and reading needs none.
    with reading(path), h5py.File(path, "r", locking=False) as file:
        yield file
