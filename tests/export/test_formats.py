import io
import json
import re
import sys
import zipfile
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest
import zarr
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image

from rpmgen import Store, UserError, export_store, puzzle_texts
from rpmgen.export import job
from rpmgen.export.encoding import npz_bytes, png_bytes
from rpmgen.sheets import sheet_pixels
from rpmgen.store.reader import shard_key
from tests.importers.files import as_folder, npz, pgm_members, raven_arrays


def pixels(image):
    return np.atleast_3d(np.asarray(image))


def records(folder):
    return [json.loads(line) for line in (folder / "metadata.jsonl").read_text().splitlines()]


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(job, "MAX_BATCH_PUZZLES", 2)


@pytest.fixture(scope="module")
def load_dataset(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", str(tmp_path_factory.mktemp("hugging-face")))
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.setenv("USE_TORCH", "0")
        import datasets

        yield datasets.load_dataset


@given(arrays(np.uint8, st.tuples(st.integers(1, 9), st.integers(1, 9), st.sampled_from([1, 3]))))
def test_pillow_reads_our_png(picture):
    Image.open(io.BytesIO(png_bytes(picture))).verify()
    np.testing.assert_array_equal(pixels(Image.open(io.BytesIO(png_bytes(picture)))), picture)


@given(st.lists(arrays(st.sampled_from(["u1", "i8", "U3"]), array_shapes(min_dims=0, min_side=0)), max_size=3))
def test_numpy_reads_our_npz(values):
    content = npz_bytes({f"a{index}": array for index, array in enumerate(values)})
    assert zipfile.ZipFile(io.BytesIO(content)).testzip() is None
    for found, array in zip(np.load(io.BytesIO(content)).values(), values, strict=True):
        np.testing.assert_array_equal(found, array, strict=True)


@pytest.mark.parametrize(
    ("shape", "choice_count"), [((64, 64, 1), 6), ((80, 80, 1), 8), ((3, 100, 3), 2), ((700, 9, 3), 32)]
)
def test_a_sheet_shows_every_panel_alike_and_in_reading_order(shape, choice_count):
    count = 8 + choice_count
    sheet = sheet_pixels(np.zeros((count, *shape), np.uint8))
    corners = []
    areas = set()
    for panels in np.eye(count, dtype=np.uint8):
        changed = np.argwhere(sheet_pixels(np.broadcast_to(panels[:, None, None, None], (count, *shape))) != sheet)
        corners.append(tuple(changed[0]))
        areas.add(len(changed))
    assert corners == sorted(set(corners))
    assert len(areas) == 1


def test_the_raven_format(rpmgen, build_toy, tmp_path, small_batches):
    store = build_toy(choice_count=8, train=5, val=5, test=5, grid=False)
    assert "9 puzzles" in rpmgen("export", store.path, "--limit", 3, "--out", tmp_path / "raven")
    puzzle = store.puzzles("test", 2, 3)
    exported = np.load(tmp_path / "raven/center_single/RAVEN_2_test.npz")
    resized = [Image.fromarray(panel[..., 0]).resize((160, 160)) for panel in store.take("panels", puzzle.panels)[0]]
    np.testing.assert_array_equal(exported["image"], np.stack(resized), strict=True)
    assert exported["target"] == puzzle.answer[0]
    shape, scale, _, x, y = puzzle.labels["rules"][0]
    assert exported["meta_target"].tolist() == [1, 0, 0, 0, 0, x | y, shape, scale, 0]
    assert exported["meta_matrix"].any(axis=1).sum() == shape + scale + x + y
    assert [path.name for path in tmp_path.iterdir()] == ["raven"]


@pytest.mark.parametrize("file_format", ["sheets", "parquet"])
@pytest.mark.parametrize("family", ["store", "pgm_store"])
def test_hugging_face_loads_the_very_puzzles(request, load_dataset, tmp_path, small_batches, family, file_format):
    store = request.getfixturevalue(family)
    export_store(store, tmp_path / "out", file_format=file_format, limit=3)
    dataset = load_dataset(str(tmp_path / "out"))
    assert {name: len(split) for name, split in dataset.items()} == dict.fromkeys(store.manifest.splits, 3)
    row = dataset["test"][2]
    puzzle = store.puzzles("test", 2, 3)
    panels = store.take("panels", puzzle.panels)[0]
    np.testing.assert_array_equal([pixels(panel) for panel in row["context"] + row["choices"]], panels)
    np.testing.assert_array_equal(pixels(row["image"]), sheet_pixels(panels))
    assert (row["id"], row["answer"]) == ("test-2", "ABCDEFGH"[puzzle.answer[0]])
    assert row["answer_index"] == puzzle.answer[0]
    assert row["text"] == puzzle_texts(store, "test", 2, 3)[0]
    assert len(row["rules"]) == np.count_nonzero(puzzle.labels["rules"])
    assert len(row["factors"]) == len(panels)


@pytest.mark.parametrize("command", ["build raven-style", "import pgm", "import raven"])
def test_every_other_family_exports_in_every_format(rpmgen, tmp_path, command):
    raven_files = {f"center_single/RAVEN_{number}_test.npz": npz(raven_arrays(number)) for number in range(2)}
    arguments = {
        "build raven-style": ["--train", 0, "--val", 0, "--test", 7],
        "import pgm": [as_folder(tmp_path / "pgm-files", pgm_members(test=2))],
        "import raven": [as_folder(tmp_path / "raven-files", raven_files)],
    }
    rpmgen(*command.split(), *arguments[command], "--workers", 1, "--out", tmp_path / "a.zarr")
    for file_format in ("raven", "sheets", "parquet"):
        count = export_store(tmp_path / "a.zarr", tmp_path / file_format, file_format=file_format, splits="test")
    assert [np.load(file)["image"].shape for file in tmp_path.glob("raven/*/*.npz")] == [(16, 160, 160)] * count
    table = pq.read_table(tmp_path / "parquet/data").drop_columns(["image", "context", "choices"])
    lines = [{name: row[name] for name in table.column_names} for row in records(tmp_path / "sheets/test")]
    assert table.to_pylist() == lines
    assert table["answer_index"].to_pylist() == Store(tmp_path / "a.zarr").puzzles("test").answer.tolist()


def test_the_plain_loaders_read_one_split(rpmgen, load_dataset, store, tmp_path):
    rpmgen("export", store.path, "--format", "sheets", "--split", "test", "--limit", 2, "--out", tmp_path / "sheets")
    assert list(load_dataset("imagefolder", data_dir=str(tmp_path / "sheets"))["test"]["id"]) == ["test-0", "test-1"]
    file = tmp_path / "exam.parquet"
    rpmgen("export", store.path, "--split", "val", "--split", "test", "--limit", 1, "--size", 8, "--out", file)
    table = load_dataset("parquet", data_files=str(file))["train"]
    assert list(table["id"]) == ["val-0", "test-0"]
    assert table[0]["choices"][0].size == (8, 8)
    assert store.manifest.content_hash.encode() in pq.read_metadata(file).metadata[b"card"]


def test_the_text_alone_solves_every_puzzle(store):
    answers = []
    for text in puzzle_texts(store, "test"):
        levels = [re.findall(r"[a-z]+ (\d+)", line.split(": ")[1]) for line in text.splitlines() if ": shape" in line]
        context, choices = np.split(np.array(levels, int), [8])
        is_rule = (context[:6].reshape(2, 3, -1) == context[[0, 3], None]).all(axis=(0, 1))
        (fitting,) = np.flatnonzero((choices == context[6])[:, is_rule].all(axis=1))
        answers.append(fitting)
    assert answers == store.puzzles("test").answer.tolist()


def test_workers_write_the_same_files_and_grade_reads_their_ids(rpmgen, store, tmp_path, monkeypatch):
    contents = []
    # One batch reads the store itself; many read a gathered copy of their panels.
    for workers, batch in ((1, 300), (2, 40)):
        monkeypatch.setattr(job, "MAX_BATCH_PUZZLES", batch)
        out = tmp_path / str(workers)
        export_store(store, out, file_format="sheets", splits="test", workers=workers)
        contents.append({path.relative_to(out): path.read_bytes() for path in out.rglob("*.*")})
    assert contents[0] == contents[1]
    rows = records(out / "test")
    values = store.take("factors", store.puzzles("test").panels)
    assert [[list(panel.values()) for panel in row["factors"]] for row in rows] == values.tolist()
    (tmp_path / "answers.csv").write_text("id,choice\n" + "".join(f"{row['id']},{row['answer']}\n" for row in rows))
    report = json.loads(rpmgen("grade", tmp_path / "answers.csv", store.path, "--json"))
    assert report["splits"]["test"]["accuracy"] == 1


def test_the_card_states_the_facts_and_keeps_a_catalogs_text_as_text(store_copy, tmp_path):
    manifest = Store(store_copy).manifest
    source = replace(manifest.source, licence="MIT", citation="<img src=x>\n# [me](there)")
    zarr.open_group(store_copy, mode="r+").attrs.put(replace(manifest, source=source).to_attributes())
    export_store(store_copy, tmp_path / "out", file_format="sheets", splits=["test", "test_fair"], limit=1)
    card = (tmp_path / "out/README.md").read_text()
    assert manifest.content_hash in card
    assert 'license: "mit"' in card
    assert r"\<img src=x\> \# \[me\](there)" in card
    shortcuts = dict(re.findall(r"\| (\w+) \| the first 1 of 300 \| 16.7% \| ([\d.]+)% \|", card))
    assert float(shortcuts["test"]) > 70
    assert float(shortcuts["test_fair"]) < 22


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--split", "dev"], "no 'dev' split"),
        (["--limit", 0], "--limit must be at least 1"),
        (["--size", 5000], "--size must be between 1 and 1,024"),
        (["--workers", 0], "--workers must be between"),
    ],
)
def test_bad_input_is_one_message_and_leaves_nothing(rpmgen, store, tmp_path, flags, cause):
    assert cause in rpmgen.fails("export", store.path, *flags, "--out", tmp_path / "out")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", ["out", "out.parquet"])
def test_damage_is_not_exported(store_copy, tmp_path, name):
    (store_copy / shard_key("panels", 0, 4)).unlink()
    with pytest.raises(UserError, match="damaged"):
        export_store(store_copy, tmp_path / name, file_format="parquet")
    assert list(tmp_path.iterdir()) == [store_copy]


def test_parquet_names_its_extra(rpmgen, store, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    monkeypatch.delitem(sys.modules, "rpmgen.export.parquet", raising=False)
    assert '".[parquet]"' in rpmgen.fails("export", store.path, "--out", tmp_path / "a.parquet")
