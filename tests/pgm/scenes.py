"""Scenes for tests, and the published files where they are at hand."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import strategies as st

REFERENCE = Path(__file__).parents[3] / "shared/reference/pgm"
needs_reference = pytest.mark.skipif(not REFERENCE.is_dir(), reason="PGM's files are not in ../shared/reference/pgm")

CIRCLE, SQUARE, STAR = 1, 6, 10


def scene(shapes=(), lines=(0,) * 6):
    """`shapes` maps a slot to the bytes of its size, colour and type."""
    fields = np.zeros((3, 9), np.uint8)
    for slot, shape in dict(shapes).items():
        fields[:, slot] = shape
    return np.concatenate([fields.ravel(), np.array(lines, np.uint8)])


any_scene = st.builds(
    scene,
    st.dictionaries(st.integers(0, 8), st.tuples(st.integers(1, 9), st.integers(1, 10), st.integers(1, 10))),
    st.tuples(*[st.integers(0, 10)] * 6),
)


@cache
def reference_panels():
    images = [np.load(file)["image"].astype(np.uint8) for file in sorted(REFERENCE.glob("*.npz"))]
    return np.stack(images).reshape(-1, 160, 160)
