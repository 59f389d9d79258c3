import json
import shutil

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from daren.evaluation.evaluate import evaluate
from daren.models.build import build_model
from daren.models.encoders import Encoder
from daren.objectives.regularizers import OBJECTIVES
from daren.recipes import RECIPES, load_recipe
from daren.run import Run
from daren.training.train import train
from rpmgen.errors import UserError
from rpmgen.files import sole_writer
from tests.learning.helpers import DEVICES, QUICK, QUICK_FLAGS, assert_same_weights, interrupt_after, quick
from tests.processes import finish


@pytest.fixture(scope="module")
def run(store, tmp_path_factory):
    return train(store, tmp_path_factory.mktemp("run") / "run", steps=30, settings=QUICK, device="cpu")


@given(recipe=st.sampled_from(list(RECIPES)), total=st.integers(1, 10**6))
def test_steps_scale_every_stage_in_proportion(recipe, total):
    full = load_recipe(recipe).with_steps(100_000)
    scaled = full.with_steps(100_000, total)
    assert scaled.steps == total
    for before, after in zip(full.stages, scaled.stages, strict=True):
        assert abs(after.steps - before.steps * total / full.steps) <= 1


@pytest.mark.parametrize(
    ("recipe", "settings", "stop"),
    [
        ("daren", {"objective": "factor-vae"}, 4),
        ("daren", {}, 1),
        ("daren", {}, 2),
        ("daren", {"memory_gb": 5e-5}, 4),
        ("staged-wren", {"batch_size": 16}, 5),
        ("evidence", {}, 2),
        ("evidence", {}, 5),
    ],
)
def test_resuming_after_ctrl_c_gives_the_unbroken_runs_weights(
    build_toy, tmp_path, monkeypatch, recipe, settings, stop
):
    store = build_toy(train=10_000)
    options = {"recipe": recipe, "steps": 6, "settings": quick(recipe) | settings, "seed": 3, "device": "cpu"}
    unbroken = train(store, tmp_path / "unbroken", **options)
    interrupt_after(stop, monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        train(store, tmp_path / "run", **options)
    assert evaluate(tmp_path / "run")["step"] == stop
    assert_same_weights(train(store, tmp_path / "run", resume=True, device="cpu"), unbroken)


def test_a_run_records_what_it_did(run, store):
    config = json.loads((run.folder / "config.json").read_text())
    assert (config["store_hash"], config["recipe"]["batch_size"]) == (store.manifest.content_hash, 4)
    assert list(run.checkpoints()) == [10, 30]
    last = run.log()[-1]
    assert (last["step"], last["stage"], last["epoch"]) == (30, "joint", 0.04)
    events = EventAccumulator(str(run.folder / "tensorboard")).Reload()
    assert events.Scalars("val_accuracy")[-1].value == pytest.approx(last["val_accuracy"])


def test_a_non_finite_loss_stops_the_run_and_keeps_a_good_checkpoint(daren, store, tmp_path):
    flags = ("--set", "learning_rate=1e6", "--set", "checkpoint_seconds=0")
    assert "no longer finite" in daren.fails(
        "train", store.path, "--out", tmp_path, "--steps", 60, *QUICK_FLAGS, *flags
    )
    assert all(tensor.isfinite().all() for tensor in Run(tmp_path).checkpoint().model.values())


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("objective", OBJECTIVES)
def test_every_objective_lowers_the_reconstruction_loss(store, tmp_path, objective, device):
    settings = QUICK | {"objective": objective, "learning_rate": 3e-3, "joint.steps": 0}
    if objective == "annealed-vae":
        settings["capacity_weight"] = 1
    log = train(store, tmp_path, steps=12, settings=settings, device=device).log()
    assert log[-1]["reconstruction"] < 0.8 * log[0]["reconstruction"]


def test_the_reasoner_learns_from_true_factors(store, build_toy, tmp_path):
    settings = {"reasoner": "row-variance", "learning_rate": 2e-3, "reason.decay": True, "validations": 0}
    results = evaluate(train(build_toy(train=30_000), tmp_path, recipe="true-factors", steps=400, settings=settings))
    assert results["splits"]["test"]["accuracy"] >= 0.99
    assert results["splits"]["test_fair"]["accuracy"] >= 0.99


def test_a_frozen_encoder_encodes_the_bank_once_and_stays_as_it_is(store, tmp_path, monkeypatch):
    forward, encoded = Encoder.forward, []
    monkeypatch.setattr(Encoder, "forward", lambda self, panels: encoded.append(len(panels)) or forward(self, panels))
    settings = QUICK | {"vae.steps": 1, "frozen.steps": 20, "validations": 0}
    run = train(store, tmp_path, recipe="staged-wren", settings=settings)
    # Up to three panels are encoded to learn the size of a code and of a batch.
    assert [count for count in encoded if count > 3] == [4, store.record("panels").shape[0]]
    before, after = (Run(path).checkpoint().model for path in run.checkpoints().values())
    assert {name.split(".")[0] for name in before if not torch.equal(before[name], after[name])} == {"reasoner"}


@pytest.mark.parametrize(("recipe", "flags"), [("cnn-wren", ("--set", "meta_weight=10")), ("vae-wren", ())])
def test_the_pgm_recipes_run_from_a_stream(daren, pgm_store, tmp_path, recipe, flags):
    small = ("--set", "batch_size=2", "--set", "memory_gb=0.05", "--set", "log_every=1", "--set", "validations=1")
    daren("train", pgm_store.path, "--out", tmp_path, "--recipe", recipe, "--steps", 20, *small, *flags)
    assert ("meta" in Run(tmp_path).log()[0]) == bool(flags)
    test = json.loads(daren("eval", tmp_path, "--json"))["splits"]["test"]
    assert (test["count"], test["chance"]) == (40, 1 / 8)
    assert "XOR" in test["by_relation"]
    assert "shape-size" in test["by_factor"]
    assert "reconstructions.png" in daren("plot", tmp_path)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--set", "gama=3"], "Did you mean 'gamma'"),
        (["--set", "gamma=much"], "Cannot set gamma"),
        (["--set", "gamma=nan"], "Cannot set gamma"),
        (["--set", "batch_size=0"], "Cannot set batch_size"),
        (["--set", "options.depth=3"], "Unknown setting"),
        (["--set", "gamma"], "KEY=VALUE"),
        (["--set", "reasoner=nothing_here:Mine"], "Cannot load the reasoner"),
        (["--set", "objective=none"], "needs a posterior"),
        (["--recipe", "darren"], "Did you mean 'daren'"),
        (["--recipe", "e2e-wren", "--set", "meta_weight=1"], "needs meta-targets"),
        (["--steps", 0], "--steps must be"),
        (["--device", "cuda:99"], "CUDA device 99"),
        (["--device", "gpu"], "Unknown device"),
    ],
)
def test_bad_input_is_one_message_and_leaves_nothing(daren, store, tmp_path, flags, cause):
    assert cause in daren.fails("train", store.path, "--out", tmp_path / "run", *flags)
    assert not list(tmp_path.iterdir())


