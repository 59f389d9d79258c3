import json
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import zarr
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from rpmgen.errors import UserError
from rpmgen.files import seal, unseal
from rpmgen.sheets import RIGHT
from rpmgen.store.hashes import checksum
from rpmgen.store.manifest import Manifest, Provenance, SplitRecord
from rpmgen.store.reader import Store
from rpmgen.store.writer import writing_store
from rpmgen.verify import verify_store
from rpmgen.workers import Workers
from tests.toy import write_toy

NUMBERS = np.arange(37 * 3).reshape(37, 3).astype(np.uint16)


@pytest.fixture(scope="module")
def sharded(tmp_path_factory):
    """Black panels, so that one shard is all zeros, and an array in shards of four rows."""
    with writing_store(tmp_path_factory.mktemp("sharded") / "s.zarr", "plan") as writer:
        writer.array("panels", (1, 2, 2, 1), np.uint8, "phwc").write_all(np.zeros((1, 2, 2, 1)))
        writer.array("numbers", NUMBERS.shape, NUMBERS.dtype, "ab", shard_rows=4).write_all(NUMBERS)
        for name, shape in {"context": (1, 8), "choices": (1, 6), "answer": (1,)}.items():
            writer.array(f"splits/test/{name}", shape, np.uint8, "ab"[: len(shape)]).write_all(np.zeros(shape))
        return writer.finish(Manifest("raven", Provenance("x", "unverified"), {}, {"test": SplitRecord(1)}), Workers())


@given(start=st.integers(0, 40), length=st.integers(0, 40), rows=st.lists(st.integers(0, 36), max_size=20))
def test_reads_match_the_array(sharded, start, length, rows):
    np.testing.assert_array_equal(sharded.read("numbers", start, start + length), NUMBERS[start : start + length])
    np.testing.assert_array_equal(sharded.take("numbers", np.array(rows, int)), NUMBERS[rows])


def test_plain_zarr_takes_a_puzzles_rows_as_they_are_stored(build_toy, monkeypatch):
    monkeypatch.setattr("rpmgen.store.writer.SHARD_BYTES", 2**14)
    store = build_toy(train=0, val=0, test=10, grid=False)
    root = zarr.open_group(store.path, mode="r")
    assert root["panels"].nchunks > 1
    for rows in root["splits/test/context"][:]:
        np.testing.assert_array_equal(root["panels"].oindex[rows], store.take("panels", rows))


def test_a_shard_that_is_truly_all_zeros_passes(sharded):
    assert verify_store(sharded).shards == 14


