"""A joint VAE and reasoner over discrete slots.

A census of the training puzzles gives each of their panels a value in each slot. The encoder learns those values from
pixels, beside the reasoner's loss. A Gaussian latent is tied to each slot's value, and the VAE trains on the grid,
where those latents learn what lies between the values and a few more take up the rest.

A panel's code is the means (D), the log variances (D) and the slots' posteriors (S V), where D is S plus the
nuisance latents.
"""

import logging
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from daren import ranks
from daren.batch import DataShape, StepInput
from daren.config import Recipe, Stage
from daren.evidence.checks import check_store
from daren.evidence.network import HIDDEN, MovingDecoder, SlotEncoder, moved
from daren.evidence.reasoner import EvidenceReasoner, doubted
from daren.evidence.slots import UNKNOWN, Slots
from daren.models.encoders import ENCODERS
from daren.models.model import Explanation, Model, PanelModel
from daren.objectives.elbo import prior_divergence, reconstruction_loss, sample
from daren.precision import in_float32
from daren.settings import Positive, Size, Weight
from rpmgen.errors import UserError
from rpmgen.plugins import look_up
from rpmgen.puzzles import CONTEXT_PANELS
from rpmgen.store.reader import Store

log = logging.getLogger(__name__)

SCALAR_RATE_FACTOR = 7
# Right and down, in halves of the picture, and log zoom.
REACH = (0.28, 0.28, 0.2)
MOVED_CHOICES = slice(CONTEXT_PANELS, CONTEXT_PANELS + 6)
SLOT_PULL, SLOT_KL_SHARE, EARLY_BETA_SHARE = 0.1, 0.1, 0.1


@dataclass(frozen=True)
class Options:
    prefix: ClassVar[str] = "options."

    slots: Size = 12
    values: Size = 12
    census_weight: Weight = 1.0
    anchor_weight: Weight = 3.0
    reconstruction_weight: Weight = 2.0


