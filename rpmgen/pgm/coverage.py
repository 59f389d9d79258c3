"""Antialiasing: how much of each pixel a polygon, or a stroke along its edge, covers.

A polygon is a complex array of its corners, x + iy, in clockwise order with y counting downwards.
"""

import math

import numpy as np

from rpmgen.pgm.outlines import turn

FULL = 256
"""Corners are placed, and coverage is counted, in 256ths."""
ARC_TOLERANCE = 0.125
"""How far, in pixels, the straight pieces of a rounded corner may stray from its arc."""


def filled(polygon: np.ndarray, side: int) -> np.ndarray:
    """The covered part of each pixel of a square picture, from 0 to `FULL`: (side, side)."""
    return _quantized(_area(polygon, side))


def stroked(polygon: np.ndarray, width: float, side: int) -> np.ndarray:
    """As `filled`, for a band of this width along the polygon's edge, with rounded corners."""
    outside = _area(_offset(polygon, width / 2), side)
    inside = _area(_offset(polygon, -width / 2), side)
    return _quantized(outside - inside)


def _quantized(area: np.ndarray) -> np.ndarray:
    # Rounding first keeps the noise of the sums from tipping a whole number over.
    return np.ceil((area * FULL).round(6)).clip(0, FULL).astype(np.uint16)


def _area(polygon: np.ndarray, side: int) -> np.ndarray:
    """The exact area within each pixel.

    A rising piece of edge turns on everything to its right, and a falling piece turns it off again.
    """
    points = _cut_at_pixel_borders((polygon * FULL).round() / FULL)
    points = points.real.clip(0, side) + 1j * points.imag.clip(0, side)
    following = np.roll(points, -1)
    rise = (points - following).imag
    middle = (points + following) / 2
    row = middle.imag.astype(int)
    column = middle.real.astype(int)
    share_to_the_left = middle.real - column

    changes = np.zeros((side + 1, side + 2))
    np.add.at(changes, (row, column), rise * (1 - share_to_the_left))
    np.add.at(changes, (row, column + 1), rise * share_to_the_left)
    return changes.cumsum(axis=1)[:side, :side]


def _cut_at_pixel_borders(polygon: np.ndarray) -> np.ndarray:
    """The same polygon with more corners, so that each edge lies within one pixel."""
    points = []
    for start, end in zip(polygon.tolist(), np.roll(polygon, -1).tolist(), strict=True):
        cuts = {0.0, *_crossings(start.real, end.real), *_crossings(start.imag, end.imag)}
        points += [start + cut * (end - start) for cut in sorted(cuts)]
    return np.array(points)


def _crossings(start: float, end: float) -> list[float]:
    """How far along the way from `start` to `end` each whole number lies."""
    borders = range(math.floor(min(start, end)) + 1, math.ceil(max(start, end)))
    return [(border - start) / (end - start) for border in borders]


def _offset(polygon: np.ndarray, distance: float) -> np.ndarray:
    """The polygon with each edge moved outwards by `distance`, or inwards if that is negative."""
    edges = np.roll(polygon, -1) - polygon
    normals = edges / abs(edges) * -1j
    bends = np.angle(normals / np.roll(normals, 1), deg=True).round(6)
    longest_piece = 2 * math.degrees(math.acos(abs(distance) / (abs(distance) + ARC_TOLERANCE)))
    points = []
    for corner, before, after, bend in zip(polygon, np.roll(normals, 1), normals, bends, strict=True):
        if bend * distance > 0:
            # The moved edges leave a gap, which an arc closes.
            pieces = int(abs(bend) / longest_piece) + 1
            points += list(corner + distance * before * turn(np.arange(pieces + 1) * bend / pieces))
        else:
            # The moved edges cross.
            points.append(corner + distance * (before + after) / (1 + (after / before).real))
    return np.array(points)
