"""How much more likely a slot's nine values are under a relation than by chance.

A relation is a table of the lines that fit it, grouped by what all three lines share (a step, a set of values).
Inputs are ratios r = q(value | panel) / p(value), so chance scores 1, and the evidence is linear in each cell's
ratios. A cell's *query* is that linear form: the evidence with panel x in the cell is the sum of query * r(x).

Shapes: B puzzles, S slots, V values, G groups, M lines in a group.
"""

from collections.abc import Callable
from itertools import combinations, permutations

import torch
import torch.nn.functional as F
from torch import Tensor, nn

Groups = list[list[tuple[int, ...]]]


def _constant(size: int) -> Groups:
    return [[(value,) * 3 for value in range(size)]]


def _progression(size: int) -> Groups:
    steps = [step for step in range(-size, size) if 0 < 2 * abs(step) < size]
    return [[(middle - step, middle, middle + step) for middle in range(abs(step), size - abs(step))] for step in steps]


def _arithmetic(size: int) -> Groups:
    sums = [(part, rest, part + rest) for part in range(size) for rest in range(size - part)]
    return [[*sums], [line[::-1] for line in sums]]


def _distribute_three(size: int) -> Groups:
    return [list(permutations(values)) for values in combinations(range(size), 3)]


def _distribute_two(size: int) -> Groups:
    return [[(a, a, b), (a, b, a), (b, a, a)] for a, b in permutations(range(size), 2)]


LINES: dict[str, Callable[[int], Groups]] = {
    "constant": _constant,
    "progression": _progression,
    "arithmetic": _arithmetic,
    "distribute-three": _distribute_three,
    "distribute-two": _distribute_two,
}
NEED_ORDER = ("progression", "arithmetic")
TINY = 1e-30


class Likelihood(nn.Module):
    places: Tensor
    """(3, V, G M): one-hot, the value that each line has in each place."""
    exponents: Tensor
    """(V, G M): a line's odds are the product of p(value) to these powers."""
    present: Tensor

    def __init__(self, relation: str, size: int) -> None:
        super().__init__()
        groups = LINES[relation](size)
        width = max(map(len, groups))
        lines = torch.tensor([group + group[:1] * (width - len(group)) for group in groups]).flatten(0, 1)
        places = F.one_hot(lines, size).permute(1, 2, 0).float()
        counts = places.sum(dim=0)
        self.layout, self.reorders = (len(groups), width), relation.startswith("distribute")
        present = torch.arange(width) < torch.tensor([len(group) for group in groups])[:, None]
        self.register_buffer("places", places.contiguous(), persistent=False)
        self.register_buffer("exponents", counts if relation in NEED_ORDER else counts.clamp(max=1), persistent=False)
        self.register_buffer("present", present, persistent=False)

    def forward(self, ratios: Tensor, prior: Tensor, every_cell: bool) -> Tensor:
        """`ratios` is (B, 3, 3, S, V) and `prior` (S, V). Gives every cell's query, or only the ninth's (B, S, V)."""
        odds = (prior.clamp(min=TINY).log() @ self.exponents).exp().unflatten(1, self.layout) * self.present
        in_group = odds.sum(dim=2, keepdim=True)
        line_odds, group_odds = odds / (in_group + 1e-12), in_group / (in_group.sum(dim=1, keepdim=True) + 1e-12)
        first, second, third = (
            (ratios[:, :, place] @ self.places[place]).unflatten(-1, self.layout) for place in range(3)
        )
        fit = line_odds * first * second * third
        if not every_cell:
            wanted = group_odds * line_odds * self._other_lines(fit[:, 0], fit[:, 1])
            return (wanted * first[:, 2] * second[:, 2]).flatten(-2) @ self.places[2].T
        wanted = group_odds * line_odds * self._other_lines(fit.roll(1, dims=1), fit.roll(2, dims=1))
        partners = (second * third, first * third, first * second)
        return torch.stack([(wanted * partners[place]).flatten(-2) @ self.places[place].T for place in range(3)], dim=2)

    def _other_lines(self, one: Tensor, other: Tensor) -> Tensor:
        """The evidence of two lines, for each line that the third could be: (..., G, M or 1)."""
        if not self.reorders:
            return one.sum(dim=-1, keepdim=True) * other.sum(dim=-1, keepdim=True)
        # All three lines must be in different orders.
        unlike = 1 - torch.eye(self.layout[1], device=one.device)
        return ((one @ unlike) * (other @ unlike) - (one * other) @ unlike).relu()
