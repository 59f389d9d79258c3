from itertools import product

import numpy as np
import pytest
from hypothesis import given
from scipy import ndimage

from rpmgen.pgm.reading import read_scenes
from rpmgen.pgm.render import render
from rpmgen.store.hashes import panel_digests
from tests.pgm.scenes import SQUARE, any_scene, needs_reference, reference_panels, scene

# Measured on published panels.
FILLS = (23, 46, 69, 93, 116, 139, 162, 186, 209, 232)
LINE_GREYS = (0, 26, 51, 77, 102, 128, 153, 179, 204, 230)
AREAS = (
    (221, 293, 385, 473, 553, 633, 725, 805, 885),
    *[(113, 162, 221, 265, 313, 365, 421, 481, 512)] * 4,
    (289, 361, 441, 529, 625, 729, 841, 961, 1089),
    (152, 211, 271, 335, 401, 463, 533, 584, 654),
    (179, 239, 307, 375, 445, 519, 595, 645, 722),
    (185, 277, 357, 417, 513, 585, 661, 697, 781),
    (32, 61, 80, 112, 129, 148, 172, 207, 224),
)


def drawn(*scenes, size=160):
    return render(np.array(scenes), size)[..., 0]


def centre_of(slot):
    return 40 + 40 * (slot // 3), 40 + 40 * (slot % 3)


def fill_region(panel, slot):
    """The 4-connected pixels around a slot's centre that have its grey."""
    regions, _ = ndimage.label(panel == panel[centre_of(slot)])
    return regions == regions[centre_of(slot)]


def test_every_type_and_size_has_the_measured_area():
    for kind, size in product(range(10), range(9)):
        panel = drawn(scene({4: (size + 1, 5, kind + 1)}))[0]
        assert fill_region(panel, 4).sum() == pytest.approx(AREAS[kind][size], abs=1)


def test_triangles_point_up_right_left_and_down():
    for kind, points in enumerate([(-1, 0), (0, 1), (0, -1), (1, 0)], start=2):
        mass = ndimage.center_of_mass(fill_region(drawn(scene({4: (9, 5, kind)}))[0], 4))
        assert tuple(np.sign(np.subtract(centre_of(4), mass).round())) == points


def test_shapes_have_the_measured_places_and_fills():
    for slot, colour in zip([*range(9), 0], range(10), strict=True):
        panel = drawn(scene({slot: (3, colour + 1, SQUARE)}))[0]
        assert ndimage.center_of_mass(fill_region(panel, slot)) == centre_of(slot)
        assert panel[centre_of(slot)] == FILLS[colour]


def test_lines_have_the_measured_greys_and_lie_under_the_shapes():
    panels = drawn(*(scene(lines=[0, 0, colour, 0, 0, 0]) for colour in range(1, 11)))
    assert panels[:, 10, [77, 79, 80, 82]].tolist() == [[255, grey, grey, 255] for grey in LINE_GREYS]
    assert drawn(scene({4: (1, 10, SQUARE)}, [1] * 6))[0, 80, 80] == FILLS[9]


@given(any_scene)
def test_the_small_panel_is_the_large_one_averaged(shown):
    averaged = drawn(shown).reshape(80, 2, 80, 2).mean(axis=(1, 3))
    assert np.abs(drawn(shown, size=80)[0] - averaged).mean() < 0.5


@pytest.mark.parametrize(("slot", "lines"), [(0, [0] * 6), (4, [1] * 6), (5, [5] * 6)])
def test_every_shape_looks_different_at_80(slot, lines):
    scenes = [scene({slot: shape}, lines) for shape in product(range(1, 10), range(1, 11), range(1, 11))]
    assert len(set(panel_digests(render(np.array(scenes), 80)))) == 900


def test_every_line_shows_its_grey_among_the_others_and_the_largest_shapes():
    crowded = dict.fromkeys(range(9), (9, 1, SQUARE))
    for line in range(6):
        scenes = [scene(crowded, np.where(np.arange(6) == line, colour, 1)) for colour in range(11)]
        panels = drawn(*scenes, size=80).astype(int)
        differences = np.abs(panels[:, None] - panels).max(axis=(2, 3))
        assert differences[~np.eye(11, dtype=bool)].min() >= 20


@needs_reference
def test_a_published_panel_drawn_again_from_its_scene_looks_the_same():
    panels = reference_panels()
    scenes = read_scenes(panels)
    redrawn = drawn(*scenes)
    assert np.abs(redrawn.astype(np.int16) - panels).mean(axis=(1, 2)).max() < 1

    rows, slots = np.nonzero(scenes[:, :9])
    shapes, first_seen = np.unique(scenes[rows, slots] + 10 * scenes[rows, 18 + slots], return_index=True)
    assert len(shapes) == 90
    for row, slot in zip(rows[first_seen], slots[first_seen], strict=True):
        theirs = fill_region(panels[row], slot)
        ours = fill_region(redrawn[row], slot)
        assert (theirs & ours).sum() / (theirs | ours).sum() > 0.99
