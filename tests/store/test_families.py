"""A family from outside the package, and the rule that only a module which the user names is imported."""

import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import zarr

from rpmgen import Store, UserError, build_store, export_store, make_spec, plugins, puzzle_texts, verify_store
from tests.processes import finish

EXAMPLE = Path(__file__).parents[2] / "docs/examples/my_family.py"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The current folder, which holds the example family."""
    shutil.copy(EXAMPLE, tmp_path)
    monkeypatch.chdir(tmp_path)
    yield tmp_path
    forget_module()


@pytest.fixture
def bars(folder):
    return build_store(make_spec("my_family:Bars", train=20, val=0, test=30), "bars.zarr", workers=1)


def forget_module():
    sys.modules.pop("my_family", None)
    plugins._FINDER.named.pop("my_family", None)


def edit_manifest(path, **changes):
    manifest = replace(Store(path).manifest, **changes)
    zarr.open_group(path, mode="r+").attrs.put(manifest.to_attributes())


def test_one_file_makes_a_family_that_every_command_serves(rpmgen, bars):
    assert "all 50 puzzles are valid" in rpmgen("verify", bars.path)
    assert bars.manifest.content_hash in rpmgen("rebuild", "bars.zarr/zarr.json", "--workers", 1, "--out", "again")
    audit = json.loads(rpmgen("audit", bars.path, "--json"))["splits"]["test"]
    assert audit["solvers"]["choices_only"]["most typical"] == 1 / 8
    assert audit["solvers"]["last_line"]["continues the line's steps"] == 1
    assert "my_family:Bars" in rpmgen("info", bars.path)
    rpmgen("show", bars.path, "--answers", "--out", "sheet.png")
    for file_format in ("raven", "sheets", "parquet"):
        assert export_store(bars, file_format, file_format=file_format, limit=2) == 4
    assert export_store(bars, "on-workers", limit=2, workers=2) == 4
    assert "Row 1, column 1: bars " in puzzle_texts(bars)[0]
    lines = [f"test-{number},{index}" for number, index in enumerate(bars.puzzles("test").answer)]
    Path("answers.csv").write_text("\n".join(["id,index", *lines]))
    assert json.loads(rpmgen("grade", "answers.csv", bars.path, "--json"))["splits"]["test"]["accuracy"] == 1


def test_a_model_trains_on_it(daren, bars):
    daren("train", bars.path, "--recipe", "cnn-wren", "--steps", 1, "--set", "batch_size=2", "--out", "run")
    assert json.loads(daren("eval", "run", "--json"))["splits"]["test"]["count"] == 30


def test_a_wrong_choice_with_the_answers_pixels_is_found_in_any_family(rpmgen, folder, monkeypatch):
    spec = make_spec("my_family:Bars", train=0, val=0, test=30)
    module = sys.modules["my_family"]
    render = module.render
    monkeypatch.setattr(module, "render", lambda scenes, size: render(np.minimum(scenes, 7), size))
    store = build_store(spec, "twins.zarr", workers=1)
    with pytest.raises(UserError, match="the very pixels of its answer"):
        verify_store(store)
    answers = store.take("scenes", store.puzzles("test").completed[:, 8])
    audit = json.loads(rpmgen("audit", store.path, "--json"))
    assert audit["splits"]["test"]["twins"] == np.count_nonzero(answers >= 7) > 0


@pytest.mark.parametrize(
    "command", ["verify", "audit", "rebuild --workers 1 --out b", "show --answers --out a.png", "export --out b"]
)
def test_a_received_family_is_imported_only_when_allowed(rpmgen, bars, command):
    forget_module()
    name, *flags = command.split()
    assert "pass --allow my_family" in rpmgen.fails(name, bars.path, *flags)
    assert "my_family" not in sys.modules
    rpmgen(name, bars.path, *flags, "--allow", "my_family")


@pytest.mark.parametrize("command", ["verify", "rebuild --out b"])
def test_a_received_relation_is_not_imported(rpmgen, folder, store_copy, monkeypatch, command):
    (folder / "stranger.py").write_text("open('ran', 'w').close()")
    monkeypatch.syspath_prepend(folder)
    edit_manifest(store_copy, spec=Store(store_copy).manifest.spec | {"relations": ["stranger:Rule"]})
    name, *flags = command.split()
    assert "--allow stranger" in rpmgen.fails(name, store_copy, *flags)
    assert not (folder / "ran").exists()


def test_the_current_folder_is_searched_only_for_the_named_module(folder, bars):
    """In the command, and in its workers, which start as fresh interpreters."""
    for name in ("cupy", "cloudpickle", "psutil", "random", "pickle", "signal", "loky", "numpy"):
        (folder / f"{name}.py").write_text(f"open('{name} ran', 'w').close()")
    assert "are valid" in finish("rpmgen", "verify", "bars.zarr", "--allow", "my_family", "--workers", 2)
    assert list(folder.glob("* ran")) == []


def test_a_module_that_is_not_there_is_one_message(rpmgen, store, folder):
    assert "Cannot import the module 'absent'" in rpmgen.fails("verify", store.path, "--allow", "absent")
    assert "must be a subclass" in rpmgen.fails("build", "my_family:BarsSpec", "--out", "a")
    assert "--size does not apply" in rpmgen.fails("build", "my_family:Bars", "--size", 80, "--out", "a")
