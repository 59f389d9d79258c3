"""Scenes to pixels: lines on white, then shapes over them. Every part is drawn once, and then copied into place."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from rpmgen.draws import scramble
from rpmgen.pgm.coverage import FULL, filled, stroked
from rpmgen.pgm.outlines import (
    CELL,
    FILLS,
    LINE_GREYS,
    LINE_WIDTH,
    OUTLINE_WIDTH,
    PANEL,
    SLOTS_ACROSS,
    SPECK,
    SPECK_DARKNESS,
    WIDTHS,
    ring_outline,
    shape_outline,
    straight_strokes,
)
from rpmgen.pgm.scenes import COLOURS, FIELDS, LINE_NAMES, LINES, SHAPE_NAMES, SIZES, TYPES
from rpmgen.pgm.triples import COLOUR, LINE_COLOUR, SIZE, TYPE

SIDES = (PANEL, PANEL // 2)
WHITE = 255
# Few enough that the passes over these panels stay in the processor's cache.
PIXELS_AT_ONCE = 128 * 80 * 80

_GREY_OF_BYTE = np.array([WHITE, *LINE_GREYS], np.uint16)


@dataclass(frozen=True)
class Sprites:
    """Every shape within its slot, in 256ths of a pixel. The black outline takes what the other two parts leave."""

    background: np.ndarray
    """(types, sizes, cell, cell): how much of what lies under the shape shows."""
    interior: np.ndarray
    """(types, sizes, cell, cell): how much of the fill shows."""
    ink: np.ndarray
    """(types, sizes, colours, cell, cell): `interior` times the fill's grey."""


@dataclass(frozen=True)
class Lines:
    """Every line within its panel."""

    coverage: np.ndarray
    """(lines, size, size), in 256ths."""
    on_white: np.ndarray
    """(lines, 1 + colours, size, size): each line alone, by its byte of the scene."""
    crossings: np.ndarray
    """The pixels that more than one line can touch, as flat indices."""


def render(scenes: np.ndarray, size: int) -> np.ndarray:
    """(P, 33) scenes to (P, size, size, 1) uint8 panels."""
    panels = np.empty((len(scenes), size, size), np.uint8)
    at_once = PIXELS_AT_ONCE // size**2
    for start in range(0, len(scenes), at_once):
        batch = slice(start, start + at_once)
        draw_lines(panels[batch], scenes[batch])
        _draw_crossings(panels[batch], scenes[batch])
        draw_shapes(panels[batch], scenes[batch])
    return panels[..., None]


def draw_lines(panels: np.ndarray, scenes: np.ndarray) -> None:
    """Overwrite (P, size, size) panels with their lines on white. This is right but for where lines cross."""
    on_white = lines(panels.shape[1]).on_white
    blank = on_white[0, 0]
    # Panel by panel, since most have only two of the six lines.
    for panel, colours in zip(panels, scenes[:, FIELDS[LINE_COLOUR]].tolist(), strict=True):
        panel[:] = blank
        for line, colour in enumerate(colours):
            if colour:
                np.minimum(panel, on_white[line, colour], out=panel)


def draw_shapes(panels: np.ndarray, scenes: np.ndarray) -> None:
    """Blend the scenes' shapes into (P, size, size) panels."""
    shapes = sprites(panels.shape[1])
    rows, slots = np.nonzero(scenes[:, FIELDS[TYPE]])
    kind, size, colour = (scenes[:, FIELDS[attribute]][rows, slots] - 1 for attribute in (TYPE, SIZE, COLOUR))
    blend = shapes.background[kind, size]
    blend *= _read_cells(panels, rows, slots)
    blend += shapes.ink[kind, size, colour]
    blend //= FULL
    strips = _strips(panels)
    slot_rows, slot_columns = np.divmod(slots, SLOTS_ACROSS)
    strips[rows, slot_rows, :, slot_columns] = blend.astype(np.uint8).view(strips.dtype)[..., 0]


def _read_cells(panels: np.ndarray, rows: np.ndarray, slots: np.ndarray) -> np.ndarray:
    """A copy of one slot from each of these rows of `panels`: (N, cell, cell)."""
    slot_rows, slot_columns = np.divmod(slots, SLOTS_ACROSS)
    strips = np.ascontiguousarray(_strips(panels)[rows, slot_rows, :, slot_columns])
    return strips[..., None].view(np.uint8)


