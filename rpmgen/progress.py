"""Progress bars, on stderr."""

import sys
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from tqdm import tqdm

Item = TypeVar("Item")


def progress(description: str | None, total: int | None, unit: str, initial: int = 0) -> "tqdm[Any]":
    """A bar that redraws rarely when stderr is a log file. With no description it stays hidden."""
    return tqdm(
        desc=description,
        total=total,
        unit=unit,
        initial=initial,
        unit_scale=total is None or total >= 10_000,
        mininterval=0.1 if sys.stderr.isatty() else 10,
        miniters=0,
        disable=description is None,
    )


def tracked(items: Iterable[Item], description: str, total: int | None, unit: str) -> Iterator[Item]:
    with progress(description, total, unit) as bar:
        for item in items:
            yield item
            bar.update()
