"""The sum over hypotheses. It knows nothing of what a slot holds, or of what a hypothesis says about it.

A slot either follows one of H hypotheses or has no rule. Against "no rule in any slot", a choice's log likelihood is

    score = sum over slots s of log(1 + sum over hypotheses h of odds[h, s] * ratio[h, s])

where `ratio` is how much likelier the hypothesis makes the slot's nine cells than chance does.

Shapes: H hypotheses, S slots, V values.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# At the start a slot has some rule in a third of the puzzles.
START_ODDS = 0.5


class RuleMixture(nn.Module):
    """Holds the prior odds of each hypothesis in each slot. A subclass supplies the likelihood ratios."""

    allowed: Tensor
    """(H, S): the hypotheses that each slot followed in training."""

    def __init__(self, hypothesis_count: int, slots: int) -> None:
        super().__init__()
        self.start_odds = START_ODDS / hypothesis_count
        self.log_odds = nn.Parameter(torch.full((hypothesis_count, slots), math.log(self.start_odds)))
        self.register_buffer("allowed", torch.ones(hypothesis_count, slots, dtype=torch.bool))

    def odds(self) -> Tensor:
        """(H, S), and 0 for what is not allowed."""
        return self.log_odds.exp() * self.allowed

    @torch.no_grad()
    def restart_odds(self, allowed: Tensor) -> None:
        self.allowed.copy_(allowed)
        self.log_odds.fill_(math.log(self.start_odds))


def slot_scores(evidence: Tensor) -> Tensor:
    """Odds times likelihood ratios (..., H, S) to each slot's share of the score (..., S)."""
    return evidence.sum(dim=-2).log1p()


def log_slot_scores(log_evidence: Tensor, dim: int = -2) -> Tensor:
    """`slot_scores` from logarithms, for ratios that would overflow. The hypotheses are on `dim`."""
    return F.softplus(log_evidence.logsumexp(dim))


def contrastive_loss(scores: Tensor, cells_per_puzzle: int) -> Tensor:
    """Picks each cell's own panel out from among the other puzzles'. `scores[i, j]` is for panel j in cell i."""
    cell = torch.arange(len(scores), device=scores.device)
    puzzle = cell // cells_per_puzzle
    same_puzzle = (puzzle[:, None] == puzzle) & (cell[:, None] != cell)
    return F.cross_entropy(scores.masked_fill(same_puzzle, -math.inf), cell)


def smooth(posteriors: Tensor, used: Tensor, share: float) -> Tensor:
    """Label smoothing over the values in use (..., V), which keeps one misread panel from vetoing a rule."""
    return (1 - share) * posteriors + share * used / used.sum(dim=-1, keepdim=True)
