"""The pixels of one object, in the manner of the published panels.

1. The corners of the upright object are cut to whole pixels.
2. Each side is stroked two pixels wide, with no antialiasing.
3. The picture is turned about the object's centre, with bilinear interpolation.

A mask is square with an odd side, and the object's centre is its middle pixel. Points are (across, down) from there.
"""

import math
from functools import cache
from itertools import pairwise

import numpy as np

from rpmgen.raven.layouts import TYPES

MARGIN = 3
"""Around the circumradius, for the stroke and for the blur of turning."""
SUBPIXELS = 32
"""Turning finds its source to this fraction of a pixel."""
FULL = SUBPIXELS**2
"""The coverage of a whole pixel."""

_CORNER_COUNTS = {"triangle": 3, "pentagon": 5, "hexagon": 6}
_CIRCLE_STEPS = ((10, 30), (15, 18), (math.inf, 5))
"""A circle is a polygon: below each radius, it has a corner every so many degrees."""
_DIGITS = 7
"""Sines are rounded, so that machines whose last bits differ draw the same pixels."""


@cache
def coverage(kind: int, radius: float, angle: int) -> tuple[np.ndarray, np.ndarray]:
    """How much of each pixel the outline covers, and how much the fill does, from 0 to `FULL`."""
    outline, fill = _upright(kind, radius)
    return _turned(outline, angle), _turned(fill, angle)


@cache
def _upright(kind: int, radius: float) -> tuple[np.ndarray, np.ndarray]:
    reach = int(radius) + MARGIN
    outline = np.zeros((2 * reach + 1, 2 * reach + 1), bool)
    corners = _corners(TYPES[kind], radius) + reach
    for start, end in zip(corners, np.roll(corners, -1, axis=0), strict=True):
        _stroke(outline, start, end)
    return outline, _row_spans(outline) & ~outline


def _corners(kind: str, radius: float) -> np.ndarray:
    if kind == "square":
        return int(radius / math.sqrt(2)) * np.array([(-1.0, -1), (1, -1), (1, 1), (-1, 1)])
    if kind == "circle":
        step = next(degrees for limit, degrees in _CIRCLE_STEPS if int(radius) < limit)
        return int(radius) * _directions(np.arange(0, 360, step))
    count = _CORNER_COUNTS[kind]
    from_the_top = np.arange(count) * (360 // count) - 90
    return np.trunc(int(radius) * _directions(from_the_top))


def _directions(degrees: np.ndarray) -> np.ndarray:
    radians = np.radians(degrees)
    return np.stack([np.cos(radians), np.sin(radians)], axis=-1).round(_DIGITS)


def _stroke(mask: np.ndarray, start: np.ndarray, end: np.ndarray) -> None:
    """A rectangle that reaches one pixel to each side of the line, and a round end."""
    across, down = end - start
    normal = np.array([down, -across]) / math.sqrt(across * across + down * down)
    corners = [start + normal, start - normal, end - normal, end + normal]
    round_end = _nearest(end) + np.array([(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)])
    mask[round_end[:, 1], round_end[:, 0]] = True

    sides = list(pairwise([*corners, corners[0]]))
    border = np.concatenate([trace(*side) for side in sides for trace in (_line, _row_ends)])
    corner = border.min(axis=0)
    width, height = border.max(axis=0) - corner + 1
    rectangle = np.zeros((height, width), bool)
    rectangle[border[:, 1] - corner[1], border[:, 0] - corner[0]] = True
    mask[corner[1] : corner[1] + height, corner[0] : corner[0] + width] |= _row_spans(rectangle)


def _line(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The pixels (n, 2) of a thin line: one for each whole step along its longer axis, and its end."""
    axis = 0 if abs(end[0] - start[0]) > abs(end[1] - start[1]) else 1
    if end[axis] < start[axis]:
        start, end = end, start
    length = end[axis] - start[axis]
    steps = np.arange(int(length) + 1)[:, None]
    return _nearest(np.vstack([start + steps * ((end - start) / length), end]))


def _row_ends(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The pixels (n, 2) at which a fill that goes down row by row meets a side."""
    top, bottom = sorted((start, end), key=lambda point: point[1])
    rows = np.arange(_nearest(top)[1], _nearest(bottom)[1])
    columns = top[0] + (bottom[0] - top[0]) * np.arange(len(rows)) / max(len(rows), 1)
    return np.column_stack([_nearest(columns), rows])


def _nearest(points: np.ndarray) -> np.ndarray:
    return np.floor(points + 0.5).astype(int)


def _row_spans(mask: np.ndarray) -> np.ndarray:
    """Everything from the first pixel of each row to its last, which fills a convex border."""
    from_left = np.logical_or.accumulate(mask, axis=1)
    from_right = np.logical_or.accumulate(mask[:, ::-1], axis=1)[:, ::-1]
    return from_left & from_right


def _turned(mask: np.ndarray, angle: int) -> np.ndarray:
    """Anticlockwise, by so many degrees."""
    if angle % 90 == 0:
        return np.rot90(mask, angle // 90) * np.int32(FULL)
    sources, weights = _bilinear(len(mask), angle)
    return (mask.ravel()[sources] * weights).sum(axis=0, dtype=np.int32)


@cache
def _bilinear(side: int, angle: int) -> tuple[np.ndarray, np.ndarray]:
    """For each pixel of a turned mask, the four pixels that it blends and their weights: both (4, side, side)."""
    cos, sin = _directions(np.array(angle))
    reach = side // 2
    down, across = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    left, to_right = np.divmod(_nearest((cos * across - sin * down + reach) * SUBPIXELS), SUBPIXELS)
    top, to_bottom = np.divmod(_nearest((sin * across + cos * down + reach) * SUBPIXELS), SUBPIXELS)
    rows = ((top, SUBPIXELS - to_bottom), (top + 1, to_bottom))
    columns = ((left, SUBPIXELS - to_right), (left + 1, to_right))
    # A mask's edge is empty, so a source beyond it may be clipped onto it.
    sources = [row.clip(0, side - 1) * side + column.clip(0, side - 1) for row, _ in rows for column, _ in columns]
    weights = [row_weight * column_weight for _, row_weight in rows for _, column_weight in columns]
    return np.array(sources, np.int32), np.array(weights, np.int16)
