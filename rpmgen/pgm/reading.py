"""Pixels to scenes, for PGM's published 160x160 panels.

1. One pixel gives each line's colour: a pixel that the line covers whole, and that nothing else can touch.
2. A slot's centre gives its shape's colour, since no fill has the grey of a line.
3. The pixels of that grey pick the nearest of the 90 types and sizes, any two of which differ by 16 or more.
4. The scene is drawn again. If that is not the panel, the scene is unknown.
"""

from functools import cache

import numpy as np

from rpmgen.importers.published import UNKNOWN
from rpmgen.pgm.coverage import FULL
from rpmgen.pgm.outlines import CELL, FILLS, LINE_GREYS, PANEL, SPECK
from rpmgen.pgm.render import draw_lines, draw_shapes, lines, read_cells, sprites
from rpmgen.pgm.scenes import FIELDS, LINES, SCENE_BYTES, SIZES, SLOTS
from rpmgen.pgm.triples import COLOUR, LINE_COLOUR, SIZE, TYPE

MAX_ERROR = 10
"""In grey levels, at any pixel. Published panels are within 4 of ours, and two colours are at least 23 apart."""

_SLOT_CENTRES = slice(CELL, 3 * CELL + 1, CELL)


def read_scenes(panels: np.ndarray) -> np.ndarray:
    """(P, 160, 160) uint8 panels to (P, 33) scenes. A panel that matches no scene has `UNKNOWN` in every byte."""
    panels = np.ascontiguousarray(panels)
    scenes = np.zeros((len(panels), SCENE_BYTES), np.uint8)

    line_greys = panels.reshape(len(panels), -1)[:, _line_probes()]
    scenes[:, FIELDS[LINE_COLOUR]] = _byte_of_grey(LINE_GREYS)[line_greys]

    centre_greys = panels[:, _SLOT_CENTRES, _SLOT_CENTRES].reshape(-1, SLOTS)
    scenes[:, FIELDS[COLOUR]] = _byte_of_grey(FILLS)[centre_greys]

    rows, slots = np.nonzero(scenes[:, FIELDS[COLOUR]])
    regions = read_cells(panels, rows, slots) == centre_greys[rows, slots, None, None]
    differing_pixels = np.bitwise_count(_packed(regions)[:, :, None] ^ _shape_regions()[:, None]).sum(axis=0)
    kind, size = np.divmod(differing_pixels.argmin(axis=1), SIZES)
    scenes[:, FIELDS[TYPE]][rows, slots] = kind + 1
    scenes[:, FIELDS[SIZE]][rows, slots] = size + 1

    scenes[~shows(panels, scenes)] = UNKNOWN
    return scenes


def shows(panels: np.ndarray, scenes: np.ndarray) -> np.ndarray:
    """Whether each 160x160 panel is its scene, within `MAX_ERROR`: bool (P,).

    Crossings are left out, since a scene does not say which line lies on top.
    """
    drawn = np.empty_like(panels)
    draw_lines(drawn, scenes)
    draw_shapes(drawn, scenes)
    errors = np.maximum(drawn, panels)
    errors -= np.minimum(drawn, panels, out=drawn)
    errors &= _compared_pixels()
    return errors.reshape(len(panels), -1).max(axis=1) <= MAX_ERROR


@cache
def _compared_pixels() -> np.ndarray:
    """(160, 160): 0 in the crossings and the speck, and every bit set elsewhere."""
    mask = np.full((PANEL, PANEL), 0xFF, np.uint8)
    mask.flat[lines(PANEL).crossings] = 0
    mask[SPECK] = 0
    return mask


@cache
def _byte_of_grey(greys: tuple[int, ...]) -> np.ndarray:
    """For each of the 256 levels: its place among `greys` plus one, or 0."""
    table = np.zeros(256, np.uint8)
    table[list(greys)] = np.arange(len(greys)) + 1
    return table


@cache
def _line_probes() -> np.ndarray:
    """For each line, the flat index of a pixel that shows its grey in every panel."""
    reach_in_slot = (sprites(PANEL).background < FULL).any(axis=(0, 1))
    shapes_reach = np.pad(np.tile(reach_in_slot, (3, 3)), CELL // 2)
    always_shows = (lines(PANEL).coverage == FULL) & ~shapes_reach & (_compared_pixels() > 0)
    return np.array([np.flatnonzero(always_shows[line])[0] for line in range(LINES)])


@cache
def _shape_regions() -> np.ndarray:
    """The pixels that each type and size fills whole, packed: (words, 90)."""
    interiors = sprites(PANEL).interior.reshape(-1, CELL, CELL)
    return _packed(interiors == FULL)


def _packed(regions: np.ndarray) -> np.ndarray:
    """bool (N, 40, 40) to uint64 (words, N)."""
    return np.packbits(regions.reshape(-1, CELL * CELL), axis=1).view(np.uint64).T.copy()
