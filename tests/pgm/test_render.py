from itertools import product

import numpy as np
import pytest

from rpmgen.pgm.render import FILLS, LINE_GREYS, render
from rpmgen.pgm.sampler import sample_block
from rpmgen.pgm.spec import PgmSpec
from rpmgen.store.hashes import panel_digests

SQUARE = 5


def with_shape(scene, slot, size, colour, kind):
    scene = scene.copy()
    scene[[slot, 9 + slot, 18 + slot]] = size, colour, kind
    return scene


def with_lines(scene, colours):
    return np.concatenate([scene[:27], np.array(colours, np.uint8)])


EMPTY = np.zeros(33, np.uint8)


def test_squares_have_the_measured_places_sides_and_fills():
    for slot in range(9):
        panel = render(with_shape(EMPTY, slot, slot + 1, slot + 1, SQUARE)[None], 160)[0, ..., 0]
        rows, columns = np.nonzero(panel < 255)
        centre = (40 + 40 * (slot // 3), 40 + 40 * (slot % 3))
        assert (rows.mean() + 0.5, columns.mean() + 0.5) == centre
        # An odd side centred on a pixel's corner half covers a pixel at each end.
        assert np.ptp(rows) == 17 + 2 * slot
        assert panel[centre] == FILLS[slot]


def test_lines_have_the_measured_greys_and_lie_under_the_shapes():
    panels = render(np.array([with_lines(EMPTY, [0, 0, colour, 0, 0, 0]) for colour in range(1, 11)]), 160)[..., 0]
    assert panels[:, 5, 77:83].tolist() == [[255, *[grey] * 4, 255] for grey in LINE_GREYS]
    assert render(with_shape(with_lines(EMPTY, [1] * 6), 4, 1, 10, SQUARE)[None], 160)[0, 80, 80, 0] == FILLS[9]


def test_the_small_panel_is_the_large_one_averaged():
    scenes = sample_block(PgmSpec(), "train", 0)["scenes"][:10].reshape(-1, 33)
    averaged = render(scenes, 160).reshape(-1, 80, 2, 80, 2).mean(axis=(2, 4))
    assert np.abs(render(scenes, 80)[..., 0] - averaged).mean() < 0.25


@pytest.mark.parametrize(("slot", "lines"), [(0, [0] * 6), (4, [1] * 6), (5, [5] * 6)])
def test_every_shape_looks_different_at_80(slot, lines):
    scenes = [with_shape(with_lines(EMPTY, lines), slot, *shape) for shape in product(range(1, 11), repeat=3)]
    assert len(set(panel_digests(render(np.array(scenes), 80)))) == 1000


def test_every_line_shows_its_grey_among_the_others_and_the_largest_shapes():
    crowded = EMPTY.copy()
    crowded[:27] = np.repeat([10, 1, SQUARE], 9)
    for line in range(6):
        scenes = [with_lines(crowded, np.where(np.arange(6) == line, colour, 1)) for colour in range(11)]
        panels = render(np.array(scenes), 80).astype(int)
        differences = np.abs(panels[:, None] - panels).max(axis=(2, 3, 4))
        assert differences[~np.eye(11, dtype=bool)].min() >= 20
