"""Large arrays in npy and npz files, read a few rows at a time. `rpmgen.npz` checks their headers."""

import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
from isal import isal_zlib as zlib

from rpmgen.damage import damaged, reading
from rpmgen.errors import UserError
from rpmgen.npz import MAX_EXPANSION, Header, Pickled, data_start, list_arrays, read_header
from rpmgen.progress import progress
from rpmgen.sources.readers.arrays import DirectArray, LoadedArray, RowArray

BLOCK_BYTES = 2**20
# The inflater copies whatever input it has not used yet, so it is fed in smaller blocks.
DEFLATED_READS_PER_BLOCK = 8
RAW_DEFLATE = -zlib.MAX_WBITS


@dataclass(frozen=True)
class Extent:
    """Where an array's bytes, header included, lie in a file."""

    path: Path
    start: int
    stored_bytes: int
    size: int
    deflated: bool = False
    crc: int | None = None

    def blocks(self) -> Iterator[bytes]:
        if not self.deflated:
            yield from self._stored_blocks(BLOCK_BYTES)
            return
        inflater = zlib.decompressobj(RAW_DEFLATE)
        for data in self._stored_blocks(BLOCK_BYTES // DEFLATED_READS_PER_BLOCK):
            with reading(self.path):
                while not inflater.eof and (block := inflater.decompress(data, BLOCK_BYTES)):
                    data = inflater.unconsumed_tail
                    yield block

    def check(self) -> None:
        if self.crc is None:
            return
        crc = 0
        with progress(f"Checking {self.path.name}", self.size, "B") as bar:
            for block in self.blocks():
                crc = zlib.crc32(block, crc)
                bar.update(len(block))
        if crc != self.crc:
            raise damaged(self.path, "its contents do not match its own checksum")

    def _stored_blocks(self, block_bytes: int) -> Iterator[bytes]:
        left = self.stored_bytes
        with self.path.open("rb") as file:
            file.seek(self.start)
            while data := file.read(min(left, block_bytes)):
                left -= len(data)
                yield data


@dataclass(frozen=True, kw_only=True)
class NpyArray(RowArray):
    extent: Extent
    header: Header

    def check(self) -> None:
        self.extent.check()


@dataclass(frozen=True)
class StoredArray(NpyArray, DirectArray):
    pass


@dataclass(frozen=True)
class DeflatedArray(NpyArray):
    sequential = True

    def read(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        row_starts = self.header.header_bytes + rows.astype(np.int64) * self.row_bytes
        blocks = self.extent.blocks()
        held = b""
        held_start = 0  # The position of `held` in the inflated bytes.
        done = 0
        while done < len(rows):
            block = next(blocks, None)
            if block is None:
                raise damaged(self.path, "it ends early")
            unwanted = min(int(row_starts[done]) - held_start, len(held))
            held = held[unwanted:] + block
            held_start += unwanted
            last_whole_start = held_start + len(held) - self.row_bytes
            ready = int(np.searchsorted(row_starts, last_whole_start, side="right"))
            if ready > done:
                picks = (rows[done:ready] - rows[done]).astype(np.intp)
                offset = int(row_starts[done]) - held_start
                span = np.ndarray((picks[-1] + 1, *self.shape[1:]), self.dtype, held, offset)
                yield span.take(picks, axis=0)
                done = ready


@dataclass(frozen=True)
class FortranArray(NpyArray, LoadedArray):
    """What NumPy saves for a transposed array."""

    def load(self) -> np.ndarray:
        content = bytearray()
        for block in self.extent.blocks():
            content += block
            if len(content) >= self.extent.size:
                return self.header.array(content)
        raise damaged(self.path, "it ends early")


def open_npy(path: Path) -> RowArray:
    size = path.stat().st_size
    with path.open("rb") as file, reading(path):
        return _array(file, Extent(path, 0, size, size), path.name)


def npz_names(path: Path) -> list[str]:
    with path.open("rb") as file, reading(path):
        return list(list_arrays(file))


def open_npz(path: Path, name: str) -> RowArray:
    with path.open("rb") as file, reading(path):
        member = list_arrays(file)[name]
        start = data_start(file, member)
        deflated = member.compress_type == zipfile.ZIP_DEFLATED
        present_bytes = min(member.compress_size, path.stat().st_size - start)
        size = min(member.file_size, present_bytes * (MAX_EXPANSION if deflated else 1))
        extent = Extent(path, start, member.compress_size, size, deflated, member.CRC)
        with zipfile.ZipFile(file) as archive, archive.open(member) as stream:
            return _array(stream, extent, name)


def _array(stream: IO[bytes], extent: Extent, name: str) -> RowArray:
    path = extent.path
    try:
        header = read_header(stream, extent.size, name)
    except Pickled as refusal:
        raise UserError(f"In {path}, {refusal}. Save it as plain numbers or text.") from None
    if header.fortran_order:
        return FortranArray(path, header.shape, header.dtype, extent=extent, header=header)
    if extent.deflated:
        return DeflatedArray(path, header.shape, header.dtype, extent=extent, header=header)
    offset = extent.start + header.header_bytes
    return StoredArray(path, header.shape, header.dtype, offset, extent=extent, header=header)
