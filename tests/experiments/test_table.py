import csv
import io
import json
import shutil
import sys
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from daren.reports.entries import Entry, Hashed
from daren.reports.formats import Measure, Table, as_csv, as_latex, as_markdown
from daren.reports.groups import group_entries
from daren.reports.table import list_runs, make_table
from daren.sweep.index import record_plan
from rpmgen.build import build_store
from rpmgen.grid.spec import GridSpec
from rpmgen.store.reader import Store
from tests.experiments.helpers import columns, score, scored_run, table_rows


def test_seeds_share_a_row(daren, store, tmp_path):
    for seed, accuracy in enumerate([0.5, 0.7, 0.9]):
        scored_run(tmp_path / f"run-{seed}", store, accuracy, seed=seed)
    assert columns(table_rows(daren, tmp_path), "n", "test", "test sd", "steps") == [("3", "70.00", "20.00", "6")]
    assert columns(table_rows(daren, tmp_path, "--by", "seed"), "seed", "n") == [("0", "1"), ("1", "1"), ("2", "1")]
    markdown = daren("table", tmp_path)
    assert "| toy | daren | shape | 50.0 | 60.0 | 70.0 | 80.0 | 90.0 |" in markdown
    assert "| toy | daren | worst | run-0 | 50.00 | 2.00 0.10 |" in markdown


@pytest.mark.parametrize(
    ("change", "column", "values"),
    [
        ({"settings": {"reasoner": "wren"}}, "reasoner", {"row-variance", "wren"}),
        ({"settings": {"learning_rate": 0.1}}, "learning_rate", {"0.0001", "0.1"}),
        ({"settings": {"joint.decay": True}}, "joint.decay", {"false", "true"}),
        ({"settings": {"warm.steps": 200_000}}, "warm.steps", {"2", "3"}),
        ({"settings": {"precision": "bfloat16"}}, "precision", {"float32", "bfloat16"}),
        ({"steps": 9}, "steps", {"6", "9"}),
        ({"metrics": {"left_out": ["angle"]}}, "metrics_without", {"", "angle"}),
    ],
)
def test_whatever_else_differs_gets_a_row_and_a_column(daren, store, tmp_path, change, column, values):
    usual = {"precision": "float32"}
    scored_run(tmp_path / "a", store, 0.2, settings=usual)
    scored_run(tmp_path / "b", store, 0.9, seed=1, **change | {"settings": usual | change.get("settings", {})})
    rows = table_rows(daren, tmp_path)
    assert {row[column] for row in rows} == values
    assert sorted(columns(rows, "n", "test")) == [("1", "20.00"), ("1", "90.00")]


def test_training_stores_stay_apart_until_they_are_pooled(daren, store, build_toy, tmp_path):
    scored_run(tmp_path / "a", store, 0.2)
    scored_run(tmp_path / "b", build_toy(tmp_path / "small.zarr", train=50), 0.4, seed=1)
    assert columns(table_rows(daren, tmp_path), "store", "test") == [("small.zarr", "40.00"), ("toy.zarr", "20.00")]
    pooled = table_rows(daren, tmp_path, "--pool", "store")
    assert columns(pooled, "store", "n", "test") == [("small.zarr, toy.zarr", "2", "30.00")]


def test_pooling_is_asked_for_and_shown(daren, store, tmp_path):
    for gamma in (1, 10):
        for size in (4, 8):
            scored_run(tmp_path / f"{gamma}-{size}", store, 0.5, settings={"gamma": gamma, "batch_size": size})
    expected = [("1, 10", "4", "2"), ("1, 10", "8", "2")]
    assert columns(table_rows(daren, tmp_path, "--pool", "gamma"), "gamma", "batch_size", "n") == expected
    assert table_rows(daren, tmp_path, "--pool", "all", "--by", "batch_size")[0]["n"] == "2"
    one_name = make_table(tmp_path, parts="summary", by="batch_size", pool="gamma")
    assert one_name == make_table(tmp_path, parts=["summary"], by=["batch_size"], pool=["gamma"])
    assert "Did you mean 'gamma'" in daren.fails("table", tmp_path, "--pool", "gama")
    assert "--pool" in daren.fails("table", tmp_path, "--pool", "recipe")


def test_a_copy_is_no_repeat(daren, store, tmp_path):
    scored_run(tmp_path / "a", store, 0.5)
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    (tmp_path / "c").symlink_to(tmp_path / "a")
    scored_run(tmp_path / "d", store, 0.5, settings={"log_every": 1})
    assert columns(table_rows(daren, tmp_path), "n") == [("1",)]
    assert "copies: b (of a), d (of a)" in daren.run("table", tmp_path).stderr
    scored_run(tmp_path / "e", store, 0.6)
    assert columns(table_rows(daren, tmp_path), "run", "n", "test") == [("", "1", "50.00"), ("e", "1", "60.00")]


