import io
import zipfile

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib import format as npy

from rpmgen.sources.readers import hdf5, npz
from rpmgen.sources.readers.formats import open_array
from tests.sources.helpers import IMAGES, open_mine, panels, refusal

FILTERS = [
    {},
    {"compression": "gzip"},
    {"compression": "gzip", "shuffle": True, "fletcher32": True},
    {"compression": "lzf"},
]


def save_hdf5(file, values, **options):
    with h5py.File(file, "w") as opened:
        opened.create_dataset("group/images", data=values, **options)


def save_fortran(file, values):
    np.savez_compressed(file, np.asfortranarray(values))


SAVERS = [np.save, np.savez, np.savez_compressed, save_fortran, save_hdf5]


def saved(folder, save, values, **options):
    with (folder / "images").open("w+b") as file:
        save(file, values, **options)
    return folder / "images"


@st.composite
def arrays_and_rows(draw):
    shape = draw(st.tuples(st.integers(1, 30), st.integers(1, 9), st.integers(1, 9), st.sampled_from([1, 3])))
    values = np.random.default_rng(0).integers(200, size=shape).astype(draw(st.sampled_from(["u1", ">u2", "<f4"])))
    return values, np.array(sorted(draw(st.sets(st.integers(0, len(values) - 1), min_size=1))))


@given(arrays_and_rows(), st.sampled_from(SAVERS), st.sampled_from([8, 100, 2**20]))
def test_any_rows_of_any_layout(tmp_path_factory, case, save, block_bytes):
    values, rows = case
    array = open_array(saved(tmp_path_factory.mktemp("array"), save, values), None, "images")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(npz, "BLOCK_BYTES", block_bytes)
        array.check()
        assert np.array_equal(np.concatenate(list(array.read(rows))), values[rows])


