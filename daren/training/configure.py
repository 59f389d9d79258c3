"""Turns a request to train into a run's config, and refuses what does not fit the store or the device."""

import logging
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

import torch

from daren import ranks
from daren.batch import DataShape
from daren.config import Batches, GridBatches, Recipe
from daren.data.items import require_grid
from daren.hardware import describe
from daren.memory import default_memory_gb
from daren.precision import can_compute, choose_precision
from daren.recipes import load_recipe
from daren.run import Run
from daren.run_config import RunConfig, TrainingData, relative_path
from daren.training import resuming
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
    init: Run | None = None,
) -> RunConfig:
    """The resolved config of a new run, or of a resumed one after checking that the request agrees with it."""
    if seed is None:
        seed = earlier.seed if earlier else 0
    require_between("seed", seed, 0, MAX_SEED)
    named = load_recipe(recipe, store.manifest.family) if recipe else None
    asked = _base_recipe(named, settings, earlier, out, init).with_settings(settings)
    if earlier:
        asked = resuming.with_lengths(asked, earlier, store.count("train"), steps)
        asked = resuming.with_hardware_settings(asked, earlier, device, settings)
    else:
        asked = _with_precision(asked.with_steps(store.count("train"), steps), device)
    _check_fit(asked, store)

    config = RunConfig(
        recipe=asked,
        seed=seed,
        shape=DataShape.of(store),
        store=relative_path(store.path, out),
        store_absolute=str(store.path),
        store_hash=store.manifest.content_hash,
        memory_gb=asked.memory_gb or default_memory_gb(),
        hardware=describe(device) + (f", {ranks.count()} ranks" if ranks.count() > 1 else ""),
        versions={package: version(package) for package in ("rpmgen", "torch", "numpy")},
        data=TrainingData.of(store),
    )
    return resuming.continued(config, earlier, out) if earlier else config


def _base_recipe(
    recipe: Recipe | None, settings: Mapping[str, object], earlier: RunConfig | None, out: Path, init: Run | None
) -> Recipe:
    if recipe and earlier and resuming.predates_recipes(earlier):
        _require_own_parts(earlier.recipe, recipe.settings() | dict(settings), out)
        return resuming.as_first_meant(recipe, earlier.recipe)
    if recipe:
        return recipe
    if earlier:
        _require_own_parts(earlier.recipe, settings, out)
        return earlier.recipe
    if init:
        # How that model was run, on its hardware, says nothing about this run.
        its_recipe = init.config.recipe
        _require_own_parts(its_recipe, settings, init.path)
        method = its_recipe.settings(stages=False, runtime=False) | {"precision": "auto"}
        return Recipe(its_recipe.name, its_recipe.stages, method)
    return load_recipe(DEFAULT_RECIPE)


def _require_own_parts(stored: Recipe, settings: Mapping[str, object], origin: Path) -> None:
    """A stored recipe's own parts are named by a file, unless the user names them again."""
    for part in stored.own_parts:
        if part in settings.values():
            allow(part)
    require_allowed(stored.own_parts, origin)


def _with_precision(recipe: Recipe, device: torch.device) -> Recipe:
    if recipe.precision == "auto":
        return recipe.with_settings({"precision": choose_precision(device)})
    if not can_compute(device, recipe.precision):
        raise UserError(f"The {describe(device)} has no bfloat16. Set precision=float32, or leave it at auto.")
    return recipe


def _check_fit(recipe: Recipe, store: Store) -> None:
    recipe.model_class().check_store(recipe, store)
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
