"""A joint VAE and reasoner over discrete slots.

1. Discovery finds the slots in the training puzzles, and gives each of their panels a pseudo-label in each.
2. The encoder learns those labels from pixels, beside the reasoner's loss.
3. Each slot has a Gaussian latent, anchored to its value. Shifts and zooms teach it what lies between the values.
4. A VAE trains on the grid, where a few nuisance latents take up what no slot explains.

A panel's code is the means (D), the log variances (D) and the slots' posteriors (S V), where D is S plus the nuisance
latents. Other shapes: B puzzles, A choices, N panels.
"""

import logging
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from daren.batch import DataShape, PuzzleBatch, StepInput
from daren.config import Recipe, Stage
from daren.evidence.augmentation import BASE_SHIFT, BASE_ZOOM, random_moves, warp
from daren.evidence.checks import check_store, checked_hypotheses
from daren.evidence.discovery.config import DiscoveryConfig
from daren.evidence.mixture import smooth
from daren.evidence.network import HIDDEN, MovingDecoder, SlotEncoder
from daren.evidence.options import Options
from daren.evidence.reasoner import CELLS, EvidenceReasoner
from daren.evidence.scoring import Evidence, weigh
from daren.evidence.slots import UNLABELLED, Slots
from daren.models.encoders import ENCODERS
from daren.models.model import Explanation, Model, PanelModel
from daren.objectives.elbo import prior_divergence, reconstruction_loss, sample
from daren.precision import in_float32
from daren.settings import Positive, Size, Weight
from rpmgen.errors import UserError
from rpmgen.plugins import look_up
from rpmgen.store.reader import Store

log = logging.getLogger(__name__)

AUGMENTED_CHOICES = 6
# Under wide posteriors the decoder would learn to ignore the nuisance latents.
START_LOG_VARIANCE = -5
UNUSED_LOGIT = -1e4
# The anchor loss is quadratic within this distance, and linear beyond it.
HUBER_WIDTH = 0.05
MIN_EXCESS_LOSS = 1e-3


