"""The trees and the booster against scikit-learn's."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.tree import DecisionTreeRegressor

from benchmarks.metric_cases import noisy_rows
from daren.metrics.boosting import Booster
from daren.metrics.trees import grow_tree


def fit(train, labels, test, thread_count=1):
    with ThreadPoolExecutor(thread_count) as threads:
        return Booster(train, test).fit(labels, threads)


@given(seed=st.integers(0, 2**32), rows=st.integers(1, 200), latents=st.integers(1, 5), decimals=st.integers(-1, 4))
def test_a_tree_fits_its_rows_as_scikit_learns_does(seed, rows, latents, decimals):
    random = np.random.default_rng(seed)
    codes = random.normal(size=(rows, latents)).round(decimals).astype(np.float32)
    target = random.normal(size=rows)
    columns = np.ascontiguousarray(codes.T)

    leaves, removed = grow_tree(columns, np.argsort(columns).astype(np.uint32), target)

    fitted = DecisionTreeRegressor(max_depth=3, random_state=0).fit(codes, target).predict(codes)
    np.testing.assert_allclose([target[leaves == leaf].mean() for leaf in leaves], fitted)
    assert removed.sum() == pytest.approx(rows * fitted.var(), abs=1e-9)


@pytest.mark.parametrize(("values", "latents", "mixing", "noise"), [(2, 16, 1, 0.5), (5, 3, 1, 0.1), (3, 4, 0, 0.8)])
def test_the_booster_agrees_with_scikit_learns(values, latents, mixing, noise):
    codes, factors = noisy_rows((values, 6), latents, 900, mixing=mixing, noise=noise)
    # Labels with gaps, and a rare first class.
    labels = 3 * np.where(np.arange(900) % 2, factors[:, 0], np.maximum(factors[:, 0], 1))
    model = GradientBoostingClassifier(random_state=0).fit(codes[:600], labels[:600])

    importance, predicted = fit(codes[:600], labels[:600], codes[600:])

    # The first stage has two-valued targets, so different splits can tie exactly, and either may be taken.
    np.testing.assert_allclose(importance, model.feature_importances_, atol=0.01)
    assert np.mean(predicted == model.predict(codes[600:])) > 0.98


def test_copies_of_a_latent_share_its_importance():
    codes, factors = noisy_rows((3, 4), 2, 300, mixing=1, noise=0.3)
    (first, second), _ = fit(codes, factors[:, 0], codes)
    copied = np.column_stack([codes, -codes[:, 0]])
    np.testing.assert_allclose(fit(copied, factors[:, 0], copied)[0], [first / 2, second, first / 2], atol=0.005)


def test_the_thread_count_changes_nothing():
    codes, factors = noisy_rows((4, 4), 3, 300, mixing=1, noise=0.3)
    np.testing.assert_equal(fit(codes, factors[:, 0], codes, 1), fit(codes, factors[:, 0], codes, 4))
