"""Starts, resumes or lengthens a run. Everything that can be refused is refused before its folder is made."""

import logging
import os
import shutil
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import torch

from daren import ranks
from daren.checkpoint import Checkpoint
from daren.config import Recipe
from daren.data.bank import reader_threads
from daren.hardware import choose_device
from daren.memory import GB, is_out_of_memory
from daren.models.build import build_model
from daren.run import Run, as_run
from daren.run_config import RunConfig
from daren.training.announce import announce
from daren.training.configure import configure
from daren.training.first_weights import after_warm_start, from_other_model, require_same_init
from daren.training.loop import Loop
from rpmgen.destination import check_folder
from rpmgen.errors import UserError
from rpmgen.files import sole_writer
from rpmgen.store.reader import Store, as_store

log = logging.getLogger(__name__)

# The name of a file that `rpmgen.files.replacing` was writing when a kill came.
HALF_WRITTEN_CHECKPOINT = "checkpoints/." + "[0-9a-f]" * 32 + ".safetensors"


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
    init: Run | str | os.PathLike[str] | None = None,
    warm_start: Run | str | os.PathLike[str] | None = None,
) -> Run:
    """Train a model on `store`, and keep the run in the folder `out`, which must be new or empty.

    Args:
        recipe: A built-in name, MODULE:FUNCTION or a `Recipe`. By default `daren`, or the recipe of `init`.
        steps: Scales the recipe's stages so that they add up to this. On resuming a finished run, a larger number
            lengthens its last stage.
        seed: By default 0.
        device: `cpu`, `cuda` or `cuda:N`. By default a GPU if there is one.
        settings: Changes to the recipe, by the keys that `--set` takes.
        resume: Go on from the latest checkpoint. What is not given is taken from the run; what is must agree with it.
        init: A run, a checkpoint or a packed model, from any store. Each of its parts that fits starts with its
            weights, and then every stage is run.
        warm_start: A finished run of `recipe.warm_start()` on this store with this seed. That stage is then skipped.
    """
    if init is not None and warm_start is not None:
        raise UserError("A run has one start, so give `init=` or `warm_start=`, not both.")
    store = as_store(store)
    out = Path(out)
    check_folder(out)
    source = None if init is None else as_run(init)
    shared_stage = None if warm_start is None else as_run(warm_start)
    chosen_device = choose_device(device)

    with ranks.joined(chosen_device), ExitStack() as stack:
        earlier = Run(out) if resume and Run.exists(out) else None
        earlier_config = earlier.config if earlier else None
        config = configure(store, out, chosen_device, recipe, steps, seed, settings or {}, earlier_config, source)
        if earlier:
            _check_resumable(earlier, config, source)
        else:
            _require_unused(out, resume)
        first = None
        if not (earlier and earlier.checkpoints()):
            config, first = _first_checkpoint(config, source, shared_stage)
            store.check(_arrays_to_check(config, store), reader_threads())

        ranks.wait_for_all()
        if ranks.index() == 0:
            stack.enter_context(sole_writer(out, out))
            if not earlier:  # Another command may have come and gone since the first look.
                _require_unused(out, resume)
            _write_start(out, config, first, shared_stage)
        ranks.wait_for_all()
        run = Run(out)
        start = run.checkpoint()
        ranks.wait_for_all()

        if ranks.index() == 0:
            announce(config, earlier_config, start, chosen_device)
        _run_loop(run, store, chosen_device, start)
        # Only the first rank saves, and the others' callers may want the last checkpoint too.
        ranks.wait_for_all()
    return run


def _check_resumable(earlier: Run, config: RunConfig, source: Run | None) -> None:
    if source:
        require_same_init(earlier, source)
    elif config.init and not earlier.checkpoints():
        raise UserError(f"{earlier.path} has not yet copied the weights of {config.init.name}. Give `init=` again.")
    if config.recipe.steps > earlier.config.recipe.steps and not earlier.finished:
        raise UserError(
            f"Only a finished run can be lengthened, and {earlier.path} has not yet done its "
            f"{earlier.config.recipe.steps:,} steps. First finish it with `resume=True` alone."
        )


def _require_unused(out: Path, resume: bool) -> None:
    # Hidden files are a lock, or what a kill left of the first write. None is ever replaced.
    if not out.exists() or all(path.name.startswith(".") for path in out.iterdir()):
        return
    if Run.exists(out) and not resume:
        raise UserError(f"{out} already exists. Add `resume=True` to go on with it, or choose another `out=`.")
    raise UserError(f"{out} already exists, and is neither a run nor an empty folder. Choose another `out=`.")


def _first_checkpoint(config: RunConfig, source: Run | None, warm_start: Run | None) -> tuple[RunConfig, Checkpoint]:
    """It comes with the config, which records a `source`."""
    fresh = build_model(config.recipe, config.shape, config.seed)
    if source:
        first, init = from_other_model(fresh, config, source)
        return replace(config, init=init), first
    if warm_start:
        return config, after_warm_start(fresh, config, warm_start)
    return config, Checkpoint(0, 0.0, fresh.state_dict(), {})


def _arrays_to_check(config: RunConfig, store: Store) -> list[str]:
    """Damage should stop a run now, not when a later stage meets it. What is streamed is checked as it is read."""
    used: tuple[str, ...] = ("panels", "factors", "splits/train/", "splits/val/")
    if any(stage.steps and stage.needs_grid for stage in config.recipe.stages):
        used += ("grid/",)
    records = store.manifest.checksums
    return [name for name in records if name.startswith(used) and records[name].nbytes <= config.memory_gb * GB]


def _write_start(out: Path, config: RunConfig, first: Checkpoint | None, warm_start: Run | None) -> None:
    run = Run.create(out, config)
    for leftover in run.folder.glob(HALF_WRITTEN_CHECKPOINT):
        leftover.unlink()
    if first is None or run.checkpoints():
        return
    if warm_start:
        shutil.copyfile(warm_start.log_file, run.log_file)
    run.save(first)


def _run_loop(run: Run, store: Store, device: torch.device, start: Checkpoint) -> None:
    try:
        Loop(run, store, device, start).run()
    except KeyboardInterrupt:
        log.info(f"Stopped. Add `resume=True` to go on from step {max(run.checkpoints()):,}.")
        raise
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        raise UserError(
            f"Training on {device} ran out of memory. To go on from step {max(run.checkpoints()):,}, add `resume=True` "
            f"and set memory_gb below {run.config.memory_gb:g}, which streams pictures that take more; or use a "
            "larger device. A lower batch_size needs a new run."
        ) from None
