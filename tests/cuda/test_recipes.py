"""Every recipe on a card: graphs against eager steps, resumed against unbroken, then evaluation and figures."""

import sys
from types import SimpleNamespace

import pytest
import torch
from matplotlib.figure import Figure

from daren import ranks
from daren.data.placement import Placement
from daren.evaluation.evaluate import evaluate
from daren.figures.plot import plot
from daren.inference.encoding import encode
from daren.models.encoder_reasoner import EncoderReasoner
from daren.models.encoders import Encoder
from daren.objectives.total_correlation import Discriminator
from daren.recipes import RECIPES, load_recipe
from daren.training.feed import Feed
from daren.training.forecast import UNTIMED_STEPS
from daren.training.train import train
from rpmgen.build import build_store
from rpmgen.errors import UserError
from rpmgen.grid.spec import GridSpec
from tests.learning.helpers import assert_same_weights, interrupt_after, needs_cuda
from tests.toy import write_toy

pytestmark = [pytest.mark.cuda, needs_cuda]

PRETENDING = "tests.cuda.pretend.runtime" in sys.modules
on_pretend_card = pytest.mark.skipif(not PRETENDING, reason="needs the pretend card")
# An eager step, the captured one, and a replay on another batch.
STEPS = 3
SMALL = {"batch_size": 2, "grid_batch_size": 4, "validations": 1, "log_every": 2}
TINY = {"recipe": "true-factors", "steps": 2 * STEPS, "device": "cuda"}
TINY_SETTINGS = {"reasoner": "row-variance", "batch_size": 2, "validations": 0}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """Its panels are large enough for every network, and its puzzles enough to discover their factors."""
    folder = tmp_path_factory.mktemp("card")
    spec = GridSpec("toy", train=10_000, val=8, test=8)
    return build_store(spec, folder / "toy.zarr", catalog=write_toy(folder, side=32), workers=1)


@pytest.fixture(autouse=True)
def cheaply(monkeypatch):
    """Only Adam needs a step before the capture, and the discriminator's width changes no operation."""
    monkeypatch.setattr("daren.training.step.STEPS_BEFORE_CAPTURE", 1)
    monkeypatch.setattr(Discriminator.__init__, "__defaults__", (8, 2))


@pytest.fixture
def replays(monkeypatch):
    replay = torch.cuda.CUDAGraph.replay
    graphs = []
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: graphs.append(graph) or replay(graph))
    return graphs


def shortened(name):
    """Every stage is captured and replayed, and the last has room to be so again after a stop."""
    recipe = load_recipe(name)
    settings = {key: value for key, value in SMALL.items() if key in recipe.settings()}
    for stage in recipe.stages:
        settings[f"{stage.name}.batch_factor"] = 1
        settings[f"{stage.name}.steps"] = 2 * STEPS if stage is recipe.stages[-1] else STEPS
    return recipe.with_settings(settings)


@pytest.mark.parametrize("name", RECIPES)
def test_resumed_graphs_equal_unbroken_eager_steps_and_the_run_is_usable(store, tmp_path, monkeypatch, replays, name):
    recipe = shortened(name)
    eager = train(store, tmp_path / "eager", recipe=recipe, settings={"cuda_graph": False}, device="cuda")
    assert not replays
    with monkeypatch.context() as patches, pytest.raises(KeyboardInterrupt):
        interrupt_after(recipe.steps - STEPS, patches)
        train(store, tmp_path / "graphs", recipe=recipe, device="cuda")
    run = train(store, tmp_path / "graphs", resume=True, device="cuda")
    assert len(replays) == 2 * (len(recipe.stages) + 1)
    if PRETENDING:
        assert_same_weights(run, eager)
    else:  # cuDNN's sums vary from run to run, and Adam turns a rounded near-zero gradient into a whole step.
        losses = [
            {key: value for key, value in each.log()[-1].items() if key != "seconds" and "accuracy" not in key}
            for each in (run, eager)
        ]
        assert losses[0] == pytest.approx(losses[1], rel=0.1, abs=0.1)

    assert evaluate(run, device="cuda")["splits"]["test"]["count"] == 8
    if recipe.model_class().has_latents(recipe):
        assert len(encode(run, device="cuda").codes) == store.record("grid/panels").shape[0]
    # By the time a figure is saved it has left the card, and rendering it would be most of this test's time.
    monkeypatch.setattr(Figure, "savefig", lambda _, file, **__: file.touch())
    assert len(plot(run, device="cuda")) >= 2


