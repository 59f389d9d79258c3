"""MATLAB files, arrays with an axis for each factor, and label arrays that hold more than the factors."""

import h5py
import numpy as np
import pytest
from scipy.io import savemat

from rpmgen.sources.readers import hdf5
from tests.sources.helpers import CLASSES, IMAGES, SHUFFLE, SIZES, open_mine, panels, refusal
from tests.sources.test_readers import SAVERS, saved

BY_FACTOR = IMAGES.reshape(*SIZES, *IMAGES.shape[1:])
NPZ = {"file": "a.npz", "images": "images"}


def save_version5(path, **arrays):
    savemat(path, arrays, do_compression=True)


def save_version73(path, **arrays):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, values in arrays.items():
            file[name] = values.T
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")


@pytest.mark.parametrize("save", SAVERS)
@pytest.mark.parametrize("memory", [1, 1000, 10**6])
def test_an_axis_for_each_factor(tmp_path, monkeypatch, save, memory):
    monkeypatch.setattr(hdf5, "KEPT_BYTES", memory)
    saved(tmp_path, save, BY_FACTOR)
    cells = [23, 0, 7, 8, 13]
    assert np.array_equal(panels(open_mine(tmp_path, file="images"), cells), IMAGES[cells])


def test_axes_in_another_order_than_the_factors_are_refused(tmp_path):
    np.save(tmp_path / "a.npy", BY_FACTOR.swapaxes(0, 1))
    message = refusal(tmp_path, file="a.npy")
    assert "have the shape (3, 2, 4, 5, 7, 3)" in message
    assert "the shape starts (2, 3, 4)" in message


@pytest.mark.parametrize("save", [save_version5, save_version73])
@pytest.mark.parametrize(
    "stored",
    [IMAGES, IMAGES.astype(float), np.moveaxis(IMAGES, 0, -1), BY_FACTOR, BY_FACTOR.transpose(3, 4, 5, 0, 1, 2)],
)
def test_a_mat_file_may_have_its_images_first_or_last(tmp_path, save, stored):
    save(tmp_path / "a.mat", X=stored)
    assert np.array_equal(panels(open_mine(tmp_path, file="a.mat")), IMAGES)


@pytest.mark.parametrize("save", [save_version5, save_version73])
def test_a_mat_files_labels_may_be_rows_or_columns_that_count_from_one(tmp_path, save):
    for labels in (CLASSES[SHUFFLE] + 1, CLASSES[SHUFFLE].T + 1):
        save(tmp_path / "a.mat", X=np.moveaxis(IMAGES[SHUFFLE, ..., 0], 0, -1), y=labels)
        assert np.array_equal(panels(open_mine(tmp_path, file="a.mat", images="X", labels="y")), IMAGES[..., :1])


@pytest.mark.parametrize(
    ("stored", "message"),
    [(np.zeros((24, 9, 24)), "by its first axis or by its last"), ({"pixels": IMAGES}, "no numeric array")],
)
def test_a_doubtful_mat_file_is_explained(tmp_path, stored, message):
    save_version5(tmp_path / "a.mat", X=stored)
    assert message in refusal(tmp_path, file="a.mat")


def test_a_mat_file_that_is_cut_short_is_refused(tmp_path):
    save_version5(tmp_path / "a.mat", X=IMAGES)
    (tmp_path / "a.mat").write_bytes((tmp_path / "a.mat").read_bytes()[:-100])
    assert "damaged or cut short" in refusal(tmp_path, file="a.mat")


@pytest.mark.parametrize(("mode", "locking"), [("r", None), ("a", None), ("r", False)])
def test_an_hdf5_file_that_the_caller_has_open_is_read(tmp_path, mode, locking):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("images", data=IMAGES, compression="gzip")
    with h5py.File(tmp_path / "a.h5", mode, locking=locking):
        assert np.array_equal(panels(open_mine(tmp_path, file="a.h5")), IMAGES)


def test_columns_that_are_no_factor_vary_freely(tmp_path):
    labels = np.insert(CLASSES.astype(float), 1, np.random.default_rng(0).random(24), axis=1)
    np.savez(tmp_path / "a.npz", images=IMAGES[SHUFFLE], labels=labels[SHUFFLE])
    assert np.array_equal(panels(open_mine(tmp_path, **NPZ, labels="labels")), IMAGES)
    source = open_mine(tmp_path, {"hue": "size = 1"}, **NPZ, labels="labels")
    assert np.bincount(source.cells).tolist() == [3] * 8


def test_two_columns_that_could_be_one_factor_need_its_column(tmp_path):
    np.savez(tmp_path / "a.npz", images=IMAGES, labels=np.insert(CLASSES, 0, SHUFFLE % 2, axis=1))
    assert "(column 0 has 2, column 1 has 2, " in refusal(tmp_path, **NPZ, labels="labels")
    assert "has columns 0 to 3" in refusal(tmp_path, {"shape": "size = 2, column = 4"}, **NPZ, labels="labels")
    assert np.array_equal(
        panels(open_mine(tmp_path, {"shape": "size = 2, column = 1"}, **NPZ, labels="labels")), IMAGES
    )


def test_unused_labels_that_contradict_the_order_are_refused(tmp_path):
    np.savez(tmp_path / "a.npz", images=IMAGES[SHUFFLE], latents=CLASSES[SHUFFLE])
    assert 'Add `labels = "latents"`' in refusal(tmp_path, **NPZ)
    save_version73(tmp_path / "a.mat", images=IMAGES[SHUFFLE], y=CLASSES[SHUFFLE].T)
    assert 'Add `labels = "y"`' in refusal(tmp_path, **NPZ | {"file": "a.mat"})


def test_other_unused_arrays_are_named_unless_one_confirms_the_order(tmp_path, caplog):
    np.savez(tmp_path / "a.npz", images=IMAGES, index=SHUFFLE, classes=CLASSES)
    open_mine(tmp_path, **NPZ)
    assert not caplog.text
    np.savez(tmp_path / "a.npz", images=IMAGES, labels=CLASSES[:, ::-1], hue=CLASSES[SHUFFLE, 1], version=[2])
    open_mine(tmp_path, **NPZ)
    assert "in 'labels', 'hue', which the catalog does not use" in caplog.text
