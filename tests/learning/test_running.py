"""What a run says at its start, where it may be written, and how it meets signals, low memory and its caller."""

import json
import os
import re
import signal
import sys
from functools import partial

import pytest
import torch

from daren.checkpoint import Checkpoint
from daren.models.daren import Daren
from daren.recipes import RECIPES, load_recipe
from daren.run import Run
from daren.training.forecast import TIMED_STEPS, TRIAL_STEPS, UNTIMED_STEPS, Forecast
from daren.training.step import Step
from daren.training.train import train
from rpmgen.build import build_store
from rpmgen.errors import UserError
from rpmgen.grid.spec import GridSpec
from tests.learning.helpers import QUICK, QUICK_FLAGS, assert_same_weights, interrupt_after
from tests.toy import write_photos

BRIEF = {"steps": 3, "settings": QUICK, "device": "cpu"}
FORECAST_STEPS = UNTIMED_STEPS + TIMED_STEPS


def test_a_long_run_says_what_it_is_and_what_each_stage_will_cost(daren, store, tmp_path, monkeypatch):
    """On a clock by which a warm step takes 36 ms and a joint step 720."""
    losses = Daren.losses
    spent = []

    def timed(model, given, stage):
        spent.append(0.72 if stage.reason else 0.036)
        return losses(model, given, stage)

    monkeypatch.setattr(Daren, "losses", timed)
    monkeypatch.setattr(Forecast, "_now", lambda _: sum(spent))
    interrupt_after(FORECAST_STEPS + TRIAL_STEPS + 1, monkeypatch)
    result = daren.run("train", store.path, "--out", tmp_path, "--device", "cpu", *QUICK_FLAGS)
    assert re.search(r"Recipe daren, seed 0, on cpu \(.*\) in (float32|bfloat16)", result.stderr)
    assert "Stages: warm 100,000 steps, joint 200,000 steps." in result.stderr
    forecast = "Expected time for the whole run: about 41.0 hours. To come: warm 60 minutes, joint 40.0 hours."
    assert forecast in result.stderr.splitlines()
    assert "--recipe daren-quick" in result.stderr
    assert f"Add --resume to go on from step {FORECAST_STEPS + 1}." in result.stderr


def test_the_forecast_changes_no_weight_and_a_failed_trial_ends_no_run(store, tmp_path, monkeypatch, caplog):
    options = {"settings": QUICK | {"warm.steps": FORECAST_STEPS + 1, "joint.steps": 1}, "device": "cpu"}
    run = train(store, tmp_path / "timed", **options)
    assert "could not be timed" not in caplog.text
    monkeypatch.setattr(Forecast, "_trial", lambda *_: 1 / 0)
    assert_same_weights(train(store, tmp_path / "untimed", **options), run)
    assert "'joint' could not be timed" in caplog.text
    assert "long on a CPU" not in caplog.text


@pytest.mark.parametrize("name", RECIPES)
def test_each_listed_setting_can_be_set_as_it_is_shown(daren, name):
    assert re.search(f"^{name} +\\w", daren("recipes"), re.MULTILINE)
    lines = daren("recipes", name).splitlines()
    shown = dict(line.split("=") for line in lines)
    assert load_recipe(name).with_settings(shown).settings() == load_recipe(name).settings()


def test_the_help_leads_to_the_settings_of_the_parts_in_use(daren):
    assert "daren recipes NAME" in " ".join(daren("train", "--help").split())
    settings = json.loads(daren("recipes", "daren", "--set", "objective=beta-vae", "--json"))
    assert "beta" in settings
    assert "gamma" not in settings


@pytest.mark.parametrize("first_signal_at", [2, None], ids=["again while saving", "first while a stage is saved"])
def test_sigterm_during_a_save_lets_it_finish_and_stops_the_run(store, tmp_path, monkeypatch, first_signal_at):
    save = Checkpoint.save

    def disturbed(checkpoint, path):
        if checkpoint.step:
            signal.raise_signal(signal.SIGTERM)
        save(checkpoint, path)

    monkeypatch.setattr(Checkpoint, "save", disturbed)
    interrupt_after(first_signal_at, monkeypatch, signal.SIGTERM)
    previous = signal.signal(signal.SIGTERM, lambda *_: pytest.fail("The signal would have ended the process."))
    try:
        with pytest.raises(KeyboardInterrupt):
            train(store, tmp_path, **BRIEF | {"steps": 9})
    finally:
        signal.signal(signal.SIGTERM, previous)
    assert Run(tmp_path).checkpoint().step == (first_signal_at or 3)


