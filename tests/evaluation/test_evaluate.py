"""`evaluate` against plain computations, for every kind of solver."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from daren.evaluation import batches, predict
from daren.evaluation.evaluate import evaluate
from daren.metrics import score_codes
from daren.run import Run
from daren.training.train import train
from rpmgen.errors import UserError
from rpmgen.grading.grade import grade_answers, read_grade

EXAMPLES = Path(__file__).parents[2] / "docs/examples"


def right_answers(solve, store):
    puzzles = store.puzzles("test")
    with torch.no_grad():
        scores = solve(torch.from_numpy(store.take("panels", puzzles.panels)))
    return np.asarray(scores).argmax(axis=1) == puzzles.answer


def nearest(panels):
    """In NumPy: the choice that differs least from the last row."""
    pixels = np.asarray(panels, float)
    return -np.abs(pixels[:, 8:] - pixels[:, 6:8].mean(axis=1, keepdims=True)).sum(axis=(2, 3, 4))


def test_eval_agrees_with_solving_each_puzzle_alone(daren, run, store):
    right = right_answers(run.model().solve, store)
    rules = store.puzzles("test").labels["rules"]
    results = json.loads(daren("eval", run.folder, "--json", "--device", "cpu"))
    test = results["splits"]["test"]
    assert list(results["splits"]) == ["test", "test_fair"]
    assert (test["accuracy"], test["count"]) == (right.mean(), 300)
    assert test["kappa"] == pytest.approx((right.mean() - 1 / 6) / (5 / 6))
    assert test["by_factor"]["x"]["accuracy"] == right[rules[:, 3] > 0].mean()
    assert test["by_rule_count"]["2"]["count"] == (rules.sum(axis=1) == 2).sum()
    text = daren("eval", run.folder)
    assert f"{test['shortcut']:.1%} without finding the rule" in text
    assert f"Reconstruction error: {results['reconstruction_error']:.2f}" in text


@torch.no_grad()
def test_reconstruction_error_and_kl_are_means_over_context_panels(run, store):
    model = run.model()
    panels = torch.from_numpy(store.take("panels", store.puzzles("test", 0, 256).context.ravel()))
    mean, log_variance = model.encode(panels).chunk(2, dim=1)
    errors = (model.decoder(mean).sigmoid().movedim(1, -1) - panels / 255) ** 2
    posterior = torch.distributions.Normal(mean, (log_variance / 2).exp())
    divergences = torch.distributions.kl_divergence(posterior, torch.distributions.Normal(0, 1))
    results = evaluate(run)
    assert results["reconstruction_error"] == pytest.approx(errors.sum().item() / len(panels), rel=1e-4)
    assert results["kl"] == pytest.approx(divergences.sum().item() / len(panels), rel=1e-3)


def test_written_answers_get_the_same_report_from_grade(daren, run, store, tmp_path):
    file = tmp_path / "answers.csv"
    evaluate(run, splits=["val"], answers=file)
    results = json.loads(daren("eval", run.folder, "--answers", file, "--json"))
    assert grade_answers(file, store)["splits"] == results["splits"]
    file.write_text("id,choice\ntest-0,A\n")
    assert "will not be replaced" in daren.fails("eval", run.folder, "--answers", file)
    assert file.read_text() == "id,choice\ntest-0,A\n"


def test_a_reasoner_with_no_step_has_no_accuracy(daren, run, tmp_path):
    warm = run.checkpoints()[10]
    results = evaluate(warm)
    assert (results["step"], results["splits"]) == (10, {})
    assert results["reconstruction_error"] > 0
    assert "No accuracy: the reasoner has had no step" in daren("eval", warm)
    assert "would be noise" in daren.fails("eval", warm, "--answers", tmp_path / "answers.csv")


def test_the_metrics_are_those_of_the_grids_codes_without_a_factor_left_out(daren, run, store, monkeypatch):
    monkeypatch.setattr("daren.metrics.ALL", ("mig", "modularity"))
    with torch.no_grad():
        codes = run.model().encode(torch.from_numpy(store.read("grid/panels")))[:, :10]
    factors = np.indices((3, 3, 2, 4, 4)).reshape(5, -1).T
    for flags, columns in [(["--metrics"], [0, 1, 2, 3, 4]), (["--leave-out", "angle"], [0, 1, 3, 4])]:
        found = json.loads(daren("eval", run.folder, "--json", *flags))["metrics"]
        expected = score_codes(codes, factors[:, columns], metrics=("mig", "modularity"))
        assert [found["mig"], found["modularity"]] == pytest.approx([expected.mig, expected.modularity], abs=1e-3)
        assert found["left_out"] == flags[1:]
    assert "Left out: angle" in daren("eval", run.folder, "--leave-out", "angle")
    assert "Did you mean 'angle'" in daren.fails("eval", run.folder, "--leave-out", "angel")


def test_a_function_is_scored_in_parts_and_its_results_are_a_grade(store, tmp_path, monkeypatch):
    monkeypatch.setattr(predict, "MAX_HELD_BYTES", 2**16)
    results = evaluate(nearest, store)
    assert results["splits"]["test"]["accuracy"] == right_answers(nearest, store).mean() > 0.4
    (tmp_path / "nearest.json").write_text(json.dumps(results))
    assert read_grade(tmp_path / "nearest.json")["name"] == "nearest"


def test_a_module_runs_in_float32_and_evaluation_mode_and_is_left_as_it_was(store):
    class Brightest(nn.Module):
        def __init__(self):
            super().__init__()
            self.frozen = nn.Dropout().eval()

        def forward(self, panels):
            seen.add((self.training, torch.backends.cudnn.conv.fp32_precision, torch.is_autocast_enabled("cpu")))
            return panels[:, 8:].float().mean(dim=(2, 3, 4))

    seen = set()
    module = Brightest()
    precision = torch.backends.cudnn.conv.fp32_precision
    with torch.autocast("cpu"):
        evaluate(module, store)
    assert seen == {(False, "ieee", False)}
    assert (module.training, module.frozen.training) == (True, False)
    assert torch.backends.cudnn.conv.fp32_precision == precision


@pytest.mark.parametrize(
    ("solver", "message"),
    [
        (lambda panels: nearest(panels).argmax(axis=1), r"returned the shape \(256,\)"),
        (lambda panels: {"logits": nearest(panels)}, "returned a dict"),
        (lambda panels: nearest(panels) * np.nan, "NaN in 300 'test' puzzles, first in test-0"),
        (lambda panels: torch.empty(2**60, dtype=torch.uint8), "Out of memory"),
    ],
)
def test_a_solver_that_gives_no_scores_is_refused(store, solver, message):
    with pytest.raises(UserError, match=message):
        evaluate(solver, store)


def test_batches_shrink_as_a_network_takes_more_memory(monkeypatch):
    monkeypatch.setitem(batches.MAX_BATCH_BYTES, "cpu", 2**20)
    weights = torch.zeros(2**20)

    def size(floats):
        return batches.fitting_batch_size(lambda x: x * weights[:floats], torch.zeros(1), limit=1024)

    assert [size(1), size(2**10 - 1), size(2**14 - 1), size(2**20)] == [1024, 256, 16, 1]


def test_a_model_without_codes_is_validated_and_evaluated_once_it_is_allowed(daren, store, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    run = train(store, tmp_path / "run", recipe="my_ideas:stacked_cnn", steps=2, settings={"batch_size": 4, "width": 4})
    right = right_answers(run.model().solve, store)
    monkeypatch.delitem(sys.modules, "my_ideas")
    assert "--allow my_ideas" in daren.fails("eval", run.folder)
    assert "my_ideas" not in sys.modules
    results = json.loads(daren("eval", run.folder, "--allow", "my_ideas", "--json"))
    assert (results["splits"]["test"]["accuracy"], results["kl"]) == (right.mean(), None)
    assert "has no code" in daren.fails("eval", run.folder, "--metrics")


def test_results_on_each_store_are_saved_and_added_to(run, build_toy, tmp_path):
    copy = Run(shutil.copytree(run.folder, tmp_path / "run", ignore=shutil.ignore_patterns("results*")))
    exam = build_toy(train=0, val=10, test=10, seed=3, grid=False)
    evaluate(copy, exam, splits=["val"])
    evaluate(copy, exam, splits=["test"])
    evaluate(copy.checkpoints()[10], exam)
    (saved,) = copy.all_results()
    assert (saved["store_hash"], saved["step"]) == (exam.manifest.content_hash, 30)
    assert list(saved["splits"]) == ["val", "test"]
