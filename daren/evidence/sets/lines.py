"""Two groups for what lies in no slot, as PGM's lines do: the greys that a panel shows, and where it has ink.

Nothing says what a line looks like. Shapes: N panels, K bits.
"""

import torch
from torch import Tensor, nn

from daren import ranks
from daren.evidence.sets.glimpses import SIDE, WHITE, nearest_colours

GREY_LEVELS = WHITE + 1
MIN_INK = 8
STRIDE = 2
"""Lines are two pixels wide, so every other row is enough."""
GREY_AREA = 8
"""A grey counts as shown once about this many of the pixels that are looked at have it."""
# About how many cues a panel has. They set how strong votes are at the start.
TYPICAL_GREYS = 12
TYPICAL_PLACES = 60
START_SPREAD = 0.3
START_VOTES = 1 / 3


class LineReader(nn.Module):
    in_slot: Tensor
    """bool (SIDE, SIDE)"""

    def __init__(self, bits: int, in_slots: Tensor) -> None:
        """`in_slots` holds the flat indices of the slots' pixels."""
        super().__init__()
        in_slot = torch.zeros(SIDE * SIDE, dtype=torch.bool).index_fill(0, in_slots.flatten(), True)
        self.register_buffer("in_slot", in_slot.view(SIDE, SIDE), persistent=False)
        self.greys = Votes(nearest_colours(GREY_LEVELS, bits).repeat(2, 1), TYPICAL_GREYS)
        self.places = Votes(START_SPREAD * torch.randn((SIDE // STRIDE) ** 2, bits), TYPICAL_PLACES)

    def forward(self, greys: Tensor) -> Tensor:
        """uint8 (N, SIDE, SIDE) to (N, 2, K)."""
        ink = (greys[:, ::STRIDE, ::STRIDE] < WHITE - MIN_INK) & ~self.in_slot[::STRIDE, ::STRIDE]
        return torch.stack([self.greys(self._shown_greys(greys)), self.places(ink.flatten(1).float())], dim=1)

    def _shown_greys(self, greys: Tensor) -> Tensor:
        """(N, 2 GREY_LEVELS): those outside the slots, then those inside."""
        inner = greys[:, 1:-1:STRIDE, 1:-1]
        across = torch.minimum(greys[:, 1:-1:STRIDE, :-2], greys[:, 1:-1:STRIDE, 2:])
        down = torch.minimum(greys[:, :-2:STRIDE, 1:-1], greys[:, 2::STRIDE, 1:-1])
        # The blend at an edge can equal any true grey, so a pixel with a darker neighbour does not count.
        counts = (inner <= torch.minimum(across, down)).flatten(1).float()
        levels = inner.long()
        if self.training:
            # Programs round a blend differently, so a grey must count for the same when it is one level off.
            jitter = (3 * ranks.noise(torch.rand, (len(greys), 1, 1), greys.device)).long() - 1
            levels.add_(jitter).clamp_(0, WHITE)
        levels = levels.add_(GREY_LEVELS * self.in_slot[1:-1:STRIDE, 1:-1]).flatten(1)
        areas = counts.new_zeros(len(greys), 2 * GREY_LEVELS).scatter_add_(1, levels, counts)
        return (areas / GREY_AREA).square().tanh()


class Votes(nn.Module):
    """Each cue learns which bit to vote for, and how strongly. A bit with enough votes is on."""

    def __init__(self, choice: Tensor, typical_cues: int) -> None:
        """`choice` (cues, K) has the first logits of each cue's bit."""
        super().__init__()
        cues, bits = choice.shape
        self.choice = nn.Parameter(choice)
        self.log_strength = nn.Parameter(torch.zeros(cues, 1))
        self.scale = START_VOTES * bits / typical_cues

    def forward(self, cues: Tensor) -> Tensor:
        """(N, cues) in 0..1 to (N, K)."""
        votes = cues @ (self.scale * self.log_strength.exp() * self.choice.softmax(dim=1))
        return 1 - (-votes.square()).exp()

    def entropy(self) -> Tensor:
        """Of a cue's choice of bit, with strong cues counting most."""
        log_shares = self.choice.log_softmax(dim=1)
        return -(self.log_strength.detach().softmax(dim=0) * log_shares.exp() * log_shares).sum()
