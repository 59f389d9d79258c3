"""The papers' networks in plain eager float32 PyTorch: what the fast step is timed against and proved against."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.distributions import Normal, kl_divergence

from daren.config import Recipe
from daren.models.model import Model
from daren.models.wren import WReN


class PlainDaren(nn.Module):
    """Table II and equations 7 to 17, written the obvious way."""

    variance: Tensor

    def __init__(self, recipe: Recipe, side: int = 64, channels: int = 3) -> None:
        super().__init__()
        self.recipe, cells = recipe, side // 16
        down = [(channels, 32), (32, 32), (32, 64), (64, 64)]
        up = [(64, 64), (64, 32), (32, 32), (32, channels)]
        self.encoder = nn.Sequential(
            *(layer for widths in down for layer in (nn.Conv2d(*widths, 4, 2, 1), nn.ReLU())),
            *(nn.Flatten(), nn.Linear(64 * cells**2, 256), nn.ReLU(), nn.Linear(256, 20)),
        )
        self.decoder = nn.Sequential(
            *(nn.Linear(10, 256), nn.ReLU(), nn.Linear(256, 64 * cells**2), nn.Unflatten(1, (64, cells, cells))),
            *(layer for widths in up for layer in (nn.ReLU(), nn.ConvTranspose2d(*widths, 4, 2, 1))),
        )
        self.objective = nn.Sequential(
            *(layer for width in (10, *[1000] * 5) for layer in (nn.Linear(width, 1000), nn.LeakyReLU(0.2))),
            nn.Linear(1000, 2),
        )
        self.reasoner = nn.Sequential(
            *(layer for width in (30, 512, 512) for layer in (nn.Linear(width, 512), nn.ReLU())),
            *(nn.Dropout(recipe.dropout), nn.Linear(512, 1)),
        )
        self.register_buffer("variance", torch.zeros(10))
        weights = [weight for part in (self.encoder, self.decoder, self.reasoner) for weight in part.parameters()]
        self.optimizers = (
            torch.optim.Adam(weights, recipe.learning_rate),
            torch.optim.Adam(self.objective.parameters(), recipe.discriminator_rate),
        )

    @classmethod
    def copy_of(cls, model: Model) -> "PlainDaren":
        plain = cls(model.recipe, model.decoder.height, model.encoder.network[0].in_channels)
        for part in ("encoder", "decoder", "objective", "reasoner"):
            for ours, theirs in zip(getattr(plain, part).parameters(), getattr(model, part).parameters(), strict=True):
                ours.data.copy_(theirs)
        plain.variance.copy_(model.active.variance)
        return plain.to(model.active.variance.device)

    def losses(self, panels: Tensor, answer: Tensor) -> dict[str, Tensor]:
        """A joint step's, for uint8 panels (B, 14, H, W, C)."""
        pixels = panels.permute(0, 1, 4, 2, 3).contiguous() / 255
        count = len(pixels)
        mean, log_variance = self.encoder(pixels.flatten(0, 1)).view(count, -1, 20).chunk(2, dim=2)
        losses = {"reasoning": self.recipe.reasoning_weight * F.cross_entropy(self.scores(mean), answer)}

        puzzle, cells = (
            torch.arange(count, device=answer.device)[:, None],
            torch.arange(9, device=answer.device).repeat(count, 1),
        )
        cells[:, 8] += answer
        mean, variance = (
            mean[puzzle, cells].view(count, 3, 3, 10),
            log_variance[puzzle, cells].view(count, 3, 3, 10).exp(),
        )
        with torch.no_grad():
            active = self._observe(mean.view(-1, 10)) > self.recipe.active_threshold
            one, other = (Normal(mean.unsqueeze(axis), variance.sqrt().unsqueeze(axis), False) for axis in (2, 3))
            divergence = kl_divergence(one, other).mean(dim=(1, 2, 3))
            chosen = torch.zeros_like(divergence, dtype=torch.bool)
            if active.any():
                among = divergence[:, active]
                chosen[:, active] = among < (among.amin(1, keepdim=True) + among.amax(1, keepdim=True)) / 2
        mean, variance = (
            torch.where(chosen[:, None, None], x.mean(2, keepdim=True), x).view(-1, 10) for x in (mean, variance)
        )
        return losses | self._factor_vae(pixels[puzzle, cells].flatten(0, 1), mean, variance)

    def warm_losses(self, pictures: Tensor) -> dict[str, Tensor]:
        pixels = pictures.permute(0, 3, 1, 2).contiguous() / 255
        mean, log_variance = self.encoder(pixels).chunk(2, dim=1)
        self._observe(mean.detach())
        return self._factor_vae(pixels, mean, log_variance.exp())

    def scores(self, mean: Tensor) -> Tensor:
        matrices = torch.stack([mean[:, [*range(8), choice]] for choice in range(8, mean.shape[1])], dim=1)
        return self.reasoner((matrices.unflatten(2, (3, 3)).var(dim=3, correction=0) + 1e-6).sqrt().flatten(2))[..., 0]

    def backward(self, losses: dict[str, Tensor]) -> None:
        self.zero_grad()
        sum(value for name, value in losses.items() if name != "discriminator").backward()
        self.objective.zero_grad()
        losses["discriminator"].backward()

    def update(self, losses: dict[str, Tensor]) -> None:
        self.backward(losses)
        for optimizer in self.optimizers:
            optimizer.step()

    def _observe(self, means: Tensor) -> Tensor:
        return self.variance.lerp_(means.var(dim=0, correction=0), 0.02)

    def _factor_vae(self, pixels: Tensor, mean: Tensor, variance: Tensor) -> dict[str, Tensor]:
        latents = mean + variance.sqrt() * torch.randn(mean.shape, device=mean.device)
        shuffled = latents.detach().gather(0, torch.rand_like(latents).argsort(dim=0))
        logits, judged = self.objective(latents), self.objective(torch.cat([latents.detach(), shuffled]))
        is_shuffled = (torch.arange(len(judged), device=mean.device) >= len(latents)).long()
        return {
            "reconstruction": F.binary_cross_entropy_with_logits(self.decoder(latents), pixels, reduction="sum")
            / len(pixels),
            "kl": 0.5 * (mean**2 + variance - variance.log() - 1).sum(dim=1).mean(),
            "total_correlation": self.recipe.gamma * (logits[:, 0] - logits[:, 1]).mean(),
            "discriminator": F.cross_entropy(judged, is_shuffled),
        }


def plain_wren(wren: WReN, context: Tensor, choices: Tensor) -> Tensor:
    """The same weights on all 81 pairs of every completed matrix."""
    count, choice_count, _ = choices.shape
    matrices = torch.cat([context[:, None].expand(-1, choice_count, -1, -1), choices[:, :, None]], dim=2)
    tags = torch.eye(9, device=context.device).expand(count, choice_count, 9, 9)
    panels = wren.project(torch.cat([matrices, tags], dim=3))
    pairs = torch.cat(torch.broadcast_tensors(panels[:, :, :, None], panels[:, :, None]), dim=4)
    summed = wren.edge(wren.pair(pairs.flatten(0, 3)).relu()).view(count, choice_count, 81, -1).sum(dim=2)
    return wren.output(wren.dropout(wren.graph(summed)))[..., 0]
