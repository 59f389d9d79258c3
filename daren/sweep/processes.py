"""Starts each job's process, here or on a cluster's workers, and stops it so that it saves."""

import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from daren.sweep import worker
from daren.sweep.index import LOGS
from daren.sweep.job import Job
from daren.sweep.slots import Slot
from daren.sweep.worker import Order
from rpmgen.family import family_of
from rpmgen.plugins import named_modules
from rpmgen.store.reader import Store
from rpmgen.workers import start_workers

log = logging.getLogger(__name__)

POLL_SECONDS = 0.05

Ending = tuple[str, str | None]
"""A job's name, and what went wrong if anything did."""
Endings = Generator[Ending, None, None]


class JobProcess:
    """A started job. Its output goes to its log."""

    def __init__(self, order: Order) -> None:
        self.name: str = order.job["name"]
        self._log = Path(order.sweep) / LOGS / f"{self.name}.txt"
        self._log.parent.mkdir(parents=True, exist_ok=True)
        environment = os.environ | ({"OMP_NUM_THREADS": str(order.threads)} if order.threads else {})
        # -P keeps the current folder off the path, where any file could stand in for a library.
        command = [sys.executable, "-P", "-m", worker.__name__]
        with self._log.open("ab") as output:
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=output, stderr=output, env=environment
            )
        assert self._process.stdin is not None
        self._pipe = self._process.stdin
        with suppress(OSError):  # If it died at once, its log says why.
            self._pipe.write(msgspec.json.encode(order) + b"\n")
            self._pipe.flush()

    @property
    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def ask_to_stop(self) -> None:
        with suppress(OSError):
            self._pipe.close()

    def kill(self) -> None:
        self._process.kill()

    def wait(self) -> Ending:
        code = self._process.wait()
        self.ask_to_stop()
        if code == 0:
            return self.name, None
        last_line = self._log.read_text("utf-8", errors="replace").strip().rpartition("\n")[2]
        cause = f"killed by signal {-code}" if code < 0 else last_line
        return self.name, f"{cause} (see {self._log})"


def run_here(jobs: Sequence[Job], sweep: Path, slots: Sequence[Slot]) -> Endings:
    """One job at a time in each slot. A job takes whichever slot comes free first."""
    waiting = deque(jobs)
    free = deque(slots)
    running: dict[JobProcess, Slot] = {}
    with _interrupted_by_sigterm():
        try:
            while waiting or running:
                while waiting and free:
                    slot = free.popleft()
                    running[JobProcess(_order(waiting.popleft(), sweep, slot))] = slot
                time.sleep(POLL_SECONDS)
                for process in [process for process in running if process.has_ended]:
                    free.append(running.pop(process))
                    yield process.wait()
        finally:
            _stop(list(running))


def run_on_cluster(jobs: Sequence[Job], sweep: Path, scheduler: str, device: str | None) -> Endings:
    """One job for each thread of a Dask worker."""
    with start_workers(scheduler=scheduler) as workers:
        yield from workers.map(_run_to_end, (_order(job, sweep, Slot(device, threads=None)) for job in jobs))


def _run_to_end(order: Order) -> Ending:
    return JobProcess(order).wait()


def _order(job: Job, sweep: Path, slot: Slot) -> Order:
    search_path = [str(Path(folder).absolute()) for folder in sys.path]
    return Order(job.to_json(), str(sweep), slot.device, slot.threads, search_path, named_modules(), _allowed(job))


def _allowed(job: Job) -> list[str]:
    names = list(job.recipe.own_parts)
    for store in map(Store, job.stores):
        names += [store.manifest.family, *family_of(store).plugin_names(store.manifest)]
    modules = [name.partition(":")[0] for name in names if ":" in name]
    return [module for module in modules if module in sys.modules]


def _stop(processes: list[JobProcess]) -> None:
    """Waits until each has saved, unless the user interrupts that too."""
    if not processes:
        return
    try:
        for process in processes:
            process.ask_to_stop()
        log.info("Stopping, once each run has saved a checkpoint. The same command goes on from there.")
        for process in processes:
            process.wait()
    finally:
        for process in processes:
            process.kill()


@contextmanager
def _interrupted_by_sigterm() -> Iterator[None]:
    """Makes a cluster's SIGTERM act as Ctrl-C does. Only the first counts, so that no save is cut short."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def interrupt(*_: object) -> None:
        signal.signal(signal.SIGTERM, lambda *_: None)
        raise KeyboardInterrupt

    previous = signal.signal(signal.SIGTERM, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
