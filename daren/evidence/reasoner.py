"""Scores a panel for a cell by summing over every reading of every slot. A *reading* is a relation and a direction.

Shapes: B puzzles, A candidates, R readings, S slots, V values.
"""

import math
from itertools import product

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from daren.batch import DataShape
from daren.evidence.likelihood import LINES, NEED_ORDER, Likelihood
from rpmgen.errors import UserError

PRIOR_MOMENTUM = 0.1
START_ODDS = 0.5


class EvidenceReasoner(nn.Module):
    prior: Tensor
    """(S, V): how often each value occurs."""
    allowed: Tensor
    """(R, S). Relations that need an order wait until a slot's values have one."""

    def __init__(self, shape: DataShape, slots: int, values: int) -> None:
        super().__init__()
        if not shape.relations or not set(shape.relations) <= set(LINES):
            raise UserError(
                "The recipe 'evidence' serves stores built over a factor grid with the five built-in relations, where "
                "each factor has one value in a panel. For this store, use cnn-wren or vae-wren."
            )
        if set(shape.relations) <= set(NEED_ORDER):
            raise UserError(
                "The recipe 'evidence' finds a factor's values before their order, so the store must also have "
                "constant or a distribute relation. Add one to --relations."
            )
        relations = [relation for relation in LINES if relation in shape.relations]
        self.readings = list(product(relations, sorted(set(shape.directions), reverse=True)))
        self.likelihoods = nn.ModuleDict({relation: Likelihood(relation, values) for relation in relations})
        self.start_log_odds = math.log(START_ODDS / len(self.readings))
        self.log_odds = nn.Parameter(torch.full((len(self.readings), slots), self.start_log_odds))
        self.register_buffer("prior", torch.full((slots, values), 1 / values))
        self.register_buffer("allowed", torch.tensor([[r not in NEED_ORDER] * slots for r, _ in self.readings]))

    def forward(self, posteriors: Tensor) -> Tensor:
        """The posteriors of the context and the choices (B, 8 + A, S, V) to each reading's odds (B, A, R, S)."""
        ratios = _ratios(posteriors, self.prior)
        # The ninth cell's own ratios do not enter its query, so any choice can stand there.
        queries = self.queries(ratios[:, :9].unflatten(1, (3, 3)), self.prior, every_cell=False)
        return torch.einsum("rbsv,basv->bars", queries * self.odds()[:, None, :, None], ratios[:, 8:])

    def loss(self, matrices: Tensor) -> Tensor:
        """Pick each cell of completed matrices (B, 9, S, V) out from among the other puzzles' panels."""
        prior = matrices.mean(dim=(0, 1))
        self.prior.lerp_(prior.detach(), PRIOR_MOMENTUM)
        ratios = _ratios(matrices, prior)
        queries = self.queries(ratios.unflatten(1, (3, 3)), prior, every_cell=True)
        weighted = (queries * self.odds()[:, None, None, None, :, None]).sum(dim=0)
        scores = torch.einsum("asv,bsv->sab", weighted.flatten(0, 2), ratios.flatten(0, 1)).log1p().sum(dim=0)
        cell = torch.arange(len(scores), device=scores.device)
        siblings = (cell[:, None] // 9 == cell // 9) & (cell[:, None] != cell)
        return F.cross_entropy(scores.masked_fill(siblings, -1e4), cell)

    def evidence(self, matrices: Tensor, prior: Tensor) -> Tensor:
        """Each reading's likelihood ratio (R, B, S) for completed matrices (B, 9, S, V), before its odds."""
        ratios = _ratios(matrices, prior)
        return (self.queries(ratios.unflatten(1, (3, 3)), prior, every_cell=False) * ratios[:, 8]).sum(dim=-1)

    def odds(self) -> Tensor:
        return self.log_odds.exp() * self.allowed

    def queries(self, ratios: Tensor, prior: Tensor, every_cell: bool) -> Tensor:
        found = []
        for relation, direction in self.readings:
            along_columns = direction == "columns"
            query = self.likelihoods[relation](ratios.transpose(1, 2) if along_columns else ratios, prior, every_cell)
            found.append(query.transpose(1, 2) if along_columns and every_cell else query)
        return torch.stack(found)


def _ratios(posteriors: Tensor, prior: Tensor) -> Tensor:
    """A value that is out of use has a posterior and a prior of 0."""
    return posteriors / prior.clamp(min=1e-4)
