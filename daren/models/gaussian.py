"""The model of both papers: an encoder with a Gaussian posterior, a decoder, and a reasoner on the codes.

With `objective = "none"` there is no posterior, and the encoder's features are the code.
"""

from typing import Any

import torch
from torch import Tensor, nn

from daren.batch import DataShape, PuzzleBatch, StepInput, as_pixels
from daren.config import Recipe, Stage
from daren.hardware import in_float32, in_slices
from daren.models import gm_rpm
from daren.models.decoders import DECODERS
from daren.models.encoders import ENCODERS, TrueFactors
from daren.models.model import Explanation, Model, own_seed
from daren.models.reasoner import Reasoner
from daren.models.row_variance import RowVariance, spread
from daren.models.wren import WReN
from daren.objectives.elbo import reconstruction_loss, sample
from daren.objectives.regularizers import OBJECTIVES, Objective
from rpmgen.errors import UserError
from rpmgen.plugins import look_up
from rpmgen.puzzles import CONTEXT_PANELS

REASONERS = {"row-variance": RowVariance, "wren": WReN}


class Encoder(nn.Module):
    """A network from panels to features, then to the posterior's means and log variances if there is one."""

    def __init__(self, recipe: Recipe, shape: DataShape) -> None:
        super().__init__()
        self.network = look_up("encoder", recipe.encoder, ENCODERS, nn.Module)(shape)
        self.reads_factors = isinstance(self.network, TrueFactors)
        blank = torch.zeros(
            (2, *([len(shape.factors)] if self.reads_factors else shape.panel_shape)), dtype=torch.uint8
        )
        with torch.no_grad():
            self.feature_count = self.eval()._features(blank).shape[1]
        variational = recipe.objective != "none"
        self.head = nn.Linear(self.feature_count, 2 * recipe.latents) if variational else nn.Identity()

    def forward(self, panels: Tensor) -> Tensor:
        features = in_slices(self.network, self._features, panels)
        with in_float32(features):
            return self.head(features.float())

    def _features(self, panels: Tensor) -> Tensor:
        return self.network(panels if self.reads_factors else as_pixels(panels))


