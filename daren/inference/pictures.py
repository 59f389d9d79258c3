"""One puzzle's pictures, as a user has them, to the panels that a model takes. Nothing doubtful is converted."""

import logging
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from rpmgen.errors import UserError
from rpmgen.grid.spec import MAX_CHOICES
from rpmgen.images import DEEP_WHITE, WHITE, Decoder, resize_panel
from rpmgen.puzzles import CONTEXT_PANELS

log = logging.getLogger(__name__)

MIN_CHOICES = 2
CHANNEL_COUNTS = (1, 3)
# A 16-bit file that stays at or below this most likely holds 12 bits or fewer, and would come out nearly black.
TWELVE_BIT_WHITE = 2**12 - 1

Picture = str | os.PathLike[str] | Image.Image | np.ndarray | Tensor
Pictures = Sequence[Picture] | np.ndarray | Tensor


def as_panels(pictures: Pictures, panel_shape: tuple[int, int, int], decoder: Decoder) -> Tensor:
    """uint8 (8 + A, H, W, C). Pictures are resized only if `decoder` has a size."""
    count = 1 if isinstance(pictures, str | os.PathLike) else len(pictures)
    if not MIN_CHOICES <= count - CONTEXT_PANELS <= MAX_CHOICES:
        raise UserError(
            f"A puzzle is {CONTEXT_PANELS} context pictures, row by row, then {MIN_CHOICES} to {MAX_CHOICES} choices. "
            f"Give each as a picture of its own; here the count is {count}."
        )
    _warn_of_alphabetical_order([str(picture) for picture in pictures if isinstance(picture, str | os.PathLike)])
    panels = []
    for number, picture in enumerate(pictures, start=1):
        if isinstance(picture, str | os.PathLike):
            name = str(picture)
            pixels = _read(Path(picture), decoder)
        else:
            name = f"Picture {number}"
            pixels = _from_memory(picture, name, decoder.size)
        panels.append(_fitted(pixels, name, panel_shape))
    stacked = np.stack(panels)
    if stacked.max() == 1:
        raise UserError("No pixel is above 1, and the model takes pixels from 0 to 255. Multiply them by 255.")
    return torch.from_numpy(stacked)


def _read(path: Path, decoder: Decoder) -> np.ndarray:
    pixels = decoder.decode(path, path.read_bytes())
    if pixels.dtype == np.uint8:
        return pixels
    if 0 < pixels.max() <= TWELVE_BIT_WHITE:
        raise UserError(f"{path} has 16 bits, but no pixel above {pixels.max()}. Save it with 8 bits, white being 255.")
    return (pixels * (WHITE / DEEP_WHITE)).round().astype(np.uint8)


def _from_memory(picture: Any, name: str, size: tuple[int, int] | None) -> np.ndarray:
    if isinstance(picture, Image.Image) and picture.mode not in ("L", "RGB"):
        raise UserError(f"{name} has the mode {picture.mode}. Convert it to L or RGB, or give its file's path.")
    if isinstance(picture, Tensor):
        picture = picture.detach().cpu()
    # Asked of a tensor first, since NumPy cannot hold all of torch's types.
    dtype = picture.dtype if isinstance(picture, Tensor) else np.asarray(picture).dtype
    if str(dtype).removeprefix("torch.") != "uint8":
        raise UserError(
            f"{name} holds {dtype}, and pixels must be uint8 from 0 to 255. Multiply floats from 0 to 1 by 255, then "
            "round and convert them."
        )
    pixels = np.asarray(picture)
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if pixels.ndim != 3 or pixels.shape[2] not in CHANNEL_COUNTS:
        raise UserError(
            f"{name} has the shape {pixels.shape}, and must be (height, width, channels), with 1 or 3 channels. If "
            "the channels come first, move them last."
        )
    return resize_panel(pixels, size) if size else pixels


def _fitted(pixels: np.ndarray, name: str, panel_shape: tuple[int, int, int]) -> np.ndarray:
    """Grey is the same picture whether it has one channel or three."""
    height, width, channels = panel_shape
    if pixels.shape[:2] != (height, width):
        raise UserError(
            f"{name} is {pixels.shape[1]} wide and {pixels.shape[0]} high, but the model takes {width} by {height}. "
            "To stretch it to that, pass `resize=True`."
        )
    if channels == 1 and (pixels != pixels[..., :1]).any():
        raise UserError(f"{name} has colour, but the model was trained on grey pictures. Convert it to grey.")
    return np.broadcast_to(pixels[..., :channels], panel_shape)


def _warn_of_alphabetical_order(paths: list[str]) -> None:
    """A shell expands `*.png` to 1.png, 10.png, 2.png."""
    numbered_alike = len({re.sub(r"[0-9]+", "", path) for path in paths}) == 1
    numbers = [[int(number) for number in re.findall(r"[0-9]+", path)] for path in paths]
    if numbered_alike and paths == sorted(paths) and numbers != sorted(numbers):
        log.warning(f"The pictures are in alphabetical order, not that of their numbers: {', '.join(paths[:4])}...")
