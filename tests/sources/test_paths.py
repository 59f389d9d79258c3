"""Folders whose paths give the factors, and `resize`."""

import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from rpmgen.build import build_store
from rpmgen.grid.spec import GridSpec
from rpmgen.images import Decoder
from rpmgen.sources.readers import image_files
from tests.sources.helpers import CLASSES, IMAGES, open_mine, panels, refusal, write_catalog

PATTERN = {"file": "pictures", "pattern": r"(?P<shape>\w+)/hue(?P<hue>\d)_(?P<x>\d+)_(?P<take>\w+)\."}
SHAPES = ("disc", "étoile")


def path_of(folder, cell, take="a", suffix=".png"):
    shape, hue, x = CLASSES[cell]
    path = folder / "pictures" / SHAPES[shape] / f"hue{hue}_{5 * x}_{take}{suffix}"
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def write_tree(folder, images=IMAGES):
    for cell, image in enumerate(images):
        Image.fromarray(image).save(path_of(folder, cell))
    return folder


def test_paths_give_the_factors_whatever_else_lies_in_the_folder(tmp_path, caplog):
    root = write_tree(tmp_path) / "pictures"
    path_of(tmp_path, 3).rename(path_of(tmp_path, 3, suffix=".PNG"))
    for name in ("disc/._hue0_0_a.png", "disc/Thumbs.db", "__MACOSX/disc/hue0_0_a.png", ".trash/disc/hue0_0_a.png"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("no picture")
    (root / "étoile").rename(tmp_path / "elsewhere")
    (root / "e\N{COMBINING ACUTE ACCENT}toile").symlink_to(tmp_path / "elsewhere")
    (root / "disc" / "loop").symlink_to(root)
    source = open_mine(tmp_path, **PATTERN)
    assert np.array_equal(panels(source), IMAGES)
    assert source.space.factors[0].value_names == SHAPES
    assert not caplog.text


def test_images_that_are_left_out_are_named(tmp_path, caplog):
    write_tree(tmp_path)
    Image.fromarray(IMAGES[0]).save(tmp_path / "pictures" / "overview.png")
    path_of(tmp_path, 0, "b", ".HEIC").touch()
    assert open_mine(tmp_path, **PATTERN).picture_count == 24
    assert "does not match: overview.png" in caplog.text
    assert "hue0_0_b.HEIC" in caplog.text


def test_a_combination_may_have_several_pictures_or_none(tmp_path, monkeypatch):
    monkeypatch.setattr(image_files, "MAX_PART_ROWS", 5)
    greys = IMAGES[..., :1].repeat(3, axis=3)
    write_tree(tmp_path, greys)
    path_of(tmp_path, 7).unlink()
    Image.fromarray(IMAGES[0]).save(path_of(tmp_path, 20, "b"))
    source = open_mine(tmp_path, **PATTERN)
    assert source.cells.tolist() == [*range(7), *range(8, 21), *range(20, 24)]
    assert np.array_equal(panels(source, [23, 20, 0, 7]), [greys[23], IMAGES[0], greys[0], greys[8]])
    assert source.picture_name(20) == "étoile/hue2_0_b.png (shape=1, hue=2, x=0)"


def test_a_table_gives_the_factors_that_the_paths_lack(tmp_path):
    write_tree(tmp_path)
    names = [path_of(tmp_path, cell).relative_to(tmp_path / "pictures") for cell in range(24)]
    rows = [f"{name},{cell * 0.37},{CLASSES[cell, 2]}" for cell, name in enumerate(names)]
    (tmp_path / "x.csv").write_text("\n".join(["file,exposure,x", *rows]), "utf-8")
    keys = PATTERN | {"pattern": r"(?P<shape>\w+)/hue(?P<hue>\d)", "labels": "x.csv", "images": "file"}
    assert np.array_equal(panels(open_mine(tmp_path, **keys)), IMAGES)


def test_a_csv_of_absolute_paths_builds(tmp_path):
    write_tree(tmp_path)
    rows = [f"{path_of(tmp_path, cell)},{shape},{hue},{x}" for cell, (shape, hue, x) in enumerate(CLASSES)]
    (tmp_path / "all.csv").write_text("\n".join(["file,shape,hue,x", *rows]), "utf-8")
    catalog = write_catalog(tmp_path, file="pictures", labels="all.csv", images="file")
    store = build_store(GridSpec("mine", train=4, val=0, test=0), tmp_path / "a.zarr", catalog=catalog, workers=1)
    assert np.array_equal(store.read("grid/panels").reshape(IMAGES.shape), IMAGES)


def test_factors_in_another_order_keep_the_strides_of_the_file(tmp_path):
    write_tree(tmp_path)
    swapped = PATTERN | {"pattern": r"(?P<shape>\w+)/hue(?P<x>\d)_(?P<hue>\d+)"}
    source = open_mine(tmp_path, {"hue": "size = 4", "x": "size = 3"}, **swapped)
    assert [factor.file_stride for factor in source.space.factors] == [12, 1, 4]
    rows = [f"{path_of(tmp_path, cell)},{x},{shape},{hue}" for cell, (shape, hue, x) in enumerate(CLASSES)]
    (tmp_path / "all.csv").write_text("\n".join(["file,x,shape,hue", *rows]), "utf-8")
    source = open_mine(tmp_path, file="pictures", labels="all.csv", images="file")
    assert [factor.file_stride for factor in source.space.factors] == [3, 1, 6]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"pattern": "(?P<shape>"}, "`pattern` is no regular expression"),
        ({"pattern": r"(?P<shape>\w+)/hue(?P<hue>\d)"}, "no group for 'x'"),
        ({"pattern": "(?P<shape>a)(?P<hue>b)(?P<x>c)"}, "matches none of the paths"),
        ({"pattern": r"(?P<shape>disc)?/hue(?P<hue>\d)_(?P<x>\d+)"}, "finds no 'shape' in the path étoile/hue0_0_a"),
        ({"pattern": r"(?P<shape>\w+)/hue(?P<hue>\d)_(?P<x>\d)"}, "has 3 values (0, 1, 5)"),
        ({"file": "pictures/disc/hue0_0_a.png"}, "is for a folder of images"),
        ({"resize": 0}, "`resize` must be a side or [height, width]"),
        ({"resize": [8, 8, 3]}, "`resize` must be a side or [height, width]"),
        ({"resize": 10**6}, "1 to 2048 pixels"),
    ],
)
def test_a_wrong_pattern_or_size_is_explained(tmp_path, keys, message):
    assert message in refusal(write_tree(tmp_path), **PATTERN | keys)


