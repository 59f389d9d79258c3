from pathlib import Path

import numpy as np
import pytest

from rpmgen.raven.layouts import LAYOUTS

REFERENCE = Path(__file__).parents[3] / "shared/reference/raven"
needs_reference = pytest.mark.skipif(not REFERENCE.is_dir(), reason="I-RAVEN's files are not in ../shared/reference")


def scene(layout, objects):
    """`objects` maps slots to their type, size, colour and angle levels."""
    fields = np.zeros((4, 9), np.uint8)
    for slot, levels in objects.items():
        fields[:, slot] = np.add(levels, 1)
    return np.array([LAYOUTS[layout].code, *fields.ravel()], np.uint8)
