import json
from pathlib import Path

import numpy as np
import pytest

from rpmgen.errors import UserError
from rpmgen.sources import open_source

SHARED = Path(__file__).parents[3] / "shared" / "reference"
SAMPLE = SHARED / "dsprites"
needs_sample = pytest.mark.skipif(not SAMPLE.is_dir(), reason="the dSprites sample in ../shared is absent")

SIZES = (2, 3, 4)
FACTORS = {"shape": "size = 2", "hue": "size = 3", "x": "size = 4"}
CLASSES = np.indices(SIZES).reshape(3, -1).T
IMAGES = np.random.default_rng(0).integers(0, 256, (24, 5, 7, 3), dtype=np.uint8)
SHUFFLE = np.random.default_rng(1).permutation(24)


def write_catalog(folder, factors=None, **keys):
    """A catalog with one dataset, `mine`. `factors` replaces some of the default ones."""
    lines = ["[mine]", *(f"{key} = {json.dumps(value)}" for key, value in keys.items()), "[mine.factors]"]
    lines += [f"{name} = {{ {fields} }}" for name, fields in (FACTORS | (factors or {})).items()]
    path = folder / "catalog.toml"
    path.write_text("\n".join(lines), encoding="utf-8")
    return path


def open_mine(folder, factors=None, **keys):
    return open_source("mine", catalog=write_catalog(folder, factors, **keys))


def panels(source, cells=None):
    cells = np.arange(source.space.cell_count) if cells is None else np.asarray(cells)
    result = np.concatenate(list(source.read(cells)))
    assert result.dtype == np.uint8
    assert result.shape == (len(cells), *source.panel_shape)
    return result


def refusal(folder, factors=None, **keys):
    """The message with which opening and reading `mine` fails."""
    with pytest.raises(UserError) as caught:
        panels(open_mine(folder, factors, **keys))
    return str(caught.value)
