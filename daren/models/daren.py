"""DAReN (Sahu, Basioti and Pavlovic), equations 7 to 17 in the paper's order.

Its generative model for Raven's matrices, GM-RPM, says that some latents are constant along each row of a puzzle. So
training finds those latents, averages them by row, and asks the decoder to rebuild the matrix from the averages.

Shapes: B puzzles, A choices, D latents. A matrix of means or log variances is (B, 3, 3, D). No shape depends on a
tensor's values, so a step never waits for the device.
"""

from dataclasses import dataclass
from typing import ClassVar, Literal

import torch
from torch import Tensor, nn

from daren import ranks
from daren.batch import DataShape, PuzzleBatch, StepInput
from daren.config import Recipe, Stage
from daren.models.encoder_reasoner import EncoderReasoner
from daren.models.model import Explanation
from daren.models.reasoner import Reasoner, SharedDropout, mlp
from daren.precision import in_float32
from daren.settings import Share, Weight
from rpmgen.errors import UserError
from rpmgen.puzzles import CONTEXT_PANELS

# The running variance of equation 9 forgets a batch after about 50 steps.
VARIANCE_MOMENTUM = 0.02
# Table II.
REASONER_WIDTH = 512
# The bare root has an infinite gradient at 0, which a constant row reaches.
SPREAD_EPSILON = 1e-6


@dataclass(frozen=True)
class GmRpm:
    active_threshold: Weight = 0.05
    """Equation 9's epsilon."""
    cap_active: bool = True
    """Equation 9's cap: at most K latents are active, where K is the number of the dataset's factors."""
    rule_test: Literal["midpoint", "spread"] = "midpoint"
    """How a puzzle's l is found in equation 11, which the paper leaves open."""
    true_rule_count: bool = False
    """Extra supervision: l is the puzzle's true number of rules."""


@dataclass(frozen=True)
class SpreadTest:
    max_rule_spread: Share = 0.3
    """A rule's latent spreads along the rows by less than this share of its overall spread."""


class Daren(EncoderReasoner):
    """A VAE whose stages may also autoencode a puzzle's completed matrix, through GM-RPM."""

    reconstructs: ClassVar[frozenset[str]] = EncoderReasoner.reconstructs | {"matrix"}

    @classmethod
    def parts(cls, recipe: Recipe) -> list[type]:
        parts = super().parts(recipe)
        if _averages_rows(recipe):
            parts.append(GmRpm)
            if recipe.read(GmRpm).rule_test == "spread":
                parts.append(SpreadTest)
        return parts

    def __init__(self, recipe: Recipe, shape: DataShape) -> None:
        super().__init__(recipe, shape)
        self.gm_rpm = recipe.read(GmRpm)
        self.spread_test = recipe.read(SpreadTest)
        factor_count = len(shape.factors) if self.gm_rpm.cap_active else 0
        self.active = ActiveLatents(self.code_size, self.gm_rpm.active_threshold, factor_count or self.code_size)
        if _averages_rows(recipe) and not self.objective:
            raise UserError("GM-RPM needs a posterior, so the objective cannot be 'none'.")
        if self.gm_rpm.true_rule_count and (self.gm_rpm.rule_test != "midpoint" or not shape.factors):
            raise UserError("true_rule_count takes the place of rule_test, and needs a store over a factor grid.")

    def losses(self, given: StepInput, stage: Stage) -> dict[str, Tensor]:
        """The warm start is a plain FactorVAE. A joint step is the paper's method."""
        if "matrix" not in stage.reconstructs:
            return super().losses(given, stage)
        batch = given.puzzles
        assert batch is not None

        # Equation 7: a posterior for each panel alone.
        codes = self.puzzle_codes(batch)
        matrix = batch.completed(codes)
        mean, log_variance = matrix.unflatten(1, (3, 3)).chunk(2, dim=3)
        # Equations 8 and 9: which latents carry a factor.
        self.active.observe(mean.flatten(0, 2))
        # Equations 10 to 12: which of those this puzzle holds constant.
        rule = self.rule_latents(mean, log_variance, batch)
        # Equations 13 and 14. The averages have seen the right answer, so the reasoner must never get them.
        averaged = torch.cat(average_rows(mean, log_variance, rule), dim=3).flatten(0, 2)
        pictures = batch.completed(batch.panels).flatten(0, 1)
        if given.pictures is not None:
            averaged = torch.cat([averaged, self.encode(given.pictures)])
            pictures = torch.cat([pictures, given.pictures])
        # Equations 15 and 16: reconstruction + lambda_1 KL + lambda_2 TC, where lambda_1 is beta and lambda_2 is gamma.
        vae = super().vae_losses(pictures, averaged, given.progress)
        # Equation 17, under a cross-entropy.
        reasoning = self.reasoning_losses(codes, batch) if stage.reason else {}
        return reasoning | vae

    def vae_losses(self, pictures: Tensor, codes: Tensor, progress: Tensor) -> dict[str, Tensor]:
        """The warm start's, which also keeps equation 9 up to date."""
        self.active.observe(self.represent(codes))
        return super().vae_losses(pictures, codes, progress)

    @torch.no_grad()
    def rule_latents(self, mean: Tensor, log_variance: Tensor, batch: PuzzleBatch | None = None) -> Tensor:
        """Equations 10 and 11, bool (B, D): the l active latents that vary least along the rows."""
        active = self.active.mask
        if self.gm_rpm.rule_test == "spread":
            row_variance = mean.var(dim=2).mean(dim=1)
            return active & (row_variance < self.spread_test.max_rule_spread**2 * self.active.variance)
        divergence = row_divergence(mean, log_variance)
        if self.gm_rpm.true_rule_count and batch is not None:
            return lowest(divergence, active, (batch.labels["rules"] > 0).sum(dim=1))
        return below_midpoint(divergence, active)

    def explain(self, codes: Tensor) -> Explanation | None:
        """GM-RPM on the matrix that the model itself completes, and each choice's spread in the latents it picks."""
        if not _averages_rows(self.recipe):
            return None
        picked = CONTEXT_PANELS + int(self.score(codes[None]).argmax())
        matrix = codes[[*range(CONTEXT_PANELS), picked]].view(1, 3, 3, -1)
        mean, log_variance = matrix.chunk(2, dim=3)
        latents = self.rule_latents(mean, log_variance)[0].nonzero()[:, 0]
        if not len(latents):
            return None
        means = self.represent(codes)[:, latents]
        last_rows = spread(means[6], means[7], means[CONTEXT_PANELS:])
        caption = "The last row's spread in each latent that GM-RPM takes for the rule"
        return Explanation(caption, [f"z{latent}" for latent in latents], last_rows.T)


