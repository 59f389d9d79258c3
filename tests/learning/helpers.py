import itertools
import signal
from dataclasses import replace

import pytest
import torch

from daren.batch import StepInput
from daren.models.build import build_model
from daren.recipes import load_recipe
from daren.training.step import Step

# The discriminator's five million weights would be most of a test's time.
QUICK = {"objective": "beta-tcvae", "batch_size": 4, "validations": 1, "log_every": 2}
QUICK_FLAGS = [part for key, value in QUICK.items() for part in ("--set", f"{key}={value}")]

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
DEVICES = ["cpu", pytest.param("cuda", marks=[pytest.mark.cuda, needs_cuda])]


def quick(recipe):
    """The settings of QUICK that this recipe has."""
    return {key: value for key, value in QUICK.items() if key in load_recipe(recipe).settings()}


def model_of(shape, recipe="daren", **settings):
    return build_model(load_recipe(recipe).with_settings(settings), replace(shape, train_count=10**6))


def step_input(batch, stage):
    pictures = batch.panels[:, 0] if stage.needs_grid else None
    return StepInput(batch if stage.needs_puzzles else None, pictures, torch.tensor(0.5, device=batch.panels.device))


def assert_same_weights(run, other):
    torch.testing.assert_close(run.checkpoint().model, other.checkpoint().model, rtol=0, atol=0)


def interrupt_after(calls, monkeypatch, number=signal.SIGINT):
    """Press Ctrl-C, or send another signal, during that step."""
    call = Step.__call__
    count = itertools.count(1)

    def interrupted(*arguments):
        if next(count) == calls:
            signal.raise_signal(number)
        return call(*arguments)

    monkeypatch.setattr(Step, "__call__", interrupted)