def test_what_needs_the_grid_refuses_a_store_without_one(daren, run, build_toy, pgm_store, tmp_path):
    bare = build_toy(grid=False).path
    assert "without --no-grid" in daren.fails("train", bare, "--out", tmp_path / "run")
    assert "without --no-grid" in daren.fails("eval", run.folder, bare, "--metrics")
    assert "cnn-wren" in daren.fails("train", pgm_store.path, "--out", tmp_path / "run")
    assert "takes panels of shape" in daren.fails("eval", run.folder, pgm_store.path)
    assert not list(tmp_path.iterdir())


def test_a_damaged_store_is_refused_before_the_first_stage(daren, store_copy, tmp_path):
    (store_copy / "splits/train/answer/c/0").unlink()
    assert "shard splits/train/answer/c/0" in daren.fails("train", store_copy, "--out", tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_run_is_never_overwritten_or_resumed_as_another(daren, run, store, build_toy):
    command = ("train", store.path, "--out", run.folder)
    assert "Add --resume" in daren.fails(*command)
    assert "gamma (10.0 before, 1.0 now)" in daren.fails(*command, "--resume", "--set", "gamma=1")
    assert "warm.steps (10 before, 11 now)" in daren.fails(*command, "--resume", "--set", "warm.steps=11")
    assert "not shortened" in daren.fails(*command, "--resume", "--steps", 20)
    assert "the store's hash" in daren.fails("train", build_toy(seed=1).path, "--out", run.folder, "--resume")
    with sole_writer(run.folder, run.folder):
        assert "Another command" in daren.fails(*command, "--resume")


def test_a_warm_start_must_be_the_recipes_first_stage(run, store, tmp_path):
    with pytest.raises(UserError, match="first stage alone"):
        train(store, tmp_path / "refused", steps=9, settings=QUICK, warm_start=run)
    assert not (tmp_path / "refused").exists()
    warm = train(store, tmp_path / "warm", recipe=run.config.recipe.warm_start(), device="cpu")
    assert_same_weights(train(store, tmp_path / "run", recipe=run.config.recipe, warm_start=warm, device="cpu"), run)


@pytest.mark.parametrize("file", ["config.json", "checkpoints/step-0000000030.safetensors"])
@pytest.mark.parametrize("place", [0.00001, 0.3, 0.9])
def test_a_flipped_byte_in_a_run_is_named(run, tmp_path, file, place):
    path = shutil.copytree(run.folder, tmp_path / "run") / file
    content = bytearray(path.read_bytes())
    index = next(i for i in range(int(place * len(content)), len(content)) if content[i] not in b" \n")
    content[index] ^= 1
    path.write_bytes(content)
    with pytest.raises(UserError, match=f"{path.name} is damaged"):
        evaluate(tmp_path / "run")


@given(place=st.floats(0, 0.999), bit=st.integers(0, 7))
def test_a_flipped_byte_in_a_log_costs_only_its_line(run, tmp_path_factory, place, bit):
    copy, content = tmp_path_factory.mktemp("run"), bytearray(run.log_file.read_bytes())
    shutil.copy(run.folder / "config.json", copy)
    content[int(place * len(content))] ^= 1 << bit
    Run(copy).log_file.write_bytes(content)
    whole, kept = run.log(), Run(copy).log()
    # A flipped newline joins two lines.
    assert len(kept) >= len(whole) - 2
    assert all(entry in whole for entry in kept)


def test_two_ranks_train_as_one_process_does_and_resume(store, tmp_path):
    settings = {"batch_size": 8, "precision": "float32", "active_threshold": 2e-8, "log_every": 1, "validations": 1}
    alone = train(store, tmp_path / "alone", steps=6, settings=settings, device="cpu")
    flags = [part for key, value in settings.items() for part in ("--set", f"{key}={value}")]
    launch = ("python", "-m", "torch.distributed.run", "--nproc-per-node", 2)
    loopback = ("--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0", "--local-addr", "127.0.0.1")
    arguments = (store.path, "--out", tmp_path / "two", "--device", "cpu", "--steps", 6, *flags)
    finish(*launch, *loopback, "-m", "daren_cli.daren", "train", *arguments)
    two = Run(tmp_path / "two")
    for ours, theirs in zip(two.log(), alone.log(), strict=True):
        assert ours | {"seconds": 0, "stage": 0} == pytest.approx(
            theirs | {"seconds": 0, "stage": 0}, rel=1e-3, abs=1e-3
        )
    assert two.model().active.mask.any()
    assert torch.equal(two.model().active.mask, alone.model().active.mask)
    # Adam turns the rounding of a near-zero gradient into a whole step, so single weights may differ.
    first = build_model(alone.config.recipe, alone.config.shape)
    start, ours, theirs = (
        torch.cat([w.flatten() for w in m.parameters()]) for m in (first, two.model(), alone.model())
    )
    assert (ours - theirs).norm() < 0.05 * (theirs - start).norm()
    unbroken = two.checkpoint().model
    two.checkpoints()[6].unlink()
    # No rank may return before the first has saved.
    script = tmp_path / "resume.py"
    script.write_text("import sys, daren\nassert daren.train(*sys.argv[1:], resume=True, device='cpu').finished")
    finish(*launch, *loopback, script, store.path, two.folder)
    torch.testing.assert_close(two.checkpoint().model, unbroken, rtol=0, atol=0)
