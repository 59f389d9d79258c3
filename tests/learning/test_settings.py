"""Each part owns its settings, a run records those that it used, and a model of one's own is two methods."""

import json
import sys
from dataclasses import dataclass, replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from daren.config import Recipe, Stage
from daren.models.model import Model, answer_losses
from daren.recipes import RECIPES, load_recipe
from daren.run import Run
from daren.training.train import train
from rpmgen.errors import UserError
from tests.learning.helpers import QUICK, assert_same_weights
from tests.learning.test_training import interrupt_after


class FrozenBackbone(nn.Sequential):
    def __init__(self, shape):
        backbone = nn.Sequential(nn.Conv2d(shape.panel_shape[2], 2, 3), nn.BatchNorm2d(2)).requires_grad_(False)
        super().__init__(backbone, nn.Conv2d(2, 2, 3), nn.Flatten())


class Brightness(Model):
    @dataclass(frozen=True)
    class Settings(Model.Settings):
        momentum: float = 0.9

    def __init__(self, recipe, shape):
        super().__init__(recipe, shape)
        self.weight = nn.Parameter(torch.ones(3))

    def solve(self, panels):
        return self.weight.sum() * panels[:, 8:].float().mean(dim=(2, 3, 4))

    def losses(self, given, stage):
        return answer_losses(self.solve(given.puzzles.panels), given.puzzles.answer)

    def optimizer(self):
        return torch.optim.SGD(self.parameter_groups(), momentum=self.settings.momentum)


@pytest.fixture
def own_module(monkeypatch):
    monkeypatch.setitem(sys.modules, "own", sys.modules[__name__])


@pytest.mark.parametrize(
    ("recipe", "settings"),
    [
        ("daren", {"objective": "beta-vae", "gamma": 100}),
        ("daren", {"objective": "annealed-vae", "beta": 2}),
        ("daren", {"objective": "beta-tcvae", "discriminator_rate": 1}),
        ("daren", {"meta_weight": 10}),
        ("daren", {"max_rule_spread": 0.5}),
        ("staged-wren", {"active_threshold": 1}),
        ("cnn-wren", {"latents": 5}),
        ("cnn-wren", {"grid_batch_size": 5}),
        ("true-factors", {"likelihood": "bernoulli"}),
        *[("evidence", {key: 0.5}) for key in ("dropout", "gamma", "capacity", "beta_start", "discriminator_rate")],
    ],
)
def test_a_setting_that_no_part_reads_is_refused_by_name(recipe, settings):
    with pytest.raises(UserError, match=f"reads {list(settings)[-1]}"):
        load_recipe(recipe).with_settings(settings)


@given(recipe=st.sampled_from(list(RECIPES)), data=st.data())
def test_any_listed_settings_can_be_set_again_as_text(recipe, data):
    recipe = load_recipe(recipe).with_steps(1000)
    listed = recipe.settings()
    keys = data.draw(st.lists(st.sampled_from(list(listed))))
    texts = {key: listed[key] if isinstance(listed[key], str) else json.dumps(listed[key]) for key in keys}
    assert recipe.with_settings({key: text.replace("null", "none") for key, text in texts.items()}).settings() == listed


def test_changing_a_part_drops_the_old_parts_settings():
    recipe = replace(load_recipe("vae-wren"), objective="annealed-vae")
    assert recipe.capacity == 25
    assert not {"beta", "beta_start"} & recipe.settings().keys()


def test_a_run_records_only_what_it_used(store, tmp_path):
    settings = {"encoder": "one-hot-factors", "reasoner": "row-variance", "validations": 0}
    train(store, tmp_path, recipe="true-factors", steps=1, settings=settings)
    recorded = json.loads((tmp_path / "config.json").read_text())["recipe"]
    assert recorded["dropout"] == 0.5
    assert not {"gamma", "decoder", "latents", "projection", "active_threshold"} & recorded.keys()


@pytest.mark.usefixtures("own_module")
def test_what_an_encoder_freezes_stays_frozen(store, tmp_path):
    stages = [Stage("frozen", 1, reason=True, freeze_encoder=True), Stage("thawed", 2, reason=True)]
    run = train(store, tmp_path, recipe=Recipe("mine", stages, encoder="own:FrozenBackbone"), settings=QUICK)
    before, after = (Run(path).checkpoint().model for path in run.checkpoints().values())
    moved = {name for name in before if not torch.equal(before[name], after[name])}
    assert "encoder.network.1.weight" in moved
    assert not [name for name in moved if name.startswith("encoder.network.0.")]


@pytest.mark.usefixtures("own_module")
def test_a_model_picks_its_optimizer_and_clipping_and_resumes(store, tmp_path, monkeypatch):
    recipe = Recipe("mine", [Stage("reason", 4, reason=True)], model="own:Brightness", batch_size=4, validations=0)
    clipped = replace(recipe, learning_rate=1, max_gradient_norm=1e-3, momentum=0)
    weight = train(store, tmp_path / "clipped", recipe=clipped).model().weight
    assert 0 < (weight - 1).norm() <= 4.01e-3

    unbroken = train(store, tmp_path / "unbroken", recipe=recipe)
    interrupt_after(2, monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        train(store, tmp_path / "run", recipe=recipe)
    assert list(Run(tmp_path / "run").checkpoint().optimizer) == ["0/momentum_buffer"]
    assert_same_weights(train(store, tmp_path / "run", resume=True), unbroken)

    monkeypatch.delitem(sys.modules, "own")
    for use in (Run(tmp_path / "run").model, lambda: train(store, tmp_path / "run", resume=True)):
        with pytest.raises(UserError, match="--allow own"):
            use()


def test_a_stage_that_the_model_cannot_train_is_refused(store, tmp_path):
    with pytest.raises(UserError, match="autoencodes the matrix"):
        train(store, tmp_path, settings={"model": "encoder-reasoner"})
