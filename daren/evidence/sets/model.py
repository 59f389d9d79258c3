"""The model: an encoder from pixels to groups of bits, and the sum over hypotheses about each group.

A panel's code is its bits, (G K). Shapes: B puzzles, A choices, H hypotheses, G groups, K bits.
"""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from msgspec import Meta
from torch import Tensor

from daren.batch import DataShape, StepInput
from daren.config import Recipe, Stage
from daren.evidence.mixture import log_slot_scores
from daren.evidence.sets import regularizers
from daren.evidence.sets.contrasts import Contrast, teams
from daren.evidence.sets.encoder import Objects, SetEncoder
from daren.evidence.sets.explaining import explanation
from daren.evidence.sets.families import FAMILY_PRIORS
from daren.evidence.sets.labels import LABEL_READERS
from daren.evidence.sets.reasoner import SetReasoner
from daren.models.model import Explanation, Model, PanelModel, answer_losses
from daren.precision import in_float32
from daren.settings import Positive, Size, Weight
from rpmgen.errors import UserError
from rpmgen.store.reader import Store

# An entry of a table is met seldom and has far to go.
TABLE_RATE_FACTOR = 10
SHARPNESS_RATE_FACTOR = 3
EXPLORING_SHARE = 0.7
"""Of a stage. Over it, the terms that keep bits in play fade to nothing."""


class SetEvidenceModel(PanelModel):
    @dataclass(frozen=True)
    class Settings(Model.Settings):
        learning_rate: Positive = 4e-3
        max_gradient_norm: Positive | None = 1.0
        family: Literal["pgm", "raven"] = "pgm"
        """Whose slots and relations are built in."""
        rule_labels: bool = False
        """Also learn from the relation and the attribute of each training puzzle's rules."""
        bits: Annotated[int, Meta(ge=10, le=32)] = 16
        """In a group: one for each of an attribute's values, and some to spare."""
        width: Size = 96
        reasoning_weight: Weight = 1.0
        joint_weight: Weight = 1.0
        team_weight: Weight = 1.5
        team_candidates: Literal["batch", "matrix"] = "batch"
        """The wrong ends of lines, for teams and labels. Those from other puzzles are too easy if layouts differ."""
        overlap_weight: Weight = 1.0
        disuse_weight: Weight = 1.0
        entropy_weight: Weight = 0.05
        presence_weight: Weight = 0.0
        """The cost of seeing an object, which silences the slots of other layouts."""

    settings: Settings
    encoder: SetEncoder
    teams: Tensor

    def __init__(self, recipe: Recipe, shape: DataShape) -> None:
        super().__init__(recipe, shape)
        self.family = FAMILY_PRIORS[self.settings.family]
        self.encoder = SetEncoder(self.family, self.settings.bits, self.settings.width)
        self.reasoner = SetReasoner(self.family, self.settings.bits)
        self.named_rules = LABEL_READERS[self.settings.family](self.family)
        self.register_buffer("teams", teams(self.family), persistent=False)

    @classmethod
    def check_store(cls, recipe: Recipe, store: Store) -> None:
        settings = recipe.read(cls.Settings)
        served = FAMILY_PRIORS[settings.family].stores
        if store.manifest.family not in served:
            raise UserError(
                f"With family={settings.family}, the model '{recipe.model}' serves {' and '.join(served)} stores, and "
                f"this is a {store.manifest.family} store. `recipe='evidence'` chooses the model that fits."
            )
        if settings.rule_labels and "splits/train/rules" not in store:
            raise UserError(f"The files behind {store.path.name} had no rule labels. Set rule_labels=false.")

    @classmethod
    def has_latents(cls, recipe: Recipe) -> bool:
        return False

    def encode(self, panels: Tensor) -> Tensor:
        self.shape.require_panels(panels)
        with in_float32(panels):
            bits, _ = self.encoder(panels)
        return bits.flatten(1)

    def score(self, codes: Tensor) -> Tensor:
        with in_float32(codes):
            return log_slot_scores(self.reasoner(self._bits(codes))).sum(dim=2)

    def explain(self, codes: Tensor) -> Explanation:
        return explanation(self.reasoner(self._bits(codes)[None])[0], self.family, self.settings.rule_labels)

    def losses(self, given: StepInput, stage: Stage) -> dict[str, Tensor]:
        batch = given.puzzles
        assert batch is not None
        with in_float32(batch.panels):
            if batch.encoded:
                bits = self._bits(batch.panels)
                losses = {}
            else:
                bits, objects = self.encoder(batch.panels.flatten(0, 1))
                bits = bits.unflatten(0, batch.panels.shape[:2])
                losses = self._encoder_losses(objects, given.progress)

            self.reasoner.count(bits)
            expected = self.reasoner.expect(batch.completed(bits))
            scores = log_slot_scores(self.reasoner.evidence(expected, bits)).sum(dim=2)
            losses |= answer_losses(scores, batch.answer, self.settings.reasoning_weight)
            in_batch = Contrast.with_batch(expected)
            for_teams = in_batch if self.settings.team_candidates == "batch" else Contrast.with_matrix(expected)
            losses["joint"] = self.settings.joint_weight * in_batch.joint_loss()
            losses["teams"] = self.settings.team_weight * for_teams.team_loss(self.teams)
            if self.settings.rule_labels:
                losses["rule_labels"] = for_teams.label_loss(self.named_rules(batch.labels))
        return losses

    def parameter_groups(self) -> list[dict[str, Any]]:
        tables = [self.reasoner.relations.tables, self.encoder.objects.colours]
        if self.encoder.lines is not None:
            tables += self.encoder.lines.parameters()
        sharpness = list(self.encoder.objects.sharpen.parameters())
        others = [weight for weight in self.parameters() if all(weight is not fast for fast in tables + sharpness)]
        rate = self.settings.learning_rate
        return [
            {"params": others, "lr": rate},
            {"params": sharpness, "lr": SHARPNESS_RATE_FACTOR * rate},
            {"params": tables, "lr": TABLE_RATE_FACTOR * rate},
        ]

    def _encoder_losses(self, objects: Objects, progress: Tensor) -> dict[str, Tensor]:
        exploring = (1 - progress / EXPLORING_SHARE).relu()
        entropy = regularizers.entropy(objects)
        if self.encoder.lines is not None:
            entropy = entropy + self.encoder.lines.greys.entropy() + self.encoder.lines.places.entropy()
        return {
            "overlap": self.settings.overlap_weight * regularizers.overlap(objects),
            "disuse": self.settings.disuse_weight * exploring * regularizers.disuse(objects),
            "entropy": -self.settings.entropy_weight * exploring * entropy,
            "presence": self.settings.presence_weight * regularizers.presence(objects, exploring),
        }

    def _bits(self, codes: Tensor) -> Tensor:
        return codes.unflatten(-1, (-1, self.settings.bits))
