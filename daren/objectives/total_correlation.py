"""Two estimates of total correlation, KL(q(z) || product of q(z_d)). Shapes: N samples, D latents."""

import math
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.func import functional_call

from daren import ranks


class Discriminator(nn.Sequential):
    """FactorVAE's: tells samples of q(z) from the same samples with each latent shuffled across the batch."""

    def __init__(self, latents: int, width: int = 1000, depth: int = 6) -> None:
        widths = (latents, *[width] * depth)
        hidden = [layer for sizes in pairwise(widths) for layer in (nn.Linear(*sizes), nn.LeakyReLU(0.2, True))]
        super().__init__(*hidden, nn.Linear(width, 2))

    def estimate(self, latents: Tensor) -> Tensor:
        """The mean log density ratio. Its gradient reaches `latents` and not this network."""
        frozen = {name: weight.detach() for name, weight in self.named_parameters()}
        return _log_ratio(functional_call(self, frozen, (latents,))).mean()

    def loss(self, latents: Tensor) -> Tensor:
        """Its own cross-entropy. The gradient reaches this network and not `latents`."""
        everyone = ranks.gather(latents.detach())
        shuffled = ranks.share(everyone.gather(0, torch.rand_like(everyone).argsort(dim=0)))
        joint, independent = _log_ratio(self(torch.cat([latents.detach(), shuffled]))).chunk(2)
        return (F.softplus(-joint).mean() + F.softplus(independent).mean()) / 2


def _log_ratio(logits: Tensor) -> Tensor:
    return logits[:, 0].float() - logits[:, 1].float()


def minibatch_estimate(mean: Tensor, log_variance: Tensor, latents: Tensor) -> Tensor:
    """beta-TCVAE's: q(z) is taken to be the mixture of the batch's own posteriors."""
    mean, log_variance = ranks.gather(mean), ranks.gather(log_variance)
    log_density = -0.5 * ((latents[:, None] - mean) ** 2 * (-log_variance).exp() + log_variance)
    joint, marginals = log_density.sum(dim=2).logsumexp(dim=1), log_density.logsumexp(dim=1).sum(dim=1)
    return (joint - marginals).mean() + (mean.shape[1] - 1) * math.log(len(mean))