def test_a_run_that_ran_out_of_memory_goes_on_with_less(store, tmp_path, monkeypatch):
    call = Step.__call__
    with monkeypatch.context() as patches:
        patches.setattr(Step, "__call__", lambda *given: torch.empty(2**60) if given[1].puzzles else call(*given))
        with pytest.raises(UserError, match=r"out of memory. To go on from step 1, .* memory_gb"):
            train(store, tmp_path, **BRIEF)
    run = train(store, tmp_path, resume=True, settings={"memory_gb": 5e-5})
    assert run.finished
    assert run.config.memory_gb == train(store, tmp_path, resume=True, recipe="daren", **BRIEF).config.memory_gb == 5e-5


def test_a_resumed_run_keeps_its_budget_unless_the_job_is_smaller(store, tmp_path, monkeypatch):
    for allowed, expected in ((8, 8), (16, 8), (2, 2)):
        monkeypatch.setattr("daren.training.configure.default_memory_gb", lambda allowed=allowed: allowed)
        assert train(store, tmp_path, resume=True, **BRIEF).config.memory_gb == expected


@pytest.mark.parametrize("deterministic", [False, True])
def test_the_callers_torch_settings_survive(store, tmp_path, monkeypatch, request, deterministic):
    cudnn = torch.backends.cudnn
    monkeypatch.setattr(cudnn, "deterministic", deterministic)
    # With this set, reading the older flag `allow_tf32` raises.
    request.addfinalizer(partial(setattr, cudnn.conv, "fp32_precision", cudnn.conv.fp32_precision))
    cudnn.conv.fp32_precision = "ieee"
    call = Step.__call__
    seen = set()

    def spy(*given):
        seen.add((cudnn.benchmark, cudnn.deterministic, cudnn.conv.fp32_precision))
        return call(*given)

    monkeypatch.setattr(Step, "__call__", spy)
    random_state = torch.get_rng_state()
    train(store, tmp_path, **BRIEF)
    assert seen == {(not deterministic, deterministic, "ieee")}
    assert not cudnn.benchmark
    assert torch.equal(torch.get_rng_state(), random_state)


@pytest.mark.parametrize("memory_gb", [None, 2e-5])
def test_no_step_sees_a_photo_that_is_kept_for_testing(tmp_path, monkeypatch, memory_gb):
    spec = GridSpec("photos", train=200, val=50, test=50)
    store = build_store(spec, tmp_path / "photos.zarr", catalog=write_photos(tmp_path), workers=1)
    kept = [store.take("panels", store.puzzles(split).panels.ravel()) for split in ("val", "test")]
    seen = set()

    def spy(_step, given, _number):
        pictures = given.pictures if given.puzzles is None else given.puzzles.panels.flatten(0, 1)
        seen.update(picture.numpy().tobytes() for picture in pictures)
        return {"loss": torch.zeros(())}

    monkeypatch.setattr(Step, "__call__", spy)
    settings = QUICK | {"batch_size": 27, "warm.steps": FORECAST_STEPS + 3, "joint.steps": 7, "memory_gb": memory_gb}
    train(store, tmp_path / "run", settings=settings | {"validations": 0}, device="cpu")
    assert len(seen) == store.read("grid/trainable").sum() == 81 * 3
    assert seen.isdisjoint(picture.tobytes() for pictures in kept for picture in pictures)


def test_a_store_and_a_run_may_be_on_two_drives(store, tmp_path, monkeypatch):
    def across_drives(*_):
        raise ValueError("path is on mount 'D:', start on mount 'C:'")

    with monkeypatch.context() as patches:
        patches.setattr(os.path, "relpath", across_drives)
        run = train(store, tmp_path, **BRIEF)
    assert run.store().path == store.path.resolve()


@pytest.mark.skipif(sys.platform == "win32", reason="links need privileges")
def test_out_follows_links_and_never_takes_what_is_not_ours(daren, store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("mine", "empty", "here"):
        (tmp_path / folder).mkdir()
    (tmp_path / "mine/config.json").write_text("{}")
    (tmp_path / "link").symlink_to("empty")
    (tmp_path / "dangling").symlink_to("nowhere")
    command = ("train", store.path, "--steps", 1, *QUICK_FLAGS, "--resume", "--out")
    refusals = {
        "mine": "neither a run nor an empty folder",
        "mine/config.json": "not a folder",
        "mine/config.json/run": "not a folder",
        "dangling": "does not exist",
    }
    for out, cause in refusals.items():
        assert cause in daren.fails(*command, out)
    assert [path.read_text() for path in (tmp_path / "mine").iterdir()] == ["{}"]
    daren(*command, "link")
    assert Run("empty").finished
    monkeypatch.chdir("here")
    daren(*command, ".")
    assert Run(tmp_path / "here").store().manifest == store.manifest
