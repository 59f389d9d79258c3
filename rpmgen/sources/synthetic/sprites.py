"""Draws the dSprites grid from geometry fitted to the published images.

A pixel is on when its centre is inside the outline. Positions step by 32/31 of a pixel, so all the pixel centres of all
1,024 positions lie on one lattice, 31 times finer than the pixels. Hence:

1. For each pose (shape, scale, orientation), find once where the outline crosses each line of that lattice.
2. A panel's row is 64 bits. Each crossing flips the bits to its right.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from rpmgen.factors import FactorSpace
from rpmgen.sources.source import Source, in_pieces
from rpmgen.store.manifest import Provenance

SIZES = (3, 6, 40, 32, 32)
SIDE = 64
WINDOW = 32  # At position (x, y) a sprite lies within this many pixels from column x and row y.
FINE = 31
LINES = (WINDOW + 1) * FINE
# Corners are rounded to this fraction of a lattice step. All else is integer arithmetic, so machines agree.
PRECISION = 4096
RADIUS = 9.6
CURVE_CORNERS = 512
SQUARE, ELLIPSE, HEART = range(3)
ELLIPSE_STRETCH = 1.33
# The usual heart curve is about this tall; dSprites scales it to the square's side and lifts it by some pixels.
HEART_HEIGHT = 29
HEART_LIFT = 1.44
SMALLEST_SCALE = 0.5
SCALE_STEP = 0.1
# The last of the 40 orientations repeats the first.
STEPS_IN_A_TURN = 39


@dataclass
class Sprites(Source):
    space: FactorSpace
    provenance: Provenance
    panel_shape: tuple[int, int, int] = (SIDE, SIDE, 1)

    def read(self, pictures: np.ndarray) -> Iterator[np.ndarray]:
        for piece in in_pieces(pictures, SIDE * SIDE):
            panels = np.unpackbits(self.masks(piece))
            yield np.negative(panels, out=panels).reshape(-1, *self.panel_shape)  # 1 wraps to 255.

    def masks(self, cells: np.ndarray) -> np.ndarray:
        """The panels as packed bits: uint8 (n, 512)."""
        pose, x, y = np.unravel_index(cells, (np.prod(SIZES[:3]), *SIZES[3:]))
        poses, pose = np.unique(pose, return_inverse=True)
        tables = [_crossings(int(each)) for each in poses]
        window = np.zeros((len(cells), WINDOW), np.uint64)
        for slot in range(max(map(len, tables))):
            crossings = np.stack([table[slot] if slot < len(table) else np.zeros_like(table[0]) for table in tables])
            window ^= _flips().take(crossings[pose, y] + (x * (LINES + 1))[:, None])
        rows = np.zeros((len(cells), SIDE), ">u8")
        np.put_along_axis(rows, y[:, None] + np.arange(WINDOW), window, axis=1)
        return rows.view(np.uint8)


def outline(shape: int) -> np.ndarray:
    """Corners (2, n) of the upright shape at full scale, in pixels."""
    if shape == SQUARE:
        return RADIUS * np.array([[-1, 1, 1, -1], [-1, -1, 1, 1]])
    t = np.linspace(0, 2 * np.pi, CURVE_CORNERS, endpoint=False)
    if shape == ELLIPSE:
        return RADIUS * np.array([ELLIPSE_STRETCH * np.cos(t), np.sin(t) / ELLIPSE_STRETCH])
    height = 13 * np.cos(t) - 5 * np.cos(2 * t) - 2 * np.cos(3 * t) - np.cos(4 * t)
    return np.array([RADIUS * np.sin(t) ** 3, -HEART_LIFT - 2 * RADIUS / HEART_HEIGHT * height])


def _lines() -> np.ndarray:
    """The lattice line through each pixel of the window, for each position: (32, WINDOW)."""
    return FINE * (np.arange(WINDOW) + 1) - np.arange(SIZES[-1])[:, None]


def _next_line(y: np.ndarray) -> np.ndarray:
    return (y + PRECISION - 1) // PRECISION


@cache
def _crossings(pose: int) -> np.ndarray:
    """For each crossing, y and window row: the first lattice column past the crossing, or 0 for none."""
    shape, scale, orientation = np.unravel_index(pose, SIZES[:3])
    angle = 2 * np.pi * (orientation % STEPS_IN_A_TURN) / STEPS_IN_A_TURN
    u, v = outline(int(shape)) * (SMALLEST_SCALE + SCALE_STEP * scale)
    corners = np.array([u * np.cos(angle) + v * np.sin(angle), v * np.cos(angle) - u * np.sin(angle)])
    x0, y0 = np.rint((corners + WINDOW / 2 + 0.5) * FINE * PRECISION).astype(np.int64)
    x1, y1 = np.roll(x0, 1), np.roll(y0, 1)

    # An edge from (x0, y0) to (x1, y1) crosses `counts` lattice lines, from the `first` on.
    first = _next_line(np.minimum(y0, y1))
    counts = _next_line(np.maximum(y0, y1)) - first
    edge = np.repeat(np.arange(len(x0)), counts)
    line = first[edge] + np.arange(len(edge)) - (np.cumsum(counts) - counts)[edge]
    column = x0[edge] + (line * PRECISION - y0[edge]) * (x1 - x0)[edge] // (y1 - y0)[edge]

    # The crossings of one line each get a slot of their own.
    order = np.argsort(line, kind="stable")
    line = line[order]
    column = column[order]
    slot = np.arange(len(line)) - np.searchsorted(line, line)
    table = np.zeros((slot.max() + 1, LINES), np.int16)
    table[slot, line] = column // PRECISION + 1
    return table[:, _lines()]


@cache
def _flips() -> np.ndarray:
    """For each x and lattice column, the bits of a row from that column on: (32, LINES + 1)."""
    first = np.stack([x + np.searchsorted(lines, np.arange(LINES + 1)) for x, lines in enumerate(_lines())])
    flips = ~np.uint64(0) >> first.astype(np.uint64)
    flips[:, 0] = 0
    return flips
