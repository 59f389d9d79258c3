"""Scenes to pixels. Lengths are in pixels of a 160x160 panel."""

import math
from functools import cache, reduce

import numpy as np

from rpmgen.pgm.scenes import FIELDS, LINES, VALUES
from rpmgen.pgm.triples import COLOUR, LINE_COLOUR, SIZE, TYPE

PANEL = 160
CELL = 40
SAMPLES = 4
"""Along each side of a pixel, for antialiasing."""
FILLS = (23, 46, 69, 93, 116, 139, 162, 186, 209, 232)
LINE_GREYS = (0, 26, 51, 77, 102, 128, 153, 179, 204, 230)
SIDES = range(17, 37, 2)
OUTLINE = 1.25
LINE_WIDTH = 4
RING_RADIUS = 32
# Small enough that the passes over these panels stay in the processor's cache.
BATCH = 128

# In the order of a progression: corners, clockwise turn in degrees, radius and offset as parts of the side, and how far
# the middle of an edge is drawn in.
SHAPES = (
    *((3, turn, 0.64, 0.16, 1.0) for turn in (0, 90, 180, 270)),
    (4, 45, math.sqrt(0.5), 0.0, 1.0),
    (5, 0, 0.56, 0.04, 1.0),
    (6, 30, 0.56, 0.0, 1.0),
    (8, 22.5, 0.55, 0.0, 1.0),
    (48, 0, 0.53, 0.0, 1.0),
    (5, 0, 0.59, 0.05, 0.6),
)


def render(scenes: np.ndarray, size: int) -> np.ndarray:
    """(P, 33) scenes to (P, size, size, 1) uint8 panels."""
    panels = np.full((len(scenes), size, size), 255, np.uint8)
    for start in range(0, len(scenes), BATCH):
        _draw_lines(panels[start : start + BATCH], scenes[start : start + BATCH])
        _draw_shapes(panels[start : start + BATCH], scenes[start : start + BATCH])
    return panels[..., None]


def _draw_lines(panels: np.ndarray, scenes: np.ndarray) -> None:
    """Where lines cross, the darker one shows."""
    for layers, colours in zip(_line_layers(panels.shape[1]), scenes[:, FIELDS[LINE_COLOUR]].T, strict=True):
        np.minimum(panels, layers.take(colours, axis=0), out=panels)


def _draw_shapes(panels: np.ndarray, scenes: np.ndarray) -> None:
    clear, ink = _sprites(panels.shape[1])
    cell = clear.shape[-1]
    rows, slots = np.nonzero(scenes[:, FIELDS[TYPE]])
    kind, size, colour = (scenes[:, FIELDS[attribute]][rows, slots] - 1 for attribute in (TYPE, SIZE, COLOUR))
    grid = panels[:, cell // 2 : -cell // 2, cell // 2 : -cell // 2].reshape(-1, 3, cell, 3, cell)
    # One item for each row of a cell lets NumPy move the row whole.
    strips = grid.view(f"V{cell}")[..., 0]
    cells = (rows, slots // 3, slice(None), slots % 3)
    blend = clear[kind, size]
    blend *= np.ascontiguousarray(strips[cells]).view(np.uint8).reshape(blend.shape)
    blend += ink[kind, size, colour]
    blend >>= 8
    strips[cells] = blend.astype(np.uint8).view(strips.dtype)[..., 0]


@cache
def _line_layers(size: int) -> np.ndarray:
    """(6, 11, size, size): each line on white, absent and then in each grey."""
    x, y = _sample_points(PANEL)
    slant = math.sqrt(0.5)
    distances = (
        (x - y) * slant,
        (x + y) * slant,
        x + 0 * y,
        y + 0 * x,
        (abs(x) + abs(y) - PANEL / 2) * slant,
        np.sqrt(x * x + y * y) - RING_RADIUS,
    )
    cover = np.stack([_coverage(abs(distance) < LINE_WIDTH / 2, size) for distance in distances])
    darkness = 255 - np.array([255, *LINE_GREYS])[:, None, None]
    return (255 - (cover.reshape(LINES, 1, size, size) * darkness + 128) // 256).astype(np.uint8)


@cache
def _sprites(size: int) -> tuple[np.ndarray, np.ndarray]:
    """In 256ths: how much background shows, by (type, size), and what the shape adds, by (type, size, colour)."""
    cell = CELL * size // PANEL
    clear, inside = np.empty((2, VALUES, VALUES, cell, cell), np.uint16)
    for kind, shape in enumerate(SHAPES):
        for step, depth in enumerate(_depths(*shape)):
            clear[kind, step] = 256 - _coverage(depth > 0, cell)
            inside[kind, step] = _coverage(depth > OUTLINE, cell)
    return clear, inside[:, :, None] * np.array(FILLS, np.uint16)[:, None, None] + np.uint16(128)


def _depths(corners: int, turn: float, radius: float, offset: float, pinch: float) -> list[np.ndarray]:
    """For each size, how far inside the shape each sample point of a cell lies."""
    x, y = _sample_points(CELL)
    tips = np.array([_direction(turn + 360 * corner / corners) for corner in range(corners)])
    sine, minus_cosine = _direction(180 / corners)
    dip_along, dip_across = pinch * minus_cosine * minus_cosine, -pinch * minus_cosine * sine
    length = math.sqrt(dip_across * dip_across + (1 - dip_along) * (1 - dip_along))
    depths = []
    for side in SIDES:
        u, v = x + offset * side * tips[0, 0], y + offset * side * tips[0, 1]
        # Folds the plane onto the half edge beside the nearest corner.
        along = reduce(np.maximum, (u * tip_x + v * tip_y for tip_x, tip_y in tips))
        across = np.sqrt(np.maximum(u * u + v * v - along * along, 0))
        depths.append(((radius * side - along) * dip_across - across * (1 - dip_along)) / length)
    return depths


def _direction(degrees: float) -> tuple[float, float]:
    """Clockwise from straight up. Rounded, since the last bits of a sine differ between systems."""
    return round(math.sin(math.radians(degrees)), 6), round(-math.cos(math.radians(degrees)), 6)


def _sample_points(side: int) -> tuple[np.ndarray, np.ndarray]:
    points = (np.arange(side * SAMPLES) + 0.5) / SAMPLES - side / 2
    return points[None, :], points[:, None]


def _coverage(covered: np.ndarray, size: int) -> np.ndarray:
    """The covered part of each pixel, in 256ths."""
    samples = len(covered) // size
    return covered.reshape(size, samples, -1).sum(axis=1).reshape(size, size, samples).sum(axis=2) * 256 // samples**2
