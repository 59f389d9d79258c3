"""The sum over hypotheses, for slots that each have one value in a panel.

Shapes: B puzzles, A choices, H hypotheses, S slots, V values.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from daren.evidence.hypotheses import Hypothesis
from daren.evidence.likelihood import Likelihood
from daren.evidence.mixture import RuleMixture, contrastive_loss
from rpmgen.puzzles import CONTEXT_PANELS

CELLS = 9
# A value that is out of use has a posterior and a prior of 0.
MIN_PRIOR = 1e-4


class EvidenceReasoner(RuleMixture):
    prior: Tensor
    """(S, V): how often each value occurs."""
    min_values: Tensor
    """(H,): the values that a slot needs to follow each hypothesis."""
    needs_order: Tensor
    """(H,)"""

    def __init__(self, hypotheses: Sequence[Hypothesis], slots: int, values: int) -> None:
        super().__init__(len(hypotheses), slots)
        self.hypotheses = hypotheses
        self.likelihoods = nn.ModuleList(Likelihood(each.relation, values) for each in hypotheses)
        relations = [each.relation for each in hypotheses]
        self.register_buffer("prior", torch.full((slots, values), 1 / values))
        self.register_buffer("min_values", torch.tensor([each.least_values for each in relations]), persistent=False)
        self.register_buffer("needs_order", torch.tensor([each.needs_order for each in relations]), persistent=False)

    def forward(self, posteriors: Tensor, prior: Tensor) -> Tensor:
        """The posteriors of the context and the choices (B, 8 + A, S, V) to likelihood ratios (B, A, H, S)."""
        ratios = posteriors / prior.clamp(min=MIN_PRIOR)
        # The ninth cell's own ratios do not enter the message to it, so any choice can stand there.
        matrices = ratios[:, :CELLS].unflatten(1, (3, 3))
        messages = [
            likelihood.to_last_cell(_as_rows(matrices, hypothesis), prior)
            for hypothesis, likelihood in self._each_hypothesis()
        ]
        return torch.einsum("hbsv,basv->bahs", torch.stack(messages), ratios[:, CONTEXT_PANELS:])

    def loss(self, posteriors: Tensor) -> Tensor:
        """For completed matrices (B, 9, S, V): every cell is a puzzle, whose choices are the batch's panels."""
        ratios = posteriors / self.prior.clamp(min=MIN_PRIOR)
        matrices = ratios.unflatten(1, (3, 3))
        messages = [
            _as_rows(likelihood.to_every_cell(_as_rows(matrices, hypothesis), self.prior), hypothesis)
            for hypothesis, likelihood in self._each_hypothesis()
        ]
        # Summing over hypotheses before the panels are put in keeps H out of the largest product.
        summed = torch.einsum("hisv,hs->isv", torch.stack(messages).flatten(1, 3), self.odds())
        scores = torch.einsum("isv,jsv->sij", summed, ratios.flatten(0, 1)).log1p().sum(dim=0)
        return contrastive_loss(scores, CELLS)

    def _each_hypothesis(self) -> list[tuple[Hypothesis, Likelihood]]:
        return list(zip(self.hypotheses, self.likelihoods, strict=True))  # type: ignore[arg-type]


def _as_rows(matrices: Tensor, hypothesis: Hypothesis) -> Tensor:
    return matrices.transpose(1, 2) if hypothesis.direction == "columns" else matrices
