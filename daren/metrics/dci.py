"""Disentanglement, completeness and informativeness (Eastwood and Williams, 2018), from boosted trees."""

from concurrent.futures import ThreadPoolExecutor

import loky
import numpy as np
from scipy.stats import entropy

from daren.metrics.boosting import Booster
from daren.metrics.samples import Sample, require_classifier_size, require_two_factors
from rpmgen.progress import progress

# Gives a latent or factor with no importance a uniform distribution.
SMOOTHING = 1e-11
# About a quarter of a tree's time holds the interpreter's lock, so more threads would only wait for it.
MAX_THREADS = 4


def dci_scores(train: Sample, test: Sample) -> dict[str, float]:
    require_two_factors(train.factors.shape[1])
    require_classifier_size(train)
    importance, accuracy = importance_and_accuracy(train, test)
    return {
        "dci": concentration(importance),
        "dci_completeness": concentration(importance.T),
        "dci_informativeness": float(accuracy.mean()),
    }


def importance_and_accuracy(train: Sample, test: Sample) -> tuple[np.ndarray, np.ndarray]:
    """Each latent's importance (D, K) to a classifier of each factor, and that classifier's test accuracy (K,)."""
    booster = Booster(train.codes, test.codes)
    factor_count = train.factors.shape[1]
    fits = []
    thread_count = min(loky.cpu_count(), MAX_THREADS)
    with ThreadPoolExecutor(thread_count) as threads, progress("DCI", factor_count, "factor") as bar:
        for labels in train.factors.T:
            fits.append(booster.fit(labels, threads))
            bar.update()
    importances, predictions = zip(*fits, strict=True)
    return np.column_stack(importances), (np.column_stack(predictions) == test.factors).mean(axis=0)


def concentration(importance: np.ndarray) -> float:
    """1 - the normalised entropy of each row, averaged with the rows' sums as weights; 0 if nothing is important."""
    if not importance.any():
        return 0.0
    columns = importance.shape[1]
    if columns == 1:
        return 1.0
    spread = entropy(importance + SMOOTHING, base=columns, axis=1)
    return float(np.average(1 - spread, weights=importance.sum(axis=1)))
