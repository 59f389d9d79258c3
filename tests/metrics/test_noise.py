"""On few rows, scores stand beside what noise gets."""

import numpy as np

from benchmarks.metric_cases import whole_grid
from daren.metrics import score_codes, score_representation


def test_noise_on_27_rows_does_no_better_than_noise(caplog):
    factors = whole_grid((3, 3, 3))
    codes = np.random.default_rng(5).normal(size=(27, 10))
    scores = score_codes(codes, factors, metrics=("factor_vae", "dci")).to_json()
    assert (scores["rows"], scores["latents"]) == (27, 10)
    assert "only 27 rows" in caplog.text
    assert scores["noise"].keys() == {"factor_vae", "dci", "dci_completeness", "dci_informativeness"}
    assert scores["noise"]["factor_vae"] > 0.6
    assert scores["noise"]["dci_informativeness"] == scores["dci_informativeness"] == 1


def test_a_function_and_its_table_in_any_order_get_the_same_noise():
    shuffled = np.random.default_rng(0).permutation(whole_grid((3, 4)))
    scores = score_codes(shuffled, shuffled, metrics="mig")
    assert scores == score_representation(lambda values: values, (3, 4), metrics="mig")
    assert scores.noise["mig"] < scores.mig


def test_a_large_grid_needs_no_comparison(caplog):
    assert score_representation(lambda values: values, (100, 100), metrics="mig").noise == {}
    assert caplog.text == ""