def test_runs_that_a_sweep_dropped_or_has_not_finished_are_named_and_left_out(daren, store, tmp_path):
    for name, seed in {"toy/a": 0, "toy/b": 1, "elsewhere/c": 2}.items():
        scored_run(tmp_path / name, store, 0.5, seed=seed)
    record_plan(tmp_path, "s.toml", ["elsewhere/c"], keep_other_stores=True)
    record_plan(tmp_path, "s.toml", ["toy/a", "toy/b"], keep_other_stores=True)
    assert table_rows(daren, tmp_path)[0]["n"] == "3"
    record_plan(tmp_path, "s.toml", ["toy/a", "toy/later"], keep_other_stores=True)
    assert [table_rows(daren, folder)[0]["n"] for folder in (tmp_path, tmp_path / "toy")] == ["2", "1"]
    remarks = daren.run("table", tmp_path).stderr
    assert "no longer in the sweep: toy/b" in remarks
    assert "not finished: toy/later" in remarks


def test_scores_on_other_stores_get_rows_that_claim_no_hold_out(daren, store, build_toy, tmp_path):
    exam = build_toy(tmp_path / "exam.zarr", train=0, val=0, test=30, regime="held-out-factors")
    score(scored_run(tmp_path / "run", store, 0.9), exam, 0.8, held_out=False)
    assert columns(table_rows(daren, tmp_path), "dataset", "store", "test_store", "test") == [
        ("toy", "toy.zarr", "toy.zarr", "90.00"),
        ("toy (not held out in training)", "toy.zarr", "exam.zarr", "80.00"),
    ]


def test_an_untrained_reasoner_has_no_accuracy_even_if_one_was_saved(daren, store, tmp_path):
    for seed in (0, 1):
        scored_run(tmp_path / str(seed), store, 0.17, seed=seed, settings={"joint.steps": 0})
    markdown = daren("table", tmp_path)
    assert "no stage of this run trains a reasoner" in markdown
    assert "17.0" not in markdown
    assert "best" not in markdown


def test_a_metric_that_only_some_runs_have_is_not_averaged(daren, store, tmp_path):
    scored_run(tmp_path / "a", store, 0.5, metrics={"mig": 0.3})
    scored_run(tmp_path / "b", store, 0.5, seed=1)
    result = daren.run("table", tmp_path)
    assert "MIG" not in result.stdout
    assert "only 1 of 2" in result.stderr


def test_metrics_on_few_pictures_stand_beside_what_noise_gets(store, tmp_path):
    scored_run(tmp_path / "a", store, 0.5, metrics={"factor_vae": 0.8, "noise": {"factor_vae": 0.75}})
    assert "pure noise scores about FactorVAE 75.0." in make_table(tmp_path)


