"""Every line of a completed matrix is one more puzzle: pick its end out from among other panels.

Shapes: B puzzles, A candidates, D directions, L lines, G groups, R relations, T teams.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from daren.evidence.mixture import log_slot_scores
from daren.evidence.sets.families import FamilyPrior
from daren.evidence.sets.reasoner import IMPOSSIBLE, Expectations

LABEL_DOUBT = 0.002
"""The odds that a labelled rule does not show, as where RAVEN labels a random attribute `constant`."""


@dataclass(frozen=True)
class Contrast:
    expected: Expectations
    slopes_times_bits: Tensor
    """(D, L, G, R, B, A)"""
    right: Tensor
    """(B,): the candidate that does end each line."""

    @classmethod
    def with_batch(cls, expected: Expectations) -> "Contrast":
        """The candidates are the ends of that line in all the batch's puzzles."""
        ends = expected.lines[:, :, :, -1]
        products = torch.einsum("bdlgrk,adlgk->dlgrba", expected.slopes, ends)
        return cls(expected, products, torch.arange(len(ends), device=ends.device))

    @classmethod
    def with_matrix(cls, expected: Expectations) -> "Contrast":
        """The candidates are the end and the six panels of the other lines. What a whole puzzle shares is no help."""
        lines = expected.lines
        candidates = torch.cat([lines[:, :, :, -1:], lines.roll(1, dims=2), lines.roll(-1, dims=2)], dim=3)
        products = torch.einsum("bdlgrk,bdlagk->dlgrba", expected.slopes, candidates)
        return cls(expected, products, lines.new_zeros(len(lines), dtype=torch.long))

    @cached_property
    def shares(self) -> Tensor:
        """(D, L, G, B, A): each group's share of each candidate's score."""
        constant_terms = (self.expected.support + self.expected.offset).movedim(0, -1)
        return log_slot_scores(self.slopes_times_bits + constant_terms[..., None], dim=3)

    def joint_loss(self) -> Tensor:
        """All groups pick together, so one gains nothing by repeating another."""
        return -self._log_chance_of_right(self.shares.sum(dim=2)).mean()

    def team_loss(self, teams: Tensor) -> Tensor:
        """Each team (T, G) picks alone. Together, the easy attributes would leave little to teach the others."""
        scores = torch.einsum("tg,dlgba->tdlba", teams, self.shares)
        return -self._log_chance_of_right(scores).sum(dim=0).mean()

    def label_loss(self, named: Tensor) -> Tensor:
        """A group with a label picks all three ends alone, under one of the `named` relations (B, G, R).

        Labels give neither a direction nor a step, so the likelihood is summed over those.
        """
        _, lines, _, _, _, candidates = self.slopes_times_bits.shape
        above_chance = (self._log_chance_of_right(self.slopes_times_bits) + math.log(candidates)).sum(dim=1)
        likelihoods = above_chance.masked_fill(~named.movedim(0, -1), IMPOSSIBLE).logsumexp(dim=(0, 2))
        return -F.softplus(likelihoods - math.log(LABEL_DOUBT)).sum(dim=0).mean() / lines

    def _log_chance_of_right(self, scores: Tensor) -> Tensor:
        """From (..., B, A) to (..., B)."""
        right = self.right[:, None].expand(*scores.shape[:-1], 1)
        return scores.log_softmax(dim=-1).gather(-1, right)[..., 0]


def teams(family: FamilyPrior) -> Tensor:
    """(T, G): 1 for each team's groups."""
    return torch.tensor([[float(group.attribute in team) for group in family.groups] for team in family.teams])
