"""How much likelier a slot's nine values are under a relation than by chance.

Inputs are ratios r = q(value | panel) / p(value), so chance scores 1, and the likelihood ratio is linear in each
cell's. The *message* to a cell is that linear form: with panel x in the cell, the ratio is the sum of message * r(x).

Shapes: B puzzles, S slots, V values, G groups, M lines in a group.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from daren.evidence.hypotheses import line_table
from rpmgen.grid.relations import Relation

MIN_PRIOR = 1e-30
# Keeps a group whose values are all out of use from dividing 0 by 0.
EPSILON = 1e-12


class Likelihood(nn.Module):
    places: Tensor
    """(3, V, G M): one-hot, the value that each line has in each place."""
    exponents: Tensor
    """(V, G M): a line's weight is the product of p(value) to these powers."""
    present: Tensor
    """(G, M)"""
    differ: Tensor
    """(M, M): 1 for two different lines."""

    def __init__(self, relation: Relation, size: int) -> None:
        super().__init__()
        table = line_table(type(relation), size)
        self.distinct = table.distinct
        places = F.one_hot(torch.from_numpy(table.lines).flatten(0, 1), size).permute(1, 2, 0).float()
        counts = places.sum(dim=0)
        # A line that only repeats or rearranges values draws each of them once.
        exponents = counts if relation.needs_order else counts.clamp(max=1)
        self.register_buffer("places", places.contiguous(), persistent=False)
        self.register_buffer("exponents", exponents, persistent=False)
        self.register_buffer("present", torch.tensor(table.present), persistent=False)
        self.register_buffer("differ", 1 - torch.eye(table.present.shape[1]), persistent=False)

    def to_last_cell(self, ratios: Tensor, prior: Tensor) -> Tensor:
        """From `ratios` (B, 3, 3, S, V) and `prior` (S, V), the message to the ninth cell (B, S, V)."""
        group_prior, line_prior = self._priors(prior)
        first, second, third = self._by_place(ratios)
        fits = line_prior * first * second * third
        last_line = group_prior * line_prior * self._other_lines(fits[:, 0], fits[:, 1])
        return (last_line * first[:, 2] * second[:, 2]).flatten(-2) @ self.places[2].T

    def to_every_cell(self, ratios: Tensor, prior: Tensor) -> Tensor:
        """Likewise, the message to each cell from the other eight (B, 3, 3, S, V)."""
        group_prior, line_prior = self._priors(prior)
        first, second, third = self._by_place(ratios)
        fits = line_prior * first * second * third
        own_line = group_prior * line_prior * self._other_lines(fits.roll(1, dims=1), fits.roll(2, dims=1))
        partners = (second * third, first * third, first * second)
        messages = [(own_line * partners[place]).flatten(-2) @ self.places[place].T for place in range(3)]
        return torch.stack(messages, dim=2)

    def _priors(self, prior: Tensor) -> tuple[Tensor, Tensor]:
        """Of each group (S, G, 1), and of each line within its group (S, G, M)."""
        weights = (prior.clamp(min=MIN_PRIOR).log() @ self.exponents).exp()
        weights = weights.unflatten(1, self.present.shape) * self.present
        group_weights = weights.sum(dim=2, keepdim=True)
        total = group_weights.sum(dim=1, keepdim=True)
        return group_weights / (total + EPSILON), weights / (group_weights + EPSILON)

    def _by_place(self, ratios: Tensor) -> list[Tensor]:
        """For each place in a line, the ratio of the value that each fitting line has there: (B, 3, S, G, M)."""
        return [(ratios[:, :, place] @ self.places[place]).unflatten(-1, self.present.shape) for place in range(3)]

    def _other_lines(self, one: Tensor, other: Tensor) -> Tensor:
        """The likelihood ratio of two lines, for each line that the third could be: (..., G, M or 1)."""
        if not self.distinct:
            return one.sum(dim=-1, keepdim=True) * other.sum(dim=-1, keepdim=True)
        both_differ = (one @ self.differ) * (other @ self.differ)
        same_as_each_other = (one * other) @ self.differ
        return (both_differ - same_as_each_other).relu()
