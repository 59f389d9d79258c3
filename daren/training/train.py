"""Starts or resumes a run. Everything that can be refused is refused before its folder is made."""

import logging
import os
import shutil
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

import torch
from torch import Tensor

from daren import ranks
from daren.checkpoint import Checkpoint
from daren.config import Recipe
from daren.data.bank import reader_threads
from daren.hardware import choose_device
from daren.models.build import build_model
from daren.run import Run
from daren.run_config import RunConfig
from daren.training.configure import configure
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
    """Train a model on `store`, and keep the run in the folder `out`.

    Args:
        recipe: A built-in name, MODULE:FUNCTION or a `Recipe`. By default `daren`.
        steps: Scales the recipe's stages so that they add up to this.
        seed: By default 0.
        device: `cpu`, `cuda` or `cuda:N`. By default a GPU if there is one.
        settings: Changes to the recipe, by the keys that `--set` takes.
        resume: Go on from the latest checkpoint. What is not given is taken from the run; what is must agree with it.
        warm_start: A finished run of `recipe.warm_start()` on this store with this seed. That stage is then skipped.
    """
    store = as_store(store)
    out = Path(out)
    chosen_device = choose_device(device)
    with ranks.joined(chosen_device), ExitStack() as stack:
        earlier = Run(out).config if resume and Run.exists(out) else None
        config = configure(store, out, chosen_device, recipe, steps, seed, settings or {}, earlier)
        first_weights = build_model(config.recipe, config.shape, config.seed).state_dict()
        if warm_start:
            _check_warm_start(warm_start, config)
        if not earlier:
            _require_unused(out, resume)
            store.check(_arrays_to_check(config, store), reader_threads())
        ranks.wait_for_all()
        if ranks.index() == 0:
            stack.enter_context(sole_writer(out, out))
            if not earlier:
                _require_unused(out, resume)
            _save_first_checkpoint(Run.create(out, config), first_weights, warm_start)
        ranks.wait_for_all()
        run = Run(out)
        start = run.checkpoint()
        ranks.wait_for_all()
        if start.step and earlier:
            log.info(f"Resuming after step {start.step:,} of {config.recipe.steps:,}.")
        try:
            Loop(run, store, chosen_device, start).run()
        except KeyboardInterrupt:
            log.info(f"Stopped. Add --resume to go on from step {max(run.checkpoints()):,}.")
            raise
        except torch.OutOfMemoryError:
            raise UserError(
                "The device ran out of memory. Start a new run with a lower batch_size or memory_gb."
            ) from None
    return run


def _arrays_to_check(config: RunConfig, store: Store) -> list[str]:
    """Damage should stop a run now, not when a later stage meets it. What is streamed is checked as it is read."""
    used: tuple[str, ...] = ("panels", "factors", "splits/train/", "splits/val/")
    if any(stage.steps and stage.needs_grid for stage in config.recipe.stages):
        used += ("grid/",)
    records = store.manifest.checksums
    return [name for name in records if name.startswith(used) and records[name].nbytes <= config.memory_gb * 1e9]


def _require_unused(out: Path, resume: bool) -> None:
    # Hidden files are a lock, or what a kill left of the first write.
    if out.is_file() or (out.exists() and any(not path.name.startswith(".") for path in out.iterdir())):
        advice = "Add `resume=True` to go on with it, or choose" if Run.exists(out) and not resume else "Choose"
        raise UserError(f"{out} already exists. {advice} another `out=`.")


def _check_warm_start(warm_start: Run, config: RunConfig) -> None:
    """Skipping a stage must give the run that training it would have."""
    wanted = config.recipe.warm_start()
    given = warm_start.config
    is_that_stage = (
        wanted is not None
        and given.recipe.steps == wanted.steps
        and wanted.settings(runtime=False).items() <= given.recipe.with_settings({}).settings().items()
        and (given.seed, given.store_hash) == (config.seed, config.store_hash)
    )
    if not is_that_stage or warm_start.pinned or not warm_start.finished:
        raise UserError(
            f"{warm_start.path} is not a finished run of this recipe's first stage alone, on this store and with this "
            "seed, so it cannot be the `warm_start=`. To start from any model's weights, use `init=`."
        )


def _save_first_checkpoint(run: Run, weights: dict[str, Tensor], warm_start: Run | None) -> None:
    for leftover in (run.folder / "checkpoints").glob(".*.safetensors"):
        leftover.unlink()
    if run.checkpoints():
        return
    if warm_start is None:
        run.save(Checkpoint(0, 0.0, weights, {}))
        return
    warm = warm_start.checkpoint()
    shutil.copyfile(warm_start.log_file, run.log_file)
    run.save(Checkpoint(warm.step, warm.seconds, weights | warm_start.model(checkpoint=warm).state_dict(), {}))
