from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rpmgen.pgm.reading import read_scenes
from rpmgen.pgm.render import render
from rpmgen.pgm.scenes import is_unknown, is_well_formed
from tests.pgm.scenes import CIRCLE, SQUARE, STAR, any_scene, needs_reference, reference_panels, scene

PLAIN = scene({0: (9, 4, SQUARE), 4: (3, 7, CIRCLE), 8: (5, 1, STAR)}, lines=[0, 3, 0, 8, 0, 2])


def drawn(*scenes):
    return render(np.array(scenes), 160)[..., 0]


@given(st.lists(any_scene, min_size=1, max_size=4))
def test_a_drawn_scene_is_read_back(scenes):
    assert np.array_equal(read_scenes(drawn(*scenes)), scenes)


def test_every_shape_is_read_in_every_slot_over_every_line():
    shapes = product(range(1, 10), range(1, 11), range(1, 11))
    scenes = [scene(dict.fromkeys(range(9), shape), lines=[shape[1]] * 6) for shape in shapes]
    assert np.array_equal(read_scenes(drawn(*scenes)), scenes)


def with_block(panel, rows, columns, grey):
    changed = panel.copy()
    changed[slice(*rows), slice(*columns)] = grey
    return changed


CHANGES = {
    "a tenth size": lambda panel: with_block(with_block(panel, (22, 59), (22, 59), 0), (23, 58), (23, 58), 93),
    "a grey between two fills": lambda panel: np.where(panel == 93, 104, panel),
    "a grey between two lines": lambda panel: np.where(panel == 179, 190, panel),
    "a stray pixel": lambda panel: with_block(panel, (10, 11), (60, 61), 200),
    "a hole in a shape": lambda panel: with_block(panel, (30, 32), (30, 32), 255),
    "a gap in a line": lambda panel: with_block(panel, (70, 90), (140, 145), 255),
    "a shift": lambda panel: np.roll(panel, 1, axis=1),
    "inverted greys": lambda panel: 255 - panel,
    "noise": lambda panel: np.random.default_rng(0).integers(0, 256, panel.shape, np.uint8),
    "black": np.zeros_like,
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_panel_that_matches_nothing_is_unknown_and_its_neighbours_are_read(change):
    panels = drawn(PLAIN, PLAIN, PLAIN)
    panels[1] = CHANGES[change](panels[1])
    assert read_scenes(panels).tolist() == [PLAIN.tolist(), [255] * 33, PLAIN.tolist()]


@needs_reference
def test_every_published_panel_is_read():
    scenes = read_scenes(reference_panels())
    assert len(scenes) == 1600
    assert not is_unknown(scenes).any()
    assert is_well_formed(scenes).all()
