"""Features of panels that are functions of their factors.

A rule ties the cells of a matrix through one factor. So the leading eigenvectors of a graph that joins those cells,
a spectral embedding, are functions of single factors, and weaker ones are products of those.

Shapes: P panels, N matrices, D features. `matrices` (3, 3, N) holds panel numbers.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from scipy.sparse import csr_array

from daren.evidence.hypotheses import Hypothesis

MIN_MATRICES = 200
# Rounds of subspace iteration, and the degree of the Chebyshev polynomial in each.
ROUNDS = 2
DEGREE = 5
# A panel with fewer neighbours than this would get an eigenvector of its own, so it counts as having this many.
MIN_NEIGHBOURS = 12
# As a share of the greatest variance. Any less is float32's rounding.
MIN_VARIANCE = 1e-5

# Cliques of cells, which are numbered in reading order.
LINES = {"rows": [[0, 1, 2], [3, 4, 5], [6, 7, 8]], "columns": [[0, 3, 6], [1, 4, 7], [2, 5, 8]]}
WHOLE_MATRIX = [list(range(9))]
TOP_LEFT_DIAGONALS = [[0, 4], [1, 3]]


class Graph:
    """Joins the panels of each clique. A panel is only a name here: no picture is read."""

    def __init__(self, members: np.ndarray, panel_count: int) -> None:
        """`members` (cliques, size) holds panel numbers."""
        size = members.shape[1]
        members = np.ascontiguousarray(members)
        starts = np.arange(0, members.size + 1, size)
        by_panel = csr_array(
            (np.ones(members.size, bool), members.ravel(), starts), (len(members), panel_count)
        ).tocsc()
        self._members = torch.from_numpy(members)
        self._memberships = torch.from_numpy(by_panel.indices)
        self._offsets = torch.from_numpy(by_panel.indptr[:-1])
        self.appearances = np.diff(by_panel.indptr).astype(np.float32)
        neighbours = (size - 1) * self.appearances
        self._neighbours = neighbours.clip(min=min(MIN_NEIGHBOURS, neighbours.mean()))
        # A random graph of cliques has its eigenvalues in this interval.
        self._noise_centre = (size - 2) / neighbours.mean()
        self._noise_radius = 2 / float(np.sqrt(neighbours.mean()))

    def embedding(self, known: np.ndarray, width: int, random: np.random.Generator) -> np.ndarray:
        """Up to `width` eigenvectors (P, D) that stand out from noise, apart from what the labels `known` predict."""
        # Taking the labels out takes some of the noise with them.
        free_share = 1 - (known.max() + 1) / len(known)
        noise_edge = float(np.sqrt(max(free_share, 1 / len(known))))

        def step(features: np.ndarray) -> np.ndarray:
            return residuals(self._spread(features), known) / noise_edge

        features = residuals(random.standard_normal((len(known), width), np.float32), known)
        for _ in range(ROUNDS):
            # Chebyshev's recurrence grows only the eigenvectors beyond the edge of the noise.
            previous = features
            features = step(features)
            for _ in range(DEGREE - 1):
                previous, features = features, 2 * step(features) - previous
            features = whiten(features, self._neighbours)
        features, strengths = self.shared_features(features)
        return features[:, strengths > noise_edge]

    def embedding_from(self, features: np.ndarray, known: np.ndarray, width: int) -> np.ndarray:
        """The same within the span of the panels' own features (P, D). A graph serves this or `embedding` alone."""
        # These were not fitted to the graph, so noise among them has eigenvalues near 0, however sparse it is.
        self._noise_centre = 0.0
        return self.shared_features(residuals(features, known))[0][:, :width]

    def shared_features(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rayleigh-Ritz: the whitened mixes of features (P, D) that neighbours share, and their falling strengths."""
        features = whiten(features, self._neighbours)
        weights = self._neighbours / self._neighbours.sum()
        eigenvalues, axes = np.linalg.eigh((features.T * weights) @ self._spread(features))
        # A negative one counts too: a relation such as distribute-three makes a line's values differ.
        order = np.argsort(-abs(eigenvalues))
        return features @ axes[:, order], abs(eigenvalues[order])

    def _spread(self, features: np.ndarray) -> np.ndarray:
        """The mean of each panel's neighbours, on a scale where noise has eigenvalues from -1 to 1."""
        if not features.size:
            return features
        # `embedding_bag` is a sparse product, several times as fast as SciPy's.
        clique_sums = F.embedding_bag(self._members, torch.from_numpy(features).contiguous(), mode="sum")
        sums = F.embedding_bag(self._memberships, clique_sums, self._offsets, mode="sum").numpy()
        own_weight = self.appearances + self._noise_centre * self._neighbours
        sums -= own_weight[:, None] * features
        sums /= self._noise_radius * self._neighbours[:, None]
        return sums


def graphs(matrices: np.ndarray, hypotheses: Sequence[Hypothesis], panel_count: int) -> Iterator[Graph]:
    """Several, because a mix of relations can cancel a factor's correlations in any one."""

    def graph_of(cliques: list[list[int]]) -> Graph:
        return Graph(matrices.reshape(9, -1).T[:, cliques].reshape(-1, len(cliques[0])), panel_count)

    directions = sorted({hypothesis.direction for hypothesis in hypotheses})
    yield graph_of([line for direction in directions for line in LINES[direction]])
    # Only `constant` is known to leave a matrix's lines independent of each other.
    if any(hypothesis.name != "constant" for hypothesis in hypotheses):
        yield graph_of(WHOLE_MATRIX)
    # A factor with no rule must break every relation in two rows and in two columns, which cross in these cells.
    if len(directions) > 1:
        yield graph_of(TOP_LEFT_DIAGONALS)


def whiten(features: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Centred and uncorrelated, with unit variance, less the directions that hardly vary. `weights` is (P,)."""
    shares = weights / weights.sum()
    centred = features - shares @ features
    variances, axes = np.linalg.eigh(((centred.T * shares) @ centred).astype(float))
    varies = variances > MIN_VARIANCE * variances.max(initial=MIN_VARIANCE)
    return centred @ (axes[:, varies] / np.sqrt(variances[varies])).astype(np.float32)


def class_means(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The mean features (V, D) of the panels with each label (P,)."""
    counts = np.bincount(labels).clip(min=1).astype(np.float32)
    sums = torch.zeros(len(counts), features.shape[1])
    sums.index_add_(0, torch.from_numpy(labels).long(), torch.from_numpy(features))
    return sums.numpy() / counts[:, None]


def residuals(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """What the labels (P,) do not predict."""
    return features - class_means(features, labels).take(labels, axis=0)
