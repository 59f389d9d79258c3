"""From images as a file has them to panels: uint8 (n, H, W, C), with black at 0 and white at 255."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rpmgen.errors import UserError
from rpmgen.images import MAX_SIDE, WHITE, resize_panel
from rpmgen.sources.readers.arrays import RowArray
from rpmgen.sources.readers.axes import CHANNELS

# Arithmetic in floating point leaves white a little off, by much less than one level of 255.
TOLERANCE = 1e-3


@dataclass(frozen=True)
class PixelFormat:
    black: float = 0
    white: float = WHITE
    size: tuple[int, int] | None = None
    """The height and width to resize to."""

    def panel_shape(self, images: RowArray) -> tuple[int, int, int]:
        """Refuses images that cannot become panels."""
        if images.dtype.kind not in "buif":
            raise UserError(f"The images in {images.path} have the type {images.dtype}. Save them as numbers.")
        _, height, width, channels = _channels_last(np.empty((0, *images.shape[1:]), bool)).shape
        if min(height, width) < 1 or max(height, width) > MAX_SIDE:
            raise UserError(f"The images in {images.path} are {width}x{height}. Sides must be 1 to {MAX_SIDE} pixels.")
        return (*(self.size or (height, width)), channels)

    def panels(self, images: np.ndarray, origin: Path) -> np.ndarray:
        panels = np.ascontiguousarray(self._to_bytes(_channels_last(images), origin))
        if self.size is None or self.size == panels.shape[1:3]:
            return panels
        return np.stack([resize_panel(panel, self.size) for panel in panels])

    def _to_bytes(self, images: np.ndarray, origin: Path) -> np.ndarray:
        if images.dtype.kind == "b":
            return images * np.uint8(WHITE)
        if images.dtype == np.uint8 and (self.black, self.white) == (0, WHITE):
            return images
        self._check_range(float(images.min()), float(images.max()), origin)
        gain = WHITE / (self.white - self.black)
        if images.dtype.kind != "f" and self.black == 0 and gain.is_integer():
            return images.astype(np.uint8, copy=False) * np.uint8(gain)
        return np.rint((images.astype(np.float64) - self.black) * gain).astype(np.uint8)

    def _check_range(self, low: float, high: float, origin: Path) -> None:
        if not (math.isfinite(low) and math.isfinite(high)):
            raise UserError(f"{origin} has non-finite pixels. Replace them with numbers.")
        margin = TOLERANCE * (self.white - self.black)
        if low < self.black - margin or high > self.white + margin:
            raise UserError(
                f"{origin} has pixels from {low:g} to {high:g}, but black is taken to be {self.black:g} and white "
                f"{self.white:g}. Set `pixel_max` in the catalog to the stored value of white, and `pixel_min` to "
                "that of black if it is not 0."
            )


def _channels_last(images: np.ndarray) -> np.ndarray:
    if images.ndim == 3:
        return images[..., None]
    return images if images.shape[3] in CHANNELS else np.moveaxis(images, 1, -1)
