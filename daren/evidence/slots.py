"""What discovery has settled, kept with the weights so that a run resumes. Shapes: S slots, V values."""

import torch
from torch import Tensor, nn

UNLABELLED = -1
# That of a slot with two values, so that a closed slot does not divide by 0.
MIN_VARIANCE = 0.25


class Slots(nn.Module):
    tied_to_store = ("table", "gain", "unexplained")

    table: Tensor
    """(the store's panels, S): each training panel's pseudo-labels. Only training reads it."""
    counts: Tensor
    """(S,): each slot's number of values; 1 where it is closed."""
    gain: Tensor
    """The log likelihood that the slots add to a training puzzle."""
    unexplained: Tensor
    """The share of training puzzles that the pseudo-labels leave unsolved."""

    def __init__(self, panel_count: int, slots: int, values: int) -> None:
        super().__init__()
        self.max_values = values
        self.register_buffer("table", torch.full((panel_count, slots), UNLABELLED, dtype=torch.int8))
        self.register_buffer("counts", torch.ones(slots, dtype=torch.long))
        self.register_buffer("gain", torch.zeros(()))
        self.register_buffer("unexplained", torch.ones(()))

    def __len__(self) -> int:
        return len(self.counts)

    def open(self) -> Tensor:
        return self.counts > 1

    def numbers(self) -> Tensor:
        return torch.arange(self.max_values, device=self.counts.device)

    def used(self) -> Tensor:
        """(S, V)"""
        return self.numbers() < self.counts[:, None]

    def anchors(self, values: Tensor) -> Tensor:
        """Where the latents of these values (..., S) belong: evenly spaced, with mean 0 and variance 1."""
        return (values - self._middle()) / self._spread()

    def values_at(self, latents: Tensor) -> Tensor:
        """The inverse of `anchors`. A latent between two anchors gets a fraction."""
        return latents * self._spread() + self._middle()

    def adopt(self, rows: Tensor, labels: Tensor, gain: float, unsolved: float) -> Tensor:
        """Records these panels' labels (P, S), and gives how often each value occurs (S, V)."""
        labels = labels.to(self.counts.device)
        self.table[rows.to(self.counts.device)] = labels.to(torch.int8)
        self.counts.copy_(labels.amax(dim=0) + 1)
        self.gain.fill_(gain)
        self.unexplained.fill_(unsolved)
        return torch.stack([slot.bincount(minlength=self.max_values) for slot in labels.T]) / len(labels)

    def _middle(self) -> Tensor:
        return (self.counts - 1) / 2

    def _spread(self) -> Tensor:
        """The standard deviation of a uniform distribution over the values."""
        return ((self.counts**2 - 1) / 12).clamp(min=MIN_VARIANCE).sqrt()
