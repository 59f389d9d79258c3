"""Runs whatever a sweep still lacks."""

import json
import logging
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import loky
import psutil
import torch

from daren.data.loader import default_memory_gb, require_grid
from daren.hardware import choose_device
from daren.run import Run
from daren.sweep.job import Launch, launch
from daren.sweep.plan import Job, read_sweep, share_warm_starts
from daren.sweep.results import INDEX
from daren.training.configure import configure
from rpmgen.errors import UserError
from rpmgen.files import sole_writer, write_whole
from rpmgen.progress import tracked
from rpmgen.store.reader import Store
from rpmgen.workers import MAX_WORKERS, start_workers, threaded

log = logging.getLogger(__name__)

# One run of these small networks leaves most of a card idle.
RUNS_PER_CARD = 4
BYTES_BESIDE_DATA = 2e9


@dataclass(frozen=True)
class Outcome:
    finished: list[str]
    already_done: list[str]
    failed: dict[str, str]
    """Each failed run's last message."""


def run_sweep(
    file: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    stores: Sequence[str | os.PathLike[str]] = (),
    workers: int | None = None,
    scheduler: str | None = None,
    device: str | None = None,
) -> Outcome:
    out = Path(out).absolute()
    if workers is not None and not 1 <= workers <= MAX_WORKERS:
        raise UserError(f"--workers must be between 1 and {MAX_WORKERS}, not {workers}.")
    warm_starts, jobs = share_warm_starts(read_sweep(Path(file), [Path(store) for store in stores]))
    opened = {path: Store(path) for path in dict.fromkeys(job.store for job in jobs)}
    todo = [job for job in jobs if not _is_done(job, opened[job.store], out)]
    # A cluster's workers have devices that this machine cannot see.
    cards = [] if scheduler or choose_device(device).type == "cpu" else _cards(device)
    failed: dict[str, str] = {}
    with sole_writer(out, out):
        write_whole(out / INDEX, json.dumps({"runs": [job.name for job in jobs]}, indent=2).encode())
        needed = [start for start in warm_starts if any(job.warm_start == start.name for job in todo)]
        for title, batch in (("Warm starts", needed), ("Runs", todo)):
            failed |= {job.name: failed[job.warm_start] for job in batch if job.warm_start in failed}
            if not (batch := [job for job in batch if job.name not in failed]):
                continue
            count = min(len(batch), workers or _runs_at_once(list(opened.values()), cards))
            threads = None if scheduler else max(1, torch.get_num_threads() // count)
            modules = os.pathsep.join(str(Path(path).absolute()) for path in sys.path)
            launches = (
                Launch(job, str(out), cards[index % len(cards)] if cards else device, threads, modules)
                for index, job in enumerate(batch)
            )
            with start_workers(scheduler=scheduler) if scheduler else threaded(count, backlog=len(batch)) as pool:
                for job, failure in zip(
                    batch, tracked(pool.map(launch, launches), title, len(batch), " runs"), strict=True
                ):
                    if failure:
                        failed[job.name] = failure
                        log.warning(f"{job.name} failed: {failure}")
    waiting = {job.name for job in todo}
    return Outcome(
        [job.name for job in todo if job.name not in failed],
        [job.name for job in jobs if job.name not in waiting],
        {name: failure for name, failure in failed.items() if name in waiting},
    )


def _is_done(job: Job, store: Store, out: Path) -> bool:
    """Also refuses, before anything starts, a job that cannot fit its store or that contradicts its folder."""
    run = Run(out / job.name) if (out / job.name / "config.json").exists() else None
    configure(store, out / job.name, torch.device("cpu"), job.recipe, None, job.seed, {}, run.config if run else None)
    store.count("test")
    if job.metrics:
        require_grid(store, "metrics = true")
    results = (run.results() if run else None) or {}
    scored = "metrics" in results or not job.metrics or job.recipe.objective == "none"
    return (
        results.get("step") == job.recipe.steps
        and scored
        and set(store.manifest.splits) <= {"train", *results["splits"]}
    )


def _cards(device: str | None) -> list[str]:
    return [device] if device and ":" in device else [f"cuda:{index}" for index in range(torch.cuda.device_count())]


def _runs_at_once(stores: list[Store], cards: list[str]) -> int:
    """One for each core, or a few for each card, as far as memory allows."""
    largest = max(record.nbytes for store in stores for record in store.manifest.checksums.values())
    each = min(largest, default_memory_gb() * 1e9) + BYTES_BESIDE_DATA
    if cards:
        per_card = min(RUNS_PER_CARD, torch.cuda.get_device_properties(cards[0]).total_memory * 0.9 // each)
        return max(1, min(int(per_card) * len(cards), loky.cpu_count()))
    return max(1, min(torch.get_num_threads(), int(psutil.virtual_memory().available // each)))
