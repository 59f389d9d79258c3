import hashlib
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rpmgen.errors import UserError
from rpmgen.sources import open_source
from rpmgen.sources.synthetic.sprites import outline
from rpmgen.workers import Workers
from tests.sources.helpers import IMAGES, SAMPLE, needs_sample, panels, write_catalog

GREYS = [0, 64, 128, 191, 255]
COLOURS = [(232, 150, 93), (162, 177, 92), (96, 186, 152), (101, 180, 201), (178, 159, 229), (232, 141, 191)]


def tinted(masks, tints):
    backgrounds, colours = np.divmod(tints, 6)
    return np.where(masks, np.array(COLOURS)[colours, None, None], np.array(GREYS)[backgrounds, None, None, None])


@needs_sample
def test_sprites_are_close_to_the_published_images():
    with np.load(SAMPLE / "dsprites_downsampled.npz") as sample:
        real, cells = sample["imgs"][..., None] * np.uint8(255), sample["original_dataset_indices"]
    assert np.array_equal(panels(open_source("dsprites-sample", catalog=SAMPLE / "catalog.toml")), real)
    for drawn, published in zip(np.split(panels(open_source("sprites"), cells), 3), np.split(real, 3), strict=True):
        assert np.count_nonzero(drawn != published) / len(drawn) <= 0.15


def test_sprites_have_the_areas_centres_and_tilts_of_the_published_images():
    table = np.loadtxt(Path(__file__).with_name("dsprites_measurements.csv"), delimiter=",", skiprows=2)
    source = open_source("sprites")
    drawn = panels(source, source.space.cells(table[:, :5].astype(int)))
    for image, published in zip(drawn, table[:, 5:], strict=True):
        rows, columns = np.nonzero(image[..., 0])
        spread = np.cov(columns, rows, bias=True)
        assert len(rows) == pytest.approx(published[0], abs=2)
        assert [columns.mean(), rows.mean()] == pytest.approx(published[1:3], abs=0.1)
        assert [spread[0, 0], spread[1, 1], spread[0, 1]] == pytest.approx(published[3:], abs=0.4)


@given(st.tuples(*(st.integers(0, size - 1) for size in (3, 6, 40, 32, 32))))
def test_a_pixel_is_on_when_its_centre_is_inside_the_outline(values):
    shape, scale, orientation, x, y = values
    dy, dx = np.indices((64, 64)) + 0.5 - 16 - 32 * np.array([y, x])[:, None, None] / 31
    points = (dx + 1j * dy) * np.exp(2j * np.pi * orientation / 39) / (0.5 + 0.1 * scale)
    near = np.abs(points) < 14
    rays = np.array([1, 1j]) @ outline(shape) - points[near, None]
    inside = np.zeros((64, 64), bool)
    inside[near] = np.abs(np.angle(np.roll(rays, 1, axis=1) / rays).sum(axis=1)) > np.pi
    source = open_source("sprites")
    assert np.array_equal(panels(source, source.space.cells(np.array([values])))[0, ..., 0], inside * 255)


def test_sprites_never_change():
    drawn = panels(open_source("sprites"), np.arange(0, 737_280, 331))
    assert hashlib.sha256(drawn).hexdigest()[:16] == "2a22c94f7f9ec220"


def test_modified_sprites_are_sprites_in_colour():
    cells = np.random.default_rng(0).integers(30 * 737_280, size=400)
    source = pickle.loads(pickle.dumps(open_source("modified-sprites")))
    masks = panels(open_source("sprites"), cells % 737_280)
    assert np.array_equal(panels(source, cells), tinted(masks, cells // 737_280))


def open_tinted(folder, images):
    np.savez_compressed(folder / "a.npz", images)
    catalog = write_catalog(folder, file="a.npz")
    catalog.write_text(catalog.read_text() + '\n[tinted]\ntints = "mine"')
    return open_source("tinted", catalog=catalog)


def test_any_black_and_white_dataset_can_be_tinted(tmp_path):
    masks, cells = IMAGES[..., :1] > 127, np.random.default_rng(0).permutation(30 * 24)
    source = open_tinted(tmp_path, masks)
    expected = tinted(masks[cells % 24], cells // 24)
    assert np.array_equal(panels(source, cells), expected)
    prepared = source.prepared(tmp_path, Workers())
    (tmp_path / "a.npz").unlink()
    assert not prepared.sequential
    assert np.array_equal(panels(prepared, cells), expected)


@pytest.mark.parametrize("images", [IMAGES, IMAGES[..., 0]])
def test_other_datasets_cannot_be_tinted(tmp_path, images):
    with pytest.raises(UserError, match="not pure black and white"):
        open_tinted(tmp_path, images).prepared(tmp_path, Workers())
