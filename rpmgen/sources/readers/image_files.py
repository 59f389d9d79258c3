"""Many image files as one array.

Decoding is the slow step, so it is done once, by all workers. Each writes its pixels to a plain *part* on disk.
"""

import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from rpmgen.errors import UserError
from rpmgen.images import DEEP_WHITE, WHITE, Decoder, read_image
from rpmgen.progress import progress
from rpmgen.sources.readers.arrays import DirectArray, RowArray
from rpmgen.sources.source import in_pieces
from rpmgen.workers import Workers

MAX_PART_ROWS = 512
MAX_PART_PIXELS = 2**22


@dataclass(frozen=True)
class PartedArray(RowArray):
    """It is RGB if any part has colour, and has 16 bits if any part does."""

    parts: tuple[DirectArray, ...]

    any_order = True

    def read(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        part_rows = self.parts[0].shape[0]
        for piece in in_pieces(rows, self.row_bytes):
            which, within = np.divmod(piece, part_rows)
            for run in np.split(np.arange(len(piece)), np.flatnonzero(np.diff(which)) + 1):
                for images in self.parts[which[run[0]]].read(within[run]):
                    yield _widened(images, self.shape[-1], self.dtype)


@dataclass(frozen=True)
class _Task:
    names: Sequence[str]
    part: Path


def decode_files(
    folder: Path, names: np.ndarray, decoder: Decoder, scratch: Path, workers: Workers
) -> tuple[RowArray, bytes]:
    """The pixels of the named files, and their SHA-256 hashes end to end."""
    first = folder / names[0]
    size = read_image(first, decoder.size, decoder.transparent_as).shape[:2]
    part_rows = max(1, min(MAX_PART_ROWS, MAX_PART_PIXELS // (size[0] * size[1])))
    starts = range(0, len(names), part_rows)
    tasks = (_Task(names[start : start + part_rows].tolist(), scratch / f"images-{start}.bin") for start in starts)
    parts = []
    hashes = bytearray()
    with progress("Reading images", len(names), " images") as bar:
        for part, part_hashes in workers.map(partial(_decode_part, folder, decoder, names[0], size), tasks):
            parts.append(part)
            hashes += part_hashes
            bar.update(part.shape[0])
    channels = max(part.shape[-1] for part in parts)
    dtype = np.result_type(*{part.dtype for part in parts})
    return PartedArray(folder, (len(names), *size, channels), dtype, tuple(parts)), bytes(hashes)


def _decode_part(
    folder: Path, decoder: Decoder, first: str, size: tuple[int, int], task: _Task
) -> tuple[DirectArray, bytes]:
    images = []
    hashes = []
    for name in task.names:
        # pathlib would add a tenth to a small JPEG's time.
        path = os.path.join(folder, name)  # noqa: PTH118
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            content = file.read()
        image = decoder.decode(path, content)
        if image.shape[:2] != size:
            raise UserError(
                f"{path} is {image.shape[1]}x{image.shape[0]}, but {first} is {size[1]}x{size[0]}. "
                "Set `resize` in the catalog to bring all the images to one size."
            )
        images.append(image)
        hashes.append(hashlib.sha256(content).digest())
    # However they were saved, images are grey if all their pixels are.
    if all(np.all(image == image[..., :1]) for image in images):
        images = [image[..., :1] for image in images]
    channels = max(image.shape[-1] for image in images)
    dtype = np.result_type(*{image.dtype for image in images})
    pixels = np.array([_widened(image, channels, dtype) for image in images])
    task.part.write_bytes(pixels.data)
    return DirectArray(task.part, pixels.shape, dtype), b"".join(hashes)


def _widened(images: np.ndarray, channels: int, dtype: np.dtype) -> np.ndarray:
    """Grey as RGB, and 8 bits as 16, where that is asked for."""
    if images.dtype != dtype:
        images = images * np.uint16(DEEP_WHITE // WHITE)
    return images if images.shape[-1] == channels else images.repeat(channels, axis=-1)
