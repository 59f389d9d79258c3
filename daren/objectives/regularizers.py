"""The six VAE objectives of the disentanglement study: what each adds to the reconstruction loss.

Shapes: N pictures, D latents. `mean`, `log_variance` and the sampled `latents` are each (N, D).
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from daren import ranks
from daren.config import Recipe
from daren.objectives.elbo import prior_divergence
from daren.objectives.total_correlation import Discriminator, minibatch_estimate
from daren.precision import in_float32
from daren.settings import Positive, Size, Weight


class Regularizer(nn.Module):
    """Everything in a VAE's loss but the reconstruction."""

    @dataclass(frozen=True)
    class Settings:
        pass

    learning_rate: float | None = None
    """For the regularizer's own weights, if it has any; by default the model's."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.recipe = recipe
        self.settings = recipe.read(self.Settings)

    def forward(self, mean: Tensor, log_variance: Tensor, latents: Tensor, progress: Tensor) -> dict[str, Tensor]:
        """Weighted terms to minimize. `progress` goes from 0 to 1 over the stage."""
        raise NotImplementedError


class AnnealedVae(Regularizer):
    """Holds the KL term at a capacity that grows over the first third of the stage."""

    @dataclass(frozen=True)
    class Settings(Regularizer.Settings):
        capacity: Weight = 25.0
        capacity_weight: Weight = 1000.0

    settings: Settings

    def forward(self, mean: Tensor, log_variance: Tensor, latents: Tensor, progress: Tensor) -> dict[str, Tensor]:
        divergence = ranks.gather(prior_divergence(mean, log_variance)).sum(dim=1).mean()
        capacity = self.settings.capacity * (3 * progress).clamp(max=1)
        return {"kl": self.settings.capacity_weight * (divergence - capacity).abs()}


class BetaVae(Regularizer):
    @dataclass(frozen=True)
    class Settings(Regularizer.Settings):
        beta: Weight = 1.0
        """The weight of the KL term."""
        beta_start: Weight | None = None
        """If given, the weight rises from this to `beta` over each stage that autoencodes."""

    settings: Settings

    def forward(self, mean: Tensor, log_variance: Tensor, latents: Tensor, progress: Tensor) -> dict[str, Tensor]:
        end = self.settings.beta
        start = end if self.settings.beta_start is None else self.settings.beta_start
        divergence = prior_divergence(mean, log_variance).sum(dim=1).mean()
        return {"kl": (start + (end - start) * progress) * divergence}


class Objective(BetaVae):
    """The KL term and a penalty. Subclass this, and write `penalties`, weighted by `self.settings.gamma`."""

    @dataclass(frozen=True)
    class Settings(BetaVae.Settings):
        gamma: Weight = 10.0
        """The weight of the penalty: total correlation, or DIP-VAE's off-diagonal covariances."""

    settings: Settings

    def forward(self, mean: Tensor, log_variance: Tensor, latents: Tensor, progress: Tensor) -> dict[str, Tensor]:
        return super().forward(mean, log_variance, latents, progress) | self.penalties(mean, log_variance, latents)

    def penalties(self, mean: Tensor, log_variance: Tensor, latents: Tensor) -> dict[str, Tensor]:
        """Weighted terms to minimize, by the names that the log gives them."""
        return {}


class FactorVae(Objective):
    """Penalizes total correlation (equation 15 of the DAReN paper), as a discriminator estimates it."""

    @dataclass(frozen=True)
    class Settings(Objective.Settings):
        discriminator_rate: Positive = 1e-5
        discriminator_batch_size: Size | None = None
        """The discriminator learns from at most this many of a step's samples; by default from all."""

    settings: Settings

    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe)
        self.discriminator = Discriminator(recipe.latents)
        self.learning_rate = self.settings.discriminator_rate

    def penalties(self, mean: Tensor, log_variance: Tensor, latents: Tensor) -> dict[str, Tensor]:
        samples = len(latents) * ranks.count()
        stride = math.ceil(samples / (self.settings.discriminator_batch_size or samples))
        return {
            "total_correlation": self.settings.gamma * self.discriminator.estimate(latents),
            "discriminator": self.discriminator.loss(latents[::stride]),
        }


class BetaTcVae(Objective):
    """The published beta is `gamma` + 1, since the KL term already holds the total correlation once."""

    def penalties(self, mean: Tensor, log_variance: Tensor, latents: Tensor) -> dict[str, Tensor]:
        return {"total_correlation": self.settings.gamma * minibatch_estimate(mean, log_variance, latents)}


class DipVaeI(Objective):
    """Pulls the covariance of the means towards the identity."""

    diagonal_factor = 10.0

    def penalties(self, mean: Tensor, log_variance: Tensor, latents: Tensor) -> dict[str, Tensor]:
        with in_float32(mean):
            covariance = self.covariance(ranks.gather(mean), ranks.gather(log_variance))
        identity = torch.eye(len(covariance), device=covariance.device)
        weights = 1 + (self.diagonal_factor - 1) * identity
        return {"covariance": self.settings.gamma * (weights * (covariance - identity) ** 2).sum()}

    def covariance(self, mean: Tensor, log_variance: Tensor) -> Tensor:
        centred = mean - mean.mean(dim=0)
        return centred.T @ centred / len(mean)


class DipVaeII(DipVaeI):
    """The same for the covariance of samples."""

    diagonal_factor = 1.0

    def covariance(self, mean: Tensor, log_variance: Tensor) -> Tensor:
        return super().covariance(mean, log_variance) + log_variance.exp().mean(dim=0).diag()


OBJECTIVES = {
    "beta-vae": BetaVae,
    "annealed-vae": AnnealedVae,
    "factor-vae": FactorVae,
    "beta-tcvae": BetaTcVae,
    "dip-vae-i": DipVaeI,
    "dip-vae-ii": DipVaeII,
}
