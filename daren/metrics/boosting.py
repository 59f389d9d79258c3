"""scikit-learn's default `GradientBoostingClassifier`, with the latents sorted once instead of at every node.

1. Start each class's logit at its log frequency. Two classes share one logit.
2. In each stage, fit one regression tree per logit to the residuals, by squared error.
3. Move the logits in each leaf by a damped Newton step.

A latent's importance is its share of the squared error that all splits removed. Test rows travel down each tree as it
grows, so no tree is kept.
"""

from concurrent.futures import Executor

import numpy as np
from scipy.special import expit, softmax

from daren.metrics.trees import LEAVES, grow_tree

STAGES = 100
LEARNING_RATE = 0.1
MIN_CURVATURE = 1e-150


class Booster:
    """Classifiers on one set of training codes (N, D) and test codes (M, D)."""

    def __init__(self, train: np.ndarray, test: np.ndarray) -> None:
        # scikit-learn's trees see float32.
        latents = np.concatenate([train, test]).T.astype(np.float32)
        self._train_count = len(train)
        # Of equally good latents a tree takes the first. Ranking them by content keeps their given order out of it.
        self._ranking = np.lexsort(np.sort(latents[:, : len(train)], axis=1).T)
        self._latents = np.ascontiguousarray(latents[self._ranking])
        self._order = np.argsort(self._latents[:, : len(train)], axis=1, kind="stable").astype(np.uint32)

    def fit(self, labels: np.ndarray, threads: Executor) -> tuple[np.ndarray, np.ndarray]:
        """From training labels (N,), the latents' importances (D,) and the predicted test labels (M,)."""
        classes, counts = np.unique(labels, return_counts=True)
        members = labels == classes[:, None]
        binary = len(classes) == 2
        if binary:
            members = members[1:]
            start = np.log(counts[1:] / counts[0])
            rate = LEARNING_RATE
        else:
            start = np.log(counts)
            rate = LEARNING_RATE * (len(classes) - 1) / len(classes)
        logits = np.repeat(start[:, None], self._latents.shape[1], axis=1)
        train_logits, test_logits = np.split(logits, [self._train_count], axis=1)

        def add_tree(logit: np.ndarray, member: np.ndarray, probability: np.ndarray) -> np.ndarray:
            residual = member - probability
            leaves, gains = grow_tree(self._latents, self._order, residual)
            train_leaves = leaves[: self._train_count]
            slope = np.bincount(train_leaves, residual, LEAVES)
            curvature = np.bincount(train_leaves, probability * (1 - probability), LEAVES)
            steps = np.divide(rate * slope, curvature, out=np.zeros(LEAVES), where=curvature > MIN_CURVATURE)
            logit += steps.take(leaves)
            return gains

        total = np.zeros(len(self._latents))
        for _ in range(STAGES):
            probabilities = expit(train_logits) if binary else softmax(train_logits, axis=0)
            total[self._ranking] += sum(threads.map(add_tree, logits, members, probabilities))
        predicted = (test_logits[0] >= 0).astype(int) if binary else test_logits.argmax(axis=0)
        return total / (total.sum() or 1), classes[predicted]
