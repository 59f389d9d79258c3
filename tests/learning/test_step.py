"""The fast step against the plain float32 one, and its fitness for CUDA graphs."""

from dataclasses import replace

import pytest
import torch

from benchmarks.baseline import PlainDaren
from daren.batch import PuzzleBatch
from daren.data.loader import PuzzleLoader
from daren.hardware import choose_device
from daren.models.model import LOGGED_ONLY
from daren.training.step import Step
from tests.learning.helpers import DEVICES, model_of, step_input

RECIPES = ["daren", "staged-wren", "e2e-wren", "cnn-wren", "vae-wren", "evidence", "scl"]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 2e-3), ("bfloat16", 0.1)])
def test_losses_and_gradients_match_the_plain_reference(shape, store, device, precision, tolerance):
    device = choose_device(device)
    model = model_of(shape, precision=precision, dropout=0, cap_active=False).to(device)
    model.active.variance[:6] = 1
    plain = PlainDaren.copy_of(model)
    batch, stage = PuzzleLoader(store, batch_size=16, device=device)[0], model.recipe.stages[1]
    torch.manual_seed(0)
    expected = plain.losses(batch.panels, batch.answer)
    plain.backward(expected)
    torch.manual_seed(0)
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        losses = Step(model, stage, device)(step_input(batch, stage), 0)
    for name, value in expected.items():
        assert losses[name].item() == pytest.approx(value.item(), rel=tolerance / 10, abs=tolerance / 10), name
    for part in ("encoder", "decoder", "objective", "reasoner"):
        ours, theirs = (torch.cat([w.grad.flatten() for w in getattr(m, part).parameters()]) for m in (model, plain))
        assert (ours - theirs).norm() < (3 if part == "reasoner" else 1) * tolerance * theirs.norm(), part


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_step_needs_no_tensors_value(shape, batch, recipe):
    """Meta tensors have no values, so a host sync or a data-dependent shape raises."""
    model = model_of(replace(shape, panel_shape=(32, 32, 1)), recipe).to("meta")
    panels = torch.empty(8, 14, 32, 32, 1, dtype=torch.uint8, device="meta")
    for stage in model.recipe.stages:
        model.enter(stage)
        model.zero_grad()
        losses = model.losses(
            step_input(PuzzleBatch(panels, batch.answer.to("meta"), {}, rows=batch.rows.to("meta")), stage), stage
        )
        sum(value for name, value in losses.items() if name not in LOGGED_ONLY).backward()
        assert all((weight.grad is None) for weight in model.encoder.parameters()) == stage.freeze_encoder
