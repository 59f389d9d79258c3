"""GM-RPM inference (equations 8 to 14): find the latents that a puzzle holds constant, and average them by row.

Shapes: B puzzles, D latents. A matrix of posteriors is (B, 3, 3, D). Nothing here depends on a tensor's values for
its shape, so a step never waits for the device.
"""

import torch
from torch import Tensor, nn

from daren import ranks

MOMENTUM = 0.02


class ActiveLatents(nn.Module):
    """Equation 9, with a running variance of the posterior means, so that no result depends on the batch."""

    variance: Tensor

    def __init__(self, latents: int, threshold: float) -> None:
        super().__init__()
        self.threshold = threshold
        self.register_buffer("variance", torch.zeros(latents))

    @torch.no_grad()
    def observe(self, means: Tensor) -> None:
        self.variance.lerp_(ranks.gather(means).var(dim=0, correction=0), MOMENTUM)

    @property
    def mask(self) -> Tensor:
        return self.variance > self.threshold


def row_divergence(mean: Tensor, log_variance: Tensor) -> Tensor:
    """Equation 12: the mean KL divergence between two panels of a row, (B, D). The log terms cancel in the sum."""
    variance, distance = log_variance.exp(), (mean[:, :, :, None] - mean[:, :, None]) ** 2
    return 0.5 * ((variance[:, :, :, None] + distance) / variance[:, :, None] - 1).mean(dim=(1, 2, 3))


@torch.no_grad()
def rule_latents(mean: Tensor, log_variance: Tensor, active: Tensor, rule_count: Tensor | None = None) -> Tensor:
    """Equation 11, (B, D): the active latents below the midpoint of their divergences, or the `rule_count` lowest."""
    divergence = row_divergence(mean, log_variance)
    ranked = divergence.masked_fill(~active, torch.inf)
    if rule_count is not None:
        return active & (ranked.argsort(dim=1, stable=True).argsort(dim=1) < rule_count[:, None])
    greatest = divergence.masked_fill(~active, 0).amax(dim=1, keepdim=True)
    return active & (divergence < (ranked.amin(dim=1, keepdim=True) + greatest) / 2)


def average_rows(mean: Tensor, log_variance: Tensor, chosen: Tensor) -> tuple[Tensor, Tensor]:
    """Equations 13 and 14: the chosen latents (B, D) take their row's mean and its mean variance."""
    chosen = chosen[:, None, None]
    row_log_variance = log_variance.exp().mean(dim=2, keepdim=True).log()
    return torch.where(chosen, mean.mean(dim=2, keepdim=True), mean), torch.where(
        chosen, row_log_variance, log_variance
    )