def bilinear(image, height, width):
    return np.asarray(Image.fromarray(image).resize((width, height), Image.Resampling.BILINEAR))


def test_resize_admits_mixed_sizes_and_serves_arrays_too(tmp_path):
    images = [*IMAGES[:23], IMAGES[23].repeat(500, axis=1)]
    write_tree(tmp_path, images)
    assert "Set `resize`" in refusal(tmp_path, **PATTERN)
    source = open_mine(tmp_path, **PATTERN, resize=[4, 6])
    assert np.array_equal(panels(source), [bilinear(image, 4, 6) for image in images])
    assert source.provenance.resize == (4, 6)
    np.save(tmp_path / "a.npy", IMAGES[..., 0])
    resized = panels(open_mine(tmp_path, file="a.npy", resize=9))
    assert np.array_equal(resized[..., 0], [bilinear(image[..., 0], 9, 9) for image in IMAGES])


def jpeg(pixels, **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", **options)
    return file.getvalue()


@given(
    shape=st.tuples(st.integers(1, 150), st.integers(1, 150)),
    size=st.sampled_from([None, (1, 2), (8, 8), (16, 30)]),
    grey=st.booleans(),
    options=st.sampled_from([{}, {"subsampling": 0}, {"progressive": True}]),
)
def test_a_jpeg_has_the_same_pixels_with_exif_and_without(tmp_path_factory, shape, size, grey, options):
    pixels = bilinear(IMAGES[0, ..., 0] if grey else IMAGES[0], *shape)
    exif = Image.Exif()
    exif[0x0112] = 1
    plain, tagged = (Decoder(size).decode("a.jpg", jpeg(pixels, **options, **more)) for more in ({}, {"exif": exif}))
    assert np.array_equal(*np.broadcast_arrays(plain, tagged))
    if size is None:
        assert np.array_equal(
            *np.broadcast_arrays(plain, np.atleast_3d(Image.open(io.BytesIO(jpeg(pixels, **options)))))
        )


def test_a_phone_photo_is_turned_upright_before_it_is_resized():
    upright = bilinear(IMAGES[0], 320, 96)
    exif = Image.Exif()
    exif[0x0112] = 6
    turned = Decoder((40, 12)).decode("a.jpg", jpeg(np.rot90(upright), exif=exif, quality=95, subsampling=0))
    assert np.abs(turned.astype(int) - bilinear(upright, 40, 12)).mean() < 6


@pytest.mark.parametrize("keys", [{}, {"resize": 4}])
def test_a_jpeg_that_is_cut_short_is_named(tmp_path, keys):
    write_tree(tmp_path)
    path_of(tmp_path, 9, "b", ".jpg").write_bytes(jpeg(IMAGES[9], quality=100)[:-30])
    assert "hue2_5_b.jpg is damaged or cut short" in refusal(tmp_path, **PATTERN, **keys)


@pytest.mark.parametrize("bits", [10, 12, 14])
def test_fewer_bits_in_a_16_bit_png_need_their_white(tmp_path, bits):
    white = 2**bits - 1
    write_tree(tmp_path, np.rint(IMAGES[..., 0] / 255 * white).astype(np.uint16))
    message = refusal(tmp_path, **PATTERN)
    assert f"run from 0 to {white}, but white is taken to be 65535" in message
    assert f"`pixel_max = {white}`" in message
    assert np.array_equal(panels(open_mine(tmp_path, **PATTERN, pixel_max=white)), IMAGES[..., :1])
