"""Scoring a dataset encodes few of its pictures, and gives the scores of all of them."""

import numpy as np
import pytest

from benchmarks.metric_cases import Reference, whole_grid
from daren.metrics import score_codes, score_dataset
from daren.metrics.pool import POOL_SIZE


def test_a_pool_scores_as_its_whole_grid_does():
    case = Reference("shapes3d_rotated")
    factors = whole_grid(case.sizes)
    codes = case.represent(factors)
    asked = []

    def encode(rows):
        asked.append(rows)
        return codes[rows]

    metrics = ("factor_vae", "mig", "modularity")
    pooled = score_dataset(encode, factors, metrics=metrics)
    whole = score_codes(codes, factors, metrics=metrics)
    (rows,) = asked
    assert len(rows) <= pooled.pool == POOL_SIZE
    assert (np.diff(rows) > 0).all()
    assert (pooled.mig, pooled.modularity, pooled.rows) == (whole.mig, whole.modularity, 480_000)
    assert pooled.factor_vae == pytest.approx(whole.factor_vae, abs=0.025)


def test_a_pools_pairs_share_their_factor():
    factors = whole_grid((2, 250, 250))
    scores = score_dataset(lambda rows: factors[rows] / factors.max(axis=0), factors, metrics="beta_vae")
    assert scores.beta_vae == 1


def test_sorted_pictures_that_miss_a_combination_are_shuffled():
    factors = np.repeat(whole_grid((3, 4, 5))[1:], 300, axis=0)
    scores = score_dataset(lambda rows: factors[rows], factors, metrics="mig")
    assert (scores.sampling, scores.rows) == ("rows", 15_000)
    assert scores.mig == pytest.approx(1, abs=0.01)


def test_several_pictures_of_a_combination_and_a_nuisance_latent_lower_no_gap():
    factors = np.repeat(whole_grid((3, 3, 3, 3)), 130, axis=0)
    lighting = np.random.default_rng(0).normal(size=len(factors))
    codes = np.column_stack([factors, lighting])
    scores = score_dataset(lambda rows: codes[rows], factors, metrics=("factor_vae", "mig"))
    assert [scores.factor_vae, scores.mig] == pytest.approx([1, 1], abs=0.01)
