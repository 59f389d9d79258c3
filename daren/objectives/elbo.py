"""The evidence lower bound's parts, for a Gaussian posterior. Shapes: N pictures, D latents."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from daren import ranks
from daren.batch import as_pixels
from daren.slices import in_slices


def sample(mean: Tensor, log_variance: Tensor) -> Tensor:
    return mean + (0.5 * log_variance).exp() * ranks.noise(torch.randn, mean.shape, mean.device)


def prior_divergence(mean: Tensor, log_variance: Tensor) -> Tensor:
    """KL(q || N(0, 1)) for each latent, (N, D)."""
    return 0.5 * (mean**2 + log_variance.exp() - log_variance - 1)


def reconstruction_loss(decoder: nn.Module, latents: Tensor, pictures: Tensor, likelihood: str) -> Tensor:
    """Summed over pixels and averaged over `pictures`, which are uint8 (N, H, W, C)."""

    def summed(latents: Tensor, pictures: Tensor) -> Tensor:
        logits, pixels = decoder(latents).float(), as_pixels(pictures)
        if likelihood == "bernoulli":
            return F.binary_cross_entropy_with_logits(logits, pixels, reduction="sum")[None]
        return F.mse_loss(logits.sigmoid(), pixels, reduction="sum")[None]

    return in_slices(decoder, summed, latents, pictures).sum() / len(pictures)