@given(arrays_and_rows(), st.sampled_from(FILTERS), st.sampled_from([1, 500, 2**22]), st.data())
def test_any_rows_of_any_hdf5_chunks(tmp_path_factory, case, filters, memory, data):
    values, rows = case
    chunks = tuple(data.draw(st.integers(-(-size // 3), size)) for size in values.shape)
    path = saved(tmp_path_factory.mktemp("array"), save_hdf5, values, chunks=chunks, **filters)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hdf5, "PIECE_BYTES", memory)
        patch.setattr(hdf5, "KEPT_BYTES", 1000)
        assert np.array_equal(np.concatenate(list(open_array(path, None, "images").read(rows))), values[rows])


@pytest.mark.parametrize("save", SAVERS)
def test_cells_come_in_the_order_asked_for(tmp_path, save):
    saved(tmp_path, save, IMAGES)
    cells = [23, 0, 7, 7, 8, 2]
    assert np.array_equal(panels(open_mine(tmp_path, file="images"), cells), IMAGES[cells])


@pytest.mark.parametrize(
    ("stored", "keys", "expected"),
    [
        (IMAGES[..., 0], {}, IMAGES[..., :1]),
        (IMAGES.transpose(0, 3, 1, 2).copy(), {}, IMAGES),
        (IMAGES.astype(np.int64), {}, IMAGES),
        (IMAGES.astype(np.float32), {}, IMAGES),
        ((IMAGES / 255).astype(np.float16), {"pixel_max": 1}, IMAGES),
        (IMAGES.astype(">u2") * 257, {"pixel_max": 65535}, IMAGES),
        (IMAGES // 128, {"pixel_max": 1}, IMAGES // 128 * 255),
        (IMAGES // 128, {"pixel_max": 255}, IMAGES // 128),
        (IMAGES / 127.5 - 1, {"pixel_min": -1, "pixel_max": 1}, IMAGES),
        (IMAGES / 255 * 1.0000001, {"pixel_max": 1}, IMAGES),
        (np.concatenate([IMAGES[:23] // 64, IMAGES[23:]]), {}, [*IMAGES[:23] // 64, IMAGES[23]]),
        (IMAGES > 127, {}, IMAGES // 128 * 255),
    ],
)
def test_white_becomes_255(tmp_path, stored, keys, expected):
    np.save(tmp_path / "a.npy", stored)
    assert np.array_equal(panels(open_mine(tmp_path, file="a.npy", **keys)), expected)


def with_last(images, value):
    images = images.copy()
    images[-1, 0, 0] = value
    return images


@pytest.mark.parametrize(
    ("stored", "keys", "message"),
    [
        (IMAGES // 128, {}, "Add `pixel_max = 1`"),
        (IMAGES / 255, {}, "Add `pixel_max = 1`"),
        (IMAGES / 255 * 1.0000001, {}, "Add `pixel_max = 1`"),
        (IMAGES / 255 * 1.3, {}, "run from 0 to 1.3, but white is taken to be 255"),
        (IMAGES / 255 * 1.4 - 0.1, {}, "run from -0.1 to 1.3"),
        (IMAGES // 16, {}, "Add `pixel_max = 15`"),
        (IMAGES * 0, {}, "all blank"),
        (with_last(IMAGES // 128, 2), {"pixel_max": 1}, "pixels from 0 to 2, but black is taken to be 0 and white 1"),
        (IMAGES.astype(int) * 257, {}, "Set `pixel_max`"),
        (IMAGES / 127.5 - 1, {"pixel_max": 1}, "`pixel_min`"),
        (with_last(IMAGES / 255, np.nan), {"pixel_max": 1}, "non-finite"),
        (IMAGES[:20], {}, "has 20 images, but the factors of 'mine' (shape 2 x hue 3 x x 4) make 24"),
        (IMAGES.reshape(24, -1), {}, "(images, height, width)"),
        (np.uint8(3), {}, "(images, height, width)"),
        (np.zeros((24, 1, 5000), np.uint8), {}, "1 to 2048 pixels"),
        (IMAGES.astype(str), {}, "Save them as numbers"),
        (IMAGES, {"images": "imgs"}, "Unknown array 'imgs'"),
    ],
)
def test_unusable_images_are_explained(tmp_path, stored, keys, message):
    np.savez(tmp_path / "a.npz", stored)
    assert message in refusal(tmp_path, file="a.npz", **keys)


def test_several_arrays_need_a_name(tmp_path):
    np.savez(tmp_path / "a.npz", first=IMAGES, second=IMAGES)
    assert "one of: first, second" in refusal(tmp_path, file="a.npz")


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"", "empty"), (b"\n<html>", "web page"), (b"version https://git-lfs.", "LFS"), (b"\x80\x04", "never loaded")],
)
def test_other_files_are_named_for_what_they_are(tmp_path, content, message):
    (tmp_path / "a.npz").write_bytes(content)
    assert message in refusal(tmp_path, file="a.npz")


@pytest.mark.parametrize("save", SAVERS)
def test_a_truncated_file_is_refused(tmp_path, save):
    path = saved(tmp_path, save, IMAGES)
    path.write_bytes(path.read_bytes()[:-100])
    assert "damaged or cut short" in refusal(tmp_path, file="images")


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_flipped_pixel_fails_the_zips_own_checksum(tmp_path, save):
    path = saved(tmp_path, save, np.random.default_rng(0).integers(0, 256, (24, 64, 64), np.uint8))
    content = bytearray(path.read_bytes())
    content[-1000] ^= 1
    path.write_bytes(content)
    assert "damaged" in refusal(tmp_path, file="images")


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_no_pickle_is_ever_loaded(tmp_path):
    np.savez(tmp_path / "a.npz", images=IMAGES, metadata=np.array([Trap(tmp_path / "sprung")]))
    assert np.array_equal(panels(open_mine(tmp_path, file="a.npz", images="images")), IMAGES)
    assert "never loaded" in refusal(tmp_path, file="a.npz", images="metadata")
    assert "never loaded" in refusal(tmp_path, file="a.npz", images="images", labels="metadata")
    assert not (tmp_path / "sprung").exists()


def test_an_array_far_larger_than_its_file_is_refused_unread(tmp_path):
    shape, header = (10**8, 1024, 1024), io.BytesIO()
    npy.write_array_header_1_0(header, {"descr": "|u1", "fortran_order": False, "shape": shape})
    (tmp_path / "a.npy").write_bytes(header.getvalue())
    with zipfile.ZipFile(tmp_path / "a.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("images.npy", header.getvalue())
        archive.getinfo("images.npy").file_size = 2**60
    for name, chunks in (("plain.h5", None), ("chunked.h5", True)):
        save_hdf5(tmp_path / name, None, shape=shape, dtype="u1", chunks=chunks)
    for name in ("a.npy", "a.npz", "plain.h5", "chunked.h5"):
        assert "more than the file holds" in refusal(tmp_path, file=name)


def test_hdf5_that_would_read_as_zeros_is_refused(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("unfinished", IMAGES.shape, "u1", chunks=(4, 5, 7, 3))[:20] = IMAGES[:20]
        file.create_virtual_dataset("virtual", h5py.VirtualLayout(IMAGES.shape, "u1"))
        file.create_dataset("exotic", IMAGES.shape, "u1", compression=32999, allow_unknown_filter=True)
    assert "more than the file holds" in refusal(tmp_path, file="a.h5", images="unfinished")
    assert "points to other files" in refusal(tmp_path, file="a.h5", images="/virtual")
    assert "needs HDF5 filter 32999" in refusal(tmp_path, file="a.h5", images="exotic")
