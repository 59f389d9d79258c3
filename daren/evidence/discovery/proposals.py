"""Ways to divide the panels by their features, for the held-out puzzles to choose among.

Shapes: P panels, D features.
"""

from collections.abc import Iterator

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward

from daren.evidence.discovery.embedding import Graph, class_means

# Shares of the greatest strength.
BANDS = (0.85, 0.55, 0.25)
DRAWN_PANELS = 16_384
ICA_PANELS = 4096
ICA_STARTS = 32
ICA_ROUNDS = 15
MAX_SPLITS = 8
# Two axes that are nearer than this give much the same split.
MAX_COSINE = 0.8
CLUSTERED_PANELS = 512
# Between the two sides of a split, an independent feature's variance differs by about 0, and a dependent one's by 1.
MIN_DEPENDENCE = 0.3


def proposals(features: np.ndarray, graph: Graph, max_values: int, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Labels (P,), from the mixes of features (P, D) that neighbours in the graph share most.

    The strongest mix usually belongs to one factor, since a product of two is shared less often. How far down that
    factor's other features lie depends on the rules, so each band of strengths gets a try.
    """
    features, strengths = graph.shared_features(features)
    if not len(strengths):
        return
    drawn = features[random.choice(len(features), DRAWN_PANELS, p=graph.appearances / graph.appearances.sum())]
    for width in sorted({int((strengths >= share * strengths[0]).sum()) for share in BANDS}):
        splits = _bimodal_axes(drawn[:ICA_PANELS, :width], random)
        # A two-valued factor is exactly as bimodal as its product with another, so only the puzzles can choose.
        for axis in splits:
            yield (features[:, :width] @ axis > 0).astype(int)
        axes = _one_factor_subspace(drawn[:, :width], splits[0])
        # Weak features are the noisy ones, so they count for less.
        weighted = axes @ (axes.T * strengths[:width]) @ axes
        yield from _clusterings(features[:, :width] @ weighted, max_values, random)


def _one_factor_subspace(drawn: np.ndarray, axis: np.ndarray) -> np.ndarray:
    """Orthonormal axes (D, some) of whitened features (some, D) that vary with the factor that `axis` splits."""
    side = drawn @ axis > 0
    # The split is a function of one factor, so only that factor's features are spread differently on its two sides.
    change = _second_moments(drawn[side]) - _second_moments(drawn[~side])
    others = np.eye(len(axis)) - np.outer(axis, axis)
    differences, axes = np.linalg.eigh(others @ change @ others)
    return np.column_stack([axis, axes[:, abs(differences) > MIN_DEPENDENCE]]).astype(np.float32)


def _clusterings(features: np.ndarray, max_values: int, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Labels (P,) with 2 to `max_values` values. Ward's method groups a sample, and panels join the nearest group."""
    sample = features[random.choice(len(features), min(CLUSTERED_PANELS, len(features)), replace=False)]
    tree = ward(sample)
    for count in range(2, max_values + 1):
        centres = class_means(sample, fcluster(tree, count, "maxclust") - 1)
        yield (features @ centres.T - (centres**2).sum(axis=1) / 2).argmax(axis=1)


def _bimodal_axes(features: np.ndarray, random: np.random.Generator) -> list[np.ndarray]:
    """Different unit axes (D,), the most bimodal first. A sum of two factors is less bimodal than either.

    This is FastICA's fixed point with the sign as its contrast, from many starts.
    """
    axes = random.standard_normal((features.shape[1], ICA_STARTS), np.float32)
    for _ in range(ICA_ROUNDS):
        sides = np.sign(features @ axes)
        sides -= sides.mean(axis=0)
        axes = features.T @ sides / np.linalg.norm(sides, axis=0).clip(min=1)
    lengths = np.linalg.norm(axes, axis=0)
    different: list[np.ndarray] = []
    for axis in (axes / lengths.clip(min=1)).T[np.argsort(-lengths)]:
        if all(abs(axis @ other) < MAX_COSINE for other in different):
            different.append(axis)
    return different[:MAX_SPLITS]


def _second_moments(features: np.ndarray) -> np.ndarray:
    return features.T @ features / max(len(features), 1)
