"""The outlines of PGM's shapes and lines, in the pixels of a 160x160 panel, with y counting downwards.

The figures are fitted to the published panels, which match Matplotlib's scatter markers and lines at 80 dots an inch.
A polygon is a complex array of its corners, x + iy, in clockwise order.
"""

import math

import numpy as np

PANEL = 160
CELL = 40
"""The side of a slot. The nine slots fill the middle 120x120 pixels."""
SLOTS_ACROSS = 3
POINT = 80 / 72
"""A printer's point, in pixels."""

FILLS = (23, 46, 69, 93, 116, 139, 162, 186, 209, 232)
LINE_GREYS = (0, 26, 51, 77, 102, 128, 153, 179, 204, 230)
WIDTHS = tuple(math.sqrt(area) * POINT for area in range(295, 1056, 95))
"""Of the nine sizes of shape. Their areas rise in equal steps."""
OUTLINE_WIDTH = 1 * POINT
LINE_WIDTH = 3.5 * POINT
RING_RADIUS = 32
STAR_NOTCH = 0.381966
"""The radius of a star's inner corners, as a share of that of its tips."""
SPECK = (-1, slice(0, 2))
"""Every published panel has a stray mark on these two pixels of its bottom left corner."""
SPECK_DARKNESS = (0.82, 0.28)

SHAPE_CENTRE = (CELL / 2 + 0.5) * (1 + 1j)
"""Within a slot. A shape is centred on a pixel, not between four."""
PANEL_CENTRE = PANEL / 2 * (1 + 1j)

UP = -1j
TRIANGLE_TURNS = {"triangle-up": 0, "triangle-right": 90, "triangle-left": 270, "triangle-down": 180}


def shape_outline(name: str, width: float) -> np.ndarray:
    """The polygon of one of `scenes.SHAPE_NAMES`, within its slot."""
    radius = width / 2
    if name == "circle":
        corners = _circle(radius)
    elif name in TRIANGLE_TURNS:
        corners = radius * np.array([UP, 1 + 1j, -1 + 1j]) * turn(TRIANGLE_TURNS[name])
    elif name == "square":
        # Upright edges are moved to the middle of the nearest pixel.
        corners = round(radius) * np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j])
    elif name == "octagon":
        corners = radius * _regular(8) * turn(22.5)
    elif name == "star":
        corners = radius * _regular(10) * np.tile([1, STAR_NOTCH], 5)
    else:
        corners = radius * _regular({"pentagon": 5, "hexagon": 6}[name])
    return SHAPE_CENTRE + corners


def straight_strokes(name: str) -> list[np.ndarray]:
    """The rectangles that make up one of `scenes.LINE_NAMES`, other than the circle."""
    middles = PANEL / 2 * _regular(4)
    top, right, bottom, left = middles
    segments = {
        "falling": [(top + left, bottom + right)],
        "rising": [(bottom + left, top + right)],
        "vertical": [(top, bottom)],
        "horizontal": [(left, right)],
        "diamond": [(top, right), (right, bottom), (bottom, left), (left, top)],
    }
    return [PANEL_CENTRE + _rectangle(start, end) for start, end in segments[name]]


def ring_outline() -> np.ndarray:
    """The polygon along the middle of the circular line."""
    return PANEL_CENTRE + _circle(RING_RADIUS)


def turn(degrees: float | np.ndarray) -> np.ndarray:
    """Multiplying by this turns a point clockwise. Rounded, since the last bits of a sine differ between systems."""
    return np.exp(1j * np.radians(degrees)).round(9)


def _regular(corners: int) -> np.ndarray:
    """A regular polygon of radius 1, with a corner at the top."""
    return UP * turn(np.arange(corners) * 360 / corners)


def _circle(radius: float) -> np.ndarray:
    """The polygon that stands for a circle: each eighth has its two ends, and two or four corners between them."""
    largest_coarse_radius = 10
    between = 2 if radius < largest_coarse_radius else 4
    step = 45 / between
    # The corners between lie just outside the circle, so that the edges straddle it.
    bulge = 1 + math.radians(step) ** 2 / 24
    eighth = np.array([1, *(bulge * turn((np.arange(between) + 0.5) * step))])
    return radius * np.outer(_regular(8), eighth).ravel()


def _rectangle(start: complex, end: complex) -> np.ndarray:
    """A straight line, which runs on for half its width past each end."""
    along = (end - start) / abs(end - start) * LINE_WIDTH / 2
    across = along * 1j
    return np.array([start - along - across, end + along - across, end + along + across, start - along + across])
