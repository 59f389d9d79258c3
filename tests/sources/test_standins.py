"""Each published layout, through a real build."""

import numpy as np
import pytest
import zarr

from benchmarks.standins import FILES, SMALL, decode, draw, write_standins
from rpmgen.sources.readers import hdf5

COUNTS = ["--train", 300, "--val", 0, "--test", 0, "--workers", 1]


@pytest.fixture(scope="module")
def catalog(tmp_path_factory):
    return write_standins(tmp_path_factory.mktemp("standins"), small=True)


@pytest.mark.parametrize("name", FILES)
def test_every_panel_carries_its_label(rpmgen, catalog, tmp_path, monkeypatch, name):
    monkeypatch.setattr(hdf5, "PIECE_BYTES", 2**20)  # Small slabs then take the path of Shapes3D's large ones.
    rpmgen("build", name, "--catalog", catalog, "--out", tmp_path / "a.zarr", *COUNTS)
    store = zarr.open_group(tmp_path / "a.zarr", mode="r")
    assert np.array_equal(decode(store["panels"][:], SMALL[name]), store["factors"][:])
    grid = store["grid/panels"][:]
    drawn = draw(np.arange(np.prod(SMALL[name])), SMALL[name], grid.shape[3])
    assert np.array_equal(grid, drawn * 255 if name == "dsprites" else drawn)
    assert store.attrs["source"]["status"] == "unverified"


def test_stored_and_deflated_files_give_one_store(rpmgen, catalog, tmp_path):
    hashes = set()
    for name in ("mpi3d-toy", "mpi3d-real"):
        rpmgen("build", name, "--catalog", catalog, "--out", tmp_path / name, "--no-grid", *COUNTS)
        hashes.add(zarr.open_group(tmp_path / name, mode="r").attrs["content_hash"])
    assert len(hashes) == 1


def test_modified_dsprites_is_derived_from_dsprites(rpmgen, catalog, tmp_path):
    rpmgen("build", "modified-dsprites", "--catalog", catalog, "--out", tmp_path / "a.zarr", "--no-grid", *COUNTS)
    store = zarr.open_group(tmp_path / "a.zarr", mode="r")
    panels, factors = store["panels"][:], store["factors"][:]
    assert np.array_equal(panels[:, -1, -1, 0], np.take([0, 64, 128, 191, 255], factors[:, 0]))
    assert np.array_equal(panels[:, 0, 0, 2], np.take([93, 92, 152, 201, 229, 191], factors[:, 1]))
    coloured = panels[..., :1] != panels[..., 1:2]
    assert np.array_equal(decode(coloured * np.uint8(255), SMALL["dsprites"]), factors[:, 2:])
