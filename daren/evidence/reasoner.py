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

START_ODDS = 0.5
# Keeps one misread panel from vetoing a rule outright.
DOUBT = 0.01
RULE_SHARES = (0.03, 0.1, 0.3, 0.6)
PUZZLES_AT_ONCE = 1024


class EvidenceReasoner(nn.Module):
    prior: Tensor
    """(S, V): how often each value occurs."""
    allowed: Tensor
    """(R, S): the readings that each slot may have."""

    def __init__(self, shape: DataShape, slots: int, values: int, ordered: bool = True) -> None:
        """Where the values are not yet `ordered`, the relations that need an order are left out."""
        super().__init__()
        relations = [r for r in LINES if r in shape.relations and LINES[r](values) and (ordered or r not in NEED_ORDER)]
        self.readings = list(product(relations, sorted(set(shape.directions), reverse=True)))
        self.likelihoods = nn.ModuleDict({relation: Likelihood(relation, values) for relation in relations})
        self._start_log_odds = math.log(START_ODDS / max(1, len(self.readings)))
        self.log_odds = nn.Parameter(torch.full((len(self.readings), slots), self._start_log_odds))
        self.register_buffer("prior", torch.full((slots, values), 1 / values))
        self.register_buffer("allowed", torch.ones(len(self.readings), slots, dtype=torch.bool))

    @torch.no_grad()
    def restart(self, prior: Tensor, allowed: Tensor) -> None:
        """For new slots. Those that `allowed` (R, up to S) leaves out get no reading."""
        self.prior.copy_(prior)
        self.allowed.copy_(F.pad(allowed, (0, len(prior) - allowed.shape[1])))
        self.log_odds.fill_(self._start_log_odds)

    def forward(self, posteriors: Tensor) -> Tensor:
        """The posteriors of the context and the choices (B, 8 + A, S, V) to each reading's odds (B, A, R, S)."""
        ratios = _ratios(posteriors, self.prior)
        # The ninth cell's own ratios do not enter its query, so any choice can stand there.
        queries = self._queries(ratios[:, :9].unflatten(1, (3, 3)), self.prior, every_cell=False)
        return torch.einsum("rbsv,basv->bars", queries * self._odds()[:, None, :, None], ratios[:, 8:])

    def loss(self, matrices: Tensor) -> Tensor:
        """Pick each cell of completed matrices (B, 9, S, V) out from among the other puzzles' panels."""
        asked, ratios = self.asked(matrices.unflatten(1, (3, 3)), self.prior), _ratios(matrices, self.prior)
        scores = torch.einsum("asv,bsv->sab", asked.flatten(0, 2), ratios.flatten(0, 1)).log1p().sum(dim=0)
        cell = torch.arange(len(scores), device=scores.device)
        siblings = (cell[:, None] // 9 == cell // 9) & (cell[:, None] != cell)
        return F.cross_entropy(scores.masked_fill(siblings, -1e4), cell)

    def asked(self, matrices: Tensor, prior: Tensor) -> Tensor:
        """What the other eight cells ask of each cell of (B, 3, 3, S, V): its queries, weighted by their odds."""
        queries = self._queries(_ratios(matrices, prior), prior, every_cell=True)
        return (queries * self._odds()[:, None, None, None, :, None]).sum(dim=0)

    def evidence(self, matrices: Tensor) -> Tensor:
        """Each reading's likelihood ratio (R, B, S) for completed matrices (B, 9, S, V), against their own prior."""
        prior, found = matrices.mean(dim=(0, 1)), []
        for ratios in _ratios(matrices, prior).split(PUZZLES_AT_ONCE):
            found.append((self._queries(ratios.unflatten(1, (3, 3)), prior, every_cell=False) * ratios[:, 8]).sum(-1))
        return torch.cat(found, dim=1)

    def gains(self, matrices: Tensor) -> Tensor:
        """(R, S): the mean log likelihood that each reading adds, at the best share of puzzles for it to hold in."""
        if not self.readings:
            return self.log_odds.detach()
        evidence = self.evidence(matrices)
        return torch.stack([(1 - share + share * evidence).log().mean(dim=1) for share in RULE_SHARES]).amax(dim=0)

    def _odds(self) -> Tensor:
        return self.log_odds.exp() * self.allowed

    def _queries(self, ratios: Tensor, prior: Tensor, every_cell: bool) -> Tensor:
        found = []
        for relation, direction in self.readings:
            along_columns = direction == "columns"
            query = self.likelihoods[relation](ratios.transpose(1, 2) if along_columns else ratios, prior, every_cell)
            found.append(query.transpose(1, 2) if along_columns and every_cell else query)
        return torch.stack(found)


def doubted(posteriors: Tensor, used: Tensor | None = None) -> Tensor:
    """Moves a little of each posterior (..., V) to all the values in use: by default, all V."""
    return (1 - DOUBT) * posteriors + DOUBT * (1 / posteriors.shape[-1] if used is None else used / used.sum(-1, True))


def _ratios(posteriors: Tensor, prior: Tensor) -> Tensor:
    """A value that is out of use has a posterior and a prior of 0."""
    return posteriors / prior.clamp(min=1e-4)