def test_a_later_stage_is_timed_on_the_card(store, tmp_path, monkeypatch, caplog):
    caplog.set_level("INFO", "daren")
    monkeypatch.setattr("daren.training.forecast.TIMED_STEPS", 1)
    settings = SMALL | {"vae.steps": UNTIMED_STEPS + 1, "frozen.steps": 20, "reasoner": "row-variance"}
    interrupt_after(UNTIMED_STEPS + 2, monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        train(store, tmp_path, recipe="staged-wren", settings=settings, device="cuda")
    assert "on cuda:0" in caplog.text
    assert "To come: vae 0 s, frozen" in caplog.text
    assert "could not be timed" not in caplog.text


def test_evaluation_is_float32_whatever_the_caller_has_set(store, tmp_path, monkeypatch):
    settings = SMALL | {"objective": "beta-vae", "warm.steps": 0, "joint.steps": 1}
    forward = Encoder.forward
    seen = set()

    def spy(encoder, panels):
        if not encoder.training:
            seen.add((torch.backends.cudnn.conv.fp32_precision, torch.is_autocast_enabled("cuda")))
        return forward(encoder, panels)

    monkeypatch.setattr(Encoder, "forward", spy)
    run = train(store, tmp_path, settings=settings, device="cuda")
    with torch.autocast("cuda", torch.bfloat16):
        evaluate(run, device="cuda")
    assert seen == {("ieee", False)}


def test_the_hosts_budget_does_not_keep_pictures_off_the_card(store, tmp_path, monkeypatch):
    monkeypatch.setattr("daren.training.configure.default_memory_gb", lambda: 1e-9)
    epoch = Feed.epoch
    placements = set()
    monkeypatch.setattr(Feed, "epoch", lambda feed, step: placements.add(feed._puzzles.placement) or epoch(feed, step))
    train(store, tmp_path, settings=TINY_SETTINGS, **TINY)
    assert placements == {Placement.CARD}


@on_pretend_card
def test_a_step_that_cannot_be_captured_names_the_way_on(store, tmp_path, monkeypatch):
    losses = EncoderReasoner.losses
    monkeypatch.setattr(EncoderReasoner, "losses", lambda *given: (given[1].progress.item(), losses(*given))[1])
    with pytest.raises(UserError, match="cuda_graph=false"):
        train(store, tmp_path, settings=TINY_SETTINGS, **TINY)
    assert train(store, tmp_path, resume=True, settings={"cuda_graph": False}, device="cuda").finished


@on_pretend_card
def test_a_bfloat16_run_goes_on_in_float32_on_an_older_card(store, tmp_path, monkeypatch, caplog):
    interrupt_after(2, monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        train(store, tmp_path / "run", settings=TINY_SETTINGS, **TINY)
    turing = SimpleNamespace(major=7, minor=5, total_memory=16 * 10**9, name="T4")
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: turing)
    run = train(store, tmp_path / "run", resume=True, device="cuda")
    assert run.finished
    assert "in bfloat16 so far, and goes on in float32" in caplog.text
    with pytest.raises(UserError, match="The T4 has no bfloat16"):
        train(store, tmp_path / "new", settings={"precision": "bfloat16"}, **TINY)


@on_pretend_card
def test_several_ranks_say_that_graphs_are_off(store, tmp_path, monkeypatch, caplog, replays):
    caplog.set_level("INFO", "daren")
    monkeypatch.setattr(ranks, "count", lambda: 2)
    monkeypatch.setattr(ranks, "index", lambda: 0)
    for collective in ("average", "follow_first", "wait_for_all"):
        monkeypatch.setattr(ranks, collective, lambda *_: None)
    train(store, tmp_path, settings=TINY_SETTINGS, **TINY)
    assert "CUDA graphs are off" in caplog.text
    assert not replays
