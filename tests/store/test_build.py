import errno
import json
import signal

import numpy as np
import pytest
import zarr

from rpmgen.build import build_store
from rpmgen.grid.spec import GridSpec
from rpmgen.store.reader import Store
from rpmgen.store.writer import ArrayWriter
from tests.processes import finish, start, wait_until
from tests.toy import TOY_FACTORS, toy_pictures


def test_plain_zarr_finds_the_documented_layout(store):
    root = zarr.open_group(store.path, mode="r")
    assert root.attrs["format_version"] == 1
    assert dict(zip(root.attrs["factor_names"], root.attrs["factor_sizes"], strict=True)) == TOY_FACTORS
    assert root.attrs["rule_factors"] == ["shape", "scale", "x", "y"]
    assert root.attrs["relations"][:2] == ["none", "constant"]
    assert set(root["splits"]) == {"train", "val", "test", "test_fair"}
    for _, array in root.members(max_depth=None):
        if isinstance(array, zarr.Array):
            assert array.shards is not None
            assert all(array.metadata.dimension_names)
    np.testing.assert_array_equal(root["panels"][:], toy_pictures(root["factors"][:]))
    every_cell = np.indices(root["grid"].attrs["factor_sizes"]).reshape(5, -1).T
    np.testing.assert_array_equal(root["grid/panels"][:], toy_pictures(every_cell))


def test_the_bank_holds_each_used_cell_once_and_no_other(build_toy):
    store = build_toy(train=5, val=0, test=0, grid=False)
    factors = store.read("factors")
    assert list(store.manifest.splits) == ["train"]
    assert "grid/panels" not in store
    assert set(store.puzzles("train").panels.ravel()) == set(range(len(factors)))
    assert len(np.unique(factors, axis=0)) == len(factors) < 70


def test_content_depends_on_the_seed_and_not_on_workers_or_other_splits(build_toy):
    one, three = (build_toy(train=140_000, workers=workers) for workers in (1, 3))
    assert one.manifest == three.manifest
    alone, reseeded = build_toy(train=0, val=0, grid=False), build_toy(train=0, val=0, seed=1)
    assert alone.manifest.splits["test"] == one.manifest.splits["test"] != reseeded.manifest.splits["test"]


@pytest.mark.parametrize(
    ("options", "content_hash"),
    [
        ({}, "b9eb537f528465d7"),
        (
            {
                "relations": ("constant", "progression", "arithmetic", "distribute-three", "distribute-two"),
                "directions": ("rows", "columns"),
                "choices": "easy",
            },
            "7787b8f7ab5c9b0b",
        ),
    ],
)
def test_a_spec_and_seed_keep_their_content(tmp_path, options, content_hash):
    store = build_store(GridSpec("modified-sprites", 50, 20, 20, grid=False, **options), tmp_path / "pinned.zarr")
    assert store.manifest.content_hash[:16] == content_hash


def test_after_ctrl_c_a_build_resumes_from_its_finished_shards(rpmgen, build_toy, catalog, tmp_path):
    out = tmp_path / "mes données" / "é.zarr"
    command = ("build", "toy", "--catalog", catalog, "--train", 700_000, "--val", 200, "--test", 300, "--out", out)
    work = out.with_name("é.zarr.partial")
    process = start("rpmgen", *command, "--workers", 2)
    wait_until(lambda: all((work / f"receipts/splits/train/direction/{shard}").exists() for shard in (0, 1)), process)
    process.send_signal(signal.SIGINT)
    assert "Traceback" not in process.communicate()[1]
    assert not out.exists()
    assert "unfinished" in rpmgen.fails("info", out)
    kept = (work / "store/splits/train/context/c/1/0").stat()
    (work / "store/splits/train/choices/c/0/0").write_bytes(b"torn by a power cut")
    rpmgen(*command, "--workers", 1)
    assert (out / "splits/train/context/c/1/0").stat().st_mtime_ns == kept.st_mtime_ns
    assert Store(out).manifest == build_toy(train=700_000).manifest
    assert list(out.parent.iterdir()) == [out]


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), "No space left on device"),
        (OSError("737280 requested and 303040 written"), "the disk is probably full"),
    ],
)
def test_a_full_disk_is_one_message_and_the_rerun_finishes(rpmgen, store, catalog, tmp_path, monkeypatch, error, cause):
    write = ArrayWriter.write

    def fill_up(array, shard, values):
        if array.name == "panels":
            raise error
        write(array, shard, values)

    command = ("build", "toy", "--catalog", catalog, "--train", 2000, "--val", 200, "--test", 300, "--workers", 1)
    with monkeypatch.context() as patch:
        patch.setattr(ArrayWriter, "write", fill_up)
        assert f"{cause}. Free some space" in rpmgen.fails(*command, "--out", tmp_path / "a.zarr")
    assert not (tmp_path / "a.zarr").exists()
    assert store.manifest.content_hash in rpmgen(*command, "--out", tmp_path / "a.zarr")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["sprite"], "Did you mean 'sprites'"),
        (["sprites", "--train", -1], "--train must be between"),
        (["sprites", "--train", 0, "--val", 0, "--test", 0], "Every split is empty"),
        (["sprites", "--choices", "tough"], "Unknown kind of choices"),
        (["sprites", "--relations", "constant,xor"], "Unknown relation 'xor'"),
        (["sprites", "--relations", "os:system"], "must be a subclass"),
        (["sprites", "--relations", ""], "at least one entry"),
        (["sprites", "--workers", 0], "--workers must be between"),
        (["sprites", "--size", 80], "--size does not apply"),
        (["pgm-style", "--choices", "easy"], "--choices does not apply"),
        (["dsprites", "--relations", "progression", "--rule-factors", "shape"], "No factor can carry"),
    ],
)
def test_bad_input_is_one_message_and_leaves_nothing(rpmgen, tmp_path, arguments, cause):
    assert cause in rpmgen.fails("build", *arguments, "--data-dir", tmp_path / "data", "--out", tmp_path / "a.zarr")
    assert list(tmp_path.iterdir()) == []


def test_a_regime_is_recorded_and_limits_the_grid(rpmgen, build_toy):
    store = build_toy(regime="extrapolation")
    held = json.loads(rpmgen("info", store.path, "--json"))["held_out"]
    assert (held["train_values"], held["test_values"]) == ({"x": [0, 1], "y": [0, 1]}, {"x": [2, 3], "y": [2, 3]})
    assert store.manifest.space.values(np.flatnonzero(store.read("grid/trainable")))[:, 3:].max() == 1
    assert "valid" in rpmgen("verify", store.path)
    assert "test_fair" not in (held_out := build_toy(regime="held-out-factors")).manifest.splits
    assert "There is no test_fair split" in rpmgen("info", held_out.path)


def test_rpmgen_starts_without_numpy_and_runs_without_torch(catalog, tmp_path):
    script = """
import sys
sys.modules["torch"] = None
from importlib.metadata import entry_points
commands = [entry_points(group="console_scripts")[name].load() for name in ("rpmgen", "daren")]
assert "numpy" not in sys.modules
commands[0](sys.argv[1:])
"""
    arguments = ("build", "toy", "--catalog", catalog, "--train", 9, "--workers", 1, "--out", tmp_path / "a")
    assert "Shortcut score on test_fair" in finish("python", "-c", script, *arguments)
