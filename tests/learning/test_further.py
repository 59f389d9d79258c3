"""Training further: from another model's weights, and for longer."""

import shutil
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from daren.models.build import build_model
from daren.run import Run
from daren.training.resuming import with_lengths
from daren.training.train import train
from rpmgen.build import build_store
from rpmgen.errors import UserError
from rpmgen.grid.spec import GridSpec
from tests.learning.helpers import QUICK, QUICK_FLAGS, assert_same_weights, interrupt_after, quick
from tests.toy import write_toy

ONE_STEP = {"warm.steps": 1, "joint.steps": 1}


@pytest.fixture(scope="module")
def source(store, tmp_path_factory):
    """Shared: do not change it."""
    return train(store, tmp_path_factory.mktemp("further") / "source", steps=6, settings=QUICK, device="cpu")


@pytest.fixture(scope="module")
def other_store(build_toy):
    return build_toy(regime="extrapolation", hold_out=("x",))


def first_weights(store, out, monkeypatch, **options):
    """The run, and the weights that it had before any step."""
    monkeypatch.setattr("daren.training.train.Loop.run", lambda _: None)
    run = train(store, out, device="cpu", **options)
    return run, run.checkpoint().model


def part(weights, name):
    return {key: value for key, value in weights.items() if key.startswith(name + ".")}


@pytest.mark.parametrize("form", ["run", "checkpoint", "packed"])
def test_any_form_of_a_model_starts_a_run_on_another_store(source, store, other_store, tmp_path, monkeypatch, form):
    packed = tmp_path / "model.safetensors"
    source.packed(tmp_path).save(packed)
    init = {"run": source.folder, "checkpoint": source.checkpoints()[6], "packed": packed}[form]
    run, weights = first_weights(other_store, tmp_path / "run", monkeypatch, init=init, seed=5)
    torch.testing.assert_close(weights, source.checkpoint().model, rtol=0, atol=0)
    assert run.config.recipe.settings(runtime=False) == source.config.recipe.settings(runtime=False)
    assert run.why_no_accuracy(0) is None
    hashes = [data.store_hash for data in run.training_data()]
    assert hashes == [other_store.manifest.content_hash, store.manifest.content_hash]


def test_the_lineage_outlives_its_models_through_packing_and_resuming(source, store, other_store, tmp_path):
    child = train(other_store, tmp_path / "child", init=source, settings=ONE_STEP)
    child.packed(tmp_path).save(tmp_path / "child.safetensors")
    shutil.rmtree(child.folder)
    train(other_store, tmp_path / "run", init=tmp_path / "child.safetensors")
    (tmp_path / "child.safetensors").unlink()
    run = train(other_store, tmp_path / "run", resume=True, steps=3)
    assert run.training_data()[-1].store_hash == store.manifest.content_hash


def test_another_recipe_takes_the_parts_that_fit_and_says_which(daren, source, store, tmp_path):
    flags = ("--recipe", "staged-wren", "--set", "vae.steps=0", "--set", "frozen.steps=1", "--set", "gamma=3")
    result = daren.run("train", store.path, "--out", tmp_path, "--init", source.folder, *flags, *QUICK_FLAGS)
    assert "at its step 6: encoder, decoder." in result.stderr
    assert "Starting afresh: reasoner (that model's is another network)" in result.stderr
    assert "gamma (was 10.0)" in result.stderr
    run = Run(tmp_path)
    assert (run.config.init.parts, run.config.init.reasoned) == (("encoder", "decoder"), False)
    ours, theirs = (part(each.checkpoint().model, "encoder") for each in (run, source))
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)


def test_an_untrained_reasoner_is_not_taken(source, store, tmp_path, monkeypatch):
    run, weights = first_weights(store, tmp_path, monkeypatch, init=source.checkpoints()[2], seed=1)
    seeded = build_model(run.config.recipe, run.config.shape, 1).state_dict()
    torch.testing.assert_close(part(weights, "reasoner"), part(seeded, "reasoner"), rtol=0, atol=0)
    assert run.why_no_accuracy(0)


