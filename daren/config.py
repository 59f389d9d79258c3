"""What a method is: a model's settings and a list of stages. `--set` can change any field."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from itertools import accumulate, pairwise
from typing import Annotated, Any, Literal, get_type_hints

import msgspec
from msgspec import Meta

from rpmgen.errors import UserError, unknown

MAX_STEPS = 10**9

Size = Annotated[int, Meta(ge=1, le=65_536)]
Count = Annotated[int, Meta(ge=0, le=MAX_STEPS)]
Weight = Annotated[float, Meta(ge=0, le=1e12)]
Positive = Annotated[float, Meta(gt=0, le=1e12)]


@dataclass(frozen=True)
class Stage:
    """A stretch of training with its own data, losses and a fresh optimizer."""

    name: str
    steps: Count = 0
    epochs: Weight | None = None
    """Passes over the training puzzles; replaces `steps` when a run starts."""
    autoencode: Literal["nothing", "grid", "panels", "matrix"] = "nothing"
    """What the decoder reconstructs: pictures from the grid, all of a puzzle's panels, or its completed matrix."""
    reason: bool = False
    freeze_encoder: bool = False
    rate_factor: Positive = 1.0
    """Multiplies the recipe's learning rates."""
    decay: bool = False
    """Warm the rates up over the first twentieth of the stage, then lower them along a cosine."""

    @property
    def needs_puzzles(self) -> bool:
        return self.reason or self.autoencode in ("panels", "matrix")


@dataclass(frozen=True)
class Recipe:
    """The defaults are DAReN's. Each part is a built-in name, or MODULE:CLASS for your own."""

    name: str
    stages: tuple[Stage, ...]

    model: str = "gaussian"
    encoder: str = "daren"
    decoder: str = "daren"
    reasoner: str = "row-variance"
    latents: Size = 10
    dropout: Annotated[float, Meta(ge=0, lt=1)] = 0.5
    projection: Annotated[int, Meta(ge=0, le=65_536)] = 0
    """The width of WReN's linear map of each tagged code; 0 for none."""
    reason_on_samples: bool = False
    """Train the reasoner on posterior samples. It is always tested on the means."""

    objective: str = "factor-vae"
    likelihood: Literal["bernoulli", "squared-error"] = "bernoulli"
    beta: Weight = 1.0
    """The weight of the KL term."""
    beta_start: Weight | None = None
    """If given, the weight rises from this to `beta` over each stage that autoencodes."""
    gamma: Weight = 10.0
    """The weight of the objective's own term: total correlation, or DIP-VAE's off-diagonal covariances."""
    capacity: Weight = 25.0
    capacity_weight: Weight = 1000.0
    reasoning_weight: Weight = 100.0
    meta_weight: Weight = 0.0
    active_threshold: Weight = 0.05
    true_rule_count: bool = False
    """Extra supervision: tell GM-RPM how many rules each puzzle has."""
    options: dict[str, Any] | None = None
    """Settings that belong to one model or to your own parts, set as `options.NAME=VALUE`."""

    batch_size: Size = 64
    grid_batch_size: Size | None = None
    """Pictures from the grid in a step; by default `batch_size`."""
    learning_rate: Positive = 1e-4
    discriminator_rate: Positive = 1e-5

    precision: Literal["auto", "bfloat16", "float32"] = "auto"
    compile: bool = False
    cuda_graph: bool = True
    memory_gb: Positive | None = None
    """The most that an array of pictures may take; a larger one is streamed. By default half of the memory."""
    log_every: Annotated[int, Meta(ge=1)] = 50
    validations: Count = 10
    """How often each stage that reasons is scored on `val`."""
    checkpoint_seconds: Weight = 60.0

    @property
    def steps(self) -> int:
        return sum(stage.steps for stage in self.stages)

    @property
    def stage_starts(self) -> tuple[int, ...]:
        return tuple(accumulate((stage.steps for stage in self.stages[:-1]), initial=0))

    def with_settings(self, settings: Mapping[str, object]) -> "Recipe":
        """Keys are fields, `STAGE.FIELD` or `options.NAME`. Text is converted to the field's type."""
        recipe = self
        for key, value in sorted(settings.items(), key=lambda setting: "." in setting[0]):
            owner, dot, field = key.rpartition(".")
            if key not in recipe._keys() and not (owner == "options" and recipe._takes_own_options()):
                raise unknown("setting", key, recipe._keys())
            if not dot:
                recipe = replace(recipe, **{key: _converted(Recipe, key, key, value)})
            elif owner == "options":
                recipe = replace(recipe, options=_with_option(recipe.options or {}, field, value))
            else:
                changes = {field: _converted(Stage, field, key, value)}
                if field == "steps":
                    changes["epochs"] = None
                stages = tuple(replace(s, **changes) if s.name == owner else s for s in recipe.stages)
                recipe = replace(recipe, stages=stages)
        return recipe

    def with_steps(self, train_puzzles: int, total: int | None = None) -> "Recipe":
        """Turn epochs into steps, then scale the stages in proportion so that they add up to `total`."""
        per_epoch = max(1, train_puzzles // self.batch_size)
        lengths = [
            stage.steps if stage.epochs is None else math.ceil(stage.epochs * per_epoch) for stage in self.stages
        ]
        if not sum(lengths):
            raise UserError(f"The recipe '{self.name}' has no steps to run.")
        if total is not None:
            if not 1 <= total <= MAX_STEPS:
                raise UserError(f"--steps must be between 1 and {MAX_STEPS:,}, not {total}.")
            ends = [round(total * end / sum(lengths)) for end in accumulate(lengths, initial=0)]
            lengths = [end - start for start, end in pairwise(ends)]
        stages = tuple(replace(s, steps=steps, epochs=None) for s, steps in zip(self.stages, lengths, strict=True))
        return replace(self, stages=stages)

    def _keys(self) -> list[str]:
        own = [field.name for field in fields(Recipe) if field.name not in ("stages", "options")]
        staged = [f"{stage.name}.{field.name}" for stage in self.stages for field in fields(Stage)[1:]]
        return own + staged + [f"options.{name}" for name in self.options or {}]

    def _takes_own_options(self) -> bool:
        return any(":" in part for part in (self.model, self.encoder, self.decoder, self.reasoner, self.objective))


# These change how fast a run goes or what it records, not what it learns, so they may differ on resuming.
OPERATING_FIELDS = ("compile", "cuda_graph", "log_every", "validations", "checkpoint_seconds")


def _converted(owner: type, field: str, key: str, value: object) -> Any:
    kind = get_type_hints(owner, include_extras=True)[field]
    absent = isinstance(value, str) and value.lower() == "none" and kind is not str
    return _as(kind, key, None if absent else value)


def _with_option(options: dict[str, Any], name: str, value: object) -> dict[str, Any]:
    if name in options:
        return options | {name: _as(type(options[name]), f"options.{name}", value)}
    try:
        return options | {name: msgspec.json.decode(value) if isinstance(value, str) else value}
    except msgspec.DecodeError:
        return options | {name: value}


def _as(kind: Any, key: str, value: object) -> Any:
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        raise UserError(f"Cannot set {key} to {value!r}: {error}.") from None
