"""What a run records when it starts: its `config.json`."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from daren.batch import DataShape
from daren.config import Recipe, Stage
from rpmgen.factors import Factor
from rpmgen.store.manifest import Provenance
from rpmgen.store.reader import Store


@dataclass(frozen=True)
class TrainingData:
    """What is known of a store that a model learned from, once the store is gone. It decides what is held out."""

    store_hash: str
    family: str
    source: Provenance
    spec: dict[str, Any]
    held_out: dict[str, Any]
    factors: tuple[Factor, ...] = ()

    @classmethod
    def of(cls, store: Store) -> "TrainingData":
        manifest = store.manifest
        return cls(
            manifest.content_hash, manifest.family, manifest.source, manifest.spec, manifest.held_out, manifest.factors
        )


@dataclass(frozen=True)
class Init:
    """The model whose weights a run started from."""

    name: str
    weights_hash: str
    parts: tuple[str, ...]
    """The modules that were taken, such as `encoder`."""
    reasoned: bool
    """Whether they included a trained reasoner."""
    training_data: tuple[TrainingData, ...] | None
    """Everything that model learned from; None where some of it is unknown."""


@dataclass(frozen=True)
class RunConfig:
    """What a run was started with. `Run.config` holds it."""

    recipe: Recipe
    seed: int
    shape: DataShape
    store: str
    """Relative to the run's folder, so that the two can move together."""
    store_absolute: str
    store_hash: str
    memory_gb: float
    """The budget in force, which decides whether data is streamed, and so its order."""
    hardware: str
    versions: dict[str, str]
    data: TrainingData | None = None
    """None in a run of format 1."""
    init: Init | None = None
    lengthened_from: tuple[int, ...] = ()
    """The steps at which the run had finished, each time that it was lengthened."""

    def to_json(self) -> dict[str, Any]:
        """The recipe is its name, its stages and the settings that its parts read, side by side."""
        recipe = {"name": self.recipe.name, "stages": self.recipe.stages, **self.recipe.settings(stages=False)}
        return msgspec.to_builtins(vars(self) | {"recipe": recipe})

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "RunConfig":
        """Imports none of the recipe's parts."""
        settings = msgspec.convert(stored.get("recipe"), dict[str, Any])
        name = msgspec.convert(settings.pop("name", None), str)
        stages = msgspec.convert(settings.pop("stages", None), tuple[Stage, ...])
        settings.pop("compile", None)  # Earlier runs recorded it. It never changed what they learned.
        # msgspec checks every other field, and a placeholder stands in for the one that it cannot build.
        config = msgspec.convert(stored | {"recipe": None}, _Unchecked)
        fields: dict[str, Any] = vars(config) | {"recipe": Recipe.recorded(name, stages, settings)}
        return cls(**fields)


@dataclass(frozen=True)
class _Unchecked(RunConfig):
    recipe: Any


def relative_path(target: Path, folder: Path) -> str:
    """`target` as seen from `folder`. On Windows there is no way from one drive to another but the whole path."""
    try:
        return os.path.relpath(target.resolve(), folder.resolve())
    except ValueError:
        return str(target.resolve())