class EvidenceModel(PanelModel):
    @dataclass(frozen=True)
    class Settings(Model.Settings):
        learning_rate: Positive = 3e-3
        encoder: str = "evidence"
        latents: Size = 2
        """For what no slot explains."""
        beta: Weight = 0.15
        reasoning_weight: Weight = 1.0

    settings: Settings
    reconstructs: ClassVar[frozenset[str]] = frozenset({"grid"})
    encoder: SlotEncoder
    decoder: MovingDecoder
    reach: Tensor
    entropies: Tensor
    """(256,): the least Bernoulli loss of each grey."""

    @classmethod
    def parts(cls, recipe: Recipe) -> list[type]:
        return [cls.Settings, Options]

    def check_stage(self, stage: Stage) -> None:
        if stage.autoencode != "grid" or stage.freeze_encoder or not stage.reason:
            raise UserError(
                f"For the model 'evidence', the stage '{stage.name}' must reason, autoencode the grid and train the "
                "encoder. The recipe 'evidence' has such stages."
            )

    def __init__(self, recipe: Recipe, shape: DataShape) -> None:
        super().__init__(recipe, shape)
        self.options = recipe.read(Options)
        slots, values = self.options.slots, self.options.values
        check_store(shape, slots, values)
        self.latents = slots + self.settings.latents
        trunk = look_up("encoder", self.settings.encoder, {"evidence": None, **ENCODERS}, nn.Module)
        self.encoder = SlotEncoder(shape, slots, values, self.latents, trunk and trunk(shape))
        self.reasoner = EvidenceReasoner(shape, slots, values)
        self.decoder = MovingDecoder(shape, slots, self.latents)
        self.slots = Slots(shape.panel_count, slots, values)
        self.slopes, self.snap = nn.Parameter(torch.zeros(4, slots)), nn.Parameter(torch.zeros(slots))
        # Under wide posteriors the decoder would learn to ignore the nuisance latents.
        nn.init.constant_(self.encoder.gaussians.bias[self.latents :], -5)
        greys = torch.arange(256) / 255
        self.register_buffer("entropies", F.binary_cross_entropy(greys, greys, reduction="none"), persistent=False)
        self.register_buffer("reach", torch.tensor(REACH), persistent=False)

    def encode(self, panels: Tensor) -> Tensor:
        self.shape.require_panels(panels)
        gaussians, logits = self._heads(self.encoder(panels))
        return torch.cat([gaussians, doubted(logits.softmax(dim=2), self.slots.used()).flatten(1)], dim=1)

    def represent(self, codes: Tensor) -> Tensor:
        return codes[..., : self.latents]

    def open_latents(self) -> Tensor:
        return F.pad(self.slots.open(), (0, self.settings.latents), value=True)

    def log_variance(self, codes: Tensor) -> Tensor:
        return codes[..., self.latents : 2 * self.latents]

    def posteriors(self, codes: Tensor) -> Tensor:
        return codes[..., 2 * self.latents :].unflatten(-1, (len(self.slots), -1))

    def score(self, codes: Tensor) -> Tensor:
        return self.reasoner(self.posteriors(codes)).sum(dim=2).log1p().sum(dim=2)

    def explain(self, codes: Tensor) -> Explanation | None:
        odds = self.reasoner(self.posteriors(codes)[None])[0]
        by_slot = odds.sum(dim=1).log1p()
        picked = odds[by_slot.sum(dim=1).argmax()]
        slots, rows = self.slots.open().nonzero()[:, 0], []
        for slot in slots:
            relation, direction = self.reasoner.readings[int(picked[:, slot].argmax())]
            rows.append(f"z{slot}: {f'{relation} in {direction}' if picked[:, slot].sum() > 1 else 'no rule'}")
        caption = "Each slot's share of the score: a choice loses where it breaks a rule"
        return Explanation(caption, rows, by_slot[:, slots].T, ".1f") if rows else None

    def losses(self, given: StepInput, stage: Stage) -> dict[str, Tensor]:
        batch, pictures = given.puzzles, given.pictures
        assert batch is not None and batch.rows is not None and pictures is not None
        cells, choices = batch.completed(batch.panels).flatten(0, 1), batch.panels[:, MOVED_CHOICES].flatten(0, 1)
        rows = torch.cat([batch.completed(batch.rows).flatten(), batch.rows[:, MOVED_CHOICES].flatten()])
        moves = 2 * ranks.noise(torch.rand, (len(choices), 3), choices.device) - 1
        choices = moved(choices.permute(0, 3, 1, 2), moves * self.reach, "nearest").permute(0, 2, 3, 1).byte()
        gaussians, logits = self._heads(self.encoder(torch.cat([cells, choices, pictures])))
        with in_float32(logits):
            values, logits = self.slots.table[rows].long(), logits[: len(cells)]
            matrices = doubted(logits.softmax(dim=2), self.slots.used()).unflatten(0, (-1, 9))
            naming = F.cross_entropy(logits.mT, values[: len(cells)], ignore_index=UNKNOWN, reduction="sum")
            moves = F.pad(moves, (0, 0, len(cells), 0))
            anchor = self._anchor_loss(gaussians[: len(rows), : len(self.slots)], values, moves)
            losses = {
                "reasoning": self.settings.reasoning_weight * self.reasoner.loss(matrices),
                "census": self.options.census_weight * naming / len(cells),
                "anchor": self.options.anchor_weight * anchor,
            }
        # At its full weight from the start, the KL term would silence the nuisance latents before they had a use.
        beta = self.settings.beta * (EARLY_BETA_SHARE + (1 - EARLY_BETA_SHARE) * given.progress * stage.decay)
        mean, log_variance = gaussians[len(rows) :].chunk(2, dim=1)
        return losses | self._vae_losses(pictures, mean, log_variance, beta)

    def parameter_groups(self) -> list[dict[str, Any]]:
        scalars, rate = (
            [self.reasoner.log_odds, self.slopes, self.snap, self.decoder.moves],
            self.settings.learning_rate,
        )
        weights = [weight for weight in self.parameters() if all(weight is not scalar for scalar in scalars)]
        return [{"params": weights, "lr": rate}, {"params": scalars, "lr": SCALAR_RATE_FACTOR * rate}]

    def enter(self, stage: Stage) -> None:
        super().enter(stage)
        # A batch's own statistics jitter the latents, so later stages run on those that the first one settled on.
        if stage != self._stages()[0]:
            self.encoder.eval()

    @torch.no_grad()
    def start_stage(self, stage: Stage, store: Store, seed: int) -> None:
        # Importing scikit-learn takes a second, and only training needs it.
        from daren.evidence.census import MIN_GAIN, is_better
        from daren.evidence.survey import MAX_UNEXPLAINED, survey

        slots = self.slots
        if slots.unexplained <= MAX_UNEXPLAINED:
            return
        self.eval()
        found = survey(store, len(slots), slots.most_values, seed, self._looks, by_company=stage == self._stages()[0])
        gain = float(found.gains.sum())
        if found.unexplained <= MAX_UNEXPLAINED or is_better(gain, float(slots.gain)):
            shares = slots.adopt(found.rows, found.values, gain, found.unexplained)
            self.reasoner.restart(doubted(shares, slots.used()), found.gains > MIN_GAIN)
        log.info(f"The census found slots of {slots.counts[slots.open()].tolist()} values.")
        if stage == self._stages()[-1] and slots.unexplained > MAX_UNEXPLAINED:
            shortfall = f"{float(slots.unexplained):.0%} of the training puzzles have no rule that 'evidence' can see"
            if not slots.open().any():
                raise UserError(f"{shortfall}. Build the store with a larger --train, or choose another recipe.")
            log.warning(f"{shortfall}, so a factor has no slot. A store with a larger --train should find it.")

    def _stages(self) -> list[Stage]:
        return [stage for stage in self.recipe.stages if stage.steps]

    def _looks(self, panels: Tensor) -> Tensor:
        with torch.autocast(self.reach.device.type, torch.bfloat16, enabled=self.recipe.precision == "bfloat16"):
            return self.encoder.looks(panels.to(self.reach.device))

    def _heads(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The means and log variances (N, 2 D), and the slots' logits (N, S, V)."""
        slots = self.slots
        with in_float32(features):
            logits = self.encoder.logits(features[:, :HIDDEN]).unflatten(1, (len(slots), -1))
            logits = logits.masked_fill(~slots.used(), -1e4)
            # A factor with no values in between is best read off the slot's own posterior.
            snapped = self.snap * slots.standardized((logits.softmax(dim=2) * slots.numbers()).sum(dim=2))
            gaussians = self.encoder.gaussians(features) + F.pad(snapped, (0, 2 * self.latents - len(slots)))
            return gaussians * self.open_latents().repeat(2), logits

    def _anchor_loss(self, means: Tensor, values: Tensor, moves: Tensor) -> Tensor:
        """A slot's latent is its value's number, standardized, plus learned slopes times any move of the picture.

        Puzzles show only a few positions and sizes. The moves teach a slot for one of those to run smoothly between
        them, and teach the other slots to hold there too.
        """
        zoomed = self.slots.standardized(values) * (1 + REACH[2] * moves[:, 2:] * self.slopes[3])
        errors = F.smooth_l1_loss(means, zoomed + moves @ self.slopes[:3], reduction="none", beta=0.05)
        return (errors * ((values != UNKNOWN) & self.slots.open())).sum(dim=1).mean()

    def _vae_losses(self, pictures: Tensor, mean: Tensor, log_variance: Tensor, beta: Tensor) -> dict[str, Tensor]:
        # The decoder would rather have area and centre of mass than scale and position, so it may pull only gently.
        pull = F.pad(torch.full_like(self.snap, SLOT_PULL), (0, self.settings.latents), value=1.0)
        latents = sample(mean.detach().lerp(mean, pull), log_variance)
        least = self.entropies.index_select(0, pictures.flatten().int()).sum() / len(pictures)
        excess = reconstruction_loss(self.decoder, latents, pictures, "bernoulli") - least
        in_slots, in_nuisance = prior_divergence(mean, log_variance).mean(dim=0).tensor_split([len(self.slots)])
        return {
            # The log of what a perfect decoder would save lets one weight serve bright pictures and dim ones.
            "reconstruction": self.options.reconstruction_weight * excess.clamp(min=1e-3).log(),
            # Slots cost less than the nuisance latents, so what a slot can say is said there.
            "kl": beta * (SLOT_KL_SHARE * in_slots.sum() + in_nuisance.sum()),
        }
