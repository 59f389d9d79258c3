"""Runs whatever a sweep still lacks."""

import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Literal

from daren.batch import DataShape
from daren.data.items import require_grid
from daren.hardware import CPU, card_names
from daren.models.build import build_model
from daren.sweep.index import index_destination, record_plan
from daren.sweep.job import Job, do, evaluations_due, is_trained
from daren.sweep.plan import read_sweep
from daren.sweep.processes import Endings, run_here, run_on_cluster
from daren.sweep.slots import choose_slots
from daren.training.configure import configure
from rpmgen.errors import UserError, require_between
from rpmgen.family import family_of
from rpmgen.files import sole_writer
from rpmgen.progress import tracked
from rpmgen.puzzles import is_test_split
from rpmgen.store.reader import Store
from rpmgen.workers import MAX_WORKERS

log = logging.getLogger(__name__)

State = Literal["new", "started", "done"]
Launcher = Callable[[Sequence[Job]], Endings]


@dataclass(frozen=True)
class Planned:
    """A run of the sweep, as it stood before the call."""

    number: int
    """From 0, as `job` takes it."""
    name: str
    steps: int
    state: State


@dataclass(frozen=True)
class Outcome:
    """Runs are named by their folders, relative to the sweep's."""

    finished: list[str]
    already_done: list[str]
    failed: dict[str, str]
    """Each failed run's last message."""
    planned: list[Planned] = field(repr=False)


def run_sweep(
    file: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    stores: Sequence[str | os.PathLike[str]] = (),
    test_stores: Sequence[str | os.PathLike[str]] = (),
    steps: int | None = None,
    settings: Mapping[str, object] | None = None,
    job: int | None = None,
    dry_run: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    device: str | None = None,
) -> Outcome:
    """Train and evaluate every run that a sweep file describes and `out` still lacks.

    Every run is checked before the first one starts. After that, one that fails does not stop the rest.

    Args:
        file: The sweep's TOML file. The modules that it names are imported.
        out: The sweep's folder.
        stores, test_stores, steps: In place of the file's.
        settings: Added to the file's `set`. One that is an axis of its `grid` replaces that axis.
        job: Do only the run with this number, from 0, and in this process. Any number of such calls can run at once.
        dry_run: Check everything, build each model and fill in `planned`, but write nothing.
        workers: Runs at once. By default one for each core or four for each GPU, as far as memory allows.
        scheduler: The address of a Dask scheduler, whose workers then do the runs.
        device: `cpu`, `cuda` for every card, or `cuda:N`. By default the cards, if there are any.
    """
    file = Path(file)
    jobs = read_sweep(file, [Path(path) for path in stores], [Path(path) for path in test_stores], steps, settings)
    _check_options(len(jobs), job, workers, scheduler, device)
    index_destination(Path(out))
    folder = Path(out).resolve()
    open_store = cache(Store)
    numbers = range(len(jobs)) if job is None else [job]
    planned = [Planned(n, jobs[n].name, jobs[n].recipe.steps, _state(jobs[n], folder, open_store)) for n in numbers]
    todo = [jobs[run.number] for run in planned if run.state != "done"]
    already_done = [run.name for run in planned if run.state == "done"]
    if dry_run:
        _build_models(todo, open_store)
        return Outcome([], already_done, {}, planned)

    # The same file may be run into one folder for one store after another, and all of those runs count.
    record = partial(record_plan, folder, file.name, [run.name for run in jobs], keep_other_stores=bool(stores))
    failed: dict[str, str] = {}
    if job is not None:
        record()
        for only in todo:
            do(only, folder, device)
    else:
        with sole_writer(folder, folder):
            record()
            if scheduler:
                launch = partial(run_on_cluster, sweep=folder, scheduler=scheduler, device=device)
            else:
                launch = partial(_launch_here, folder=folder, workers=workers, device=device)
            failed = _run_all(todo, folder, launch)
    return Outcome([run.name for run in todo if run.name not in failed], already_done, failed, planned)


def _check_options(count: int, job: int | None, workers: int | None, scheduler: str | None, device: str | None) -> None:
    if workers is not None:
        require_between("workers", workers, 1, MAX_WORKERS)
    if job is not None and not 0 <= job < count:
        raise UserError(f"`job=` must be between 0 and {count - 1}, the last of this sweep's {count} runs, not {job}.")
    if job is not None and (workers or scheduler):
        raise UserError("`job=` does one run in this process, so it takes neither `workers=` nor `scheduler=`.")
    if not scheduler:  # A cluster's workers have devices that this machine cannot see.
        card_names(device)


def _state(job: Job, folder: Path, open_store: Callable[[str], Store]) -> State:
    """Also refuses a job that does not fit its stores, or that contradicts the run in its folder."""
    _check_stores(job, open_store)
    run = job.run_in(folder)
    earlier = run.config if run else None
    with _naming(job):
        configure(open_store(job.store), folder / job.name, CPU, job.recipe, None, job.seed, {}, earlier)
    if run is None:
        return "new"
    return "done" if is_trained(job, run) and not evaluations_due(job, run) else "started"


def _check_stores(job: Job, open_store: Callable[[str], Store]) -> None:
    own = open_store(job.store)
    for path in job.stores:
        family_of(open_store(path))  # Refuses a store that needs a module which the user has not allowed.
    if job.metrics:
        require_grid(own, "metrics = true")
    for store in map(open_store, job.test_stores or [job.store]):
        if not any(map(is_test_split, store.manifest.splits)):
            raise UserError(f"{store.path} has no test split. Name a store that has one under test_stores.")
        if store.panel_shape != own.panel_shape:
            raise UserError(
                f"The test store {store.path} has panels of shape {store.panel_shape}, and {own.path} has "
                f"{own.panel_shape}. Give each store its own test stores, in a [[runs]] block."
            )


def _build_models(jobs: list[Job], open_store: Callable[[str], Store]) -> None:
    """One for each setting. A sweep that is run leaves this to the jobs, where a crash costs only that run."""
    for job in {(job.store, repr(job.recipe.settings())): job for job in jobs}.values():
        with _naming(job):
            build_model(job.recipe, DataShape.of(open_store(job.store)))


@contextmanager
def _naming(job: Job) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"For the run {job.name}: {error}") from None


def _run_all(todo: list[Job], folder: Path, launch: Launcher) -> dict[str, str]:
    """The shared first stages, then the runs. Returns the runs that failed, each with the cause."""
    starts = {job.name: job.warm_start for job in todo if job.warm_start and job.needs_warm_start(folder)}
    untrained = {start.name: start for start in starts.values() if not is_trained(start, start.run_in(folder))}
    failed_starts = _failures("Warm starts", list(untrained.values()), launch)
    failed = {name: failed_starts[start.name] for name, start in starts.items() if start.name in failed_starts}
    return failed | _failures("Runs", [job for job in todo if job.name not in failed], launch)


def _failures(title: str, jobs: list[Job], launch: Launcher) -> dict[str, str]:
    if not jobs:
        return {}
    failures = {}
    with closing(launch(jobs)) as endings:
        for name, failure in tracked(endings, title, len(jobs), " runs"):
            if failure:
                failures[name] = failure
                log.warning(f"{name} failed: {failure}")
    return failures


def _launch_here(jobs: Sequence[Job], folder: Path, workers: int | None, device: str | None) -> Endings:
    stores = map(Store, {job.store for job in jobs})
    largest_array = max(record.nbytes for store in stores for record in store.manifest.checksums.values())
    return run_here(jobs, folder, choose_slots(device, largest_array, workers, len(jobs)))
