"""Features that the cells of a matrix share. A rule ties cells through one factor, so these are functions of factors.

Shapes: P panels, N matrices, D features. `matrices` (N, 3, 3) holds panel numbers.
"""

from itertools import permutations

import numpy as np
import torch
import torch.nn.functional as F
from scipy.sparse import coo_array
from torch import Tensor

ROUNDS, PRODUCTS_A_ROUND = 2, 5
FEW_PARTNERS = 12
MATRICES_AT_ONCE = 1024
# How many cells share a cell's row, its column, and neither.
PARTNERS = torch.tensor([2.0, 2.0, 4.0])


def whitened(features: Tensor) -> Tensor:
    """Centred and uncorrelated, with unit variance, less the directions that hardly vary."""
    centred = features - features.mean(dim=0)
    spread, axes = torch.linalg.eigh((centred.T @ centred).double() / len(centred))
    varies = spread > 1e-6 * spread[-1].clamp(min=1e-6)
    return centred @ (axes[:, varies] / spread[varies].sqrt()).float()


def company_features(lines: Tensor, panel_count: int, width: int, random: torch.Generator) -> Tensor:
    """(P, up to `width`): the leading eigenvectors of the graph that joins the panels of each line (L, 3).

    A panel is only a name here. With enough lines for each, panels of one value keep the same company.
    """
    ends = lines.numpy()[:, list(permutations(range(3), 2))].reshape(-1, 2).T
    graph = coo_array((np.ones(ends.shape[1], np.float32), tuple(ends)), shape=(panel_count,) * 2).tocsr()
    partners, starts, counts = map(torch.from_numpy, (graph.indices, graph.indptr[:-1], graph.data))
    degrees = torch.from_numpy(graph.sum(axis=1))[:, None]
    # Chance alone gives eigenvalues up to this. Chebyshev's recurrence grows only those beyond it.
    chance = 2 / degrees.mean().sqrt()
    # At their full weight, panels with few partners would form eigenvectors of their own.
    scale = 1 / (chance * degrees.clamp(min=degrees.mean().clamp(max=FEW_PARTNERS)))

    def spread(features: Tensor) -> Tensor:
        sums = F.embedding_bag(partners, features, starts, mode="sum", per_sample_weights=counts).mul_(scale)
        return sums.sub_(sums.mean(dim=0))

    features = whitened(torch.randn(panel_count, width, generator=random))
    for _ in range(ROUNDS):
        earlier, features = features, spread(features)
        for _ in range(PRODUCTS_A_ROUND - 1):
            earlier, features = features, spread(features).mul_(2).sub_(earlier)
        features = whitened(features)
    return features


def shared_features(features: Tensor, matrices: Tensor) -> tuple[Tensor, Tensor]:
    """The mixes of `features` (P, D) that cells share more than by chance, whitened, and their falling strengths.

    For a factor that is only ever constant, the strength is the share of matrices in which it is.
    """
    features = whitened(features)
    width = features.shape[1]
    sums = torch.zeros(3, width, width)
    for part in matrices.split(MATRICES_AT_ONCE):
        cells = F.embedding(part, features)
        rows = cells.sum(dim=2)
        for total, group in zip(sums, (rows, cells.sum(dim=1), rows.sum(dim=1)), strict=True):
            total.addmm_(group.flatten(0, -2).T, group.flatten(0, -2))
    own = features.T @ (features * torch.bincount(matrices.flatten(), minlength=len(features))[:, None])
    in_row, in_column, anywhere = sums - own
    correlations = torch.stack([in_row, in_column, anywhere - in_row - in_column]) / (9 * len(matrices))
    # Squared, since a relation such as distribute-three makes a line's values differ.
    squares, axes = torch.linalg.eigh((correlations @ correlations / PARTNERS[:, None, None]).sum(dim=0) / 2)
    strengths, chance = squares.flip(0).clamp(min=0).sqrt(), (width / len(matrices)) ** 0.5
    count = int((strengths > chance).sum())
    return features @ axes.flip(1)[:, :count], strengths[:count]
