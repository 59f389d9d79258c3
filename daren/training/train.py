"""Starts or resumes a run. Everything that can be refused is refused before its folder is made."""

import logging
import os
import shutil
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import msgspec
import torch

from daren import ranks
from daren.batch import DataShape
from daren.checkpoint import Checkpoint
from daren.config import OPERATING_FIELDS, Recipe
from daren.data.bank import reader_threads
from daren.data.loader import default_memory_gb, require_grid
from daren.hardware import choose_device, choose_precision, describe
from daren.models.model import build_model
from daren.recipes import load_recipe
from daren.run import Run, RunConfig
from daren.training.loop import Loop
from rpmgen.errors import UserError
from rpmgen.files import sole_writer
from rpmgen.store.reader import Store, as_store

log = logging.getLogger(__name__)


def train(
    store: Store | str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    recipe: str | Recipe | None = None,
    steps: int | None = None,
    seed: int | None = None,
    device: str | None = None,
    settings: Mapping[str, object] | None = None,
    resume: bool = False,
    warm_start: Run | None = None,
) -> Run:
    """Train `recipe` (by default `daren`) with `seed` (by default 0).

    On resuming, whatever is not given is taken from the run, and whatever is given must agree with it.
    `warm_start` is a finished run of this recipe's first stage alone, which is then skipped.
    """
    store, out, chosen = as_store(store), Path(out), choose_device(device)
    with ranks.joined(chosen), ExitStack() as stack:
        earlier = Run(out).config if resume and (out / "config.json").exists() else None
        config = configure(store, out, chosen, recipe, steps, seed, settings or {}, earlier)
        weights = build_model(config.recipe, config.shape, config.seed).state_dict()
        if not earlier:
            _require_unused(out, resume)
            store.check(_arrays_to_check(config, store), reader_threads())
        ranks.wait_for_all()
        if ranks.index() == 0:
            stack.enter_context(sole_writer(out, out))
            if not earlier:
                _require_unused(out, resume)
            _begin(Run.create(out, config), weights, warm_start)
        ranks.wait_for_all()
        run = Run(out)
        start = run.checkpoint()
        ranks.wait_for_all()
        if start.step and earlier:
            log.info(f"Resuming after step {start.step:,} of {config.recipe.steps:,}.")
        try:
            Loop(run, store, chosen, start).run()
        except KeyboardInterrupt:
            log.info(f"Stopped. Add --resume to go on from step {max(run.checkpoints()):,}.")
            raise
        except torch.OutOfMemoryError:
            raise UserError(
                "The device ran out of memory. Start a new run with a lower batch_size or memory_gb."
            ) from None
    return run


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
    if seed is not None and not 0 <= seed < 2**32:
        raise UserError(f"--seed must be between 0 and {2**32 - 1}, not {seed}.")
    asked = load_recipe(recipe) if recipe else earlier.recipe if earlier else load_recipe("daren")
    asked = asked.with_settings(settings).with_steps(store.count("train"), steps)
    if asked.precision == "auto":
        asked = replace(asked, precision=earlier.recipe.precision if earlier else choose_precision(device))  # type: ignore[arg-type]
    _check_fit(asked, store)
    if earlier:
        _check_agreement(out, earlier, asked, seed, store)
    memory_gb = earlier.memory_gb if earlier else asked.memory_gb or default_memory_gb() / _ranks_on_this_machine()
    return RunConfig(
        asked,
        earlier.seed if earlier else seed or 0,
        DataShape.of(store),
        os.path.relpath(store.path.resolve(), out.resolve()),
        str(store.path),
        store.manifest.content_hash,
        memory_gb,
        describe(device) + (f", {ranks.count()} ranks" if ranks.count() > 1 else ""),
        {package: version(package) for package in ("rpmgen", "torch", "numpy")},
    )


def _arrays_to_check(config: RunConfig, store: Store) -> list[str]:
    """Damage should stop a run now, not when a later stage meets it. What is streamed is checked as it is read."""
    uses_grid = any(stage.steps and stage.autoencode == "grid" for stage in config.recipe.stages)
    used = ("panels", "factors", "splits/train/", "splits/val/", *(["grid/"] if uses_grid else []))
    records = store.manifest.checksums
    return [name for name in records if name.startswith(used) and records[name].nbytes <= config.memory_gb * 1e9]


def _ranks_on_this_machine() -> int:
    return int(os.environ.get("LOCAL_WORLD_SIZE", "1"))


def _check_fit(recipe: Recipe, store: Store) -> None:
    stages = [stage for stage in recipe.stages if stage.steps]
    if any(stage.autoencode == "grid" for stage in stages):
        require_grid(store, f"The recipe '{recipe.name}'")
    for stage in stages:
        if not stage.reason and stage.autoencode == "nothing":
            raise UserError(f"The stage '{stage.name}' neither reasons nor autoencodes, so it has nothing to learn.")
    if recipe.batch_size % ranks.count() or (recipe.grid_batch_size or 0) % ranks.count():
        raise UserError(
            f"batch_size is the whole batch, so {recipe.batch_size} must divide among {ranks.count()} ranks."
        )
    shape = DataShape.of(store)
    assumes_constant = any(stage.autoencode == "matrix" for stage in stages)
    if assumes_constant and (shape.relations, shape.directions) != (("constant",), ("rows",)):
        log.warning(
            f"The recipe '{recipe.name}' assumes that every rule is constant-in-a-row, and this store has others."
        )


def _check_agreement(out: Path, earlier: RunConfig, asked: Recipe, seed: int | None, store: Store) -> None:
    before, now = (
        {**msgspec.to_builtins(recipe), "seed": run_seed, "the store's hash": store_hash}
        for recipe, run_seed, store_hash in (
            (earlier.recipe, earlier.seed, earlier.store_hash),
            (asked, earlier.seed if seed is None else seed, store.manifest.content_hash),
        )
    )
    for key in before:
        if key not in OPERATING_FIELDS and before[key] != now[key]:
            was, asks = (
                (f"{r.steps} steps" for r in (earlier.recipe, asked)) if key == "stages" else (before[key], now[key])
            )
            raise UserError(
                f"Cannot resume {out} with a change to {key} ({was} before, {asks} now). "
                "Give the first command's options or none, or choose another --out."
            )


def _require_unused(out: Path, resume: bool) -> None:
    # Hidden files are a lock, or what a kill left of the first write.
    if out.is_file() or (out.exists() and any(not path.name.startswith(".") for path in out.iterdir())):
        advice = (
            "Add --resume to go on with it, or choose" if (out / "config.json").exists() and not resume else "Choose"
        )
        raise UserError(f"{out} already exists. {advice} another --out.")


def _begin(run: Run, weights: dict[str, torch.Tensor], warm_start: Run | None) -> None:
    """Give a new run its first checkpoint."""
    for leftover in (run.folder / "checkpoints").glob(".*.safetensors"):
        leftover.unlink()
    if run.checkpoints():
        return
    if warm_start is None:
        run.save(Checkpoint(0, 0.0, weights, {}))
    else:
        warm = warm_start.checkpoint()
        shutil.copyfile(warm_start.log_file, run.log_file)
        trained = {name: value for name, value in warm.model.items() if not name.startswith("reasoner.")}
        run.save(Checkpoint(warm.step, warm.seconds, weights | trained, {}))
