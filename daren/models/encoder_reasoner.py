"""The baselines of both papers: an encoder with a Gaussian posterior, a decoder, and a reasoner on the codes.

A panel's code is the posterior's means, then its log variances. With `objective=none` there is no posterior, and the
code is the encoder's features. The decoder and the reasoner exist only if some stage trains them.
"""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, ClassVar, Literal

from torch import Tensor, nn

from daren.batch import DataShape, PuzzleBatch, StepInput
from daren.config import Recipe, Stage
from daren.models.build import own_seed
from daren.models.decoders import DECODERS
from daren.models.encoders import Encoder
from daren.models.initialization import initialize_vae
from daren.models.model import Model, PanelModel
from daren.models.reasoner import Reasoner
from daren.objectives.elbo import reconstruction_loss, sample
from daren.objectives.regularizers import OBJECTIVES, Regularizer
from daren.settings import Positive, Size
from rpmgen.errors import UserError
from rpmgen.plugins import look_up
from rpmgen.puzzles import CONTEXT_PANELS

# As text, since DAReN's file imports this one.
REASONERS = {"row-variance": "daren.models.daren:RowVariance", "wren": "daren.models.wren:WReN"}


@dataclass(frozen=True)
class Posterior:
    latents: Size = 10


@dataclass(frozen=True)
class Start:
    """Two things that the papers leave open, and that decide how soon a VAE learns small differences."""

    initialization: Literal["torch", "he", "smooth"] = "torch"
    contrast: Positive = 1.0
    """The encoder sees each pixel's difference from its picture's mean colour, multiplied by this."""


@dataclass(frozen=True)
class Decoding:
    decoder: str = "daren"
    likelihood: Literal["bernoulli", "squared-error"] = "bernoulli"


@dataclass(frozen=True)
class Reasoning:
    reasoner: str = "row-variance"


@dataclass(frozen=True)
class Sampling:
    reason_on_samples: bool = False
    """Train the reasoner on posterior samples. It is always tested on the means."""


