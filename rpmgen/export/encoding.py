"""PNG and npz files, deflated by ISA-L.

Pillow and NumPy write the same formats, but only through zlib, where an export would spend most of its time.
"""

import io
import struct
from collections.abc import Mapping

import numpy as np
from isal import isal_zlib

LEVEL = 1

PNG_MAGIC = b"\x89PNG\r\n\x1a\n"
PNG_COLOUR_TYPES = {1: 0, 3: 2}  # By the number of channels.
PNG_BIT_DEPTH = 8
PNG_FILTER_UP = 2

ZIP_VERSION = 20
ZIP_DEFLATED = 8
ZIP_EARLIEST_DATE = 0x21  # 1 January 1980, so that the same puzzle always gives the same bytes.
RAW_DEFLATE = -15


def png_bytes(pixels: np.ndarray) -> bytes:
    """A grey or RGB picture, uint8 (H, W, C), with no metadata."""
    height, width, channels = pixels.shape
    rows = pixels.reshape(height, width * channels)
    # Each line names its filter, then holds its difference from the line above.
    lines = np.empty((height, 1 + width * channels), np.uint8)
    lines[:, 0] = PNG_FILTER_UP
    lines[0, 1:] = rows[0]
    np.subtract(rows[1:], rows[:-1], out=lines[1:, 1:])
    header = struct.pack(">IIBB3x", width, height, PNG_BIT_DEPTH, PNG_COLOUR_TYPES[channels])
    data = isal_zlib.compress(lines.data, LEVEL)
    return PNG_MAGIC + _png_chunk(b"IHDR", header) + _png_chunk(b"IDAT", data) + _png_chunk(b"IEND", b"")


def _png_chunk(kind: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", isal_zlib.crc32(kind + data))


def npz_bytes(arrays: Mapping[str, np.ndarray | np.generic]) -> bytes:
    """What `np.savez_compressed` writes, for arrays of less than 4 GB in all."""
    members = bytearray()
    directory = bytearray()
    for key, array in arrays.items():
        name = f"{key}.npy".encode("ascii")
        content = _npy_bytes(array)
        data = isal_zlib.compress(content, LEVEL, wbits=RAW_DEFLATE)
        # The fields that a member's own header shares with its entry in the directory.
        shared = struct.pack("<H2xH2xH", ZIP_VERSION, ZIP_DEFLATED, ZIP_EARLIEST_DATE)
        shared += struct.pack("<IIIH2x", isal_zlib.crc32(content), len(data), len(content), len(name))
        directory += b"PK\x01\x02" + struct.pack("<H", ZIP_VERSION) + shared + struct.pack("<10xI", len(members)) + name
        members += b"PK\x03\x04" + shared + name + data
    end = b"PK\x05\x06" + struct.pack("<4xHHII2x", len(arrays), len(arrays), len(directory), len(members))
    return bytes(members + directory + end)


def _npy_bytes(array: np.ndarray | np.generic) -> memoryview:
    stream = io.BytesIO()
    np.save(stream, array, allow_pickle=False)
    return stream.getbuffer()
