"""Pixels to scenes, for PGM's published 160x160 panels.

1. One pixel gives each line's colour: a pixel that the line covers whole, and that nothing else can touch.
2. A slot's centre gives its shape's colour, since no fill has the grey of a line.
3. How far that grey runs from the centre, along several rays, picks the nearest of the 90 types and sizes.
4. The scene is drawn again. If that is not the panel, the scene is unknown.
"""

from functools import cache

import numpy as np

from rpmgen.importers.published import UNKNOWN
from rpmgen.pgm.coverage import FULL
from rpmgen.pgm.outlines import CELL, FILLS, LINE_GREYS, PANEL, SLOTS_ACROSS, SPECK, turn
from rpmgen.pgm.render import draw_lines, draw_shapes, lines, render, sprites
from rpmgen.pgm.scenes import FIELDS, LINES, SCENE_BYTES, SIZES, TYPES
from rpmgen.pgm.triples import COLOUR, LINE_COLOUR, SIZE, TYPE

MAX_ERROR = 10
"""In grey levels, at any pixel. Published panels are within 4 of ours, and two colours are at least 23 apart."""

RAY_DEGREES = tuple(range(0, 360, 24))
"""Any two of the 90 shapes differ on these. Published shapes reach exactly as far as ours."""
RAY_STEPS = 34
"""Enough to leave the largest square by its corner."""

_CENTRE_COORDINATES = CELL * np.arange(1, SLOTS_ACROSS + 1)
_SLOT_CENTRES = np.add.outer(_CENTRE_COORDINATES * PANEL, _CENTRE_COORDINATES).ravel()
"""As flat indices, in reading order."""


def read_scenes(panels: np.ndarray) -> np.ndarray:
    """(P, 160, 160) uint8 panels to (P, 33) scenes. A panel that matches no scene has `UNKNOWN` in every byte."""
    panels = np.ascontiguousarray(panels)
    scenes = np.zeros((len(panels), SCENE_BYTES), np.uint8)

    pixels = panels.reshape(len(panels), -1)
    scenes[:, FIELDS[LINE_COLOUR]] = _byte_of_grey(LINE_GREYS)[pixels[:, _line_probes()]]
    scenes[:, FIELDS[COLOUR]] = _byte_of_grey(FILLS)[pixels[:, _SLOT_CENTRES]]

    rows, slots = np.nonzero(scenes[:, FIELDS[COLOUR]])
    kind, size = np.divmod(_nearest(_reaches(panels, rows, slots), _known_reaches()), SIZES)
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
    shapes_reach = np.pad(np.tile(reach_in_slot, (SLOTS_ACROSS, SLOTS_ACROSS)), CELL // 2)
    always_shows = (lines(PANEL).coverage == FULL) & ~shapes_reach & (_compared_pixels() > 0)
    return np.array([np.flatnonzero(always_shows[line])[0] for line in range(LINES)])


def _reaches(panels: np.ndarray, rows: np.ndarray, slots: np.ndarray) -> np.ndarray:
    """For one slot from each of these rows of `panels`: how far its centre's grey runs along each ray. (N, rays)."""
    centres = rows * PANEL**2 + _SLOT_CENTRES[slots]
    greys = panels.take(centres[:, None, None] + _rays())
    return (greys == greys[..., :1]).argmin(axis=2).astype(np.float32)


@cache
def _rays() -> np.ndarray:
    """(rays, steps) offsets from a centre. No step is diagonal, so a ray cannot slip through an outline."""
    headings = turn(np.array(RAY_DEGREES))[:, None]
    steps = np.arange(RAY_STEPS)
    across = np.round(steps * headings.real / (abs(headings.real) + abs(headings.imag)))
    down = (steps - abs(across)) * np.sign(headings.imag)
    return (down * PANEL + across).astype(np.intp)


@cache
def _known_reaches() -> np.ndarray:
    """(90, rays): those of each type at each size, drawn alone."""
    kind, size = np.divmod(np.arange(TYPES * SIZES), SIZES)
    scenes = np.zeros((len(kind), SCENE_BYTES), np.uint8)
    scenes[:, FIELDS[TYPE].start] = kind + 1
    scenes[:, FIELDS[SIZE].start] = size + 1
    scenes[:, FIELDS[COLOUR].start] = len(FILLS)
    return _reaches(render(scenes, PANEL), rows=np.arange(len(scenes)), slots=np.zeros(len(scenes), int))


def _nearest(points: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The row of `known` that is closest to each point. The point's own squared length cannot change which that is."""
    return ((known**2).sum(axis=1) - 2 * points @ known.T).argmin(axis=1)
