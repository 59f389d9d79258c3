"""One regression tree with exact splits, as scikit-learn grows it, compiled by Numba.

Shapes: D latents, N training rows, R rows in all (the training rows first). Each node owns one range of columns of
`order` (D, N), where its training rows lie sorted by each latent. Splitting keeps them sorted, so nothing is sorted
again. The loops are spelled out because Numba compiles them much sooner than array expressions.
"""

import numpy as np
from numba import njit

DEPTH = 3
LEAVES = 2**DEPTH
# As in scikit-learn: closer values are never separated, and a node with no more variance than this is a leaf.
MIN_SEPARATION = np.float32(1e-7)
MIN_VARIANCE = float(np.finfo(np.float64).eps)
# Gains that differ only by the order of summation are ties.
TIE = 1 - 1e-9

compiled = njit(nogil=True, error_model="numpy")


def grow_tree(latents: np.ndarray, order: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's leaf (R,), and the squared error (D,) that splits on each latent removed from `target` (N,).

    `latents` is float32 (D, R), and `order`, uint32 (D, N), sorts the training rows by each of them.
    """
    nodes = np.zeros(latents.shape[1], np.uint8)
    removed = np.zeros(len(latents))
    bounds = np.array([0, len(target)])
    for level in range(DEPTH):
        if level:
            child_order = np.empty_like(order)
            child_bounds = np.empty(2**level + 1, np.int64)
            _partition(order, bounds, nodes, child_order, child_bounds)
            order, bounds = child_order, child_bounds
        chosen = np.zeros(2**level, np.uint32)
        cuts = np.full(2**level, np.inf)
        gains = np.zeros((2**level, len(latents)))
        _find_splits(latents, order, bounds, target, chosen, cuts, gains)
        if np.isinf(cuts).all():
            break
        # scikit-learn picks among tied latents at random; each gets here what it would get on average.
        best = gains.max(axis=1, keepdims=True)
        tied = gains >= best * TIE
        removed += (best * tied / tied.sum(axis=1, keepdims=True)).sum(axis=0)
        _descend(latents, chosen, cuts, nodes)
    return nodes, removed


@compiled
def _find_splits(
    latents: np.ndarray,
    order: np.ndarray,
    bounds: np.ndarray,
    target: np.ndarray,
    chosen: np.ndarray,
    cuts: np.ndarray,
    gains: np.ndarray,
) -> None:
    """Write each node's best latent and threshold, and the gains (nodes, D) of the latents that came close."""
    for node in range(len(chosen)):
        start, stop = bounds[node], bounds[node + 1]
        mean, variance = _moments(order[0][start:stop], target)
        if stop - start < 2 or variance <= MIN_VARIANCE:
            continue
        best = -1.0
        for latent in range(len(latents)):
            gain, cut = _best_cut(latents[latent], order[latent][start:stop], target, mean, best * TIE)
            gains[node, latent] = gain if gain > 0 else 0.0
            if gain * TIE > best and gain >= 0:
                best = gain
                chosen[node] = latent
                cuts[node] = cut


@compiled
def _moments(rows: np.ndarray, target: np.ndarray) -> tuple[float, float]:
    total = squares = 0.0
    for row in rows:
        total += target[row]
        squares += target[row] * target[row]
    mean = total / len(rows)
    return mean, squares / len(rows) - mean * mean


@compiled
def _best_cut(values: np.ndarray, rows: np.ndarray, target: np.ndarray, mean: float, bar: float) -> tuple[float, float]:
    """The gain and threshold of the best cut through sorted `rows`; the gain is -1 if none passes `bar`.

    Sending l of n rows left, whose centred targets add up to s, removes s^2 n / (l (n - l)) of squared error.
    """
    count = float(len(rows))
    gain = -1.0
    cut = left_sum = left_count = 0.0
    if values[rows[0]] == values[rows[-1]]:
        return gain, cut
    for position in range(len(rows) - 1):
        left_sum += target[rows[position]] - mean
        left_count += 1
        numerator = left_sum * left_sum * count
        denominator = left_count * (count - left_count)
        if numerator > bar * denominator:
            below, above = values[rows[position]], values[rows[position + 1]]
            if above > below + MIN_SEPARATION:
                gain = numerator / denominator
                cut = below / 2 + above / 2
                bar = gain / TIE
    return gain, cut


@compiled
def _descend(latents: np.ndarray, chosen: np.ndarray, cuts: np.ndarray, nodes: np.ndarray) -> None:
    """Move each row from node i to 2i or 2i + 1. A node that is not split has an infinite cut."""
    for row in range(len(nodes)):
        node = nodes[row]
        nodes[row] = 2 * node + (latents[chosen[node], row] > cuts[node])


@compiled
def _partition(
    order: np.ndarray, bounds: np.ndarray, nodes: np.ndarray, child_order: np.ndarray, child_bounds: np.ndarray
) -> None:
    """Deal each parent's sorted rows to its two children."""
    for parent in range(len(bounds) - 1):
        start, stop = bounds[parent], bounds[parent + 1]
        middle = stop
        for row in order[0][start:stop]:
            middle -= nodes[row] & 1
        child_bounds[2 * parent] = start
        child_bounds[2 * parent + 1] = middle
        child_bounds[2 * parent + 2] = stop
        for latent in range(len(order)):
            dealt = child_order[latent]
            # Unsigned positions spare a check for negative indices at each row.
            left, right = np.uint64(start), np.uint64(middle)
            for row in order[latent][start:stop]:
                side = np.uint64(nodes[row] & 1)
                dealt[right if side else left] = row
                left += np.uint64(1) - side
                right += side