class EvidenceModel(PanelModel):
    @dataclass(frozen=True)
    class Settings(Model.Settings):
        learning_rate: Positive = 3e-3
        encoder: str = "evidence"
        latents: Size = 2
        """For what no slot explains."""
        beta: Weight = 0.15
        reasoning_weight: Weight = 1.0
        rule_labels: bool = False
        """Only False here. It is a setting so that one sweep can cover every kind of store."""

    settings: Settings
    reconstructs: ClassVar[frozenset[str]] = frozenset({"grid"})
    encoder: SlotEncoder
    decoder: MovingDecoder
    entropies: Tensor
    """(256,): the least Bernoulli loss of each grey."""

    @classmethod
    def parts(cls, recipe: Recipe) -> list[type]:
        return [cls.Settings, Options, DiscoveryConfig]

    def __init__(self, recipe: Recipe, shape: DataShape) -> None:
        super().__init__(recipe, shape)
        self.options = recipe.read(Options)
        check_store(shape, self.options)
        if self.settings.rule_labels:
            raise UserError(
                "On a store over a factor grid, 'evidence' finds the rules from the answers alone. rule_labels is "
                "for PGM and RAVEN stores."
            )
        slots = self.options.slots
        values = self.options.values
        self.latents = slots + self.settings.latents
        trunk = look_up("encoder", self.settings.encoder, {"evidence": None, **ENCODERS}, nn.Module)
        self.encoder = SlotEncoder(shape, slots, values, self.latents, trunk and trunk(shape))
        nn.init.constant_(self.encoder.gaussians.bias[self.latents :], START_LOG_VARIANCE)
        self.reasoner = EvidenceReasoner(checked_hypotheses(shape, values), slots, values)
        self.decoder = MovingDecoder(shape, slots, self.latents)
        self.slots = Slots(shape.panel_count, slots, values)
        # How each slot's latent follows a shift right, a shift down and a zoom, and how a zoom scales it.
        self.slopes = nn.Parameter(torch.zeros(4, slots))
        # The weight of a skip connection from each slot's posterior to its latent.
        self.snap = nn.Parameter(torch.zeros(slots))
        greys = torch.arange(256) / 255
        self.register_buffer("entropies", F.binary_cross_entropy(greys, greys, reduction="none"), persistent=False)

    def check_stage(self, stage: Stage) -> None:
        if stage.autoencode != "grid" or stage.freeze_encoder or not stage.reason:
            raise UserError(
                f"For the model 'evidence', the stage '{stage.name}' must reason, autoencode the grid and train the "
                "encoder. The recipe 'evidence' has such stages."
            )

    def encode(self, panels: Tensor) -> Tensor:
        self.shape.require_panels(panels)
        gaussians, logits = self._heads(self.encoder(panels))
        return torch.cat([gaussians, self._smooth(logits.softmax(dim=2)).flatten(1)], dim=1)

    def represent(self, codes: Tensor) -> Tensor:
        return codes[..., : self.latents]

    def open_latents(self) -> Tensor:
        return F.pad(self.slots.open(), (0, self.settings.latents), value=True)

    def log_variance(self, codes: Tensor) -> Tensor:
        return codes[..., self.latents : 2 * self.latents]

    def posteriors(self, codes: Tensor) -> Tensor:
        return codes[..., 2 * self.latents :].unflatten(-1, (len(self.slots), -1))

    def score(self, codes: Tensor) -> Tensor:
        return self._evidence(codes).by_latent().sum(dim=2)

    def explain(self, codes: Tensor) -> Explanation | None:
        evidence = self._evidence(codes[None])
        shares = evidence.by_latent()[0]
        odds = (evidence.seen + evidence.unseen)[0, shares.sum(dim=1).argmax()]
        has_rule = odds.sum(dim=0) > 1
        # A nuisance latent gets a row only where it has something to say.
        shown = (F.pad(self.slots.open(), (0, self.settings.latents)) | has_rule).nonzero()[:, 0]
        rules = [self.reasoner.hypotheses[int(odds[:, z].argmax())] if has_rule[z] else "no rule" for z in shown]
        rows = [f"z{z}: {rule}" for z, rule in zip(shown, rules, strict=True)]
        caption = "Each slot's share of the score: a choice loses where it breaks a rule"
        return Explanation(caption, rows, shares[:, shown].T, ".1f") if rows else None

    def losses(self, given: StepInput, stage: Stage) -> dict[str, Tensor]:
        batch = given.puzzles
        assert batch is not None and given.pictures is not None
        panels, labels, moves = self._labelled_panels(batch)
        # One pass, so that batch norm sees all of them together.
        gaussians, logits = self._heads(self.encoder(torch.cat([panels, given.pictures])))
        of_panels, of_pictures = gaussians.tensor_split([len(panels)])
        cells = slice(CELLS * len(batch.answer))
        with in_float32(logits):
            matrices = self._smooth(logits[cells].softmax(dim=2)).unflatten(0, (-1, CELLS))
            by_slot = F.cross_entropy(logits[cells].mT, labels[cells], ignore_index=UNLABELLED, reduction="none")
            losses = {
                "reasoning": self.settings.reasoning_weight * self.reasoner.loss(matrices),
                "census": self.options.census_weight * by_slot.sum(dim=1).mean(),
                "anchor": self.options.anchor_weight * self._anchor_loss(of_panels, labels, moves),
            }
        start = self.options.start_beta_share
        ramp = given.progress * (stage == self._stages()[-1])
        return losses | self._vae_losses(given.pictures, of_pictures, self.settings.beta * (start + (1 - start) * ramp))

    def parameter_groups(self) -> list[dict[str, Any]]:
        scalars = [self.reasoner.log_odds, self.slopes, self.snap, self.decoder.moves]
        weights = [weight for weight in self.parameters() if all(weight is not scalar for scalar in scalars)]
        rate = self.settings.learning_rate
        return [{"params": weights, "lr": rate}, {"params": scalars, "lr": self.options.scalar_rate_factor * rate}]

    def enter(self, stage: Stage) -> None:
        super().enter(stage)
        # A batch's own statistics jitter the latents, so later stages run on those that the first one settled on.
        if stage != self._stages()[0]:
            self.encoder.eval()

    @torch.no_grad()
    def start_stage(self, stage: Stage, store: Store, seed: int) -> None:
        """Runs discovery, unless an earlier stage's slots were exact. Each stage has better features to give it."""
        # Importing SciPy and scikit-learn takes a second, and only training needs them.
        from daren.evidence.discovery.pseudo_labels import Reader, discover

        config = self.recipe.read(DiscoveryConfig)
        if self.slots.unexplained <= config.max_unsolved:
            return
        self.eval()
        reader = Reader(self._discovery_features, self._likeliest_values if self.slots.open().any() else None)
        found = discover(store, self.reasoner.hypotheses, len(self.slots), self.options.values, reader, config, seed)
        if found.gain > self.slots.gain:
            labels = torch.from_numpy(found.labels)
            frequencies = self.slots.adopt(torch.from_numpy(found.rows), labels, found.gain, found.unsolved)
            self.reasoner.prior.copy_(self._smooth(frequencies))
            self.reasoner.restart_odds(torch.from_numpy(found.followed))
        log.info(f"The census found slots of {self.slots.counts[self.slots.open()].tolist()} values.")
        if found.ambiguous:
            log.warning(
                "A factor is constant in every training puzzle, so the slots may not be exact: they can mix it with "
                "other factors. Build the store with lower --rule-counts."
            )
        if stage == self._stages()[-1] and self.slots.unexplained > config.max_unsolved:
            self._report_inexact_slots(config)

    def _report_inexact_slots(self, config: DiscoveryConfig) -> None:
        can_read_more = self.shape.train_count < config.max_puzzles
        remedy = "a store with a larger --train" if can_read_more else "a larger options.max_puzzles"
        if not self.slots.open().any():
            raise UserError(
                f"The recipe 'evidence' found no factor that follows a rule. Try {remedy}, or another recipe."
            )
        log.warning(
            f"The slots are not exact: they leave {float(self.slots.unexplained):.1%} of held-out training puzzles "
            f"unsolved. A factor has no slot, a slot merges two values, or some panels are mislabelled. Try {remedy}."
        )

    def _stages(self) -> list[Stage]:
        return [stage for stage in self.recipe.stages if stage.steps]

    def _discovery_features(self, panels: Tensor) -> Tensor:
        device = self.snap.device
        with torch.autocast(device.type, torch.bfloat16, enabled=self.recipe.precision == "bfloat16"):
            return self.encoder.discovery_features(panels.to(device))

    def _likeliest_values(self, features: Tensor) -> Tensor:
        return self._logits(features.to(self.snap.device)).argmax(dim=2).cpu()

    def _evidence(self, codes: Tensor) -> Evidence:
        return weigh(self.reasoner, self.slots, self.options, self.posteriors(codes), self.represent(codes))

    def _smooth(self, posteriors: Tensor) -> Tensor:
        return smooth(posteriors, self.slots.used(), self.options.label_smoothing)

    def _logits(self, features: Tensor) -> Tensor:
        logits = self.encoder.logits(features[:, :HIDDEN]).unflatten(1, (len(self.slots), -1))
        return logits.masked_fill(~self.slots.used(), UNUSED_LOGIT)

    def _heads(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The means and log variances (N, 2 D), and the slots' logits (N, S, V)."""
        with in_float32(features):
            logits = self._logits(features)
            # A factor with no values in between is best read off the slot's own posterior.
            expected_values = (logits.softmax(dim=2) * self.slots.numbers()).sum(dim=2)
            skip = F.pad(self.snap * self.slots.anchors(expected_values), (0, 2 * self.latents - len(self.slots)))
            return (self.encoder.gaussians(features) + skip) * self.open_latents().repeat(2), logits

    def _labelled_panels(self, batch: PuzzleBatch) -> tuple[Tensor, Tensor, Tensor]:
        """The matrices' cells and then moved choices, with their pseudo-labels (N, S) and their moves (N, 3)."""
        assert batch.rows is not None
        cells = batch.completed(batch.panels).flatten(0, 1)
        choices = batch.choices[:, :AUGMENTED_CHOICES].flatten(0, 1)
        choice_rows = batch.rows[:, CELLS - 1 :][:, :AUGMENTED_CHOICES]
        rows = torch.cat([batch.completed(batch.rows).flatten(), choice_rows.flatten()])
        moves = random_moves(choices, self.options.max_shift, self.options.max_zoom)
        moved = warp(choices.movedim(3, 1), moves, "nearest").movedim(1, 3).byte()
        return torch.cat([cells, moved]), self.slots.table[rows].long(), F.pad(moves, (0, 0, len(cells), 0))

    def _anchor_loss(self, gaussians: Tensor, labels: Tensor, moves: Tensor) -> Tensor:
        """A slot's latent should be its value's anchor, plus learned slopes times any move of the picture.

        Puzzles show only a few positions and sizes. The moves teach a slot for one of those to run smoothly between
        and beyond them, and teach the other slots to hold there too.
        """
        growth = moves[:, 2:].expm1()
        scaled_moves = torch.cat([moves[:, :2] / BASE_SHIFT, growth / BASE_ZOOM], dim=1)
        targets = self.slots.anchors(labels) * (1 + growth * self.slopes[3]) + scaled_moves @ self.slopes[:3]
        errors = F.smooth_l1_loss(gaussians[:, : len(self.slots)], targets, reduction="none", beta=HUBER_WIDTH)
        return (errors * ((labels != UNLABELLED) & self.slots.open())).sum(dim=1).mean()

    def _vae_losses(self, pictures: Tensor, gaussians: Tensor, beta: Tensor) -> dict[str, Tensor]:
        mean, log_variance = gaussians.chunk(2, dim=1)
        slot_shares = torch.full_like(self.snap, self.options.slot_gradient_share)
        gradient_shares = F.pad(slot_shares, (0, self.settings.latents), value=1.0)
        latents = sample(mean.detach().lerp(mean, gradient_shares), log_variance)
        least_loss = self.entropies.index_select(0, pictures.flatten().int()).sum() / len(pictures)
        excess_loss = reconstruction_loss(self.decoder, latents, pictures, "bernoulli") - least_loss
        slot_kl, nuisance_kl = prior_divergence(mean, log_variance).mean(dim=0).tensor_split([len(self.slots)])
        return {
            # The log of what a perfect decoder would save lets one weight serve bright pictures and dim ones.
            "reconstruction": self.options.reconstruction_weight * excess_loss.clamp(min=MIN_EXCESS_LOSS).log(),
            "kl": beta * (self.options.slot_kl_share * slot_kl.sum() + nuisance_kl.sum()),
        }
