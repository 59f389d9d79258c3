"""Decodes and resizes one image file."""

import io
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import simplejpeg
from PIL import ExifTags, Image, ImageOps

from rpmgen.damage import reading, what_it_is
from rpmgen.errors import UserError

# Pillow reads some other formats by running outside programs.
FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
MAX_SIDE = 2048
MAX_PIXELS_TO_RESIZE = 80_000_000
WHITE = 255
DEEP_WHITE = 65535

JPEG_MAGIC = b"\xff\xd8\xff"
JPEG_BLOCK = 8
JPEG_HEADER_BYTES = 2**17
# A JPEG can be decoded at these fractions of its size, which is much faster.
JPEG_REDUCTIONS = (8, 4, 2, 1)
# The EXIF orientations that turn a picture on its side.
SIDEWAYS = (5, 6, 7, 8)


@dataclass(frozen=True)
class Decoder:
    size: tuple[int, int] | None = None
    """The height and width to resize to."""
    transparent_as: int | None = None

    def decode(self, path: Path | str, content: bytes) -> np.ndarray:
        """uint8 (H, W, 1 or 3), or uint16 (H, W, 1), turned upright."""
        pixels = self._plain_jpeg(content)
        return self._any_format(Path(path), content) if pixels is None else pixels

    def _plain_jpeg(self, content: bytes) -> np.ndarray | None:
        """The pixels that Pillow would give, in a third of the time for a small file. None for any other file."""
        header = content[:JPEG_HEADER_BYTES]
        if not header.startswith(JPEG_MAGIC) or b"Exif\0" in header or b"Orientation" in header:
            return None
        try:
            height, width, colour_space, _ = simplejpeg.decode_jpeg_header(content)
            # In a tiny picture, several reductions round to one size.
            is_tiny = min(height, width) < JPEG_BLOCK
            if colour_space not in ("YCbCr", "Gray") or is_tiny or self._is_too_large(height, width):
                return None
            size = self.size or (height, width)
            excess = max(1, min(height // size[0], width // size[1]))
            reduction = next(each for each in JPEG_REDUCTIONS if each <= excess)
            height = math.ceil(height / reduction)
            width = math.ceil(width / reduction)
            if (height, width) == size:
                return simplejpeg.decode_jpeg(content, "RGB", min_height=height, min_width=width)
            # RGBX is Pillow's own layout, so it needs no copy.
            padded = simplejpeg.decode_jpeg(content, "RGBX", min_height=height, min_width=width)
        except ValueError:
            return None
        image = Image.frombuffer("RGBX", (padded.shape[1], padded.shape[0]), padded.data, "raw", "RGBX", 0, 1)
        return np.frombuffer(_resized(image, size).tobytes("raw", "RGB"), np.uint8).reshape(*size, 3)

    def _any_format(self, path: Path, content: bytes) -> np.ndarray:
        image = self._open(path, content)
        with reading(path):
            if self.size:
                sideways = image.getexif().get(ExifTags.Base.Orientation) in SIDEWAYS
                image.draft(None, self.size if sideways else self.size[::-1])
            ImageOps.exif_transpose(image, in_place=True)
            if image.mode.startswith("I"):
                deep = np.asarray(_resized(image.convert("I"), self.size))
                return deep.clip(0, DEEP_WHITE).astype(np.uint16)[..., None]
            if image.has_transparency_data:
                image = self._flattened(path, image.convert("RGBA"))
            is_grey = Image.getmodebase(image.mode) == "L"
            return np.atleast_3d(np.asarray(_resized(image.convert("L" if is_grey else "RGB"), self.size)))

    def _open(self, path: Path, content: bytes) -> Image.Image:
        try:
            image = Image.open(io.BytesIO(content), formats=FORMATS)
        except Image.DecompressionBombError:
            raise UserError(f"{path} has more than {MAX_PIXELS_TO_RESIZE:,} pixels. Shrink it.") from None
        except Exception:  # Each format's parser fails in its own way.
            advice = what_it_is(content) or f"The formats read are {', '.join(FORMATS)}."
            raise UserError(f"{path} is not a readable image. {advice}") from None
        if self._is_too_large(image.height, image.width):
            fix = f"Set `resize` in the catalog to {MAX_SIDE} pixels or less."
            if self.size:
                fix = f"Shrink it to {MAX_PIXELS_TO_RESIZE:,} pixels or fewer."
            raise UserError(f"{path} is {image.width}x{image.height}. {fix}")
        if image.mode == "F":
            raise UserError(f"{path} has floating-point pixels. Save it with 8 or 16 bits, or all as one npy array.")
        return image

    def _is_too_large(self, height: int, width: int) -> bool:
        return height * width > MAX_PIXELS_TO_RESIZE if self.size else max(height, width) > MAX_SIDE

    def _flattened(self, path: Path, image: Image.Image) -> Image.Image:
        if self.transparent_as is None and np.asarray(image.getchannel("A")).min() < WHITE:
            raise UserError(
                f"{path} has transparent pixels. Set `transparent_as` in the catalog to the grey to put behind "
                "them: 0 for black, 255 for white."
            )
        grey = self.transparent_as or 0
        return Image.alpha_composite(Image.new("RGBA", image.size, (grey, grey, grey, WHITE)), image)


def read_image(path: Path, size: tuple[int, int] | None = None, transparent_as: int | None = None) -> np.ndarray:
    """An image file's pixels as a build reads them: uint8 (H, W, 1 or 3), or uint16 (H, W, 1).

    The last axis follows the file, so a grey picture may come with three equal channels.
    """
    return Decoder(size, transparent_as).decode(path, path.read_bytes())


def resize_panel(panel: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """uint8 (H, W, C) at another height and width."""
    image = Image.fromarray(panel[..., 0] if panel.shape[2] == 1 else panel)
    return np.atleast_3d(np.asarray(_resized(image, size)))


def _resized(image: Image.Image, size: tuple[int, int] | None) -> Image.Image:
    return image.resize((size[1], size[0]), Image.Resampling.BILINEAR) if size else image