@pytest.mark.parametrize("shard", ["panels/c/0/0/0/0", "splits/train/answer/c/0", "grid/panels/c/0/0/0/0"])
@pytest.mark.parametrize("damage", ["delete", "truncate", "flip"])
def test_a_damaged_shard_is_named(rpmgen, store_copy, shard, damage):
    content = bytearray((store_copy / shard).read_bytes())
    content[len(content) // 3] ^= 0x55
    (store_copy / shard).unlink()
    if damage != "delete":
        (store_copy / shard).write_bytes(content[:-9] if damage == "truncate" else content)
    assert f"shard {shard} " in rpmgen.fails("verify", store_copy)
    assert f"shard {shard} " in rpmgen.fails("pack", store_copy, "--out", store_copy.with_name("a.zip"))
    assert list(store_copy.parent.iterdir()) == [store_copy]


@pytest.mark.parametrize("file", ["zarr.json", "panels/zarr.json", "splits/test/rules/zarr.json", "splits/zarr.json"])
def test_a_flipped_byte_in_metadata_gives_a_message_or_the_same_content(store, store_copy, file):
    original, refusals = (store_copy / file).read_bytes(), 0
    for place in np.random.default_rng(0).integers(len(original), size=12):
        (store_copy / file).write_bytes(original[:place] + bytes([original[place] ^ 1]) + original[place + 1 :])
        try:
            assert verify_store(store_copy).content_hash == store.manifest.content_hash
        except UserError:
            refusals += 1
    assert refusals or file == "splits/zarr.json"


def test_verify_names_an_invalid_puzzle_whose_checksums_are_right(rpmgen, store_copy):
    manifest, root = Store(store_copy).manifest, zarr.open_group(store_copy, mode="r+")
    answers = root["splits/val/answer"]
    answers[123] = (answers[123] + 1) % 6
    forged = replace(manifest.checksums["splits/val/answer"], shards=(checksum(answers[:]),))
    root.attrs.put(replace(manifest, checksums=manifest.checksums | {"splits/val/answer": forged}).to_attributes())
    message = rpmgen.fails("verify", store_copy)
    assert "Puzzle 123 of val" in message
    assert "its answer is not the one choice that fits" in message


def test_what_is_not_a_store_is_refused(rpmgen, store_copy, tmp_path):
    zarr.create_group(tmp_path / "foreign.zarr")
    zarr.create_array(tmp_path / "array.zarr", shape=(2,), dtype="u1")
    (tmp_path / "text.zip").write_text("hello")
    for path in (tmp_path, tmp_path / "foreign.zarr", tmp_path / "array.zarr", tmp_path / "text.zip"):
        assert "not an rpmgen store" in rpmgen.fails("info", path)
    assert "no store at" in rpmgen.fails("info", tmp_path / "absent")
    zarr.open_group(store_copy, mode="r+").attrs["format_version"] = 99
    assert "store format 99" in rpmgen.fails("info", store_copy)


def test_a_packed_store_serves_every_command_and_plain_zarr(rpmgen, store, tmp_path):
    packed = tmp_path / "exam.zip"
    rpmgen("pack", store.path, "--out", packed)
    assert json.loads(rpmgen("verify", packed, "--json", "--workers", 2))["content_hash"] == store.manifest.content_hash
    assert rpmgen("audit", packed, "--no-probe") == rpmgen("audit", store.path, "--no-probe")
    assert "already exists" in rpmgen.fails("pack", store.path, "--out", packed)
    with zarr.storage.ZipStore(packed, mode="r") as archive:
        np.testing.assert_array_equal(zarr.open_group(archive, mode="r")["panels"][:], store.read("panels"))


def test_a_store_zipped_with_its_folder_opens_and_a_cut_zip_is_called_damaged(rpmgen, store, store_copy, tmp_path):
    zipped = Path(shutil.make_archive(tmp_path / "by-hand", "zip", tmp_path, store_copy.name))
    with zipfile.ZipFile(zipped, "a") as archive:
        archive.writestr(f"__MACOSX/{store_copy.name}/._zarr.json", "")
    assert verify_store(zipped).content_hash == store.manifest.content_hash
    (tmp_path / "cut.zip").write_bytes(zipped.read_bytes()[:-100])
    assert "is damaged" in rpmgen.fails("info", tmp_path / "cut.zip")
    with zipfile.ZipFile(zipped, "a") as archive:
        archive.write(store.path / "zarr.json", "second.zarr/zarr.json")
    assert "several stores" in rpmgen.fails("info", zipped)


@pytest.mark.filterwarnings("ignore:Failed to open Zarr store with consolidated metadata")
def test_xarray_opens_a_store_whose_grid_is_longer_than_its_bank(build_toy, pgm_store):
    xarray = pytest.importorskip("xarray")
    for store in (build_toy(train=3, val=0, test=2), pgm_store):
        tree = xarray.open_datatree(store.path, engine="zarr")
        assert {name: tree[name].shape for name in store.manifest.checksums} == {
            name: record.shape for name, record in store.manifest.checksums.items()
        }


def test_a_manifest_cannot_name_a_path_outside_its_store(rpmgen, store_copy):
    root = zarr.open_group(store_copy, mode="r+")
    content, _ = unseal(root.attrs.asdict(), 1, "", "", "", "manifest_checksum")
    content["splits"]["../outside"] = content["splits"]["test"]
    root.attrs.put(seal(content, 1, "manifest_checksum"))
    assert "cannot be the name of a split" in rpmgen.fails("info", store_copy)


def test_audit_says_what_it_counts(rpmgen, store):
    train, test = (np.unique(store.puzzles(split).panels) for split in ("train", "test"))
    pictures = len(np.intersect1d(train, test))
    assert pictures == 288
    assert f"0 openings, {pictures} pictures, 144 combinations" in rpmgen("audit", store.path, "--no-probe")


def test_a_manifest_alone_rebuilds_the_store_or_says_that_it_cannot(rpmgen, build_toy, catalog, tmp_path):
    store = build_toy(relations=("distribute-two", "constant"), regime="held-out-relations", seed=5)
    manifest = shutil.copy(store.path / "zarr.json", tmp_path)
    rpmgen("rebuild", manifest, "--catalog", catalog, "--workers", 1, "--out", tmp_path / "again.zarr")
    assert Store(tmp_path / "again.zarr").manifest == store.manifest
    other = write_toy(tmp_path / "other", side=24)
    assert "not the manifest's" in rpmgen.fails(
        "rebuild", manifest, "--catalog", other, "--workers", 1, "--out", tmp_path / "b"
    )
    assert not list(tmp_path.glob("b*"))


def test_a_sheet_marks_answers_only_on_request(rpmgen, store, tmp_path):
    for flags in ([], ["--answers"]):
        rpmgen("show", store.path, "--out", tmp_path / "sheet.png", *flags)
        colours = {colour for _, colour in Image.open(tmp_path / "sheet.png").getcolors(2**16)}
        assert (tuple(bytes.fromhex(RIGHT[1:])) in colours) == bool(flags)
    assert "picture format" in rpmgen.fails("show", store.path, "--out", tmp_path / "sheet")
    assert "no 'dev' split" in rpmgen.fails("show", store.path, "--out", tmp_path / "a.png", "--split", "dev")


def test_audit_finds_the_leak_in_hard_choices_and_none_in_fair_ones(rpmgen, build_toy):
    audit = json.loads(rpmgen("audit", build_toy(train=100, val=0, test=6000).path, "--json"))
    hard, fair = (audit["splits"][name]["solvers"] for name in ("test", "test_fair"))
    assert hard["last_line"]["matches what the line shares"] == pytest.approx(0.82, abs=0.02)
    assert hard["last_line"]["learned probe"] > 0.8
    assert hard["choices_only"]["learned probe"] > 0.3
    for score in (*fair["choices_only"].values(), *fair["last_line"].values()):
        assert score == pytest.approx(1 / 6, abs=0.02)
    assert max(fair["rule_known"].values()) > 0.5
    assert audit["splits"]["test"]["repeated_choices"] == 0
    assert [overlap["top_rows"] for overlap in audit["overlaps"] if "train" in overlap["splits"]] == [0, 0]


def test_pgm_style_stores_use_the_same_commands(rpmgen, pgm_store, tmp_path):
    assert "all 660 puzzles are valid" in rpmgen("verify", pgm_store.path)
    audit = json.loads(rpmgen("audit", pgm_store.path, "--json", "--no-probe"))["splits"]["train"]
    assert audit["solvers"]["choices_only"]["most typical"] == pytest.approx(1 / 8, abs=0.05)
    assert "pgm-style" in rpmgen("info", pgm_store.path)
    assert pgm_store.manifest.content_hash in rpmgen("rebuild", pgm_store.path, "--workers", 1, "--out", tmp_path / "b")


def test_pgm_style_rules_can_be_kept_to_some_attributes(rpmgen, tmp_path):
    counts = ("--train", 100, "--val", 0, "--test", 0, "--workers", 1)
    rpmgen("build", "pgm-style", *counts, "--rule-factors", "shape-position,line-type", "--out", tmp_path / "a")
    assert Store(tmp_path / "a").puzzles("train").labels["rules"].any(axis=0).nonzero()[0].tolist() == [4, 6]
    assert "valid" in rpmgen("verify", tmp_path / "a")
