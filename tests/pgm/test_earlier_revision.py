"""A store from revision 1 of the generator. Commit 357812c built it with these options, and it is never rebuilt:

--train 4 --val 1 --test 2 --regime extrapolation --no-distractors --seed 3
"""

import json
import tarfile
from pathlib import Path

import pytest

from rpmgen import Puzzles, Store, family_of, puzzle_texts

CONTENT_HASH = "a32735e11d083b7974b689baa6d8e6dd566846b081b5d1a293db153bda91ac50"


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    folder = tmp_path_factory.mktemp("revision-1")
    with tarfile.open(Path(__file__).with_name("revision-1.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return Store(folder / "store.zarr")


def test_a_new_store_records_revision_2(old, pgm_store):
    assert old.manifest.generator_revision == 1
    assert pgm_store.manifest.generator_revision == 2


def test_verify_solves_it_and_says_what_it_skips(old, rpmgen):
    output = rpmgen("verify", old.path)
    assert "all 7 puzzles pass the checks that were made" in output
    assert "Skipped comparing the pixels with the scenes" in output
    assert CONTENT_HASH in output

    puzzles = old.puzzles("train")
    assert set(puzzles.labels["direction"]) == {0, 1}
    wrong = Puzzles.from_arrays(puzzles.arrays | {"answer": (puzzles.answer + 1) % 8})
    assert family_of(old).faults("train", wrong)["has a wrong or ambiguous answer"].all()


def test_rebuild_names_the_commit_that_can(old, rpmgen, tmp_path):
    assert "commit 357812c" in rpmgen.fails("rebuild", old.path, "--out", tmp_path / "again")
    assert not list(tmp_path.iterdir())


def test_its_scenes_are_never_drawn_with_the_new_shapes(old):
    assert family_of(old).redraw(old.puzzles("test").context[0], 160) is None
    assert family_of(old).shape_names.index("circle") == 8
    assert len(puzzle_texts(old)) == 2


def test_it_trains_and_evaluates(old, daren, tmp_path):
    small = ("--steps", 2, "--set", "batch_size=2", "--set", "validations=1")
    daren("train", old.path, "--out", tmp_path, "--recipe", "cnn-wren", *small)
    assert json.loads(daren("eval", tmp_path, "--json"))["splits"]["test"]["count"] == 2
