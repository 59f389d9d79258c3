"""We delete only what we wrote."""

import errno
import fcntl
import os
import shutil
import zipfile

import pytest
import zarr
from PIL import Image

from rpmgen import Store, UserError, draw_sheet, verify_store
from rpmgen.destination import FileDestination, check_folder
from rpmgen.files import sole_writer
from rpmgen.store.writer import StoreWriter


@pytest.fixture
def build(catalog):
    return ("build", "toy", "--catalog", catalog, "--train", 7, "--val", 0, "--test", 0, "--no-grid", "--out")


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def while_building(monkeypatch, action):
    finish = StoreWriter.finish

    def act_first(*arguments):
        action()
        return finish(*arguments)

    monkeypatch.setattr(StoreWriter, "finish", act_first)


def test_a_store_is_replaced_only_when_asked_and_only_by_a_finished_one(rpmgen, build, store_copy, tmp_path):
    assert "pass --overwrite" in rpmgen.fails(*build, store_copy)
    impossible = ("--relations", "progression", "--rule-factors", "shape")
    assert "No factor can carry" in rpmgen.fails(*build, store_copy, "--overwrite", *impossible)
    assert Store(store_copy).count("train") == 2000
    rpmgen(*build, store_copy, "--overwrite")
    assert Store(store_copy).count("train") == 7
    assert list(tmp_path.iterdir()) == [store_copy]


@pytest.mark.parametrize("name", ["run/note.txt", ".hidden", "splits/test/answer/c/9", "splits/mine/zarr.json"])
def test_a_file_at_any_depth_saves_a_store(rpmgen, build, store_copy, tmp_path, name):
    (store_copy / name).parent.mkdir(exist_ok=True)
    (store_copy / name).write_text("mine")
    before = contents(tmp_path)
    assert "which we did not write" in rpmgen.fails(*build, store_copy, "--overwrite")
    assert contents(tmp_path) == before


def test_what_is_no_store_is_never_replaced(rpmgen, build, store_copy, tmp_path):
    zarr.create_group(tmp_path / "group.zarr").create_group("splits")
    (tmp_path / "file").write_text("mine")
    zarr.open_group(store_copy, mode="r+").attrs["my_note"] = "mine"
    before = contents(tmp_path)
    for name in ("group.zarr", "file", store_copy.name, "."):
        assert "is not a store" in rpmgen.fails(*build, tmp_path / name, "--overwrite")
    assert contents(tmp_path) == before


@pytest.mark.parametrize("before", ["nothing", "an empty folder", "a store"])
def test_what_arrives_during_a_build_is_kept_and_so_is_the_build(rpmgen, build, store, tmp_path, monkeypatch, before):
    out = tmp_path / "exp"
    if before == "a store":
        shutil.copytree(store.path, out)
    elif before == "an empty folder":
        out.mkdir()
    with monkeypatch.context() as patch:
        while_building(patch, lambda: shutil.copytree(store.path, out / "other.zarr"))
        message = rpmgen.fails(*build, out, "--overwrite")
    assert str(tmp_path / "exp.partial/store") in message
    assert verify_store(tmp_path / "exp.partial/store").puzzles == 7
    assert Store((out / "other.zarr").rename(tmp_path / "other.zarr")).manifest == store.manifest
    rpmgen(*build, out, "--overwrite")
    assert Store(out).count("train") == 7


def test_a_store_that_arrives_during_a_build_needs_overwrite(rpmgen, build, store, tmp_path, monkeypatch):
    out = tmp_path / "exp"
    with monkeypatch.context() as patch:
        while_building(patch, lambda: shutil.copytree(store.path, out))
        assert "--overwrite" in rpmgen.fails(*build, out)
    assert Store(out).manifest == store.manifest
    (tmp_path / "exp.partial/store/note.txt").write_text("mine")
    assert "note.txt" in rpmgen.fails(*build, out, "--overwrite", "--seed", 1)
    assert (tmp_path / "exp.partial/store/note.txt").exists()


def test_the_work_folder_is_held_to_the_same_rule(rpmgen, build, store, tmp_path, monkeypatch):
    (tmp_path / "a.partial/store").mkdir(parents=True)
    (tmp_path / "a.partial/plan.json").write_text("mine")
    before = contents(tmp_path)
    assert "did not make it" in rpmgen.fails(*build, tmp_path / "a")
    assert "did not make it" in rpmgen.fails("export", store.path, "--out", tmp_path / "a")
    assert contents(tmp_path) == before
    while_building(monkeypatch, (tmp_path / "b.partial/note.txt").touch)
    rpmgen(*build, tmp_path / "b")
    assert [path.name for path in (tmp_path / "b.partial").iterdir()] == ["note.txt"]


