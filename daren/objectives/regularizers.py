"""The six VAE objectives of the disentanglement study: what each adds to the reconstruction loss."""

import torch
from torch import Tensor, nn

from daren import ranks
from daren.config import Recipe
from daren.hardware import in_float32
from daren.objectives.elbo import prior_divergence
from daren.objectives.total_correlation import Discriminator, minibatch_estimate


class Objective(nn.Module):
    """beta-VAE, and the base of the others. A subclass's own weights learn at `discriminator_rate`."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.recipe = recipe

    def forward(self, mean: Tensor, log_variance: Tensor, latents: Tensor, progress: Tensor) -> dict[str, Tensor]:
        """All (N, D), but `progress`, which goes from 0 to 1 over the stage."""
        end = self.recipe.beta
        start = end if self.recipe.beta_start is None else self.recipe.beta_start
        divergence = prior_divergence(mean, log_variance).sum(dim=1).mean()
        return {"kl": (start + (end - start) * progress) * divergence, **self.penalties(mean, log_variance, latents)}

    def penalties(self, mean: Tensor, log_variance: Tensor, latents: Tensor) -> dict[str, Tensor]:
        return {}


class AnnealedVae(Objective):
    """Holds the KL term at a capacity that grows over the first third of the stage."""

    def forward(self, mean: Tensor, log_variance: Tensor, latents: Tensor, progress: Tensor) -> dict[str, Tensor]:
        divergence = ranks.gather(prior_divergence(mean, log_variance)).sum(dim=1).mean()
        capacity = self.recipe.capacity * (3 * progress).clamp(max=1)
        return {"kl": self.recipe.capacity_weight * (divergence - capacity).abs()}


class FactorVae(Objective):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe)
        self.discriminator = Discriminator(recipe.latents)

    def penalties(self, mean: Tensor, log_variance: Tensor, latents: Tensor) -> dict[str, Tensor]:
        return {
            "total_correlation": self.recipe.gamma * self.discriminator.estimate(latents),
            "discriminator": self.discriminator.loss(latents),
        }


class BetaTcVae(Objective):
    """The published beta is `gamma` + 1, since the KL term already holds the total correlation once."""

    def penalties(self, mean: Tensor, log_variance: Tensor, latents: Tensor) -> dict[str, Tensor]:
        return {"total_correlation": self.recipe.gamma * minibatch_estimate(mean, log_variance, latents)}


class DipVaeI(Objective):
    """Pulls the covariance of the means towards the identity."""

    diagonal_factor = 10.0

    def penalties(self, mean: Tensor, log_variance: Tensor, latents: Tensor) -> dict[str, Tensor]:
        with in_float32(mean):
            covariance = self.covariance(ranks.gather(mean), ranks.gather(log_variance))
        identity = torch.eye(len(covariance), device=covariance.device)
        weights = 1 + (self.diagonal_factor - 1) * identity
        return {"covariance": self.recipe.gamma * (weights * (covariance - identity) ** 2).sum()}

    def covariance(self, mean: Tensor, log_variance: Tensor) -> Tensor:
        centred = mean - mean.mean(dim=0)
        return centred.T @ centred / len(mean)


class DipVaeII(DipVaeI):
    """The same for the covariance of samples."""

    diagonal_factor = 1.0

    def covariance(self, mean: Tensor, log_variance: Tensor) -> Tensor:
        return super().covariance(mean, log_variance) + log_variance.exp().mean(dim=0).diag()


OBJECTIVES = {
    "beta-vae": Objective,
    "annealed-vae": AnnealedVae,
    "factor-vae": FactorVae,
    "beta-tcvae": BetaTcVae,
    "dip-vae-i": DipVaeI,
    "dip-vae-ii": DipVaeII,
}
