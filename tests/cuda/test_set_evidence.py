"""`evidence` on a card, for the families that have a model of their own."""

import pytest
import torch

from daren.evaluation.evaluate import evaluate
from daren.inference.solving import solve
from daren.training.train import train
from rpmgen.build import build_store
from rpmgen.pgm.spec import PgmSpec
from rpmgen.raven.spec import RavenSpec
from tests.learning.helpers import needs_cuda

pytestmark = [pytest.mark.cuda, needs_cuda]


@pytest.mark.parametrize(
    "spec", [PgmSpec(train=8, val=0, test=2), RavenSpec(train=7, val=0, test=2)], ids=["pgm", "raven"]
)
def test_a_step_is_captured_and_the_run_is_usable(spec, tmp_path, monkeypatch):
    monkeypatch.setattr("daren.training.step.STEPS_BEFORE_CAPTURE", 1)
    replay = torch.cuda.CUDAGraph.replay
    replays = []
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: replays.append(graph) or replay(graph))
    store = build_store(spec, tmp_path / "store.zarr", workers=1)
    settings = {"batch_size": 2, "rule_labels": True}
    run = train(store, tmp_path / "run", recipe="evidence", steps=3, settings=settings, device="cuda")
    assert len(replays) == 2
    assert evaluate(run, device="cuda")["splits"]["test"]["count"] == 2
    assert solve(run, store.read("panels", 0, 16), device="cuda").explanation.rows