@pytest.mark.parametrize("target", ["empty", "copy.zarr"])
def test_a_link_is_followed(rpmgen, build, store_copy, tmp_path, target):
    (tmp_path / "empty").mkdir()
    (tmp_path / "link").symlink_to(target)
    rpmgen(*build, tmp_path / "link", "--overwrite")
    assert (tmp_path / "link").is_symlink()
    assert Store(tmp_path / target).count("train") == 7


@pytest.mark.parametrize(
    ("out", "cause"),
    [
        (".", "current folder"),
        ("..", "current folder"),
        ("../mounted", "mount point"),
        ("../dangling", "which does not exist"),
        ("../file/below", "is not a folder"),
    ],
)
def test_a_path_that_cannot_work_is_refused_before_any_work(rpmgen, build, store, tmp_path, monkeypatch, out, cause):
    for name in ("here", "mounted"):
        (tmp_path / name).mkdir()
    (tmp_path / "dangling").symlink_to("nowhere")
    (tmp_path / "file").write_text("mine")
    monkeypatch.chdir(tmp_path / "here")
    monkeypatch.setattr(os.path, "ismount", lambda path: path.name == "mounted")
    before = contents(tmp_path)
    assert cause in rpmgen.fails(*build, out)
    assert cause in rpmgen.fails("export", store.path, "--out", out)
    assert contents(tmp_path) == before


def test_an_export_fills_an_empty_folder_and_replaces_nothing(rpmgen, store, tmp_path):
    (tmp_path / "empty").mkdir()
    for name in ("empty", "a.parquet"):
        rpmgen("export", store.path, "--limit", 1, "--out", tmp_path / name)
        before = contents(tmp_path)
        assert "already exists" in rpmgen.fails("export", store.path, "--limit", 2, "--out", tmp_path / name)
        assert contents(tmp_path) == before


def test_pack_replaces_only_a_packed_store(rpmgen, store_copy, tmp_path):
    zarr.create_group(store_copy / "mine")
    packed = tmp_path / "a.zip"
    rpmgen("pack", store_copy, "--out", packed)
    rpmgen("pack", store_copy, "--out", packed, "--overwrite")
    with zipfile.ZipFile(packed, "a") as archive:
        archive.writestr("note.txt", "mine")
    before = contents(tmp_path)
    assert "will not be replaced" in rpmgen.fails("pack", store_copy, "--out", packed, "--overwrite")
    assert contents(tmp_path) == before


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".gif", ".tiff", ".pdf", ".webp"])
def test_a_sheet_replaces_only_a_sheet(store, tmp_path, suffix):
    out = tmp_path / f"picture{suffix}"
    draw_sheet(store, out, count=1)
    first = out.read_bytes()
    draw_sheet(store, out, count=1, start=1)
    assert out.read_bytes() != first
    Image.new("RGB", (4, 4)).save(out)
    before = contents(tmp_path)
    with pytest.raises(UserError, match="is not a sheet"):
        draw_sheet(store, out, count=1)
    assert contents(tmp_path) == before


def test_a_file_that_arrives_during_the_writing_is_kept(tmp_path):
    out = tmp_path / "a.png"
    with pytest.raises(UserError, match="will not be replaced"), FileDestination(out, "a sheet").writing() as temporary:
        temporary.write_text("ours")
        out.write_text("mine")
    assert contents(tmp_path) == {out: b"mine"}
    with pytest.raises(UserError, match="not a folder"):
        check_folder(out)


def test_a_second_build_on_one_path_is_refused(build_toy, tmp_path):
    out = tmp_path / "a.zarr"
    with sole_writer(tmp_path / "a.zarr.partial", out), pytest.raises(UserError, match="Another command"):
        build_toy(out)


@pytest.mark.filterwarnings("ignore:.*flock")
def test_without_flock_a_dead_jobs_lock_is_named(rpmgen, build, tmp_path, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", unsupported)
    lock = tmp_path / "a.partial/.lock"
    lock.parent.mkdir()
    lock.write_text("12345\nanother-node\n")
    assert f"delete {lock}" in rpmgen.fails(*build, tmp_path / "a")
    lock.unlink()
    rpmgen(*build, tmp_path / "a")
    assert list(tmp_path.iterdir()) == [tmp_path / "a"]
