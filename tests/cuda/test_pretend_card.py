"""Runs every test marked `cuda` on the pretend card, and shows that the card keeps CUDA's rules."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F

from tests.cuda.pretend.hooks import why_unavailable

ROOT = Path(__file__).parents[2]
PRETENDING = "tests.cuda.pretend.runtime" in sys.modules
on_pretend_card = pytest.mark.skipif(not PRETENDING, reason="runs on the pretend card")


@pytest.mark.skipif(torch.cuda.is_available(), reason="they run on the real card")
@pytest.mark.skipif(bool(why_unavailable()), reason=str(why_unavailable()))
def test_every_cuda_test_passes_on_the_pretend_card():
    # Collecting the other files would take longer than running these.
    files = [file for file in ROOT.glob("tests/**/test_*.py") if re.search("cuda|DEVICES", file.read_text("utf-8"))]
    command = [sys.executable, "-m", "tests.cuda.pretend", "-q", "-rs", *sorted(files)]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-8000:] + result.stderr[-2000:]
    assert "no CUDA device" not in result.stdout


@pytest.mark.cuda
@on_pretend_card
def test_cudas_autocast_lists_and_autograd_apply():
    weights = torch.ones(4, 4, device="cuda", requires_grad=True)
    with torch.autocast("cuda", torch.bfloat16):
        product = torch.arange(4.0, device="cuda")[None] @ weights
        total = product.sum()
    total.backward()
    assert (product.dtype, total.dtype) == (torch.bfloat16, torch.float32)
    assert weights.grad[:, 0].tolist() == [0, 1, 2, 3]


@pytest.mark.cuda
@on_pretend_card
def test_devices_do_not_mix():
    values = torch.arange(4.0, device="cuda")
    with pytest.raises(RuntimeError, match="same device"):
        values + torch.ones(4)
    with pytest.raises((RuntimeError, TypeError)):
        values.numpy()


NOT_CAPTURABLE = {
    "item": lambda x: x.sum().item(),
    "mask": lambda x: x[x > 1],
    "nonzero": lambda x: x.nonzero(),
    "bincount": lambda x: x.long().bincount(),
    "a new tensor from a list": lambda x: torch.tensor([1.0], device="cuda"),
    "a list as index": lambda x: x[[0, 2]],
    "one_hot with no size": lambda x: F.one_hot(x.long()),
    "inverse": lambda x: torch.linalg.inv(torch.eye(2, device="cuda")),
}


@pytest.mark.cuda
@on_pretend_card
@pytest.mark.parametrize("name", NOT_CAPTURABLE)
def test_a_capture_refuses_to_wait_or_copy(name):
    values = torch.arange(4.0, device="cuda")
    with pytest.raises(RuntimeError, match="stream is capturing"), torch.cuda.graph(torch.cuda.CUDAGraph()):
        NOT_CAPTURABLE[name](values)


@pytest.mark.cuda
@on_pretend_card
def test_a_capture_changes_nothing_and_a_replay_runs_no_python():
    values = torch.arange(4.0, device="cuda")
    graph = torch.cuda.CUDAGraph()
    factor = 2
    with torch.cuda.graph(graph):
        result = values.add_(1) * factor
    assert values.tolist() == [0, 1, 2, 3]
    assert result.isnan().all()
    factor = 100
    graph.replay()
    assert result.tolist() == [2, 4, 6, 8]
