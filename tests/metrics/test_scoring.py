"""What the scores must and must not depend on."""

import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import mutual_info_score

from benchmarks.metric_cases import noisy_rows, whole_grid
from daren.metrics import ALL, mutual_information, score_codes, score_representation

SIZES = (2, 3, 4)
GRID = whole_grid(SIZES)
MIXING = np.random.default_rng(0).normal(size=(3, 4))
QUICK = ("factor_vae", "mig", "modularity")
FROM_ROWS = ("dci", "mig", "sap", "modularity")


def entangled(values):
    return np.sin(values[:, :, None] * MIXING).sum(axis=1)


def numbers(scores):
    return {name: value for name, value in scores.to_json().items() if isinstance(value, float)}


def partial_rows(latents):
    """Rows that miss one cell of their grid."""
    codes, factors = noisy_rows(SIZES, latents, 300, mixing=0.5, noise=0.2)
    return codes[factors.any(axis=1)], factors[factors.any(axis=1)]


@pytest.fixture(scope="module", autouse=True)
def without_noise():
    """These grids are tiny, and scoring noise beside each would double the time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("daren.metrics.scoring.MIN_TRUSTED_ROWS", 0)
        yield


@pytest.fixture(scope="module")
def baseline():
    return score_codes(entangled(GRID), GRID)


def test_a_perfect_code_scores_one():
    scores = score_codes(10 * whole_grid((2, 2, 2)), whole_grid((2, 2, 2)))
    # A classifier on another latent is right half the time, which caps SAP.
    assert numbers(scores) == pytest.approx(dict.fromkeys(numbers(scores), 1) | {"sap": 0.5}, abs=0.02)
    assert scores.not_computed == {}
    assert scores.sampling == "protocol"


def test_a_constant_code_scores_zero_or_chance():
    scores = score_codes(np.full((len(GRID), 2), 0.3), GRID)
    assert (scores.factor_vae, scores.dci, scores.dci_completeness, scores.mig, scores.sap, scores.modularity) == (
        0,
    ) * 6
    assert scores.beta_vae == pytest.approx(1 / 3, abs=0.025)
    assert scores.dci_informativeness == pytest.approx(np.mean(1 / np.array(SIZES)), abs=0.025)


def test_a_duplicated_code_has_no_gap_but_stays_disentangled():
    scores = score_codes(np.tile(GRID, 2), GRID)
    assert (scores.mig, scores.sap) == (0, 0)
    assert [scores.factor_vae, scores.dci, scores.beta_vae, scores.modularity] == pytest.approx([1] * 4, abs=1e-3)
    assert scores.dci_completeness == pytest.approx(1 - np.log(2) / np.log(6))


def test_the_order_of_a_grids_rows_and_latents_changes_nothing(baseline):
    shuffled = np.random.default_rng(0).permutation(GRID)
    scores = score_codes(entangled(shuffled)[:, [2, 0, 3, 1]], shuffled)
    assert numbers(scores) == pytest.approx(numbers(baseline), abs=1e-9)


def test_the_order_of_training_rows_and_latents_changes_nothing():
    codes, factors = partial_rows(4)
    cut = 2 * len(codes) // 3
    order = np.r_[np.random.default_rng(0).permutation(cut), cut : len(codes)]
    scores = score_codes(codes[order, ::-1], factors[order])
    assert numbers(scores) == pytest.approx(numbers(score_codes(codes, factors)), abs=1e-6)


@pytest.mark.parametrize("latents", [1, 2, 3, 64])
def test_any_number_of_latents_works(latents):
    scores = numbers(score_codes(*partial_rows(latents)))
    assert all(0 < scores[name] < 1 for name in FROM_ROWS)


def test_a_lone_latent_is_credited_with_its_factor():
    scores = score_codes(GRID[:, 2:], GRID, metrics=(*QUICK, "beta_vae"))
    assert [scores.mig, scores.factor_vae, scores.modularity] == pytest.approx([1 / 3, 1 / 3, 1], abs=0.025)
    assert scores.beta_vae == pytest.approx(2 / 3, abs=0.025)


def test_constant_latents_lower_only_modularity():
    codes, factors = partial_rows(3)
    plain, padded = score_codes(codes, factors), score_codes(np.pad(codes, ((0, 0), (2, 1))), factors)
    assert [padded.dci, padded.mig, padded.modularity] == pytest.approx([plain.dci, plain.mig, plain.modularity / 2])


@pytest.mark.parametrize(("deviation", "expected"), [(0.06, 1), (0.04, 0)])
def test_factor_vae_drops_latents_by_standard_deviation(deviation, expected):
    assert score_codes(deviation * GRID / GRID.std(axis=0), GRID, metrics="factor_vae").factor_vae == expected


@pytest.mark.parametrize("batch_size", [333, 100_000])
def test_encoding_is_batched_and_the_batch_size_changes_nothing(baseline, batch_size):
    table, buffer, batches = entangled(GRID), np.empty((batch_size, 4)), []

    def represent(values):
        batches.append(len(values))
        return table.take(np.ravel_multi_index(values.T, SIZES), axis=0, out=buffer[: len(values)])

    scores = numbers(score_representation(represent, SIZES, metrics=set(ALL) - {"dci"}, batch_size=batch_size))
    assert max(batches) <= batch_size
    assert len(scores) == 5
    assert scores.items() <= numbers(baseline).items()


def test_the_seed_changes_the_draws(baseline):
    other = score_codes(entangled(GRID), GRID, seed=1, metrics="mig")
    assert 0 < abs(other.mig - baseline.mig) < 0.025
    assert other.not_computed["dci"] == "Not asked for."


def test_constant_factors_are_left_out_and_labels_may_be_any_numbers(baseline):
    labels = np.column_stack([np.ones(len(GRID)), 0.1 * GRID - 5])
    scores = score_codes(entangled(GRID), labels, metrics=QUICK)
    assert numbers(scores) == {name: getattr(baseline, name) for name in QUICK}
    assert scores.factor_sizes == (1, *SIZES)


def test_a_function_gets_a_column_for_a_constant_factor(baseline):
    scores = score_representation(lambda values: entangled(values[:, 1:]), (1, *SIZES), metrics="mig")
    assert scores.mig == baseline.mig


def test_every_row_of_a_repeated_cell_is_drawn_in_any_order():
    # Half of each cell's rows give away the first factor; the other half hold nothing.
    factors = np.tile(GRID, (2, 1))
    codes = np.r_[2.0 * GRID[:, :1] - 1, np.zeros((len(GRID), 1))]
    scores = score_codes(codes, factors, metrics="mig")
    assert scores.mig == pytest.approx(0.5 / 3, abs=0.01)
    assert score_codes(codes[::-1], factors[::-1], metrics="mig") == scores


def test_rows_that_miss_a_cell_say_why_two_metrics_are_absent():
    scores = json.loads(json.dumps(score_codes(*partial_rows(3)).to_json(), allow_nan=False))
    assert scores["sampling"] == "rows"
    assert [name for name in ALL if scores[name] is None] == list(scores["not_computed"]) == ["factor_vae", "beta_vae"]
    assert "24 combinations" in scores["not_computed"]["factor_vae"]


def test_one_factor_leaves_the_two_gaps():
    scores = score_codes([[0, 1], [10, 1]], [[0], [1]])
    assert numbers(scores) == pytest.approx({"mig": 1, "sap": 0.5}, abs=0.02)
    assert all("only one varies" in reason for reason in scores.not_computed.values())


def test_sorted_rows_are_pointed_out(caplog):
    factors = whole_grid((3, 4, 5))[1:]
    score_codes(factors, factors, metrics="mig")
    assert "only in the test rows" in caplog.text
    lopsided = GRID[:14]
    assert "Shuffle the rows" in score_codes(lopsided, lopsided).not_computed["mig"]


def test_a_short_sample_of_a_continuous_factor_gets_no_scores():
    factors = np.random.default_rng(0).random((90, 2))
    scores = score_codes(factors, factors)
    assert numbers(scores) == {}
    assert "bin a continuous factor" in scores.not_computed["mig"]


def test_classifiers_decline_a_huge_sample():
    codes, factors = noisy_rows((100, 100, 100), 2, 160_000, mixing=0, noise=0.1)
    scores = score_codes(codes, factors)
    assert list(numbers(scores)) == ["mig", "modularity"]
    assert all("at most 100,000 rows" in scores.not_computed[name] for name in ("dci", "sap"))


@given(seed=st.integers(0, 2**32), rows=st.integers(1, 100), decimals=st.integers(-1, 3))
def test_mutual_information_is_scikit_learns_on_histogram_bins(seed, rows, decimals):
    random = np.random.default_rng(seed)
    codes, factors = random.normal(size=(rows, 2)).round(decimals), random.integers([1, 3, 9], size=(rows, 3))
    binned = [np.digitize(latent, np.histogram(latent, 20)[1][:-1]) for latent in codes.T]
    expected = [[mutual_info_score(factor, bins) for factor in factors.T] for bins in binned]
    np.testing.assert_allclose(mutual_information(codes, factors), expected, atol=1e-12)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_torch_modules_output_is_scored(dtype):
    torch = pytest.importorskip("torch")
    weight = torch.eye(3, dtype=getattr(torch, dtype), requires_grad=True)
    scores = score_representation(lambda values: torch.tensor(values).to(weight) @ weight, SIZES, metrics="mig")
    assert scores.mig == score_codes(torch.tensor(GRID).to(weight) @ weight, torch.tensor(GRID), metrics="mig").mig
    assert scores.mig == pytest.approx(1, abs=0.01)


def test_the_metrics_do_not_import_torch():
    check = "import sys, daren.metrics; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
