"""The sum over hypotheses, for groups of bits. A hypothesis is a relation and a direction.

Shapes: B puzzles, A candidates, D directions, L lines, G groups, R relations, K bits.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from daren.evidence.mixture import RuleMixture
from daren.evidence.sets.families import SAME, SAME_BAG, FamilyPrior
from daren.evidence.sets.relations import Relations
from rpmgen.puzzles import CONTEXT_PANELS

TRAINING_DOUBT = 0.003
"""No bit is expected with more certainty than this, so that one misread object cannot veto a rule."""
SOLVING_DOUBT = 1e-4
"""A trained encoder seldom misreads, and with less doubt fewer rules seem to fit by accident."""
START_FREQUENCY = 0.2
PRIOR_MOMENTUM = 0.1
IMPOSSIBLE = -1e4


@dataclass(frozen=True)
class Expectations:
    """What each hypothesis expects at the end of each line. A panel's log likelihood ratio is linear in its bits."""

    offset: Tensor
    """(B, D, L, G, R)"""
    slopes: Tensor
    """(B, D, L, G, R, K)"""
    support: Tensor
    """(B, D, L, G, R): the hypothesis's log odds, given the other two lines."""
    lines: Tensor
    """(B, D, L, 3, G, K): the panels themselves."""


class SetReasoner(RuleMixture):
    frequencies: Tensor
    """(G, K): how often each bit is on, which is all that "no rule" knows."""
    is_constant: Tensor
    """(R,)"""
    uses_next_line: Tensor
    """(R,)"""

    def __init__(self, family: FamilyPrior, bits: int) -> None:
        groups = len(family.groups)
        super().__init__(len(family.directions) * len(family.relations), groups)
        self.family = family
        self.relations = Relations(family, bits)
        forms = [relation.form for relation in family.relations]
        self.register_buffer("frequencies", torch.full((groups, bits), START_FREQUENCY))
        self.register_buffer("is_constant", torch.tensor([form == SAME for form in forms]), persistent=False)
        self.register_buffer("uses_next_line", torch.tensor([form == SAME_BAG for form in forms]), persistent=False)

    def forward(self, bits: Tensor) -> Tensor:
        """The context and the choices (B, 8 + A, G, K) to log odds times likelihood ratios (B, A, D R, G)."""
        # Nothing that is expected of the ninth cell depends on it, so any choice can stand there.
        return self.evidence(self.expect(bits[:, : CONTEXT_PANELS + 1]), bits)

    def evidence(self, expected: Expectations, bits: Tensor) -> Tensor:
        """As `forward`, from what is already `expected`."""
        ratios = torch.einsum("bdgrk,bagk->badrg", expected.slopes[:, :, -1], bits[:, CONTEXT_PANELS:])
        evidence = ratios + (expected.support + expected.offset)[:, None, :, -1].mT
        if not self.family.constant_is_rule:
            # A fixed attribute also fits OR and AND, so they must beat its being fixed as well as chance.
            evidence = evidence - F.softplus(self._steadiness(bits[:, :CONTEXT_PANELS]))[:, None, None, None]
            evidence = evidence.masked_fill(self.is_constant[:, None], IMPOSSIBLE)
        return evidence.flatten(2, 3)

    def expect(self, cells: Tensor) -> Expectations:
        """For completed matrices (B, 9, G, K)."""
        rows = cells.unflatten(1, (3, 3))
        by_direction = {"rows": rows, "columns": rows.transpose(1, 2)}
        lines = torch.stack([by_direction[direction] for direction in self.family.directions], dim=1)
        prior = self._doubted(self.frequencies)
        offset, slopes = _log_ratio_form(self._doubted(self.relations(lines, prior)), prior[:, None])

        ends = lines[:, :, :, -1]
        fits = offset + (slopes * ends[..., None, :]).sum(dim=-1)
        following = fits.roll(-1, dims=2)
        # A line may not be supported by a fit that has seen its end.
        preceding = torch.where(self.uses_next_line, following, fits.roll(1, dims=2))
        log_odds = self.log_odds.unflatten(0, (len(self.family.directions), 1, -1)).mT
        return Expectations(offset, slopes, log_odds + following + preceding, lines)

    @torch.no_grad()
    def count(self, bits: Tensor) -> None:
        """Move the frequencies towards those of a training batch (B, panels, G, K)."""
        self.frequencies.lerp_(bits.mean(dim=(0, 1)), PRIOR_MOMENTUM)

    def _steadiness(self, context: Tensor) -> Tensor:
        """(B, G): the log likelihood ratio of every panel's showing the same bits, against chance."""
        usual = context.median(dim=1, keepdim=True).values
        offset, slopes = _log_ratio_form(self._doubted(usual), self._doubted(self.frequencies))
        # Some panel must set the value, so the first is no evidence.
        return (offset + (slopes * context[:, 1:]).sum(dim=-1)).sum(dim=1)

    def _doubted(self, probabilities: Tensor) -> Tensor:
        doubt = TRAINING_DOUBT if self.training else SOLVING_DOUBT
        return doubt + (1 - 2 * doubt) * probabilities


def _log_ratio_form(expected: Tensor, prior: Tensor) -> tuple[Tensor, Tensor]:
    """The offset (...) and slopes (..., K) that take a panel's bits to log p(bits | expected) / p(bits | prior)."""
    if_on = expected.log() - prior.log()
    if_off = (1 - expected).log() - (1 - prior).log()
    return if_off.sum(dim=-1), if_on - if_off
