"""Reads NumPy's npy and npz files. Nothing is unpickled, and no declared size is believed before it is checked.

`read_arrays` loads whole arrays, for small files. `read_header` and `data_start` serve readers that stream large ones.
"""

import io
import math
import struct
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import IO

import deflate
import numpy as np
from numpy.lib import format as npy

# A zip member's local header ends with the lengths of the two fields that come before its data.
LOCAL_HEADER = struct.Struct("<26xHH")
# No deflated stream expands by more than this.
MAX_EXPANSION = 1032
# NumPy itself refuses longer headers.
MAX_HEADER_BYTES = 10_000


class Malformed(Exception):
    """What is wrong with a file, as a clause that can follow its name."""


class Pickled(Malformed):
    """The file is whole, but the array is a pickle."""


@dataclass(frozen=True)
class Header:
    """What an npy file says of its array."""

    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype
    header_bytes: int

    @property
    def data_bytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def array(self, content: bytes | bytearray) -> np.ndarray:
        """A view of the array in `content`, which is the whole npy file."""
        return np.ndarray(self.shape, self.dtype, content, self.header_bytes, order="F" if self.fortran_order else "C")


def read_header(stream: IO[bytes], size: int, name: str) -> Header:
    """The header of an npy file of `size` bytes. Refuses a pickle, and a shape that the file cannot hold."""
    length_bytes = 2 if npy.read_magic(stream) == (1, 0) else 4
    length = stream.read(length_bytes)
    text = stream.read(min(int.from_bytes(length, "little"), MAX_HEADER_BYTES))
    header = _parse_header(length + text, length_bytes)
    if header.dtype.hasobject:
        raise Pickled(f"'{name}' is a pickle, which is never loaded")
    if min(header.shape, default=0) < 0 or header.header_bytes + header.data_bytes > size:
        raise Malformed(f"'{name}' declares the shape {header.shape}, more than the file holds")
    return header


def data_start(file: IO[bytes], member: zipfile.ZipInfo) -> int:
    """Where a zip member's bytes, stored or deflated, begin in the file."""
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise Malformed(f"{member.filename} uses a compression that NumPy never writes")
    file.seek(member.header_offset)
    return member.header_offset + LOCAL_HEADER.size + sum(LOCAL_HEADER.unpack(file.read(LOCAL_HEADER.size)))


def list_arrays(file: IO[bytes]) -> dict[str, zipfile.ZipInfo]:
    """The members of an npz file, by the names of their arrays."""
    with _parsing(), zipfile.ZipFile(file) as archive:
        members = archive.infolist()
    return {member.filename.removesuffix(".npy"): member for member in members if member.filename.endswith(".npy")}


def read_arrays(file: IO[bytes], names: Collection[str], max_bytes: int) -> dict[str, np.ndarray]:
    """Those of the named arrays that an npz file has, each of at most `max_bytes`. No other is unpacked."""
    members = list_arrays(file)
    arrays = {}
    with _parsing():
        for name in names:
            if name in members:
                content = _unpack(file, members[name], max_bytes)
                header = read_header(io.BytesIO(content[: 2 * MAX_HEADER_BYTES]), len(content), name)
                arrays[name] = header.array(content)
    return arrays


def _unpack(file: IO[bytes], member: zipfile.ZipInfo, max_bytes: int) -> bytes | bytearray:
    if member.file_size > max_bytes:
        raise Malformed(f"{member.filename} unpacks to more than {max_bytes // 2**20:,} MiB")
    start = data_start(file, member)
    available = file.seek(0, io.SEEK_END) - start
    file.seek(start)
    content: bytes | bytearray = file.read(max(0, min(member.compress_size, available)))
    if member.compress_type == zipfile.ZIP_DEFLATED:
        # libdeflate cannot stream, but inflates a whole PGM file 1.4 times as fast as ISA-L, which the streams use.
        content = deflate.deflate_decompress(content, min(member.file_size, len(content) * MAX_EXPANSION))
    if deflate.crc32(content) != member.CRC:
        raise Malformed(f"{member.filename} does not match its checksum")
    return content


# The files of a dataset share a few headers, and parsing one takes longer than reading a small array.
@lru_cache(maxsize=64)
def _parse_header(text: bytes, length_bytes: int) -> Header:
    parse = npy.read_array_header_1_0 if length_bytes == 2 else npy.read_array_header_2_0
    shape, fortran_order, dtype = parse(io.BytesIO(text))
    return Header(shape, fortran_order, dtype, header_bytes=npy.MAGIC_LEN + len(text))


@contextmanager
def _parsing() -> Iterator[None]:
    try:
        yield
    except (Malformed, MemoryError):
        raise
    except Exception as error:  # The zip, deflate and npy parsers each fail in their own ways on bad bytes.
        raise Malformed(f"it is not a whole npz file ({error})") from None
