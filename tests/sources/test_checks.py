import hashlib
import os

import numpy as np
import pytest

from rpmgen.errors import UserError
from rpmgen.sources import open_source
from rpmgen.sources.downloads import cache
from tests.sources.helpers import IMAGES, SIZES, open_mine, panels, refusal, write_catalog


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def test_garbled_pixels_are_refused_where_a_hash_is_known(tmp_path):
    good, garbled = tmp_path / "good.npy", tmp_path / "garbled.npy"
    np.save(good, IMAGES)
    np.save(garbled, IMAGES[::-1])
    catalog = write_catalog(tmp_path, file="good.npy", sha256=sha256(good).upper())
    assert open_source("mine", catalog=catalog).provenance.status == "verified"
    with pytest.raises(UserError, match=f"garbled.npy.*{sha256(garbled)}, not {sha256(good)}"):
        open_source("mine", catalog=catalog, file=garbled)
    with pytest.raises(UserError, match="not 19,318,135"):
        open_source("modified-dsprites", file=garbled)
    twin = open_mine(tmp_path, file="garbled.npy", sha256=sha256(good), bytes=1, other_sha256=[sha256(garbled)])
    assert twin.provenance.status == "verified"


def test_otherwise_the_hash_is_recorded_as_unverified(tmp_path):
    np.save(tmp_path / "a.npy", IMAGES)
    provenance = open_mine(tmp_path, file="a.npy").provenance
    assert (provenance.status, provenance.sha256) == ("unverified", sha256(tmp_path / "a.npy"))
    assert tmp_path.name not in repr(provenance)


def test_a_hash_is_remembered_until_the_file_changes(tmp_path, monkeypatch, capsys, data_dir):
    monkeypatch.setattr(cache, "WORTH_REMEMBERING_SECONDS", 0)
    path = tmp_path / "a.npy"
    np.save(path, IMAGES)
    before = path.stat()

    def is_hashed():
        assert open_mine(tmp_path, file="a.npy").provenance.sha256 == sha256(path)
        return "Hashing" in capsys.readouterr().err

    assert [is_hashed(), is_hashed()] == [True, False]
    for note in (data_dir / "checked").iterdir():
        note.write_bytes(b"x" + note.read_bytes()[1:])
    assert is_hashed()
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        np.save(path, ~IMAGES)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert is_hashed()


def test_the_smaller_mpi3d_of_2019_is_not_mislabelled(tmp_path):
    np.savez_compressed(tmp_path / "old.npz", images=np.zeros((460_800, 1, 1, 3), np.uint8))
    with pytest.raises(UserError, match=r"has 460,800 images.*make 1,036,800"):
        open_source("mpi3d-toy", file=tmp_path / "old.npz")


def save_with_twins(folder, shapes):
    """For these shapes, x = 3 looks like x = 1."""
    images = IMAGES.reshape(*SIZES, *IMAGES.shape[1:]).copy()
    images[shapes, :, 3] = images[shapes, :, 1]
    np.savez_compressed(folder / "a.npz", images.reshape(IMAGES.shape))


def test_two_rule_values_with_one_picture_are_caught(tmp_path):
    save_with_twins(tmp_path, [0, 1])
    assert "values 1 and 3 of 'x' give identical pictures" in refusal(tmp_path, file="a.npz")
    for fix in ("size = 4, rule = false", "size = 4, keep = [0, 1, 2]"):
        assert len(panels(open_mine(tmp_path, {"x": fix}, file="a.npz"))) == 24
