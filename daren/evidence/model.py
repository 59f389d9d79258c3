"""A joint VAE and reasoner over discrete slots.

The first stages find the slots: the reasoner's loss shapes them, while decoding each panel's outline keeps geometry
in the features long enough to be noticed. A survey between stages frees duplicates. The last stage ties a Gaussian
latent to each slot's value and trains the VAE on the grid, where those latents learn what lies between the values.

A panel's code is the means (D), the log variances (D) and the slots' posteriors (S V), where D is S plus the
nuisance latents.
"""

import logging
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from daren import ranks
from daren.batch import DataShape, PuzzleBatch, StepInput, as_pixels
from daren.config import Recipe, Stage
from daren.evidence import survey
from daren.evidence.likelihood import NEED_ORDER
from daren.evidence.network import HIDDEN, START_LOG_SHARPNESS, SlotEncoder, outlines, posteriors, value_counts
from daren.evidence.reasoner import EvidenceReasoner
from daren.hardware import in_float32
from daren.models.decoders import DarenDecoder
from daren.models.encoders import ENCODERS
from daren.models.model import Explanation, Model
from daren.objectives.elbo import prior_divergence, reconstruction_loss, sample
from rpmgen.errors import UserError
from rpmgen.plugins import look_up

log = logging.getLogger(__name__)

SCALAR_RATE_FACTOR = 7
SHIFT_SHARE = 0.11
SLOT_KL_SHARE = 0.1
OUTLINE_SIDE, THUMBNAIL_SIDE = 32, 16
MOST_SLOTS, MOST_VALUES = 64, 32
FIXED_SETTINGS = {"objective": "beta-vae", "likelihood": "bernoulli", "reasoner": "row-variance", "decoder": "daren"}


