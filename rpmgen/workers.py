"""Runs tasks in this process, in local processes or on a Dask cluster, behind one ordered `map`."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import TypeVar

import loky

from rpmgen.errors import UserError, require_between
from rpmgen.plugins import make_findable, named_modules

Task = TypeVar("Task")
Result = TypeVar("Result")

# More local workers than this mostly wait for the disk, and each holds shards in memory.
DEFAULT_MAX_WORKERS = 8
MAX_WORKERS = 1024
CLUSTER_BACKLOG = 256
CONNECT_SECONDS = 10
FIRST_WORKER_SECONDS = 3600
SAFE_PATH = "PYTHONSAFEPATH"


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
    require_between("workers", count, 1, MAX_WORKERS)
    if scheduler:
        with _cluster(scheduler) as workers:
            yield workers
    elif count == 1:
        yield Workers()
    else:
        with _processes(count) as workers:
            yield workers


@contextmanager
def _processes(count: int) -> Iterator[Workers]:
    """loky, unlike multiprocessing, neither forks a threaded process nor runs the caller's script again."""
    # Nothing is ever sent down this pipe. It closes when this process ends, however that happens.
    watched_end, held_end = multiprocessing.Pipe(duplex=False)
    with watched_end, held_end, _current_folder_hidden():
        executor = loky.ProcessPoolExecutor(count, initializer=_start_worker, initargs=(watched_end, named_modules()))
        try:
            yield Workers(count, executor)
        except BrokenExecutor as error:
            raise UserError(
                "A worker process died, often for lack of memory. Run the command again with fewer `workers=`."
            ) from error
        finally:
            executor.shutdown(kill_workers=True)


@contextmanager
def _current_folder_hidden() -> Iterator[None]:
    """A new interpreter would look in the current folder first, and run any `random.py` that lies there."""
    was_set = SAFE_PATH in os.environ
    os.environ.setdefault(SAFE_PATH, "1")
    try:
        yield
    finally:
        if not was_set:
            os.environ.pop(SAFE_PATH, None)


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
        raise UserError('`scheduler=` needs Dask. In the checkout, run: pip install ".[cluster]"') from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(f"No Dask scheduler answers at {address}: {error}") from None
    with client:
        client.wait_for_workers(1, timeout=FIRST_WORKER_SECONDS)
        yield Workers(sum(client.nthreads().values()), client.get_executor(pure=False), CLUSTER_BACKLOG)


def _start_worker(from_parent: Connection, modules: dict[str, str]) -> None:
    make_findable(modules)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_when_closed, args=(from_parent,), daemon=True).start()


def _exit_when_closed(from_parent: Connection) -> None:
    """Stop writing as soon as the process that started this one is killed."""
    with suppress(EOFError, OSError):
        from_parent.recv_bytes()
    os._exit(1)