def test_other_files_and_damaged_runs_stop_nothing(daren, store, tmp_path):
    scored_run(tmp_path / "good", store, 0.5).log_file.write_text("{oops\n")
    (scored_run(tmp_path / "bad", store, 0.1, seed=1).folder / "results.json").write_text("{")
    for name in (".vscode/config.json", "notes/config.json", "sweep.json", "list.json"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text('[{"runs": 1}]')
    assert columns(table_rows(daren, tmp_path), "n", "test") == [("1", "50.00")]
    assert "results.json is damaged" in daren.run("table", tmp_path).stderr


def test_a_table_imports_nothing_that_a_run_names(store, tmp_path, monkeypatch):
    scored_run(tmp_path / "run", store, 0.5, recipe="my_ideas:linear_daren")
    monkeypatch.delitem(sys.modules, "my_ideas")
    assert "linear-daren" in make_table(tmp_path)
    assert "my_ideas" not in sys.modules


def test_graded_answers_are_a_row(rpmgen, daren, store, tmp_path):
    scored_run(tmp_path / "run", store, 0.5)
    answers = store.puzzles("test", 0, 30).answer
    (tmp_path / "answers.csv").write_text("id,index\n" + "".join(f"test-{n},{a}\n" for n, a in enumerate(answers)))
    for file, limit in {"all.json": (), "some.json": ("--limit", 30)}.items():
        grade = rpmgen("grade", tmp_path / "answers.csv", store.path, "--json", "--name", "=people", *limit)
        (tmp_path / file).write_text(grade)
    assert columns(table_rows(daren, tmp_path), "recipe", "puzzles", "test", "missing") == [
        ("daren", "300", "50.00", ""),
        ("'=people", "30", "100.00", ""),
        ("'=people", "300", "10.00", "270"),
    ]
    assert len(table_rows(daren, tmp_path / "run", tmp_path / "all.json")) == 2


def test_the_listing_has_each_run_on_each_store(daren, store, other_store, tmp_path):
    scored_run(tmp_path / "a", store, 0.5, metrics={"mig": 0.25})
    score(scored_run(tmp_path / "b", store, 0.75, seed=1, settings={"gamma": 3}), other_store, 0.125)
    records = list_runs(tmp_path)
    assert sorted(columns(records, "run", "test_store", "seed", "gamma", "test", "MIG")) == [
        ("a", "toy.zarr", 0, 10, 50.0, 25.0),
        ("b", "other.zarr", 1, 3, 12.5, None),
        ("b", "toy.zarr", 1, 3, 75.0, None),
    ]
    assert json.loads(daren("table", tmp_path, "--parts", "runs", "--format", "json")) == {"runs": records}
    assert columns(table_rows(daren, tmp_path, "--parts", "runs"), "run") == columns(records, "run")


@pytest.fixture(scope="module")
def sprites(tmp_path_factory):
    return build_store(
        GridSpec("sprites", 8, 2, 2, grid=False), tmp_path_factory.mktemp("sprites") / "s.zarr", workers=1
    )


def altered(store, name="sprites", **spec):
    """The store as it would describe itself, with a grid, had it been built otherwise."""
    manifest = store.manifest
    checksums = manifest.checksums | {"grid/panels": store.record("panels")}
    changes = {"source": replace(manifest.source, name=name), "spec": manifest.spec | spec, "checksums": checksums}
    return Store(store.path, replace(manifest, content_hash=f"{name} {spec}", **changes))


@pytest.mark.parametrize(
    ("changes", "look_alikes", "shown"),
    [
        ({"name": "dsprites"}, False, True),
        ({}, False, False),
        ({}, True, True),
        ({"relations": ["constant", "progression"]}, True, False),
        ({"choices": "easy"}, True, False),
        ({"choice_count": 8}, True, False),
        ({"directions": ["rows", "columns"]}, True, False),
        ({"rule_counts": [1]}, True, False),
        ({"name": "shapes3d"}, True, False),
    ],
)
def test_the_papers_row_stands_only_beside_its_protocol(sprites, tmp_path, changes, look_alikes, shown):
    scored_run(tmp_path / "run", altered(sprites, **changes), 0.5)
    assert ("(paper" in make_table(tmp_path, look_alikes=look_alikes)) == shown


def test_the_papers_row_needs_its_protocol_in_training_and_in_the_test(sprites, tmp_path):
    papers = altered(sprites)
    easy = altered(sprites, choices="easy")
    score(scored_run(tmp_path / "a", easy, 0.5), papers, 0.4)
    assert "(paper" not in make_table(tmp_path / "a", look_alikes=True)
    score(scored_run(tmp_path / "b", papers, 0.5), easy, 0.4)
    assert [
        row["test"] for row in json.loads(make_table(tmp_path / "b", file_format="json", look_alikes=True))["summary"]
    ] == [50, 99.3, 40]


def test_a_borrowed_figure_is_starred_and_a_changed_setting_is_named(tmp_path):
    built = build_store(GridSpec("modified-sprites", 8, 2, 2, grid=False), tmp_path / "s.zarr", workers=1)
    store = altered(built, name="modified-dsprites")
    scored_run(tmp_path / "run", store, 0.5, recipe="staged-wren", settings={"latents": 5})
    markdown = make_table(tmp_path)
    assert "| 80.0* |" in markdown
    assert "take this figure from van Steenkiste" in markdown
    assert "differ from the published staged-wren in: latents." in markdown


def test_names_stay_text_in_every_format():
    rows = [{"name": "=1+1", "x": Measure(-1.0, 0.5)}, {"name": "a|b\n$c_d$ 5% \\input{e} <i> _f_"}]
    awkward = Table("Title", ["name", "x"], rows)
    assert list(csv.reader(io.StringIO(as_csv(awkward))))[:2] == [["name", "x", "x sd"], ["'=1+1", "-1.0", "0.5"]]
    assert r"a\textbar{}b \$c\_d\$ 5\% \textbackslash{}input\{e\} \textless{}i\textgreater{} \_f\_" in as_latex(awkward)
    assert r"| a\|b \$c_d\$ 5% \\input{e} \<i\> \_f\_ |" in as_markdown(awkward)


STORES = st.sampled_from([Hashed("aaaaaaaaa", "a"), Hashed("bbbbbbbbb", "a"), Hashed("ccccccccc", "c")])
FACTS = st.fixed_dictionaries(
    {"dataset": st.just("d"), "recipe": st.sampled_from("rs"), "store": STORES, "test_store": STORES}
    | {key: st.integers(0, 1) for key in ("seed", "steps", "warm.steps")},
    optional={"gamma": st.integers(0, 1), "options.x": st.sampled_from(["u", 2])},
)


@given(st.lists(FACTS, min_size=1, max_size=12), st.sampled_from([(), ("store",), ("warm.steps",)]))
def test_a_row_holds_only_repeats_and_no_two_rows_read_the_same(all_facts, pool):
    entries = [Entry(str(number), {"splits": {}}, facts) for number, facts in enumerate(all_facts)]
    groups = group_entries(entries, pool=pool).groups
    for group in groups:
        alike = [{k: v for k, v in entry.facts.items() if k not in ("seed", *pool)} for entry in group.entries]
        assert all(facts == alike[0] for facts in alike)
    assert len({repr(group.labels) for group in groups}) == len(groups)
    assert sum(len(group.entries) for group in groups) == len({frozenset(facts.items()) for facts in all_facts})
