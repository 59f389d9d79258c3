"""One regression tree with exact splits, as scikit-learn grows it, compiled by Numba.

Shapes: D latents, N training rows, R rows in all (the training rows first). The tree grows a level at a time, and one
pass over a latent's sorted rows tries every threshold for all nodes of the level.
"""

import numpy as np
from numba import njit

DEPTH = 3
LEAVES = 2**DEPTH
# As in scikit-learn: closer values are never separated, and a node with no more variance than this is a leaf.
LEAST_SEPARATION = np.float32(1e-7)
LEAST_VARIANCE = float(np.finfo(np.float64).eps)
# Gains that differ only by the order of summation are ties.
TIE = 1 - 1e-9


def grow_tree(
    latents: np.ndarray, order: np.ndarray, ascending: np.ndarray, target: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's leaf (R,), and the squared error (D,) that splits on each latent removed from `target` (N,).

    `latents` is (D, R); `order` (D, N) sorts each latent's training rows into `ascending` (D, N).
    """
    nodes = np.zeros(latents.shape[1], np.uint8)
    removed = np.zeros(len(latents))
    _grow(latents, order, ascending, target, nodes, removed)
    return nodes, removed


@njit(nogil=True, error_model="numpy")
def _grow(
    latents: np.ndarray,
    order: np.ndarray,
    ascending: np.ndarray,
    target: np.ndarray,
    nodes: np.ndarray,
    removed: np.ndarray,
) -> None:
    centred = np.empty(len(target))
    for level in range(DEPTH):
        width = 2**level
        counts, pure = _centre(target, nodes, width, centred)
        gains, thresholds = np.empty((len(latents), width)), np.empty((len(latents), width))
        if pure.all():
            return
        for latent in range(len(latents)):
            _best_splits(order[latent], ascending[latent], nodes, centred, counts, gains[latent], thresholds[latent])

        chosen, cuts = np.zeros(width, np.int64), np.full(width, np.inf)
        for node in range(width):
            best = gains[:, node].max()
            if pure[node] or best < 0:
                continue
            # scikit-learn picks among tied latents at random; each gets here what it would get on average.
            tied = [latent for latent in range(len(latents)) if gains[latent, node] >= best * TIE]
            for latent in tied:
                removed[latent] += best / len(tied)
            chosen[node], cuts[node] = tied[0], thresholds[tied[0], node]
        for row in range(len(nodes)):
            node = nodes[row]
            nodes[row] = 2 * node + (latents[chosen[node], row] > cuts[node])


@njit(error_model="numpy")
def _centre(target: np.ndarray, nodes: np.ndarray, width: int, centred: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Write each target less its node's mean to `centred`; return each node's row count and whether it is pure."""
    counts, sums, squares = np.zeros(width), np.zeros(width), np.zeros(width)
    for row in range(len(target)):
        counts[nodes[row]] += 1
        sums[nodes[row]] += target[row]
    for row in range(len(target)):
        node = nodes[row]
        centred[row] = target[row] - sums[node] / counts[node]
        squares[node] += centred[row] ** 2
    return counts, squares <= LEAST_VARIANCE * counts


@njit(error_model="numpy")
def _best_splits(
    order: np.ndarray,
    ascending: np.ndarray,
    nodes: np.ndarray,
    centred: np.ndarray,
    counts: np.ndarray,
    gains: np.ndarray,
    thresholds: np.ndarray,
) -> None:
    """Write each node's best split on one latent to `gains` and `thresholds`; a gain of -1 means there is none.

    Sending l of n rows left, whose centred targets add up to s, removes s^2 n / (l (n - l)) of squared error.
    """
    left_sums, left_counts = np.zeros(len(counts)), np.zeros(len(counts))
    previous = np.full(len(counts), np.inf, np.float32)
    gains[:] = -1
    for position in range(len(order)):
        row, value = order[position], ascending[position]
        node = nodes[row]
        left_sum, left_count, count = left_sums[node], left_counts[node], counts[node]
        gain = left_sum * left_sum * count / (left_count * (count - left_count))
        if gain > gains[node] and value > previous[node] + LEAST_SEPARATION:
            gains[node], thresholds[node] = gain, previous[node] / 2 + value / 2
        left_sums[node], left_counts[node], previous[node] = left_sum + centred[row], left_count + 1, value
