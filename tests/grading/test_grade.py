"""Anyone's answers get the scores that they earned, or one message."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from rpmgen.build import build_store, make_spec
from rpmgen.errors import UserError
from rpmgen.grading.accuracy import accuracy_of
from rpmgen.grading.answers import answers_destination, read_answers, write_answers
from rpmgen.grading.grade import grade_answers, read_grade


@pytest.fixture
def file(tmp_path):
    return tmp_path / "mine.csv"


@given(st.lists(st.booleans(), min_size=1))
def test_the_interval_is_wilsons(right):
    expected = binomtest(sum(right), len(right)).proportion_ci(method="wilson")
    assert accuracy_of(np.array(right), 6)["interval"] == pytest.approx(list(expected), abs=1e-7)


def test_groups_and_missing_answers_are_counted(rpmgen, store, file):
    puzzles = store.puzzles("test")
    rule_counts = (puzzles.labels["rules"] > 0).sum(axis=1)
    # Right with one rule, wrong with two, and silent with three.
    chosen = np.select([rule_counts == 1, rule_counts == 2], [puzzles.answer, (puzzles.answer + 1) % 6], np.int8(-1))
    write_answers(answers_destination(file), {"test": chosen}, "mine")
    results = json.loads(rpmgen("grade", file, store.path, "--json"))
    assert results == grade_answers(file, store)
    assert (results["name"], list(results["splits"])) == ("mine", ["test"])
    split = results["splits"]["test"]
    assert split["accuracy"] == (rule_counts == 1).mean()
    assert split["missing"] == (rule_counts == 3).sum() > 0
    assert {count: group["accuracy"] for count, group in split["by_rule_count"].items()} == {"1": 1, "2": 0, "3": 0}
    assert f"{split['missing']} missing, counted as wrong" in rpmgen("grade", file, store.path)


def test_a_limit_and_named_splits_decide_what_is_missing(store):
    answers = {f"test-{number}": answer for number, answer in enumerate(store.puzzles("test", 0, 10).answer)}
    assert grade_answers(answers, store)["splits"]["test"]["accuracy"] == 10 / store.count("test")
    splits = grade_answers(answers, store, limit=10, splits=["test", "test_fair"])["splits"]
    assert [(split["accuracy"], split["missing"]) for split in splits.values()] == [(1, 0), (0, 10)]


def test_answers_from_outside_are_not_called_held_out(build_toy):
    results = grade_answers({"test-0": "A"}, build_toy(train=10, val=0, test=10, regime="held-out-factors", grid=False))
    assert (results["regime"], results["held_out"]) == ("training unknown", False)


@pytest.mark.parametrize(
    "content",
    [
        "id,choice\ntest-0,C\ntest-2,A\n",
        "id,index\ntest-2,0\ntest-0,2\ntest-1,\n",
        "\ufeffMy study\r\n\r\n ID ; Choice ;notes\r\ntest-0; c ;sure\r\n;;\r\nTest-2;(A);\r\ntest-1;NA;\r\n",
        ",id,index\n0,test-0,2.0\n1,test-1,\n2,test-2,0.0\n",
        "id\tchoice\tindex\ntest-0\tC\t2\ntest-2\t\t0\n",
        '{"id": "test-0", "choice": "C"}\n\n{"id": "test-1", "choice": null}\n{"id": "test-2", "index": 0}\n',
    ],
)
def test_files_as_people_save_them(store, file, content):
    file.write_bytes(content.encode())
    assert read_answers(file, store)["test"][:4].tolist() == [2, -1, 0, -1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,choice\ntest-0,2\n", "Line 2 .* could count from 0 or from 1"),
        ('{"id": "test-0", "choice": 2}', "Line 1 .* could count from 0 or from 1"),
        ("id,choice\ntest-0,A\ntest-1,\ntest-1,B\n", "Line 4 .* test-1 is answered twice"),
        ("id,choice\ntest-300,A\n", "has no test-300"),
        ("id,choice\nexam-1,A\n", "has no 'exam' split"),
        ("id,choice\n17,A\n", "'17' is not an id"),
        ("id,choice\n,A\n", "Line 2 .* has no 'id'"),
        ("id,choice\ntest-0,G\n", "not a letter from A to F"),
        ("id,choice\ntest-0,A or B\n", "not a letter from A to F"),
        ("id,index\ntest-0,6\n", "not a whole number from 0 to 5"),
        ("id,index\ntest-0,1.5\n", "not a whole number from 0 to 5"),
        ("index,id,choice\n0,test-0,B\n", "the choice B is not the index 0"),
        ("id,answer\ntest-0,A\n", "no column named 'choice'"),
        ("id,choice\n", "no rows"),
        ('id,choice,why\ntest-0,A,"I think\ntest-1,B,\n', "Line 2 .* opens a quote"),
        ('{"id": "test-0", "choice": "A"}\n{"id": "te', "Line 2 .* one JSON object"),
    ],
)
def test_doubtful_answers_are_refused(store, file, content, message):
    file.write_text(content)
    with pytest.raises(UserError, match=message):
        grade_answers(file, store)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_saved_grade_is_read_back_and_other_json_is_not(store, file, encoding):
    grade = grade_answers({"test-0": "A"}, store)
    file.write_text(json.dumps(grade), encoding)
    assert read_grade(file) == grade
    file.write_text(json.dumps(grade | {"splits": {"test": {"accuracy": 1}}}), encoding)
    with pytest.raises(UserError, match="is not a grade"):
        read_grade(file)


def test_raven_is_graded_by_layout(rpmgen, tmp_path, file):
    layouts = ("center_single", "left_center_single_right_center_single")
    spec = make_spec("raven-style", train=0, val=0, test=12, layouts=layouts)
    store = build_store(spec, tmp_path / "raven.zarr", workers=1)
    write_answers(answers_destination(file), {"test": store.puzzles("test").answer}, "oracle")
    split = grade_answers(file, store)["splits"]["test"]
    assert split["by_layout"].keys() == set(layouts)
    counts = [split["by_layout"][layout]["count"] for layout in layouts]
    assert [split["by_rule_count"][rules]["count"] for rules in ("4", "8")] == counts
    assert "layout center_single" in rpmgen("grade", file, store.path)
