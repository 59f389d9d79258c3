"""Damaged files give a UserError or panels, and never a crash. Where the format has a checksum, the right panels."""

import h5py
import numpy as np
import pytest

from rpmgen.errors import UserError
from rpmgen.sources import open_source
from rpmgen.sources.readers import hdf5
from tests.sources.helpers import CLASSES, IMAGES, panels, write_catalog
from tests.sources.test_folder import FOLDER, picture, write_folder

ROUNDS = 60


def mutations(content):
    random = np.random.default_rng(0)
    for turn in range(ROUNDS):
        changed = bytearray(content)
        # Headers and indexes lie at the ends.
        place = int(random.integers(*[(0, len(content)), (0, 150), (-150, 0)][turn % 3])) % len(content)
        kind = random.integers(8)
        if kind == 0:
            del changed[place:]
        elif kind == 1:
            del changed[place]
        elif kind == 2:
            changed[place : place + 4] = b"\xff\xff\xff\x7f"
        else:
            changed[place] ^= 1 << int(random.integers(8))
        yield changed


def write_files(folder):
    np.save(folder / "a.npy", IMAGES)
    np.savez(folder / "stored.npz", images=IMAGES, labels=CLASSES)
    np.savez_compressed(folder / "deflated.npz", images=IMAGES, labels=CLASSES)
    with h5py.File(folder / "a.h5", "w") as file:
        file.create_dataset("images", data=IMAGES, chunks=(24, 4, 4, 3), compression="gzip")
        file["labels"] = CLASSES
    write_folder(folder, IMAGES)


@pytest.mark.parametrize("target", ["a.npy", "stored.npz", "deflated.npz", "a.h5", "image", "csv", "catalog"])
def test_damage_never_crashes_a_reader(tmp_path, monkeypatch, target):
    monkeypatch.setattr(hdf5, "PIECE_BYTES", 1000)
    write_files(tmp_path)
    keys = {"file": target} | ({} if target == "a.npy" else {"images": "images", "labels": "labels"})
    catalog = write_catalog(tmp_path, **(keys if "." in target else FOLDER))
    others = {"image": picture(tmp_path, 3), "csv": tmp_path / "pictures" / "labels.csv", "catalog": catalog}
    path, refused = others.get(target, tmp_path / target), 0
    for content in mutations(path.read_bytes()):
        path.write_bytes(content)
        try:
            read = panels(open_source("mine", catalog=catalog))
        except UserError:
            refused += 1
        else:
            assert not target.endswith(".npz") or np.array_equal(read, IMAGES)
    assert refused > ROUNDS // 5
