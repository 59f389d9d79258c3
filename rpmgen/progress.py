"""Progress bars, on stderr."""

import sys
from typing import Any

from tqdm import tqdm


def progress(description: str, total: int | None, unit: str, initial: int = 0) -> "tqdm[Any]":
    """A bar that redraws rarely when stderr is a log file."""
    interval = 0.1 if sys.stderr.isatty() else 10
    scaled = total is None or total >= 10_000
    return tqdm(
        desc=description, total=total, unit=unit, initial=initial, unit_scale=scaled, mininterval=interval, miniters=0
    )
