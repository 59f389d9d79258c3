"""Each relation predicts the bits of a line's third panel. A line is a row or a column.

Bits are probabilities, taken as independent. Shapes: B puzzles, D directions, L lines, G groups, R relations, K bits.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from daren.evidence.sets.families import LEARNED, POSITION, SAME, SAME_BAG, FamilyPrior, Group

START_SPREAD = 0.3

FORMS: dict[str, Callable[[Tensor, Tensor, Tensor], Tensor]] = {
    SAME: lambda first, second, _: (first + second) / 2,
    "and": lambda first, second, _: first * second,
    "or": lambda first, second, _: first + second - first * second,
    "xor": lambda first, second, _: first + second - 2 * first * second,
    "difference": lambda first, second, _: first * (1 - second),
    SAME_BAG: lambda first, second, bag: (bag - first - second).clamp(0, 1),
}
"""From a line's first two panels, and from how often the next line shows each value."""


class Relations(nn.Module):
    """The family's fixed forms, then its learned tables.

    Nothing tells the encoder in which order to number values, so relations that rest on an order must be learned.
    """

    table_of_group: Tensor

    def __init__(self, family: FamilyPrior, bits: int) -> None:
        super().__init__()
        self.forms = [FORMS[relation.form] for relation in family.relations if relation.form != LEARNED]
        learned = len(family.relations) - len(self.forms)
        meanings = [_meaning(group) for group in family.groups]
        distinct = list(dict.fromkeys(meanings))
        self.register_buffer("table_of_group", torch.tensor(list(map(distinct.index, meanings))), persistent=False)
        self.tables = nn.Parameter(START_SPREAD * torch.randn(len(distinct), (bits + 1) ** 2, learned, bits))

    def forward(self, lines: Tensor, prior: Tensor) -> Tensor:
        """From cells (B, D, L, 3, G, K) and the bits' frequencies (G, K) to third panels (B, D, L, G, R, K)."""
        first, second, _ = lines.unbind(3)
        next_bag = lines.sum(dim=3).roll(-1, dims=2)
        fixed = torch.stack([form(first, second, next_bag) for form in self.forms], dim=-2)
        # The appended 1 gives each bit a term of its own, beside those for pairs.
        pairs = F.pad(first, (0, 1), value=1)[..., None] * F.pad(second, (0, 1), value=1)[..., None, :]
        tables = self.tables.index_select(0, self.table_of_group)
        logits = torch.einsum("bdlgp,gprk->bdlgrk", pairs.flatten(-2), tables) + prior.logit()[:, None]
        return torch.cat([fixed, logits.sigmoid()], dim=-2)


def _meaning(group: Group) -> tuple[bool, str, int]:
    """Groups share their tables where their bits mean the same, as a size does in every component."""
    slots = len(group.component.centres) if group.component and group.attribute == POSITION else 0
    return group.component is None, group.attribute, slots
