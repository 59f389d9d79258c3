"""What a method is: a list of stages, and values for the settings of the parts that it uses.

A recipe has no settings of its own. Each part declares a `Settings` class beside it, the model lists the parts in use,
and a key that none of them has is refused.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import accumulate
from pkgutil import resolve_name
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta

from daren.settings import Count, Positive, Size, Weight, converted, converted_option, declared, field_name
from daren.stages import Stage, in_steps
from rpmgen.errors import UserError, unknown
from rpmgen.plugins import look_up

__all__ = ["MODELS", "Arithmetic", "Batches", "GridBatches", "Recipe", "Runtime", "Stage"]

Settings = TypeVar("Settings")

MODELS = {
    "daren": "daren.models.daren:Daren",
    "encoder-reasoner": "daren.models.encoder_reasoner:EncoderReasoner",
    "evidence": "daren.evidence.model:EvidenceModel",
    "scl": "daren.models.scl:Scl",
    "set-evidence": "daren.evidence.sets.model:SetEvidenceModel",
}
OPTIONS = "options."


@dataclass(frozen=True)
class Method:
    model: str = "daren"
    """A built-in name, or MODULE:CLASS for your own."""


@dataclass(frozen=True)
class Batches:
    batch_size: Size = 64


@dataclass(frozen=True)
class GridBatches:
    grid_batch_size: Size | None = None
    """Pictures from the grid in a step; by default `batch_size`."""


@dataclass(frozen=True)
class Arithmetic:
    precision: Literal["auto", "bfloat16", "float32"] = "auto"


@dataclass(frozen=True)
class Runtime:
    """How fast a run goes and what it records, not what it learns."""

    cuda_graph: bool = True
    memory_gb: Positive | None = None
    """The most that an array of pictures may take; a larger one is streamed. By default half of the memory."""
    log_every: Annotated[int, Meta(ge=1)] = 50
    validations: Count = 10
    """How often each stage that reasons is scored on `val`."""
    checkpoint_seconds: Weight = 60.0


@dataclass(frozen=True, init=False, repr=False)
class Recipe:
    """A method: `Recipe("mine", stages, reasoner="wren", gamma=20)`. What is not given has its part's default.

    `dataclasses.replace` takes any setting too, and `recipe.gamma` reads one.
    """

    name: str
    stages: tuple[Stage, ...]
    chosen: dict[str, Any]
    """The settings that were given, by key."""

    def __init__(
        self, name: str, stages: Sequence[Stage], chosen: Mapping[str, Any] | None = None, **settings: Any
    ) -> None:
        """`chosen` is inherited from another recipe, and loses what no part uses here. `settings` must all be used."""
        settings |= {OPTIONS + key: value for key, value in (settings.pop("options", None) or {}).items()}
        self._fill(name, stages, {**(chosen or {}), **settings})
        in_use = self._part_settings
        for key in settings:
            if key not in in_use:
                raise self._refusal(key)
        self._fill(name, stages, {key: in_use[key] for key in self.chosen if key in in_use})

    @classmethod
    def recorded(cls, name: str, stages: Sequence[Stage], settings: Mapping[str, Any]) -> "Recipe":
        """A run's recipe, from all the settings that it used. None of its parts is imported."""
        recipe = cls.__new__(cls)
        recipe._fill(name, stages, dict(settings))
        vars(recipe)["_part_settings"] = dict(settings)
        return recipe

    def __repr__(self) -> str:
        stages = ", ".join(f"{s.name} {s.steps if s.epochs is None else f'{s.epochs:g} epochs'}" for s in self.stages)
        chosen = "".join(f", {key}={value!r}" for key, value in self.chosen.items())
        return f"Recipe({self.name!r}, stages: {stages}{chosen})"

    def __getattr__(self, key: str) -> Any:
        if key.startswith("_") or key not in self._part_settings:
            raise AttributeError(f"No part of this recipe has the setting '{key}'.")
        return self._part_settings[key]

    @property
    def steps(self) -> int:
        return sum(stage.steps for stage in self.stages)

    @property
    def stage_starts(self) -> tuple[int, ...]:
        return tuple(accumulate((stage.steps for stage in self.stages[:-1]), initial=0))

    @property
    def options(self) -> dict[str, Any]:
        """What was set as `options.NAME`, for your own parts."""
        return {
            key.removeprefix(OPTIONS): value for key, value in self._part_settings.items() if key.startswith(OPTIONS)
        }

    @property
    def own_parts(self) -> list[str]:
        """The parts that are named as MODULE:NAME."""
        return own_parts(self._part_settings)

    def model_class(self) -> Any:
        """The subclass of `Model` that this recipe trains."""
        found = look_up("model", self.read(Method).model, MODELS, resolve_name("daren.models.model:Model"))
        return resolve_name(found) if isinstance(found, str) else found

    def read(self, settings: type[Settings]) -> Settings:
        """A part's settings, with this recipe's values in place of the defaults."""
        owner: type = settings
        given = {key: kind for key, kind in declared(owner).items() if key in self.chosen}
        return settings(**{field_name(key): converted(key, self.chosen[key], kind) for key, kind in given.items()})

    def settings(self, stages: bool = True, runtime: bool = True) -> dict[str, Any]:
        """Every setting in use, by the key that `--set` takes. Without `runtime`, those that shape the result."""
        settings = dict(self._part_settings)
        if not runtime:
            settings = {key: value for key, value in settings.items() if key not in declared(Runtime)}
        if stages:
            for stage in self.stages:
                settings |= {f"{stage.name}.{key}": value for key, value in asdict(stage).items() if key != "name"}
        return settings

    def warm_start(self) -> "Recipe | None":
        """The first stage alone, if runs that differ only in their later stages or their reasoner can share it."""
        first, *later = self.stages
        if first.reason or not later or not (first.steps or first.epochs) or not self.model_class().shares_first_stage:
            return None
        return replace(self, name="warm-start", stages=(first,))

    def with_settings(self, settings: Mapping[str, object]) -> "Recipe":
        """Keys are `name`, a part's setting, `STAGE.FIELD` or `options.NAME`. Text is converted to the right type."""
        name = converted("name", settings.get("name", self.name), str)
        stages = {stage.name: stage for stage in self.stages}
        for_parts: dict[str, Any] = {}
        for key, value in settings.items():
            owner, _, field = key.rpartition(".")
            if owner in stages and field in declared(Stage) and field != "name":
                stages[owner] = _with_field(stages[owner], field, converted(key, value, declared(Stage)[field]))
            elif key.startswith(OPTIONS):
                for_parts[key] = converted_option(key, value, self.chosen.get(key))
            elif key in ("stages", "chosen", "options", "self"):
                raise self._refusal(key)
            elif key != "name":
                for_parts[key] = value
        return Recipe(name, list(stages.values()), self.chosen, **for_parts)

    def with_steps(self, train_puzzles: int, total: int | None = None) -> "Recipe":
        """Turn epochs into steps, then scale the stages in proportion so that they add up to `total`."""
        steps_per_epoch = max(1, train_puzzles // self.read(Batches).batch_size)
        return replace(self, stages=in_steps(self.stages, steps_per_epoch, total))

    @cached_property
    def _part_settings(self) -> dict[str, Any]:
        parts = [Method, *self.model_class().parts(self), Batches]
        if any(stage.needs_grid for stage in self.stages):
            parts.append(GridBatches)
        in_use: dict[str, Any] = {}
        for part in [*parts, Arithmetic, Runtime]:
            values = self.read(part)
            in_use |= {key: msgspec.to_builtins(getattr(values, field_name(key))) for key in declared(part)}
        if own_parts(in_use):
            in_use |= {
                key: value for key, value in self.chosen.items() if key.startswith(OPTIONS) and key not in in_use
            }
        return in_use

    def _fill(self, name: str, stages: Sequence[Stage], chosen: dict[str, Any]) -> None:
        vars(self).update(name=name, stages=tuple(stages), chosen=chosen)

    def _refusal(self, key: str) -> UserError:
        choices = unknown("setting", key, self.settings())
        return UserError(f"No part of the recipe '{self.name}', as it is set up, reads {key}. {choices}")


def own_parts(settings: Mapping[str, Any]) -> list[str]:
    """The values that name a part as MODULE:NAME."""
    named = [value for key, value in settings.items() if isinstance(value, str) and not key.startswith(OPTIONS)]
    return [name for name in named if ":" in name]


def _with_field(stage: Stage, field: str, value: Any) -> Stage:
    if field == "steps":
        return replace(stage, steps=value, epochs=None)
    return replace(stage, **{field: value})
