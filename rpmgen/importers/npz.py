"""Reads integer arrays from a small npz file in memory: faster than `np.load`, bounded, and with no pickles."""

import io
import math
import zipfile
from collections.abc import Collection
from functools import lru_cache

import deflate
import numpy as np

from rpmgen.npy import LOCAL_HEADER, read_header

MAX_ARRAY_BYTES = 4 * 2**20


class Malformed(Exception):
    """What is wrong with a file, to follow its name."""


def read_arrays(content: bytes, names: Collection[str]) -> dict[str, np.ndarray]:
    """Those of the named arrays that the file has. The others are never unpacked."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            entries = {entry.filename.removesuffix(".npy"): entry for entry in archive.infolist()}
        return {name: _array(name, _unpack(content, entries[name])) for name in names if name in entries}
    except (Malformed, MemoryError):
        raise
    except Exception as error:  # The zip, deflate and npy parsers each fail in their own ways on bad bytes.
        raise Malformed(f"it is not a whole npz file ({error})") from None


def _unpack(content: bytes, entry: zipfile.ZipInfo) -> memoryview:
    if entry.file_size > MAX_ARRAY_BYTES:
        raise Malformed(f"{entry.filename} unpacks to more than {MAX_ARRAY_BYTES // 2**20} MiB")
    start = entry.header_offset + LOCAL_HEADER.size + sum(LOCAL_HEADER.unpack_from(content, entry.header_offset))
    data = memoryview(content)[start : start + entry.compress_size]
    if entry.compress_type != zipfile.ZIP_STORED:
        data = memoryview(deflate.deflate_decompress(data, entry.file_size))
    if deflate.crc32(data) != entry.CRC:
        raise Malformed(f"{entry.filename} does not match its checksum")
    return data


def _array(name: str, data: memoryview) -> np.ndarray:
    prefix = 10 if data[6] == 1 else 12
    start = prefix + int.from_bytes(data[8:prefix], "little")
    shape, fortran_order, dtype = _header(bytes(data[:start]))
    if dtype.kind not in "biu":
        raise Malformed(f"'{name}' holds {'a pickle, which is never loaded' if dtype.hasobject else dtype}")
    if min(shape, default=0) < 0 or math.prod(shape) * dtype.itemsize != len(data) - start:
        raise Malformed(f"'{name}' does not hold the shape {shape} that it declares")
    return np.ndarray(shape, dtype, data, start, order="F" if fortran_order else "C")


@lru_cache(maxsize=16)
def _header(header: bytes) -> tuple[tuple[int, ...], bool, np.dtype]:
    return read_header(io.BytesIO(header))
