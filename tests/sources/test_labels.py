import pickle

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rpmgen.workers import Workers
from tests.sources.helpers import CLASSES, IMAGES, SHUFFLE, open_mine, panels, refusal

NPZ = {"file": "a.npz", "images": "images", "labels": "labels"}
CSV = {"file": "a.npy", "labels": "a.csv"}
WORDS = np.array(
    [[("disc", "star")[a], ("blue", "red", "vert é")[b], ("-2", "0.5", "9", "10")[c]] for a, b, c in CLASSES]
)
TEXT = "shape,hue,x\n" + "".join(",".join(row) + "\n" for row in WORDS[SHUFFLE])


def with_csv(folder, text):
    np.save(folder / "a.npy", IMAGES[SHUFFLE])
    (folder / "a.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


@given(st.permutations(range(24)), st.sampled_from([np.savez, np.savez_compressed]))
def test_a_shuffled_grid_is_indexed_rightly(tmp_path_factory, order, save):
    folder = tmp_path_factory.mktemp("grid")
    save(folder / "a.npz", images=IMAGES[order], labels=np.insert(CLASSES * 0.3 - 0.5, 1, 7, axis=1)[order])
    source = open_mine(folder, **NPZ)
    assert np.array_equal(panels(source), IMAGES)
    prepared = pickle.loads(pickle.dumps(source.prepared(folder, Workers())))
    assert np.array_equal(panels(prepared), IMAGES)
    assert not prepared.sequential or order == sorted(order)


def test_labels_may_be_text_or_records(tmp_path):
    records = np.rec.fromarrays([CLASSES[:, 2], WORDS[:, 0], CLASSES[:, 1]], names=["X", "shape", "hue"])
    for labels in (WORDS, np.char.encode(WORDS), records):
        np.savez(tmp_path / "a.npz", images=IMAGES[SHUFFLE], labels=labels[SHUFFLE])
        np.save(tmp_path / "labels.npy", labels[SHUFFLE])
        assert np.array_equal(panels(open_mine(tmp_path, **NPZ)), IMAGES)
        assert np.array_equal(panels(open_mine(tmp_path, **NPZ | {"labels": "labels.npy"})), IMAGES)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["images"], file["labels"] = IMAGES[SHUFFLE], WORDS[SHUFFLE].tolist()
    source = open_mine(tmp_path, **NPZ | {"file": "a.h5"})
    assert np.array_equal(panels(source), IMAGES)
    assert source.space.factors[1].value_names == ("blue", "red", "vert é")


def test_the_catalogs_names_give_the_order(tmp_path):
    source = open_mine(with_csv(tmp_path, TEXT), {"shape": 'size = 2, names = ["star", "disc"]'}, **CSV)
    assert np.array_equal(panels(source), np.roll(IMAGES, 12, axis=0))
    assert source.settings != open_mine(tmp_path, **CSV).settings


@pytest.mark.parametrize(
    ("rows", "labels", "message"),
    [
        (np.arange(24), CLASSES[:, ::-1], "has 4 values (0, 1, 2, 3), but the catalog says size = 2"),
        (np.arange(24), CLASSES[:, :2], "2 columns that vary, but the catalog has 3 factors"),
        (np.arange(24), np.where(CLASSES == 3, np.nan, CLASSES), "'nan' at row 3, which stands for no value"),
        (np.arange(24), CLASSES * 1j, "numbers or text"),
        (np.arange(24), IMAGES, "must be (images, factors)"),
    ],
)
def test_labels_that_do_not_fit_the_factors_are_refused(tmp_path, rows, labels, message):
    np.savez(tmp_path / "a.npz", images=IMAGES[rows], labels=labels[rows])
    assert message in refusal(tmp_path, **NPZ)


def test_labels_and_images_must_be_as_many(tmp_path):
    np.savez(tmp_path / "a.npz", images=IMAGES[:20], labels=CLASSES)
    assert "has 20 images, but 'labels'" in refusal(tmp_path, **NPZ)


SEMICOLONS = TEXT.replace(",", ";")
LINES = TEXT.splitlines()
FORMS = {
    "clean": TEXT,
    "excel": TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": TEXT.replace("\n", "\r"),
    "decimal commas": "sep=;\n" + SEMICOLONS.replace(".", ","),
    "tabs": TEXT.replace(",", "\t"),
    "spaces": TEXT.replace(",", " , "),
    "quotes": "\n".join('"' + line.replace(",", '", "') + '"' for line in LINES),
    "title and empty rows": "My shapes, 2nd try\n\n" + TEXT.replace("\n", "\n,,\n\n"),
    "capitals": TEXT.replace("shape,hue,x", "# Shape,HUE, X "),
    "pandas index": "\n".join(f"{number or ''},{line}" for number, line in enumerate(LINES)),
    "other columns": "\n".join(",".join(["a", *reversed(line.split(",")), ""]) for line in LINES),
    "spellings": TEXT.replace(",9\n", ",9.0\n", 2).replace(",10\n", ",1E+01\n", 2).replace("-", "\N{MINUS SIGN}"),
    "mixed accents": TEXT.replace("é", "e\N{COMBINING ACUTE ACCENT}", 1),
    "two files joined": "\n".join([*LINES[:9], LINES[0], *LINES[9:]]),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_csv_reads_the_same_however_it_was_saved(tmp_path, form):
    assert np.array_equal(panels(open_mine(with_csv(tmp_path, FORMS[form]), **CSV)), IMAGES)


@pytest.mark.parametrize(
    ("text", "factors", "message"),
    [
        ("", {}, "It is empty"),
        (LINES[0], {}, "no rows"),
        (TEXT.encode("cp1252"), {}, "CSV UTF-8"),
        (TEXT.replace("hue", "color"), {}, "no column named 'hue'. Line 1 reads: 'shape,color,x'"),
        (TEXT.replace("x\n", "x,X\n"), {}, "two columns named 'x'"),
        (TEXT + "disc,,9", {}, "Line 26 of"),
        (TEXT.replace(".", ","), {}, "more cells than the header"),
        (SEMICOLONS.replace(";10\n", ";1,000\n"), {}, "'1,000' at line"),
        (TEXT.replace("red", "Red", 1), {}, "4 values (Red, blue, red, vert é)"),
        (TEXT, {"hue": "size = 3, ordered = true"}, "list the values in order"),
        (TEXT, {"shape": 'size = 2, names = ["disc", "box"]'}, "not one of its `names`"),
    ],
)
def test_an_ambiguous_csv_is_explained(tmp_path, text, factors, message):
    assert message in refusal(with_csv(tmp_path, text), factors, **CSV)