class EncoderReasoner(PanelModel):
    @dataclass(frozen=True)
    class Settings(Model.Settings):
        encoder: str = "daren"
        objective: str = "factor-vae"

    settings: Settings
    encoder: Encoder
    reconstructs: ClassVar[frozenset[str]] = frozenset({"grid", "panels"})
    shares_first_stage = True

    @classmethod
    def parts(cls, recipe: Recipe) -> list[type]:
        objective = cls._objective_class(recipe)
        parts: list[type] = [cls.Settings, Start]
        if objective:
            parts.append(Posterior)
        if _decodes(recipe):
            parts.append(Decoding)
        if _decodes(recipe) and objective:
            parts.append(objective.Settings)
        if _reasons(recipe):
            parts += [Reasoning, _reasoner_class(recipe).Settings]
        if _reasons(recipe) and objective:
            parts.append(Sampling)
        return parts

    @classmethod
    def has_latents(cls, recipe: Recipe) -> bool:
        return cls._objective_class(recipe) is not None

    def __init__(self, recipe: Recipe, shape: DataShape) -> None:
        super().__init__(recipe, shape)
        self.decoding = recipe.read(Decoding)
        self.sampling = recipe.read(Sampling)
        objective = self._objective_class(recipe)
        start = recipe.read(Start)
        smooth = start.initialization == "smooth"
        latents = recipe.read(Posterior).latents if objective else None
        with own_seed("encoder"):
            self.encoder = Encoder(self.settings.encoder, shape, latents, start.contrast, dims_background=smooth)
        self.reads = self.encoder.reads
        self.code_size = self.encoder.latents or self.encoder.feature_count
        with own_seed("objective"):
            self.objective: Regularizer | None = objective(recipe) if objective else None
        with own_seed("decoder"):
            if _decodes(recipe):
                self.decoder = look_up("decoder", self.decoding.decoder, DECODERS, nn.Module)(shape, self.code_size)
        with own_seed("reasoner"):
            if _reasons(recipe):
                self.reasoner: Reasoner = _reasoner_class(recipe)(recipe, shape, self.code_size)
        if start.initialization != "torch":
            with own_seed("initialization"):
                initialize_vae(self.encoder, self.decoder, smooth)

    def check_stage(self, stage: Stage) -> None:
        super().check_stage(stage)
        if stage.reconstructs and self.reads != "panels":
            raise UserError(
                f"The encoder '{self.settings.encoder}' sees no pixels to reconstruct. Use the recipe true-factors."
            )

    def encode(self, panels: Tensor) -> Tensor:
        if self.reads == "panels":
            self.shape.require_panels(panels)
        return self.encoder(panels)

    def represent(self, codes: Tensor) -> Tensor:
        return codes[..., : self.code_size]

    def log_variance(self, codes: Tensor) -> Tensor | None:
        return codes[..., self.code_size :] if self.objective else None

    def score(self, codes: Tensor) -> Tensor:
        if not _reasons(self.recipe):
            raise UserError(f"No stage of the recipe '{self.recipe.name}' reasons, so its model solves no puzzles.")
        means = self.represent(codes)
        return self.reasoner(means[:, :CONTEXT_PANELS], means[:, CONTEXT_PANELS:])

    def pair_features(self, matrix: Tensor) -> Tensor | None:
        return self.reasoner.edges(self.represent(matrix)) if _reasons(self.recipe) else None

    def losses(self, given: StepInput, stage: Stage) -> dict[str, Tensor]:
        losses: dict[str, Tensor] = {}
        if (batch := given.puzzles) is not None:
            codes = self.puzzle_codes(batch)
            if stage.reason:
                losses |= self.reasoning_losses(codes, batch)
            if "panels" in stage.reconstructs:
                losses |= self.vae_losses(batch.panels.flatten(0, 1), codes.flatten(0, 1), given.progress)
        if given.pictures is not None:
            losses |= self.vae_losses(given.pictures, self.encode(given.pictures), given.progress)
        return losses

    def reasoning_losses(self, codes: Tensor, batch: PuzzleBatch) -> dict[str, Tensor]:
        if self.objective and self.sampling.reason_on_samples:
            latents = sample(*codes.chunk(2, dim=2))
        else:
            latents = self.represent(codes)
        return self.reasoner.losses(latents[:, :CONTEXT_PANELS], latents[:, CONTEXT_PANELS:], batch)

    def vae_losses(self, pictures: Tensor, codes: Tensor, progress: Tensor) -> dict[str, Tensor]:
        """The negative ELBO of uint8 pictures (N, H, W, C) with these codes (N, E), and the objective's own terms."""
        assert self.decoder is not None
        if self.objective:
            mean, log_variance = codes.chunk(2, dim=1)
            latents = sample(mean, log_variance)
            regularizers = self.objective(mean, log_variance, latents, progress)
        else:
            latents = codes
            regularizers = {}
        reconstruction = reconstruction_loss(self.decoder, latents, pictures, self.decoding.likelihood)
        return {"reconstruction": reconstruction, **regularizers}

    def parameter_groups(self) -> list[dict[str, Any]]:
        """An objective's own weights, such as FactorVAE's discriminator, learn at the objective's rate."""
        networks = [weight for name, weight in self.named_parameters() if not name.startswith("objective.")]
        groups = [{"params": networks, "lr": self.settings.learning_rate}]
        if self.objective and (adversary := list(self.objective.parameters())):
            groups.append({"params": adversary, "lr": self.objective.learning_rate or self.settings.learning_rate})
        return groups

    @classmethod
    def _objective_class(cls, recipe: Recipe) -> type[Regularizer] | None:
        return look_up("objective", recipe.read(cls.Settings).objective, {**OBJECTIVES, "none": None}, Regularizer)


def _reasoner_class(recipe: Recipe) -> type[Reasoner]:
    found = look_up("reasoner", recipe.read(Reasoning).reasoner, REASONERS, Reasoner)
    return resolve_name(found) if isinstance(found, str) else found


def _decodes(recipe: Recipe) -> bool:
    return any(stage.reconstructs for stage in recipe.stages)


def _reasons(recipe: Recipe) -> bool:
    return any(stage.reason for stage in recipe.stages)
