"""Progress bars, on stderr."""

import sys
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from tqdm import tqdm

Item = TypeVar("Item")

# Between redraws.
TERMINAL_SECONDS = 0.1
LOG_FILE_SECONDS = 10
# From this total, counts are shown as 12.3k.
MIN_SCALED_TOTAL = 10_000


def progress(description: str | None, total: int | None, unit: str, initial: int = 0) -> "tqdm[Any]":
    """A bar that redraws rarely when stderr is a log file. With no description it stays hidden."""
    return tqdm(
        desc=description,
        total=total,
        unit=unit,
        initial=initial,
        unit_scale=total is None or total >= MIN_SCALED_TOTAL,
        mininterval=TERMINAL_SECONDS if sys.stderr.isatty() else LOG_FILE_SECONDS,
        miniters=0,
        disable=description is None,
    )


def tracked(items: Iterable[Item], description: str, total: int | None, unit: str) -> Iterator[Item]:
    with progress(description, total, unit) as bar:
        for item in items:
            yield item
            bar.update()
