"""Progress bars, on stderr."""

import sys
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from tqdm import tqdm

Item = TypeVar("Item")


def progress(description: str, total: int | None, unit: str, initial: int = 0) -> "tqdm[Any]":
    """A bar that redraws rarely when stderr is a log file."""
    interval = 0.1 if sys.stderr.isatty() else 10
    scaled = total is None or total >= 10_000
    return tqdm(
        desc=description, total=total, unit=unit, initial=initial, unit_scale=scaled, mininterval=interval, miniters=0
    )


def tracked(items: Iterable[Item], description: str, total: int, unit: str) -> Iterator[Item]:
    with progress(description, total, unit) as bar:
        for item in items:
            yield item
            bar.update()
