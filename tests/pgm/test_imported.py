"""Scenes, `verify` and `audit` on stores that were imported from PGM's files."""

import json

import numpy as np
import pytest

from rpmgen import UserError, audit_store, family_of, import_pgm, puzzle_texts, verify_store
from rpmgen.importers.published import halve
from rpmgen.pgm.render import render
from rpmgen.pgm.triples import LINE_COLOUR, NUMBER, OR, SIZE, UNION, XOR, meta_columns
from rpmgen.puzzles import TRANSPOSED_CONTEXT
from tests.importers.files import as_folder, npz
from tests.pgm.scenes import CIRCLE, REFERENCE, needs_reference, scene


def sizes(word):
    return scene({slot: (int(digit) + 1, 1, CIRCLE) for slot, digit in enumerate(word)})


def number(word):
    return scene(dict.fromkeys(range(int(word)), (1, 1, CIRCLE)))


def greys(word):
    return scene(lines=[int(digit) + 1 for digit in word] + [0] * (6 - len(word)))


def puzzle(panel, words, triple, answer):
    """The arrays of a file, with its panels first. Each word is a panel, and each digit a value that it shows."""
    rules = np.zeros((4, 12), np.int64)
    rules[0, meta_columns(*triple)] = 1
    image = render(np.array([panel(word) for word in words.split()]), 160)[..., 0]
    return {"image": image, "target": answer, "relation_structure_encoded": rules}


def imported(folder, *puzzles, **options):
    members = {f"PGM_neutral_test_{number}.npz": npz(arrays) for number, arrays in enumerate(puzzles)}
    return import_pgm(as_folder(folder / "files", members), folder / "store", workers=1, **options)


def found_in(store):
    return {name for name, count in verify_store(store).findings.items() if count}


XOR_WORDS = "345 45 3  6 67 7  01 012   2 1 0 5 7 01 12 012"
SOUND = puzzle(sizes, XOR_WORDS, (XOR, SIZE), 0)
ONE_ANSWER = "its recorded rules leave exactly its answer"
STRICTLY_ONE = "obeying every relation that fits leaves exactly its answer"
QUIRK = "a union repeats a value, or has more greys than lines"


@pytest.mark.parametrize(
    ("arrays", "expected"),
    [
        (SOUND, {ONE_ANSWER, STRICTLY_ONE}),
        (SOUND | {"target": 1}, {"its answer breaks a recorded rule", "a wrong choice also fits its recorded rules"}),
        (puzzle(sizes, XOR_WORDS, (OR, SIZE), 0), {"a recorded rule does not fit its context", STRICTLY_ONE}),
        (
            puzzle(sizes, XOR_WORDS.replace(" 5 ", " 22 "), (XOR, SIZE), 0),
            {"a wrong choice also fits its recorded rules"},
        ),
        (
            puzzle(sizes, XOR_WORDS.replace(" 5 ", " 1 "), (XOR, SIZE), 0),
            {ONE_ANSWER, STRICTLY_ONE, "two choices show the same scene"},
        ),
    ],
)
def test_a_flaw_is_a_finding_and_no_damage(tmp_path, arrays, expected):
    assert found_in(imported(tmp_path, arrays)) - {"a relation fits by accident"} == expected


@pytest.mark.parametrize(
    "arrays",
    [
        puzzle(number, "1 1 7  7 1 1  1 7   7 1 2 3 4 5 6 8", (UNION, NUMBER), 1),
        puzzle(greys, "0123 3456 012456  78 8 78  5678 01235   01 012357 0 4 49 58 356 0129", (OR, LINE_COLOUR), 1),
    ],
    ids=["repeated number", "overfull line colours"],
)
def test_the_two_quirks_are_no_flaws(tmp_path, arrays):
    store = imported(tmp_path, arrays)
    assert verify_store(store).valid == 1
    assert found_in(store) >= {ONE_ANSWER, QUIRK}


