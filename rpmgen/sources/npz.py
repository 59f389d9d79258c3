"""NumPy's npy and npz files, read without loading them whole and without ever unpickling."""

import math
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
from isal import isal_zlib as zlib

from rpmgen.errors import UserError
from rpmgen.npy import LOCAL_HEADER, read_header
from rpmgen.progress import progress
from rpmgen.sources.arrays import MAX_EXPANSION, DirectArray, RowArray, damaged, reading
from rpmgen.sources.source import in_pieces

BLOCK_BYTES = 2**20
MAX_FORTRAN_BYTES = 2**30


@dataclass(frozen=True)
class Member:
    """Where an array's bytes, header included, lie in a file."""

    path: Path
    start: int
    stored_bytes: int
    size: int
    deflated: bool = False
    crc: int | None = None

    def blocks(self) -> Iterator[bytes]:
        inflater, left = zlib.decompressobj(-15), self.stored_bytes
        with self.path.open("rb") as file:
            file.seek(self.start)
            # Small reads, because the inflater copies whatever input it has not used yet.
            while data := file.read(min(left, BLOCK_BYTES // 8 if self.deflated else BLOCK_BYTES)):
                left -= len(data)
                if not self.deflated:
                    yield data
                    continue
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


@dataclass(frozen=True, kw_only=True)
class MemberArray(RowArray):
    member: Member

    def check(self) -> None:
        self.member.check()


@dataclass(frozen=True)
class StoredArray(MemberArray, DirectArray):
    pass


@dataclass(frozen=True)
class DeflatedArray(MemberArray):
    header_bytes: int

    sequential = True

    def read(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        size, blocks = self.row_bytes, self.member.blocks()
        starts = self.header_bytes + rows.astype(np.int64) * size
        held, position, done = b"", 0, 0  # `held` is the member's bytes from `position` on.
        while done < len(rows):
            block = next(blocks, None)
            if block is None:
                raise damaged(self.path, "it ends early")
            unwanted = min(int(starts[done]) - position, len(held))
            held, position = held[unwanted:] + block, position + unwanted
            ready = int(np.searchsorted(starts, position + len(held) - size, side="right"))
            if ready > done:
                picks = (rows[done:ready] - rows[done]).astype(np.intp)
                span = np.ndarray((picks[-1] + 1, *self.shape[1:]), self.dtype, held, int(starts[done]) - position)
                yield span.take(picks, axis=0)
                done = ready


@dataclass(frozen=True)
class FortranArray(MemberArray):
    """What NumPy saves for a transposed array. Each row is spread over the whole member, so all of it is loaded."""

    header_bytes: int

    sequential = True

    def read(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        content = bytearray()
        for block in self.member.blocks():
            content += block
            if len(content) >= self.member.size:
                break
        else:
            raise damaged(self.path, "it ends early")
        values = np.ndarray(self.shape, self.dtype, content, self.header_bytes, order="F")
        return (np.ascontiguousarray(values[piece]) for piece in in_pieces(rows, self.row_bytes))


def open_npy(path: Path) -> RowArray:
    size = path.stat().st_size
    with path.open("rb") as file, reading(path):
        return _array(file, Member(path, 0, size, size), path.name)


def npz_names(path: Path) -> list[str]:
    with reading(path), zipfile.ZipFile(path) as archive:
        return [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]


def open_npz(path: Path, name: str) -> RowArray:
    with path.open("rb") as file, reading(path), zipfile.ZipFile(file) as archive:
        info = archive.getinfo(f"{name}.npy")
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise UserError(f"{path} uses a compression that NumPy never writes. Save it with np.savez_compressed.")
        file.seek(info.header_offset)
        start = info.header_offset + LOCAL_HEADER.size + sum(LOCAL_HEADER.unpack(file.read(LOCAL_HEADER.size)))
        deflated = info.compress_type == zipfile.ZIP_DEFLATED
        room = min(info.compress_size, path.stat().st_size - start) * (MAX_EXPANSION if deflated else 1)
        member = Member(path, start, info.compress_size, min(info.file_size, room), deflated, info.CRC)
        with archive.open(info) as stream:
            return _array(stream, member, name)


def _array(stream: IO[bytes], member: Member, name: str) -> RowArray:
    path = member.path
    shape, fortran_order, dtype = read_header(stream)
    if dtype.hasobject:
        raise UserError(f"'{name}' in {path} is a pickle, which is never loaded. Save it as plain numbers or text.")
    header_bytes, size = stream.tell(), math.prod(shape) * dtype.itemsize
    if min(shape, default=0) < 0 or header_bytes + size > member.size:
        raise damaged(path, f"'{name}' declares the shape {shape}, more than the file holds")
    if fortran_order:
        if size > MAX_FORTRAN_BYTES:
            raise UserError(f"'{name}' in {path} is too large for Fortran order. Save np.ascontiguousarray of it.")
        return FortranArray(path, shape, dtype, header_bytes, member=member)
    if member.deflated:
        return DeflatedArray(path, shape, dtype, header_bytes, member=member)
    return StoredArray(path, shape, dtype, member.start + header_bytes, member=member)
