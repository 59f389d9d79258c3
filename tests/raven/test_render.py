from itertools import product

import numpy as np
import pytest

from rpmgen.importers.published import halve
from rpmgen.raven.layouts import LAYOUTS
from rpmgen.raven.render import render
from tests.raven.helpers import scene

# Measured on published panels: their objects, their ink in black pixels, and its centre (down, across).
MEASURED = [
    ("center_single", {0: (2, 1, 9, 3)}, 4105.0, (79.67, 80.00)),
    ("center_single", {0: (1, 5, 5, 1)}, 6472.4, (80.00, 80.00)),
    ("center_single", {0: (4, 1, 5, 7)}, 3376.2, (79.97, 79.96)),
    ("center_single", {0: (2, 0, 7, 7)}, 2152.3, (80.52, 80.00)),
    ("center_single", {0: (0, 2, 9, 7)}, 3277.0, (79.82, 80.00)),
    ("center_single", {0: (4, 0, 1, 1)}, 962.8, (79.99, 80.04)),
    ("distribute_four", {0: (0, 1, 7, 0)}, 562.8, (39.87, 39.87)),
    ("distribute_nine", {3: (2, 5, 3, 7), 8: (2, 5, 3, 6)}, 1471.4, (106.55, 78.32)),
    ("in_center_single_out_center_single", {0: (1, 4, 0, 5), 1: (0, 0, 3, 6)}, 1223.2, (79.98, 80.02)),
    (
        "in_distribute_four_out_center_single",
        {0: (1, 3, 0, 1), 1: (4, 2, 7, 7), 2: (4, 2, 7, 2), 4: (4, 2, 7, 1)},
        1524.8,
        (78.18, 81.43),
    ),
    ("left_center_single_right_center_single", {0: (1, 4, 2, 3), 1: (3, 2, 3, 4)}, 1937.4, (79.96, 79.00)),
    ("up_center_single_down_center_single", {0: (4, 1, 7, 7), 1: (1, 1, 1, 1)}, 1780.0, (61.92, 79.94)),
]


@pytest.mark.parametrize(("layout", "objects", "area", "centre"), MEASURED)
def test_ink_lies_where_it_does_in_published_panels(layout, objects, area, centre):
    ink = 1 - render(scene(layout, objects)[None], 160)[0, ..., 0] / 255
    assert ink.sum() == pytest.approx(area, abs=2)
    assert (ink * np.indices(ink.shape)).sum(axis=(1, 2)) / ink.sum() == pytest.approx(centre, abs=0.03)


def test_a_small_panel_is_a_large_one_halved():
    scenes = np.array([scene(layout, objects) for layout, objects, *_ in MEASURED])
    assert np.array_equal(render(scenes, 80)[..., 0], halve(render(scenes, 160)[..., 0]))


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_objects_that_differ_in_a_ruled_level_look_different(layout):
    levels = list(product(*layout.components[-1].levels))
    others = {0: (4, 5, 0, 0)} if len(layout.components) == 2 else {}
    scenes = np.array([scene(layout.name, others | {layout.slot_count - 1: own}) for own in levels])
    seen = {}
    for own, panel in zip(levels, render(scenes, 80, distinct_sizes=True), strict=True):
        assert seen.setdefault(panel.tobytes(), own[:3]) == own[:3]


def test_the_published_look_has_two_squares_alike():
    scenes = [scene("in_distribute_four_out_center_single", {0: (4, 5, 0, 0), 1: (1, size, 3, 3)}) for size in (2, 3)]
    assert np.array_equal(*render(np.array(scenes), 160))
