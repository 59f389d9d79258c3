"""Ctrl-C, or a cluster's SIGTERM, as a request that the loop answers once it has saved."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from daren import ranks


@contextmanager
def stop_request() -> Iterator[threading.Event]:
    """Inside, either signal only sets the event, however often it comes. On leaving, it is a `KeyboardInterrupt`.

    Ranks could not agree on a step in time, so they stop at once and keep their last periodic checkpoint.
    """
    stop = threading.Event()
    previous = {}
    if threading.current_thread() is threading.main_thread() and ranks.count() == 1:
        for number in (signal.SIGINT, signal.SIGTERM):
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                previous[number] = signal.signal(number, lambda *_: stop.set())
    try:
        yield stop
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
    if stop.is_set():
        raise KeyboardInterrupt