class EvidenceModel(Model):
    encoder: SlotEncoder
    open_slots: Tensor

    def __init__(self, recipe: Recipe, shape: DataShape) -> None:
        super().__init__(recipe, shape)
        _check_settings(recipe)
        self.options = options = recipe.options or {}
        self.slots, values = options["slots"], options["values"]
        _check_room(shape, self.slots, values)
        self.latents = self.slots + recipe.latents
        trunk = look_up("encoder", recipe.encoder, {"evidence": None, **ENCODERS}, nn.Module)
        self.encoder = SlotEncoder(shape, self.slots, values, self.latents, trunk and trunk(shape))
        self.reasoner = EvidenceReasoner(shape, self.slots, values)
        self.decoder = DarenDecoder(shape, self.latents, widths=(32, 32, 16, 16))
        self.outliner = nn.Sequential(
            nn.Linear(HIDDEN, 16), nn.BatchNorm1d(16), nn.Linear(16, 256), nn.ReLU(), nn.Linear(256, OUTLINE_SIDE**2)
        )
        self.slopes = nn.Parameter(torch.zeros(self.slots, 2))
        # Slots start with narrow posteriors, so that the decoder learns from them before the nuisance latents.
        nn.init.constant_(self.encoder.gaussians.bias[self.latents :][: self.slots], -5)
        self.register_buffer("open_slots", torch.ones(self.slots, dtype=torch.bool))

    def encode(self, panels: Tensor) -> Tensor:
        return self._codes(self.encoder(panels))

    def represent(self, codes: Tensor) -> Tensor:
        return codes[..., : self.latents]

    def log_variance(self, codes: Tensor) -> Tensor:
        return codes[..., self.latents : 2 * self.latents]

    def posteriors(self, codes: Tensor) -> Tensor:
        return codes[..., 2 * self.latents :].unflatten(-1, (self.slots, -1))

    def score(self, codes: Tensor) -> Tensor:
        return self.reasoner(self.posteriors(codes)).sum(dim=2).log1p().sum(dim=2)

    def explain(self, codes: Tensor) -> Explanation:
        odds = self.reasoner(self.posteriors(codes)[None])[0]
        by_slot = odds.sum(dim=1).log1p()
        picked = odds[by_slot.sum(dim=1).argmax()]
        slots, rows = self.open_slots.nonzero()[:, 0], []
        for slot in slots:
            relation, direction = self.reasoner.readings[int(picked[:, slot].argmax())]
            rows.append(f"z{slot}: {f'{relation} in {direction}' if picked[:, slot].sum() > 1 else 'no rule'}")
        return Explanation(
            "Each slot's share of the score: a choice loses where it breaks a rule", rows, by_slot[:, slots].T, ".1f"
        )

    def losses(self, given: StepInput, stage: Stage) -> dict[str, Tensor]:
        assert given.puzzles is not None
        panels = _matrix_panels(given.puzzles)
        if given.pictures is None:
            hidden = self.encoder(panels)
            target = F.adaptive_avg_pool2d(2 * outlines(panels)[:, None], OUTLINE_SIDE).flatten(1)
            error = F.mse_loss(0.3 * self.outliner(hidden).float(), target)
            outline = self.options["outline_weight"] * error.log()
            return {"reasoning": self._reasoning_loss(self._codes(hidden)), "outline": outline}
        moved, shifts = _shifted(panels[::2])
        parts = (panels, moved, given.pictures)
        codes, moved_codes, grid_codes = self.encode(torch.cat(parts)).split([len(part) for part in parts])
        return {
            "reasoning": self._reasoning_loss(codes),
            "anchor": self.options["anchor_weight"] * self._anchor_loss(codes[::2], moved_codes, shifts),
            **self._vae_losses(given.pictures, self.represent(grid_codes), self.log_variance(grid_codes)),
        }

    def parameter_groups(self) -> list[dict[str, Any]]:
        scalars, rate = [self.encoder.log_sharpness, self.reasoner.log_odds, self.slopes], self.recipe.learning_rate
        weights = [weight for weight in self.parameters() if all(weight is not scalar for scalar in scalars)]
        return [{"params": weights, "lr": rate}, {"params": scalars, "lr": SCALAR_RATE_FACTOR * rate}]

    @torch.no_grad()
    def start_stage(self, stage: Stage, draw: Callable[[int], StepInput]) -> None:
        if stage == next(first for first in self.recipe.stages if first.steps):
            return
        self.eval()
        batches = (draw(step).puzzles for step in range(-(-self.options["survey_puzzles"] // self.recipe.batch_size)))
        seen = [(self.encoder(panels), _thumbnails(panels)) for panels in map(_matrix_panels, filter(None, batches))]
        hidden, thumbnails = (torch.cat(parts) for parts in zip(*seen, strict=True))
        outputs = self.encoder.outputs(hidden)
        merge = survey.merged_values(outputs)
        values = posteriors(outputs, merge)
        unordered = [relation not in NEED_ORDER for relation, _ in self.reasoner.readings]
        kept = survey.distinct_slots(values, survey.gains(self.reasoner, values)[unordered].amax(dim=0))
        log.info(f"Slots found so far, by their number of values: {value_counts(merge)[kept].long().tolist()}")
        if stage.autoencode == "nothing":
            directions = {direction for _, direction in self.reasoner.readings}
            self._restart(~kept, survey.unexplained_directions(hidden, values[:, kept].flatten(1), directions))
        elif kept.any():
            ordered = survey.ordered_values(merge, values * kept[:, None], thumbnails)
            self._settle(kept, outputs, survey.best_direction(self.reasoner, outputs, ordered))

    def _codes(self, hidden: Tensor) -> Tensor:
        with in_float32(hidden):
            in_use = F.pad(self.open_slots, (0, self.recipe.latents), value=True).repeat(2)
            values = posteriors(self.encoder.outputs(hidden), self.encoder.merge)
            return torch.cat([self.encoder.gaussians(hidden) * in_use, values.flatten(1)], dim=1)

    def _reasoning_loss(self, codes: Tensor) -> Tensor:
        with in_float32(codes):
            return self.recipe.reasoning_weight * self.reasoner.loss(self.posteriors(codes).unflatten(0, (-1, 9)))

    def _anchor_loss(self, codes: Tensor, moved_codes: Tensor, shifts: Tensor) -> Tensor:
        """A slot's latent is its value's number, standardized, plus a learned slope times any shift of the picture.

        Puzzles show only a few positions. The shifts teach a slot for position to run smoothly between them, and
        teach the other slots to hold there too.
        """
        counts = value_counts(self.encoder.merge)
        numbers = self.posteriors(codes).argmax(dim=2)
        anchors = (numbers - (counts - 1) / 2) / ((counts**2 - 1) / 12).clamp(min=0.25).sqrt()
        errors = moved_codes[:, : self.slots] - anchors - (shifts[:, None] * self.slopes).sum(dim=2)
        return (self.open_slots * errors**2).sum(dim=1).mean()

    def _vae_losses(self, pictures: Tensor, mean: Tensor, log_variance: Tensor) -> dict[str, Tensor]:
        assert self.decoder is not None
        pixels = pictures * (1 / 255)
        least = -(torch.xlogy(pixels, pixels) + torch.xlogy(1 - pixels, 1 - pixels)).sum() / len(pictures)
        excess = reconstruction_loss(self.decoder, sample(mean, log_variance), pictures, "bernoulli") - least
        divergence = prior_divergence(mean, log_variance).mean(dim=0)
        return {
            # The log of what a perfect decoder would save lets one weight serve bright pictures and dim ones.
            "reconstruction": self.options["reconstruction_weight"] * excess.clamp(min=1e-3).log(),
            # Slots cost less than the nuisance latents, so what a slot can say is said there.
            "kl": self.recipe.beta * (SLOT_KL_SHARE * divergence[: self.slots].sum() + divergence[self.slots :].sum()),
        }

    def _restart(self, free: Tensor, directions: Tensor) -> None:
        """Each free slot starts from a random mix of the leading one, two or three directions."""
        weights = self.encoder.logits.weight.view(self.slots, -1, HIDDEN)
        for rank, slot in enumerate(free.nonzero()[:, 0]):
            leading = directions[:, : directions.shape[1] - rank % directions.shape[1]]
            fresh = torch.randn(weights.shape[1], leading.shape[1], device=weights.device) @ leading.T
            weights[slot] = F.normalize(fresh, dim=1) * weights[slot].norm(dim=1, keepdim=True)
        self.encoder.log_sharpness[free] = START_LOG_SHARPNESS
        self.reasoner.log_odds[:, free] = self.reasoner.start_log_odds

    def _settle(self, kept: Tensor, outputs: Tensor, merge: Tensor) -> None:
        values = posteriors(outputs, merge)
        self.encoder.merge.copy_(merge)
        self.open_slots.copy_(kept)
        self.reasoner.prior.copy_(values.mean(dim=0))
        self.reasoner.log_odds.fill_(self.reasoner.start_log_odds)
        self.reasoner.allowed.copy_(kept & (survey.gains(self.reasoner, values) > survey.LEAST_GAIN))


def _matrix_panels(batch: PuzzleBatch) -> Tensor:
    return batch.completed(batch.panels).flatten(0, 1)


def _shifted(panels: Tensor) -> tuple[Tensor, Tensor]:
    """Each panel moved by its own random (rows, columns), and those moves as shares of the largest."""
    count, height, width, _ = panels.shape
    reach = max(1, round(SHIFT_SHARE * min(height, width)))
    moves = (ranks.noise(torch.rand, (count, 2), panels.device) * (2 * reach + 1)).long() - reach
    rows, columns = (
        (torch.arange(size, device=panels.device) - moves[:, axis, None]).clamp(0, size - 1)
        for axis, size in enumerate((height, width))
    )
    moved = panels[torch.arange(count, device=panels.device)[:, None, None], rows[:, :, None], columns[:, None]]
    return moved, moves / reach


def _thumbnails(panels: Tensor) -> Tensor:
    return F.adaptive_avg_pool2d(torch.cat([as_pixels(panels), outlines(panels)[:, None]], 1), THUMBNAIL_SIDE).flatten(
        1
    )


def _check_settings(recipe: Recipe) -> None:
    if "slots" not in (recipe.options or {}):
        raise UserError("The model 'evidence' needs its own stages and options. Use --recipe evidence.")
    for key, value in FIXED_SETTINGS.items():
        if getattr(recipe, key) != value:
            raise UserError(f"The recipe 'evidence' has its own {key}, which --set cannot replace.")
    for stage in recipe.stages:
        if stage.autoencode not in ("nothing", "grid") or stage.freeze_encoder or not stage.reason:
            raise UserError(f"In the recipe 'evidence', the stage '{stage.name}' must reason and train the encoder.")


def _check_room(shape: DataShape, slots: int, values: int) -> None:
    if not (1 <= slots <= MOST_SLOTS and 4 <= values <= MOST_VALUES):
        raise UserError(f"options.slots must be 1 to {MOST_SLOTS}, and options.values 4 to {MOST_VALUES}.")
    sizes = [len(factor.keep) for factor in shape.factors if factor.rule]
    if len(sizes) > slots or max(sizes, default=0) > values:
        raise UserError(
            f"The recipe 'evidence' has {slots} slots of {values} values, and this store has {len(sizes)} factors of "
            f"up to {max(sizes)}. Raise options.slots or options.values, or keep fewer values."
        )
