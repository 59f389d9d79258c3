"""The program in a job's own process: a crash costs that run alone, and no two runs share torch's generator.

It reads an `Order` from the first line of its input. When that input closes, because the sweep was stopped or killed,
it saves a checkpoint and ends.
"""

import importlib
import logging
import os
import signal
import sys
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from rpmgen.errors import UserError
from rpmgen.plugins import make_findable


@dataclass(frozen=True)
class Order:
    job: dict[str, Any]
    sweep: str
    device: str | None
    threads: int | None
    search_path: list[str]
    """The sweep's `sys.path`."""
    named_modules: dict[str, str]
    """The modules that the user named, each with the folder to look in."""
    allowed_modules: list[str]
    """Those that the job's recipe and stores name, and that the sweep's own process has imported."""


def main() -> None:
    # Ctrl-C reaches every process of a terminal. The sweep passes it on, once.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    pipe = _take_stdin()
    order = msgspec.json.decode(pipe.readline(), type=Order)
    threading.Thread(target=_stop_at_end_of, args=(pipe,), daemon=True).start()
    try:
        _work(order)
    except UserError as error:
        sys.exit(f"\n{error}")
    except KeyboardInterrupt:
        sys.exit("\nStopped.")


def _take_stdin() -> BinaryIO:
    """On Windows, loading a library can hang while a thread waits on the standard input itself."""
    pipe = os.fdopen(os.dup(0), "rb", buffering=0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    return pipe


def _stop_at_end_of(pipe: BinaryIO) -> None:
    pipe.read()
    signal.raise_signal(signal.SIGTERM)


def _work(order: Order) -> None:
    # Importing torch takes seconds, so it waits until a stop can be heard.
    from daren.sweep.job import Job, do

    sys.path += [folder for folder in order.search_path if folder not in sys.path]
    make_findable(order.named_modules)
    for module in order.allowed_modules:
        importlib.import_module(module)
    do(Job.from_json(order.job), Path(order.sweep), order.device)


if __name__ == "__main__":
    main()
