import hashlib
import io
import os
import zipfile
from functools import cache

import numpy as np
import pytest
import zarr

from rpmgen.errors import UserError
from rpmgen.family import family_of
from rpmgen.importers import import_pgm
from rpmgen.pgm.sampler import sample_block
from rpmgen.pgm.spec import PgmSpec
from rpmgen.store.reader import Store
from rpmgen.store.writer import ArrayWriter
from tests.importers.files import DISTINCT, as_folder, as_tar, pgm_members, pgm_puzzles


@cache
def sampled_scenes():
    return sample_block(PgmSpec(), "train", 0)["scenes"]


def assert_holds_the_files(store, counts, size):
    group = zarr.open_group(store.path, mode="r")
    panels = group["panels"][:]
    scenes = group["scenes"][:]
    blocks = [arrays["image"].reshape(16, size, 160 // size, size, 160 // size) for arrays, _ in pgm_puzzles()]
    pictures = [np.floor(block.mean(axis=(2, 4)) + 0.5).astype(np.uint8) for block in blocks]
    assert len(panels) == 16 * sum(counts.values())
    assert all(array.metadata.dimension_names for _, array in group.members(None) if isinstance(array, zarr.Array))
    for split, count in counts.items():
        puzzles = store.puzzles(split)
        assert sorted(puzzles.labels["source_id"]) == list(range(count))
        for row, number in enumerate(puzzles.labels["source_id"] % DISTINCT):
            arrays = pgm_puzzles()[number][0]
            assert np.array_equal(panels[puzzles.panels[row], ..., 0], pictures[number])
            assert np.array_equal(scenes[puzzles.panels[row]], sampled_scenes()[number])
            assert puzzles.answer[row] == arrays["target"]
            assert np.array_equal(puzzles.labels["rules"][row], arrays["relation_structure_encoded"])
            assert np.array_equal(puzzles.labels["meta_target"][row], arrays["meta_target"])


def test_the_test_files_have_the_published_80_byte_headers():
    assert zipfile.ZipFile(io.BytesIO(pgm_puzzles()[0][1])).getinfo("image.npy").file_size == 80 + 160 * 160 * 16 * 8


def test_an_archive_in_any_order_gives_shards_of_one_split(tmp_path):
    counts = {"train": 70, "val": 5, "test": 127}
    archive = as_tar(tmp_path / "pgm.tar.gz", {"README.txt": b"hello", **pgm_members(**counts)})
    store = import_pgm(archive, tmp_path / "out", size=160, workers=2)
    assert_holds_the_files(store, counts, 160)
    for split in ("train", "test"):
        assert len(set(store.puzzles(split).panels[:64].ravel() // store.record("panels").shard_rows)) == 1
    assert store.manifest.source.sha256 == hashlib.sha256(archive.read_bytes()).hexdigest()
    assert store.manifest.spec["regime"] == "held-out-triple-pairs"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "pgm.tar.gz"]


def test_the_command_averages_a_folder_down_and_other_commands_read_it(tmp_path, rpmgen):
    counts = {"train": 12, "test": 3}
    folder, out = as_folder(tmp_path / "pgm", pgm_members(**counts)), tmp_path / "out"
    assert "12 train, 3 test" in rpmgen("import", "pgm", folder, "--out", out, "--workers", 1)
    store = Store(out)
    assert_holds_the_files(store, counts, 80)
    assert store.puzzles("train").labels["source_id"].tolist() == list(range(12))
    rpmgen("verify", out, "--workers", 1)
    assert "already exists" in rpmgen.fails("import", "pgm", folder, "--out", out)

    rules = family_of(store).rules(store.puzzles("train"))
    for row in range(DISTINCT):
        spelled = np.strings.replace(pgm_puzzles()[row][0]["relation_structure"].astype("U20"), "color", "colour")
        expected = {(relation.replace("_", "-"), f"{thing}-{quality}") for thing, quality, relation in spelled}
        assert {rule for rule, mask in rules.items() if mask[row]} == expected


@pytest.fixture
def written(monkeypatch):
    """Makes shards of two puzzles, and lists those that get written."""
    shards, write = [], ArrayWriter.write

    def recording(array, shard, values):
        shards.extend([shard] if array.name == "panels" else [])
        write(array, shard, values)

    monkeypatch.setattr("rpmgen.store.layout.SHARD_BYTES", 2 * 16 * 80 * 80)
    monkeypatch.setattr(ArrayWriter, "write", recording)
    return shards


def test_a_cut_archive_is_named_and_a_whole_one_resumes_from_it(tmp_path, written):
    archive = as_tar(tmp_path / "pgm.tar.gz", pgm_members(train=141))
    whole = archive.read_bytes()
    archive.write_bytes(whole[: len(whole) * 97 // 100])
    with pytest.raises(UserError, match=r"pgm.tar.gz is damaged (at|after) attr.rel.pairs/PGM_"):
        import_pgm(archive, tmp_path / "out", workers=1)
    assert not (tmp_path / "out").exists()
    assert len(written) > 65, "the array must have grown"
    archive.write_bytes(whole)
    assert_holds_the_files(import_pgm(archive, tmp_path / "out", workers=1), {"train": 141}, 80)
    assert written == list(range(71))


def test_a_damaged_file_is_named_and_a_rerun_redoes_only_what_changed(tmp_path, written):
    folder = as_folder(tmp_path / "pgm", pgm_members(train=8))
    files = sorted(folder.rglob("*.npz"))
    files[0].write_bytes(pgm_puzzles()[1][1])
    files[6].write_bytes(pgm_puzzles()[1][1][:-40])
    with pytest.raises(UserError, match=files[6].name):
        import_pgm(folder, tmp_path / "out", workers=1)
    files[0].write_bytes(pgm_puzzles()[0][1])
    files[6].write_bytes(pgm_puzzles()[1][1])
    assert_holds_the_files(import_pgm(folder, tmp_path / "out", workers=1), {"train": 8}, 80)
    assert written == [0, 1, 2, 0, 3]


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("other/PGM_neutral_train_7.npz", "mixes the regimes"),
        ("copy/PGM_attr.rel.pairs_train_1.npz", "same split and number"),
        ("RAVEN_0_train.npz", "RAVEN_0_train.npz.*are named PGM_REGIME_SPLIT_ID.npz"),
    ],
)
def test_files_of_another_dataset_are_refused(tmp_path, extra, message):
    archive = as_tar(tmp_path / "pgm.tar", pgm_members(train=2) | {extra: pgm_puzzles()[0][1]})
    with pytest.raises(UserError, match=message):
        import_pgm(archive, tmp_path / "out", workers=1)


def test_requests_that_cannot_start_leave_nothing_behind(tmp_path, rpmgen):
    (tmp_path / "empty").mkdir()
    (tmp_path / "page.tar.gz").write_text("<html>Sign in</html>")
    os.mkfifo(as_folder(tmp_path / "pipes", {"x": b""}) / "PGM_neutral_train_0.npz")
    for name, options, message in [
        ("absent", [], "There is nothing at"),
        ("empty", [], "holds no PGM_REGIME_SPLIT_ID.npz files"),
        ("empty", ["--size", 64], "80 or 160"),
        ("page.tar.gz", [], "is not a tar.gz"),
        ("pipes", [], "not a regular file"),
    ]:
        assert message in rpmgen.fails("import", "pgm", tmp_path / name, "--out", tmp_path / "out", *options)
    assert not list(tmp_path.glob("out*"))