def _strips(panels: np.ndarray) -> np.ndarray:
    """A view (P, 3, cell, 3) whose items are whole rows of a slot, which NumPy moves much faster than single pixels."""
    cell = CELL * panels.shape[1] // PANEL
    margin = cell // 2
    cells = panels[:, margin:-margin, margin:-margin].reshape(-1, SLOTS_ACROSS, cell, SLOTS_ACROSS, cell)
    return cells.view(f"V{cell}")[..., 0]


def _draw_crossings(panels: np.ndarray, scenes: np.ndarray) -> None:
    """PGM paints a panel's lines in random order. Ours shuffles them by a hash of their colours."""
    coverages, kind_of_pixel = _crossing_kinds(panels.shape[1])
    colours = scenes[:, FIELDS[LINE_COLOUR]]
    place_values = (1 + COLOURS) ** np.arange(LINES)
    as_one_number = colours @ place_values
    lots = scramble(as_one_number[:, None] * LINES + np.arange(LINES))
    order = lots.argsort(axis=1)
    colours = np.take_along_axis(colours, order, axis=1)

    greys = np.full((len(panels), coverages.shape[1]), WHITE, np.uint16)
    for line, colour in zip(order.T, colours.T[..., None], strict=True):
        coverage = coverages[line] * (colour > 0)
        greys = (greys * (FULL - coverage) + _GREY_OF_BYTE[colour] * coverage) // FULL
    pixels = panels.reshape(len(panels), -1)
    pixels[:, lines(panels.shape[1]).crossings] = greys.astype(np.uint8)[:, kind_of_pixel]


@cache
def _crossing_kinds(size: int) -> tuple[np.ndarray, np.ndarray]:
    """Many pixels of the crossings are covered alike: the (lines, K) different coverages, and each pixel's one."""
    coverages = lines(size).coverage.reshape(LINES, -1)[:, lines(size).crossings]
    kinds, kind_of_pixel = np.unique(coverages, axis=1, return_inverse=True)
    return np.ascontiguousarray(kinds), kind_of_pixel.ravel()


@cache
def lines(size: int) -> Lines:
    coverage = _reduced(np.stack([_line_coverage(name) for name in LINE_NAMES]), PANEL // size)
    by_colour = coverage[:, None]
    on_white = (WHITE * (FULL - by_colour) + _GREY_OF_BYTE[:, None, None] * by_colour) // FULL
    speck = np.zeros((PANEL, PANEL))
    speck[SPECK] = np.multiply(SPECK_DARKNESS, FULL).round()
    on_white = on_white * (FULL - _reduced(speck, PANEL // size)) // FULL
    crossings = np.flatnonzero(np.count_nonzero(coverage, axis=0) > 1)
    return Lines(coverage, on_white.astype(np.uint8), crossings)


def _line_coverage(name: str) -> np.ndarray:
    if name == "circle":
        return stroked(ring_outline(), LINE_WIDTH, PANEL)
    uncovered = np.full((PANEL, PANEL), FULL)
    for rectangle in straight_strokes(name):
        uncovered = uncovered * (FULL - filled(rectangle, PANEL)) // FULL
    return FULL - uncovered


@cache
def sprites(size: int) -> Sprites:
    background = np.empty((TYPES, SIZES, CELL, CELL), np.int32)
    interior = np.empty_like(background)
    for kind, name in enumerate(SHAPE_NAMES):
        for step, width in enumerate(WIDTHS):
            polygon = shape_outline(name, width)
            inside = filled(polygon, CELL).astype(np.int32)
            not_outline = FULL - stroked(polygon, OUTLINE_WIDTH, CELL)
            background[kind, step] = (FULL - inside) * not_outline // FULL
            interior[kind, step] = inside * not_outline // FULL
    background = _reduced(background, PANEL // size)
    interior = _reduced(interior, PANEL // size)
    return Sprites(background, interior, ink=interior[:, :, None] * np.array(FILLS, np.uint16)[:, None, None])


def _reduced(coverage: np.ndarray, factor: int) -> np.ndarray:
    """The mean of each block of factor x factor pixels, as uint16."""
    side = coverage.shape[-1] // factor
    blocks = coverage.reshape(*coverage.shape[:-2], side, factor, side, factor)
    return (blocks.sum(axis=(-3, -1)) // factor**2).astype(np.uint16)