def test_the_direction_is_solved_for_and_an_accidental_relation_is_counted(tmp_path):
    along_columns = SOUND | {"image": SOUND["image"][[*TRANSPOSED_CONTEXT, *range(8, 16)]]}
    also_or = puzzle(greys, "3 4 34  6 7 67  01 02   12 1 0 5 7 01 2 012", (XOR, LINE_COLOUR), 0)
    store = imported(tmp_path, SOUND, along_columns, also_or)
    puzzles = store.puzzles("test")
    family = family_of(store)
    assert family.describe_rules(puzzles[:2]) == [["shape-size: XOR in rows"], ["shape-size: XOR in columns"]]
    findings = family.findings("test", puzzles)
    assert findings["a relation fits by accident"][2]
    assert findings[ONE_ANSWER].tolist() == [True, True, True]
    assert findings[STRICTLY_ONE].tolist() == [True, True, False]
    assert "slot 0: circle (type 0), size 3, colour 0; slot 1" in str(puzzle_texts(store)[0])


def test_an_unknown_panel_is_counted_and_keeps_its_pixels(tmp_path, rpmgen):
    marked = SOUND["image"].copy()
    marked[3, 5:10, 60:70] = 0
    store = imported(tmp_path, SOUND | {"image": marked}, SOUND, size=160)
    assert np.array_equal(store.read("panels", 0, 16)[..., 0], marked)
    assert np.flatnonzero((store.read("scenes") == 255).all(axis=1)).tolist() == [3]
    assert family_of(store).describe_rules(store.puzzles("test"))[0] == ["shape-size: XOR"]
    assert "Found in 1 of 2 puzzles: it has a panel that could not be read" in rpmgen("verify", store.path)
    audit = json.loads(rpmgen("audit", store.path, "--json"))["splits"]["test"]
    assert audit["findings"][ONE_ANSWER] == 1
    assert audit["solvers"].keys() >= {"choices_only", "last_line"}


def test_files_without_rules_are_still_read_and_solved(tmp_path):
    store = imported(tmp_path, {"image": SOUND["image"], "target": 0})
    assert verify_store(store).skipped == ("checking the recorded rules: the files had none",)
    assert found_in(store) == {STRICTLY_ONE}
    assert audit_store(store).splits["test"].findings[STRICTLY_ONE] == 1


ARRANGEMENTS = {
    "as published": lambda panels: panels.reshape(*panels.shape[1:], 16),
    "panels first": lambda panels: panels,
    "panels last": lambda panels: np.ascontiguousarray(panels.transpose(1, 2, 0)),
    "panels last, in Fortran's order": lambda panels: np.asfortranarray(panels.transpose(1, 2, 0)),
}
FLAT_GREYS = np.arange(0, 160, 10, np.uint8).repeat(160 * 160).reshape(16, 160, 160)


@pytest.mark.parametrize("side", [160, 80])
def test_every_arrangement_of_the_image_gives_the_same_pictures(tmp_path, side):
    pictures = [SOUND["image"], FLAT_GREYS]
    saved = [picture if side == 160 else halve(picture) for picture in pictures]
    files = [SOUND | {"image": arrange(panels)} for arrange in ARRANGEMENTS.values() for panels in saved]
    store = imported(tmp_path, *files)
    assert np.array_equal(store.read("panels")[..., 0], np.tile(halve(np.concatenate(pictures)), (4, 1, 1)))
    assert verify_store(store).solved == (4 if side == 160 else 0)


def test_small_panels_are_not_enlarged(tmp_path):
    with pytest.raises(UserError, match="has panels of 80x80"):
        imported(tmp_path, SOUND | {"image": halve(SOUND["image"])}, size=160)


@needs_reference
def test_every_published_puzzle_obeys_its_recorded_rules(tmp_path):
    result = verify_store(import_pgm(REFERENCE, tmp_path / "store", workers=1))
    assert (result.puzzles, result.solved, result.valid) == (100, 100, 100)
    assert {name: count for name, count in result.findings.items() if count} == {
        ONE_ANSWER: 100,
        STRICTLY_ONE: 89,
        "a relation fits by accident": 19,
        "two choices show the same scene": 2,
    }