class ActiveLatents(nn.Module):
    """Equations 8 and 9, on a running variance of the posterior means, so that no result depends on the batch."""

    variance: Tensor

    def __init__(self, latents: int, threshold: float, limit: int) -> None:
        super().__init__()
        self.threshold = threshold
        self.limit = limit
        self.register_buffer("variance", torch.zeros(latents))

    @torch.no_grad()
    def observe(self, means: Tensor) -> None:
        self.variance.lerp_(ranks.gather(means).var(dim=0, correction=0), VARIANCE_MOMENTUM)

    @property
    def mask(self) -> Tensor:
        """bool (D,): the `limit` largest variances, of those above the threshold."""
        return (self.variance > self.threshold) & (_ranks(-self.variance) < self.limit)


def lowest(divergence: Tensor, active: Tensor, count: Tensor) -> Tensor:
    """Equation 11 for a known l: each puzzle's `count` (B,) active latents with the lowest divergences (B, D)."""
    return active & (_ranks(divergence.masked_fill(~active, torch.inf)) < count[:, None])


def below_midpoint(divergence: Tensor, active: Tensor) -> Tensor:
    """Equation 11 for an unknown l: the active latents that are nearer to the least divergence than to the greatest."""
    least = divergence.masked_fill(~active, torch.inf).amin(dim=1, keepdim=True)
    greatest = divergence.masked_fill(~active, 0).amax(dim=1, keepdim=True)
    return active & (divergence < (least + greatest) / 2)


def row_divergence(mean: Tensor, log_variance: Tensor) -> Tensor:
    """Equation 12: the mean KL divergence between two panels of a row, (B, D). The log terms cancel in the sum."""
    variance = log_variance.exp()
    distance = (mean[:, :, :, None] - mean[:, :, None]) ** 2
    return 0.5 * ((variance[:, :, :, None] + distance) / variance[:, :, None] - 1).mean(dim=(1, 2, 3))


def average_rows(mean: Tensor, log_variance: Tensor, rule: Tensor) -> tuple[Tensor, Tensor]:
    """Equations 13 and 14: the rule's latents (B, D) take their row's mean, and its mean variance."""
    rule = rule[:, None, None]
    row_mean = mean.mean(dim=2, keepdim=True)
    row_log_variance = log_variance.exp().mean(dim=2, keepdim=True).log()
    return torch.where(rule, row_mean, mean), torch.where(rule, row_log_variance, log_variance)


class RowVariance(Reasoner):
    """Equation 17: an MLP on each latent's spread along the top two rows, and along the row that a choice completes."""

    @dataclass(frozen=True)
    class Settings(Reasoner.Settings):
        dropout: Share = 0.5

    settings: Settings

    def __init__(self, recipe: Recipe, shape: DataShape, code_size: int) -> None:
        super().__init__(recipe, shape, code_size)
        self.hidden = mlp(3 * code_size, REASONER_WIDTH, REASONER_WIDTH, REASONER_WIDTH)
        self.dropout = SharedDropout(self.settings.dropout)
        self.score = nn.Linear(REASONER_WIDTH, 1)

    def forward(self, context: Tensor, choices: Tensor) -> Tensor:
        top_rows = spread(*context[:, :6].unflatten(1, (2, 3)).unbind(dim=2)).flatten(1)
        last_rows = spread(context[:, 6:7], context[:, 7:8], choices)
        features = torch.cat([top_rows[:, None].expand(-1, choices.shape[1], -1), last_rows], dim=2)
        # Choices can differ by less than bfloat16 resolves, and this network is a hundredth of a step.
        with in_float32(features):
            return self.score(self.dropout(self.hidden(features)))[..., 0]


def spread(first: Tensor, second: Tensor, third: Tensor) -> Tensor:
    """The standard deviation of three values: their variance is the sum of their squared differences over 3 squared."""
    variance = ((first - second) ** 2 + (first - third) ** 2 + (second - third) ** 2) / 9
    return (variance + SPREAD_EPSILON).sqrt()


def _ranks(values: Tensor) -> Tensor:
    """Each value's place in ascending order along the last axis, from 0."""
    return values.argsort(dim=-1, stable=True).argsort(dim=-1)


def _averages_rows(recipe: Recipe) -> bool:
    return any("matrix" in stage.reconstructs for stage in recipe.stages)