class GaussianModel(Model):
    def __init__(self, recipe: Recipe, shape: DataShape) -> None:
        super().__init__(recipe, shape)
        autoencoded = {stage.autoencode for stage in recipe.stages} - {"nothing"}
        with own_seed("encoder"):
            self.encoder = encoder = Encoder(recipe, shape)
        objective = look_up("objective", recipe.objective, {**OBJECTIVES, "none": None}, Objective)
        code_size = recipe.latents if objective else encoder.feature_count
        with own_seed("objective"):
            self.objective: Objective | None = objective(recipe) if objective else None
        with own_seed("decoder"):
            decoder = look_up("decoder", recipe.decoder, DECODERS, nn.Module)
            self.decoder = decoder(shape, code_size) if autoencoded else None
        with own_seed("reasoner"):
            self.reasoner: Reasoner = look_up("reasoner", recipe.reasoner, REASONERS, Reasoner)(
                recipe, shape, code_size
            )
        self.active = gm_rpm.ActiveLatents(code_size, recipe.active_threshold)
        self.reads = "factors" if encoder.reads_factors else "panels"
        if encoder.reads_factors and autoencoded:
            raise UserError(f"The encoder '{recipe.encoder}' sees no pixels to reconstruct. Use --recipe true-factors.")
        if "matrix" in autoencoded and not objective:
            raise UserError("GM-RPM needs a posterior, so the objective cannot be 'none'.")

    def encode(self, panels: Tensor) -> Tensor:
        return self.encoder(panels)

    def represent(self, codes: Tensor) -> Tensor:
        return codes[..., : self.recipe.latents] if self.objective else codes

    def log_variance(self, codes: Tensor) -> Tensor | None:
        return codes[..., self.recipe.latents :] if self.objective else None

    def score(self, codes: Tensor) -> Tensor:
        means = self.represent(codes)
        return self.reasoner(means[:, :CONTEXT_PANELS], means[:, CONTEXT_PANELS:])

    def explain(self, codes: Tensor) -> Explanation | None:
        """GM-RPM on the matrix that the model itself completes, and each choice's spread in the latents it picks."""
        if not any(stage.autoencode == "matrix" for stage in self.recipe.stages):
            return None
        picked = CONTEXT_PANELS + int(self.score(codes[None]).argmax())
        mean, log_variance = codes[[*range(CONTEXT_PANELS), picked]].view(1, 3, 3, -1).chunk(2, dim=3)
        latents = gm_rpm.rule_latents(mean, log_variance, self.active.mask)[0].nonzero()[:, 0]
        if not len(latents):
            return None
        means = self.represent(codes)[:, latents]
        caption = "The last row's spread in each latent that GM-RPM takes for the rule"
        return Explanation(caption, [f"z{latent}" for latent in latents], spread(means[6], means[7], means[8:]).T)

    def losses(self, given: StepInput, stage: Stage) -> dict[str, Tensor]:
        losses: dict[str, Tensor] = {}
        batch = given.puzzles
        if batch is not None:
            codes = batch.panels if batch.encoded else self.encode_puzzles(batch.panels)
            if stage.reason:
                sampled = self.objective and self.recipe.reason_on_samples
                latents = sample(*codes.chunk(2, dim=2)) if sampled else self.represent(codes)
                losses |= self.reasoner.losses(latents[:, :CONTEXT_PANELS], latents[:, CONTEXT_PANELS:], batch)
            if stage.autoencode == "matrix":
                pictures = batch.completed(batch.panels).flatten(0, 1)
                losses |= self._autoencode(pictures, self._consistent(batch, batch.completed(codes)), given.progress)
            elif stage.autoencode == "panels":
                losses |= self._autoencode(
                    batch.panels.flatten(0, 1), self._observed(codes.flatten(0, 1)), given.progress
                )
        if given.pictures is not None:
            losses |= self._autoencode(given.pictures, self._observed(self.encode(given.pictures)), given.progress)
        return losses

    def parameter_groups(self) -> list[dict[str, Any]]:
        adversary = list(self.objective.parameters()) if self.objective else []
        others = [weight for name, weight in self.named_parameters() if not name.startswith("objective.")]
        groups = ((others, self.recipe.learning_rate), (adversary, self.recipe.discriminator_rate))
        return [{"params": weights, "lr": rate} for weights, rate in groups if weights]

    def _observed(self, codes: Tensor) -> Tensor:
        self.active.observe(self.represent(codes))
        return codes

    def _consistent(self, batch: PuzzleBatch, matrix: Tensor) -> Tensor:
        """GM-RPM's posteriors for completed matrices, (9 B, E). They use the answer: never show the reasoner."""
        mean, log_variance = self._observed(matrix.flatten(0, 1)).unflatten(0, (-1, 3, 3)).chunk(2, dim=3)
        rule_count = (batch.labels["rules"] > 0).sum(dim=1) if self.recipe.true_rule_count else None
        chosen = gm_rpm.rule_latents(mean, log_variance, self.active.mask, rule_count)
        return torch.cat(gm_rpm.average_rows(mean, log_variance, chosen), dim=3).flatten(0, 2)

    def _autoencode(self, pictures: Tensor, codes: Tensor, progress: Tensor) -> dict[str, Tensor]:
        assert self.decoder is not None
        latents, losses = codes, {}
        if self.objective:
            mean, log_variance = codes.chunk(2, dim=1)
            latents = sample(mean, log_variance)
            losses = self.objective(mean, log_variance, latents, progress)
        return {
            "reconstruction": reconstruction_loss(self.decoder, latents, pictures, self.recipe.likelihood),
            **losses,
        }
