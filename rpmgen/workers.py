"""Runs tasks in this process, in local processes or on a Dask cluster, behind one ordered `map`."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import loky

from rpmgen.errors import UserError
from rpmgen.plugins import make_findable, named_modules

Task = TypeVar("Task")
Result = TypeVar("Result")

# More local workers than this mostly wait for the disk, and each holds shards in memory.
DEFAULT_MAX_WORKERS = 8
MAX_WORKERS = 1024
CLUSTER_BACKLOG = 256
CONNECT_SECONDS = 10
FIRST_WORKER_SECONDS = 3600


@dataclass(frozen=True)
class Workers:
    """`count` tasks at a time; with no executor they run here."""

    count: int = 1
    executor: Executor | None = None
    backlog: int = 0
    """How many more tasks to hand out ahead, where results are small and workers may join or lag."""

    def map(self, function: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
        """Results in the order of `tasks`. Only a few are ever in flight, so memory does not grow with the job."""
        if self.executor is None:
            yield from map(function, tasks)
            return
        running: deque[Future[Result]] = deque()
        for task in tasks:
            running.append(self.executor.submit(function, task))
            if len(running) > 2 * self.count + self.backlog:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


@contextmanager
def start_workers(
    count: int | None = None, scheduler: str | None = None, *, most: int = DEFAULT_MAX_WORKERS
) -> Iterator[Workers]:
    """`count` local processes (by default one per core, up to `most`), or the workers of a Dask scheduler."""
    if count is None:
        count = max(1, min(loky.cpu_count(), most, DEFAULT_MAX_WORKERS))
    if not 1 <= count <= MAX_WORKERS:
        raise UserError(f"The number of workers must be between 1 and {MAX_WORKERS}, not {count}.")
    if scheduler:
        with _cluster(scheduler) as workers:
            yield workers
    elif count == 1:
        yield Workers()
    else:
        # loky, unlike multiprocessing, neither forks a threaded process nor runs the caller's script again.
        executor = loky.ProcessPoolExecutor(count, initializer=_start_worker, initargs=(os.getpid(), named_modules()))
        try:
            yield Workers(count, executor)
        except BrokenExecutor as error:
            raise UserError(
                "A worker process died, often for lack of memory. Run the command again with fewer --workers."
            ) from error
        finally:
            executor.shutdown(kill_workers=True)


@contextmanager
def threaded(count: int, backlog: int = 0) -> Iterator[Workers]:
    """For tasks that mostly wait, or that release the GIL."""
    executor = ThreadPoolExecutor(count)
    try:
        yield Workers(count, executor, backlog) if count > 1 else Workers()
    finally:
        executor.shutdown(cancel_futures=True)


@contextmanager
def _cluster(address: str) -> Iterator[Workers]:
    try:
        from distributed import Client
    except ImportError:
        raise UserError('--scheduler needs Dask. In the checkout, run: pip install ".[cluster]"') from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(f"No Dask scheduler answers at {address}: {error}") from None
    with client:
        client.wait_for_workers(1, timeout=FIRST_WORKER_SECONDS)
        yield Workers(sum(client.nthreads().values()), client.get_executor(pure=False), CLUSTER_BACKLOG)


def exit_with_parent(parent: int) -> None:
    """Stop writing as soon as the process that started this one is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.05)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _start_worker(parent: int, modules: dict[str, str]) -> None:
    make_findable(modules)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    exit_with_parent(parent)
