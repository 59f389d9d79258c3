"""A score is called held-out only if it was, and overlap with training is measured."""

from dataclasses import replace

import numpy as np
import pytest

from daren.evaluation.evaluate import evaluate
from daren.evaluation.leakage import held_out_in_training
from daren.run import Run
from daren.run_config import Init, TrainingData
from daren.training.train import train
from rpmgen.build import build_store
from rpmgen.grid.spec import GridSpec
from tests.toy import write_toy


@pytest.fixture(scope="module")
def without(build_toy):
    """Stores that hold out these factors."""
    sizes = {"train": 10, "val": 0, "test": 10, "grid": False}
    return {
        names: build_toy(regime="held-out-factors", hold_out=tuple(names), seed=seed, **sizes)
        for seed, names in enumerate(["x", "y", "xy"])
    }


def as_if_trained_on(run, store, init=None):
    other = Run(run.folder)
    other.config = replace(run.config, data=TrainingData.of(store), init=init)
    return other


def test_a_neutral_run_is_not_called_held_out(daren, run, without):
    results = evaluate(run.checkpoints()[30], without["x"])
    assert (results["regime"], results["held_out"]) == ("not held out in training", False)
    assert "not held-out scores" in daren("eval", run.checkpoints()[30], without["x"].path)


@pytest.mark.parametrize(
    ("trained", "tested", "expected"), [("x", "x", True), ("xy", "x", True), ("y", "x", False), ("x", "xy", False)]
)
def test_training_must_have_held_out_all_that_the_test_does(run, without, trained, tested, expected):
    assert held_out_in_training(as_if_trained_on(run, without[trained]), without[tested]) is expected


def test_what_the_starting_model_learned_from_counts(run, store, without):
    def started_from(training_data):
        init = Init("start", "", ("encoder",), reasoned=False, training_data=training_data)
        return held_out_in_training(as_if_trained_on(run, without["x"], init), without["x"])

    assert started_from((TrainingData.of(without["xy"]),)) is True
    assert started_from((TrainingData.of(store),)) is False
    assert started_from(None) is None


def test_overlap_with_a_store_from_another_catalog_is_measured(tmp_path, caplog):
    catalog = write_toy(tmp_path)
    # With no more than 9 different panels, many puzzles begin alike.
    text = catalog.read_text().replace("ordered = true", "rule = false, keep = [0]")
    catalog.write_text(text.replace("size = 2,", "size = 2, keep = [0],"))
    spec = GridSpec("toy", train=300, val=0, test=50, grid=False, choice_count=2, rule_counts=(1,))
    lessons = build_store(spec, tmp_path / "lessons.zarr", catalog=catalog, workers=1)
    # The same pictures, with the shapes numbered in another order.
    catalog.write_text(catalog.read_text().replace("toy.npz", "b.npz"))
    images = np.load(tmp_path / "toy.npz")["images"]
    np.savez(tmp_path / "b.npz", images=np.roll(images, len(images) // 3, axis=0))
    exam = build_store(spec, tmp_path / "exam.zarr", catalog=catalog, workers=1)

    def top_rows(store, split):
        return [panels.tobytes() for panels in store.take("panels", store.puzzles(split).context[:, :6])]

    seen = set(top_rows(lessons, "train"))
    expected = np.mean([rows in seen for rows in top_rows(exam, "test")])
    run = train(lessons, tmp_path / "run", recipe="true-factors", steps=1, settings={"batch_size": 2})
    assert evaluate(run, exam, splits=["test"])["training_overlap"] == {"test": expected}
    assert f"overlaps with training: {expected:.1%}" in caplog.text
    assert expected > 0
