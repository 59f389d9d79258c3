"""Scenes to pixels. Every object that a slot can hold is drawn once, and then copied into the panels that show it.

An 80x80 panel is made of objects drawn at 160x160 and halved, as an imported one is.
"""

import math
from functools import cache
from itertools import product

import numpy as np

from rpmgen.importers.published import halve
from rpmgen.raven.layouts import ANGLES, GREYS, LAYOUTS, PANEL, SIZES, TYPES, Component
from rpmgen.raven.outlines import FULL, MARGIN, coverage
from rpmgen.raven.scenes import by_layout, to_objects

WHITE = 255
_SQUARE = TYPES.index("square")
_SMALLEST_SLOTS = LAYOUTS["in_distribute_four_out_center_single"].components[1]


def render(scenes: np.ndarray, size: int, *, distinct_sizes: bool = False) -> np.ndarray:
    """Well-formed scenes (P, 37) to uint8 (P, size, size, 1), for a size of 160 or 80.

    In the published panels, inner squares of size 0.6 and 0.7 in a 2x2 grid have the very same pixels. With
    `distinct_sizes`, the smaller reaches one pixel less far.
    """
    panels = np.zeros((len(scenes), size, size), np.uint8)
    for layout, rows in by_layout(scenes[:, 0]):
        panels[rows] = _background(layout.structure, size)
        objects = to_objects(scenes[rows])
        for index, component in enumerate(layout.components):
            for slot, centre in enumerate(component.centres):
                levels = objects[:, layout.slots(index).start + slot]
                present = levels[0] > 0
                top, left, sprites = _slot_sprites(component, centre, size, distinct_sizes)
                drawn = sprites[tuple(levels[:, present] - 1)]
                _, height, width = drawn.shape
                region = (rows[present], slice(top, top + height), slice(left, left + width))
                if component.name == "In":  # It may cross the outer object's outline.
                    drawn = np.where(drawn < WHITE, drawn, panels[region])
                panels[region] = drawn
    return panels[..., None]


@cache
def _background(structure: str, size: int) -> np.ndarray:
    panel = np.full((PANEL, PANEL), WHITE, np.uint8)
    if structure == "Left_Right":
        panel[:, PANEL // 2] = 0
    if structure == "Up_Down":
        panel[PANEL // 2] = 0
    return panel if size == PANEL else halve(panel)


def _slot_sprites(
    component: Component, centre: tuple[float, float], size: int, distinct_sizes: bool
) -> tuple[int, int, np.ndarray]:
    """The top and left of a slot's sprites in a panel of this size, and the sprites."""
    scale = PANEL // size
    top, odd_rows = divmod(int(centre[0] * PANEL) - _reach(component.side), scale)
    left, odd_columns = divmod(int(centre[1] * PANEL) - _reach(component.side), scale)
    shrinks_square = distinct_sizes and component == _SMALLEST_SLOTS
    return top, left, _sprites(component.side, scale, odd_rows, odd_columns, shrinks_square)


@cache
def _sprites(side: float, scale: int, odd_rows: int, odd_columns: int, shrinks_square: bool) -> np.ndarray:
    """uint8 (type, size, colour, angle, H, W). Odd rows and columns shift an object within the blocks of halving."""
    reach = _reach(side)
    length = math.ceil((2 * reach + 1) / scale) * scale
    sprites = np.empty((len(TYPES), len(SIZES), len(GREYS), len(ANGLES), length // scale, length // scale), np.uint8)
    darkness = WHITE - np.array(GREYS, np.int32)[:, None, None]
    for kind, size, angle in product(range(len(TYPES)), range(len(SIZES)), range(len(ANGLES))):
        radius = _radius(side, SIZES[size])
        if shrinks_square and (kind, size) == (_SQUARE, _SMALLEST_SLOTS.sizes.start):
            radius -= 1
        # A mask's own edge is empty.
        outline, fill = (mask[1:-1, 1:-1] for mask in coverage(kind, radius, ANGLES[angle]))
        ink = (outline * WHITE + FULL // 2 + fill * darkness) // FULL
        top = odd_rows + reach - len(outline) // 2
        left = odd_columns + reach - len(outline) // 2
        drawn = np.full((len(GREYS), length, length), WHITE, np.uint8)
        drawn[:, top : top + len(outline), left : left + len(outline)] = WHITE - ink
        sprites[kind, size, :, angle] = drawn if scale == 1 else halve(drawn)
    return sprites


def _radius(side: float, size: float) -> float:
    return side * PANEL / 2 * size


def _reach(side: float) -> int:
    """How far from a slot's centre the ink of its largest object goes."""
    return int(_radius(side, max(SIZES))) + MARGIN - 1
