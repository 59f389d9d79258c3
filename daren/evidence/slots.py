"""What the census has settled, kept with the weights so that a run resumes. Shapes: S slots, V values."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

UNKNOWN = -1


class Slots(nn.Module):
    table: Tensor
    """(the store's panels, S): each training panel's values. Only training reads it."""
    counts: Tensor
    """(S,): each slot's number of values; 1 where it is closed."""
    gain: Tensor
    """The log likelihood that the slots add to a training puzzle."""
    unexplained: Tensor
    """The share of training puzzles that have no rule in any slot."""

    def __init__(self, panel_count: int, slots: int, values: int) -> None:
        super().__init__()
        self.most_values = values
        self.register_buffer("table", torch.full((panel_count, slots), UNKNOWN, dtype=torch.int8))
        self.register_buffer("counts", torch.ones(slots, dtype=torch.long))
        self.register_buffer("gain", torch.zeros(()))
        self.register_buffer("unexplained", torch.ones(()))

    def __len__(self) -> int:
        return len(self.counts)

    def open(self) -> Tensor:
        return self.counts > 1

    def numbers(self) -> Tensor:
        return torch.arange(self.most_values, device=self.counts.device)

    def used(self) -> Tensor:
        """(S, V)"""
        return self.numbers() < self.counts[:, None]

    def standardized(self, values: Tensor) -> Tensor:
        """Values (..., S) on a scale with mean 0 and variance 1."""
        return (values - (self.counts - 1) / 2) / ((self.counts**2 - 1) / 12).clamp(min=0.25).sqrt()

    def adopt(self, rows: Tensor, values: Tensor, gain: float, unexplained: float) -> Tensor:
        """Records these panels' values (P, up to S), and gives how often each value occurs (S, V)."""
        values = F.pad(values, (0, len(self) - values.shape[1])).to(self.counts.device)
        self.table[rows] = values.to(torch.int8)
        self.counts.copy_(values.amax(dim=0) + 1)
        self.gain.fill_(gain)
        self.unexplained.fill_(unexplained)
        return torch.stack([slot.bincount(minlength=self.most_values) for slot in values.T]) / len(values)
