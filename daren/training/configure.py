"""Turns a request to train into a run's config, and refuses what does not fit the store or the run being resumed."""

import logging
import os
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from daren import ranks
from daren.batch import DataShape
from daren.config import Batches, GridBatches, Recipe
from daren.data.loader import default_memory_gb, require_grid
from daren.hardware import choose_precision, describe
from daren.recipes import load_recipe
from daren.run_config import RunConfig, TrainingData, relative_path
from rpmgen.errors import UserError, require_between
from rpmgen.plugins import allow, require_allowed
from rpmgen.store.reader import Store

log = logging.getLogger(__name__)

DEFAULT_RECIPE = "daren"
MAX_SEED = 2**32 - 1


def configure(
    store: Store,
    out: Path,
    device: torch.device,
    recipe: str | Recipe | None,
    steps: int | None,
    seed: int | None,
    settings: Mapping[str, object],
    earlier: RunConfig | None = None,
) -> RunConfig:
    """The resolved config of a new run, or of a resumed one after checking that the request agrees with it."""
    if seed is None:
        seed = earlier.seed if earlier else 0
    require_between("seed", seed, 0, MAX_SEED)
    asked = _base_recipe(recipe, settings, earlier, out).with_settings(settings)
    asked = asked.with_steps(store.count("train"), steps)
    if asked.precision == "auto":
        asked = asked.with_settings({"precision": earlier.recipe.precision if earlier else choose_precision(device)})
    _check_fit(asked, store)
    if earlier:
        _check_agreement(out, earlier, asked, seed, store)
        memory_gb = earlier.memory_gb
    else:
        memory_gb = asked.memory_gb or default_memory_gb() / _ranks_on_this_machine()
    return RunConfig(
        recipe=asked,
        seed=seed,
        shape=DataShape.of(store),
        store=relative_path(store.path, out),
        store_absolute=str(store.path),
        store_hash=store.manifest.content_hash,
        memory_gb=memory_gb,
        hardware=describe(device) + (f", {ranks.count()} ranks" if ranks.count() > 1 else ""),
        versions={package: version(package) for package in ("rpmgen", "torch", "numpy")},
        data=TrainingData.of(store),
        init=earlier.init if earlier else None,
    )


def _base_recipe(
    recipe: str | Recipe | None, settings: Mapping[str, object], earlier: RunConfig | None, out: Path
) -> Recipe:
    if recipe or not earlier:
        return load_recipe(recipe or DEFAULT_RECIPE)
    # The run's own parts are named by a file, unless the user names them again.
    for part in earlier.recipe.own_parts:
        if part in settings.values():
            allow(part)
    require_allowed(earlier.recipe.own_parts, out)
    return earlier.recipe


def _ranks_on_this_machine() -> int:
    return int(os.environ.get("LOCAL_WORLD_SIZE", "1"))


def _check_fit(recipe: Recipe, store: Store) -> None:
    stages = [stage for stage in recipe.stages if stage.steps]
    if any(stage.needs_grid for stage in stages):
        require_grid(store, f"The recipe '{recipe.name}'")
    for stage in stages:
        if not stage.reason and not stage.reconstructs:
            raise UserError(f"The stage '{stage.name}' neither reasons nor autoencodes, so it has nothing to learn.")
    for key, size in (vars(recipe.read(Batches)) | vars(recipe.read(GridBatches))).items():
        if size and size % ranks.count():
            raise UserError(f"{key} is the whole batch, so {size} must divide among {ranks.count()} ranks.")
    shape = DataShape.of(store)
    assumes_constant_rows = any("matrix" in stage.reconstructs for stage in stages)
    if assumes_constant_rows and (shape.relations, shape.directions) != (("constant",), ("rows",)):
        log.warning(
            f"The recipe '{recipe.name}' assumes that every rule is constant-in-a-row, and this store has others."
        )


def _check_agreement(out: Path, earlier: RunConfig, asked: Recipe, seed: int, store: Store) -> None:
    # Settings that the run did not record, because they are newer than it is, had their defaults.
    before = _identity(earlier.recipe, earlier.seed, earlier.store_hash)
    if set(earlier.recipe.own_parts) <= set(asked.own_parts):
        before = _identity(earlier.recipe.with_settings({}), earlier.seed, earlier.store_hash)
    now = _identity(asked, seed, store.manifest.content_hash)
    for key in {**before, **now}:
        if before.get(key) != now.get(key):
            raise UserError(
                f"Cannot resume {out} with a change to {key} ({before.get(key)} before, {now.get(key)} now). "
                "Give the first command's options or none, or choose another `out=`."
            )


def _identity(recipe: Recipe, seed: int, store_hash: str) -> dict[str, Any]:
    """What must stay the same for a resumed run to end as an unbroken one would."""
    return {
        "the recipe": recipe.name,
        "the seed": seed,
        "the store's hash": store_hash,
        "the stages": ", ".join(stage.name for stage in recipe.stages),
        "the number of steps": recipe.steps,
        **recipe.settings(runtime=False),
        "memory_gb": recipe.memory_gb,
    }
