"""What a release wrote must open in every later one. Never regenerate an archive here; add one for a new format.

The runs' weights are a repeating pattern, so that they compress.
"""

import json
import tarfile
from pathlib import Path

import pytest
import safetensors.torch
import torch

from daren.recipes import load_recipe
from daren.run import Run
from daren.training.train import train
from rpmgen.errors import UserError
from rpmgen.verify import verify_store


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.tar.xz")), ids=lambda path: path.name, scope="module")
def released(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(request.param) as archive:
        archive.extractall(folder, filter="data")
    return folder, json.loads((folder / "expected.json").read_text())


def test_stores_open_whole(released):
    folder, expected = released
    assert {name: verify_store(folder / name).content_hash for name in expected["stores"]} == expected["stores"]


def test_runs_compute_what_they_did_and_resume(released):
    folder, expected = released
    for name, numbers in expected["runs"].items():
        run = Run(folder / name)
        model, store = run.model(), run.store()
        with torch.no_grad():
            codes = model.encode_puzzles(torch.from_numpy(store.take("panels", store.puzzles("test", 0, 1).panels)))
            decoded = model.decoder(model.represent(codes[0, :1])).flatten()[100:104]
            found = {"code": codes[0, 0, :4], "scores": model.score(codes)[0], "decoded": decoded}
        for key, values in found.items():
            assert values.tolist() == pytest.approx(numbers[key], rel=1e-3, abs=1e-4), key
        assert train(store, run.folder, resume=True, device="cpu").finished


@pytest.mark.parametrize("named_as", ["a name, as a command does", "an object, as a sweep does"])
def test_runs_resume_under_their_first_options(released, named_as):
    folder, expected = released
    for name in expected["runs"]:
        run = Run(folder / name)
        first = run.config.recipe
        options = {"batch_size": first.batch_size} | {f"{stage.name}.steps": stage.steps for stage in first.stages}
        request = {"recipe": first.name, "settings": options}
        if "object" in named_as:
            request = {"recipe": load_recipe(first.name).with_settings(options)}
        resumed = train(run.store(), run.folder, resume=True, device="cpu", **request)
        assert resumed.config.recipe.settings(runtime=False) == first.settings(runtime=False)
        with pytest.raises(UserError, match="a change to batch_size"):
            train(run.store(), run.folder, resume=True, recipe=first.name, settings=options | {"batch_size": 77})


def test_a_newer_format_is_refused_by_name(daren, released):
    run = released[0] / next(iter(released[1]["runs"]))
    newer = run / "checkpoints" / "newer.safetensors"
    safetensors.torch.save_file({}, newer, {"format_version": "99"})
    assert "checkpoint format 99" in daren.fails("eval", newer)
    (released[0] / "newer").mkdir()
    (released[0] / "newer" / "config.json").write_text('{"format_version": 99}')
    assert "run format 99" in daren.fails("eval", released[0] / "newer")


def test_the_first_releases_worked_example_runs_unchanged(daren, store, tmp_path, monkeypatch):
    monkeypatch.chdir(Path(__file__).parent)
    flags = ("--set", "objective=beta-vae", "--set", "batch_size=4", "--set", "options.depth=3")
    daren("train", store.path, "--out", tmp_path, "--recipe", "my_ideas_1:linear_daren", "--steps", 3, *flags)
    assert Run(tmp_path).config.recipe.options == {"depth": 3}
    assert "test_fair" in daren("eval", tmp_path)
