"""Saving figures. Each file is signed, so that only an earlier figure is ever replaced."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from PIL import Image

from daren.figures.canvas import STYLE
from rpmgen.destination import SIGNATURE, FileDestination, is_signed
from rpmgen.errors import unknown

FORMATS = ("png", "pdf", "svg")
FRAME_MILLISECONDS = 90


@dataclass(frozen=True)
class Drawing:
    """A figure that is not yet drawn."""

    draw: Callable[[], Figure]

    def suffix(self, file_format: str) -> str:
        return file_format

    def save(self, file: Path) -> None:
        with matplotlib.rc_context(STYLE):
            self.draw().savefig(file, metadata={"Creator": SIGNATURE})


@dataclass(frozen=True)
class Animation:
    draw: Callable[[], list[Image.Image]]

    def suffix(self, file_format: str) -> str:
        return "gif"

    def save(self, file: Path) -> None:
        first, *others = self.draw()
        first.save(file, save_all=True, append_images=others, duration=FRAME_MILLISECONDS, loop=0, comment=SIGNATURE)


Drawings = dict[str, Drawing | Animation]
"""By the file's name, with no suffix."""


def require_format(file_format: str) -> None:
    if file_format not in FORMATS:
        raise unknown("figure format", file_format, FORMATS)


def destination(file: Path, in_own_folder: bool = False) -> FileDestination:
    """In the `figures` folder of a run or a sweep, the unsigned figures of earlier releases are ours too."""
    return FileDestination(file, "a figure", _is_figure if in_own_folder else is_signed)


def _is_figure(file: Path) -> bool:
    content = file.read_bytes()
    return b"Matplotlib" in content or content.startswith(b"GIF")
