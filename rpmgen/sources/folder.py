"""A folder of image files, named by a column of a CSV."""

import hashlib
import io
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from rpmgen.errors import UserError
from rpmgen.progress import progress
from rpmgen.sources.arrays import MAX_SIDE, RowArray, reading
from rpmgen.sources.source import in_pieces

# Pillow reads some other formats by running outside programs.
FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")


@dataclass(frozen=True)
class FolderArray(RowArray):
    names: tuple[str, ...]
    transparent_as: int | None

    any_order = True

    def read(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        for piece in in_pieces(rows, self.row_bytes):
            yield np.stack([self._image(self.path / self.names[row]) for row in piece])

    def _image(self, path: Path) -> np.ndarray:
        pixels = _decode(path, path.read_bytes(), self.transparent_as)
        if pixels.shape[:2] != self.shape[1:3]:
            raise UserError(
                f"{path} is {pixels.shape[1]}x{pixels.shape[0]}, but {self.names[0]} is "
                f"{self.shape[2]}x{self.shape[1]}. Bring all the images to one size."
            )
        if self.dtype == np.uint16 and pixels.dtype == np.uint8:
            pixels = pixels * np.uint16(257)
        return np.broadcast_to(pixels, self.shape[1:])


def open_folder(folder: Path, files: np.ndarray, lines: np.ndarray, transparent_as: int | None) -> tuple[RowArray, str]:
    """The images that these lines of a table name, and one hash of them in order. They are RGB if any has colour."""
    names, state, colour, deep = [], hashlib.sha256(), False, False
    with progress("Checking images", len(files), " images") as bar:
        for text, line in zip(files, lines, strict=True):
            names.append(_locate(folder, text, line))
            path = folder / names[-1]
            content = path.read_bytes()
            state.update(hashlib.sha256(content).digest())
            image = _open(path, content)
            deep |= _is_deep(image)
            if not colour and Image.getmodebase(image.mode) != "L":
                colour = _decode(path, content, transparent_as).shape[2] == 3
            bar.update()
    first = folder / names[0]
    height, width, _ = _decode(first, first.read_bytes(), transparent_as).shape
    shape, dtype = (len(names), height, width, 3 if colour else 1), np.dtype(np.uint16 if deep else np.uint8)
    return FolderArray(folder, shape, dtype, tuple(names), transparent_as), state.hexdigest()


def _locate(folder: Path, text: str, line: int) -> str:
    """Windows writes paths with backslashes, and macOS stores an accent apart from its letter."""
    name = text.replace("\\", "/")
    for spelling in (name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)):
        if (folder / spelling).is_file():
            return spelling
    raise UserError(f"Line {line} of the labels names '{text}', but there is no such file in {folder}.")


def _open(path: Path, content: bytes) -> Image.Image:
    try:
        image = Image.open(io.BytesIO(content), formats=FORMATS)
    except Exception:  # Each format's parser fails in its own way.
        raise UserError(f"{path} is not a readable image. The formats read are {', '.join(FORMATS)}.") from None
    if max(image.size) > MAX_SIDE:
        raise UserError(f"{path} is {image.width}x{image.height}. Shrink the images to {MAX_SIDE} pixels or less.")
    if image.mode == "F":
        raise UserError(f"{path} has floating-point pixels. Save the images with 8 or 16 bits, or as one npy array.")
    return image


def _is_deep(image: Image.Image) -> bool:
    return image.mode.startswith("I")


def _decode(path: Path, content: bytes, transparent_as: int | None) -> np.ndarray:
    """(H, W, 1) where every pixel is grey, however it was saved; otherwise (H, W, 3)."""
    image = _open(path, content)
    with reading(path):
        ImageOps.exif_transpose(image, in_place=True)
        if _is_deep(image):
            return np.asarray(image).clip(0, 65535).astype(np.uint16)[..., None]
        if image.has_transparency_data:
            image = image.convert("RGBA")
            if transparent_as is None and np.asarray(image)[..., 3].min() < 255:
                raise UserError(
                    f"{path} has transparent pixels. Set `transparent_as` in the catalog to the grey to put behind "
                    "them: 0 for black, 255 for white."
                )
            image = Image.alpha_composite(Image.new("RGBA", image.size, (*[transparent_as or 0] * 3, 255)), image)
        pixels = np.asarray(image.convert("RGB"))
    return pixels[..., :1] if np.all(pixels == pixels[..., :1]) else pixels