def test_a_model_that_does_not_fit_is_refused_and_leaves_nothing(daren, source, store, tmp_path):
    colour = build_store(
        GridSpec("toy", train=20, val=0, test=0),
        tmp_path / "c.zarr",
        catalog=write_toy(tmp_path, channels=3),
        workers=1,
    )
    flags = ("--out", tmp_path / "run", "--init", source.folder)
    assert "panels of shape (16, 16, 1), and this store has (16, 16, 3)" in daren.fails("train", colour.path, *flags)
    assert "its encoder does not fit" in daren.fails("train", store.path, *flags, "--set", "latents=3")
    assert "is not a run" in daren.fails("train", store.path, "--out", tmp_path / "run", "--init", store.path)
    assert not (tmp_path / "run").exists()


def test_resuming_refuses_another_init(source, store, tmp_path):
    run = train(store, tmp_path, init=source, settings=ONE_STEP)
    assert train(store, tmp_path, init=source, resume=True).finished
    with pytest.raises(UserError, match="started from source as it was then"):
        train(store, tmp_path, init=source.checkpoints()[2], resume=True)
    with pytest.raises(UserError, match="started from its seed"):
        train(store, source.folder, init=run, resume=True)
    for file in run.checkpoints().values():
        file.unlink()
    with pytest.raises(UserError, match="Give `init=` again"):
        train(store, tmp_path, resume=True)


def test_what_describes_a_store_is_not_carried_to_another(store, other_store, tmp_path, monkeypatch):
    settings = quick("true-factors") | {"reasoner": "row-variance"}
    source = train(store, tmp_path / "source", recipe="true-factors", steps=1, settings=settings)
    marked = source.checkpoint()
    marked.model["encoder.network.table"].fill_(7)
    source.save(marked)
    for target, is_carried in ((store, True), (other_store, False)):
        _, weights = first_weights(target, tmp_path / str(is_carried), monkeypatch, init=source)
        assert bool((weights["encoder.network.table"] == 7).all()) == is_carried


def test_a_finished_run_is_no_warm_start(source, store, tmp_path):
    with pytest.raises(UserError, match="use `init=`"):
        train(store, tmp_path / "run", steps=9, settings=QUICK, warm_start=source)
    assert not list(tmp_path.iterdir())


@pytest.fixture(scope="module")
def unbroken(store, tmp_path_factory):
    settings = QUICK | {"warm.steps": 2, "joint.steps": 7}
    return train(store, tmp_path_factory.mktemp("unbroken"), settings=settings, device="cpu")


@pytest.mark.parametrize(
    "flags", [("--steps", 9), ("--set", "joint.steps=7"), ("--steps", 9, "--recipe", "daren", *QUICK_FLAGS)]
)
def test_a_lengthened_run_is_the_longer_run(daren, source, unbroken, store, tmp_path, monkeypatch, flags):
    out = shutil.copytree(source.folder, tmp_path / "run")
    command = ("train", store.path, "--out", out, "--resume", "--device", "cpu", *flags)
    interrupt_after(1, monkeypatch)
    assert "Lengthening the run from 6 steps to 9" in daren.run(*command).stderr
    assert "Only a finished run" in daren.fails("train", store.path, "--out", out, "--resume", "--steps", 12)
    daren(*command)
    run = Run(out)
    assert_same_weights(run, unbroken)
    assert list(run.checkpoints()) == [2, 6, 9]
    assert run.config.lengthened_from == (6,)


def test_an_empty_last_stage_can_be_filled_later(unbroken, store, tmp_path):
    train(store, tmp_path, settings=QUICK | {"warm.steps": 2, "joint.steps": 0}, device="cpu")
    assert_same_weights(train(store, tmp_path, resume=True, settings={"joint.steps": 7}, device="cpu"), unbroken)


@given(totals=st.lists(st.integers(2, 10**6), min_size=2, max_size=4, unique=True).map(sorted), named=st.booleans())
def test_more_steps_only_ever_go_to_the_last_stage(source, totals, named):
    recipe = source.config.recipe.with_settings({"warm.steps": 100, "joint.steps": 200})
    config = replace(source.config, recipe=recipe.with_steps(100, totals[0]))
    warm = config.recipe.stages[0].steps
    for total in totals[1:]:
        longer = with_lengths(recipe if named else config.recipe, config, 100, total)
        assert [stage.steps for stage in longer.stages] == [warm, total - warm]
        config = replace(config, recipe=longer, lengthened_from=(*config.lengthened_from, config.recipe.steps))
