"""Finds a folder's image files, and reads factors from their paths."""

import logging
import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from rpmgen.csv_table import plain
from rpmgen.errors import UserError
from rpmgen.images import FORMATS

log = logging.getLogger(__name__)

TEXT = np.dtypes.StringDType()
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".ppm", ".pgm")
UNREAD_IMAGE_SUFFIXES = (".heic", ".heif", ".avif", ".jxl", ".jp2", ".exr", ".svg", ".dng", ".cr2", ".nef", ".arw")
# What operating systems and file servers leave among the pictures, besides names that start with a dot.
SYSTEM_FOLDERS = ("__MACOSX", "@eaDir")
MAX_SHOWN = 3


def matching_images(folder: Path, pattern: str) -> np.ndarray:
    """The sorted paths, inside `folder`, of the images that `pattern` matches. Any that are left out are named."""
    expression = re.compile(pattern)
    matched: list[str] = []
    unmatched: list[str] = []
    unread = []
    for name in sorted(_files(folder, "", frozenset())):
        if name.lower().endswith(IMAGE_SUFFIXES):
            (matched if expression.search(_composed(name)) else unmatched).append(name)
        elif name.lower().endswith(UNREAD_IMAGE_SUFFIXES):
            unread.append(name)
    if unread:
        log.warning("Left out for their format, which is not one of %s: %s.", ", ".join(FORMATS), _some(unread))
    if not matched and not unmatched:
        raise UserError(f"{folder} holds no images. The formats read are {', '.join(FORMATS)}.")
    if not matched:
        raise UserError(f"The catalog's `pattern` matches none of the paths inside {folder}: {_some(unmatched)}.")
    if unmatched:
        log.warning("Left out because the catalog's `pattern` does not match: %s.", _some(unmatched))
    return np.array(matched, TEXT)


def group_names(pattern: str, factors: list[str]) -> dict[str, str]:
    """The named group of each factor that has one, in the pattern's order."""
    wanted = {plain(factor): factor for factor in factors}
    return {wanted[plain(group)]: group for group in re.compile(pattern).groupindex if plain(group) in wanted}


def pattern_columns(names: np.ndarray, pattern: str, groups: dict[str, str]) -> dict[str, np.ndarray]:
    """For each factor of `groups`, its text in each path."""
    expression = re.compile(pattern)
    columns: dict[str, list[str]] = {factor: [] for factor in groups}
    for name in names:
        match = expression.search(_composed(name))
        for factor, group in groups.items():
            if match is None or not match[group]:
                raise UserError(f"The catalog's `pattern` finds no '{group}' in the path {name}. Correct either one.")
            columns[factor].append(match[group])
    return {factor: np.array(texts, TEXT) for factor, texts in columns.items()}


def locate(folder: Path, text: str, line: int) -> str:
    """A table's name for a file, as the disk has it: Windows writes backslashes, and macOS splits accents off."""
    name = text.replace("\\", "/")
    for spelling in (name, _composed(name), unicodedata.normalize("NFD", name)):
        if (folder / spelling).is_file():
            return spelling
    raise UserError(f"Line {line} of the labels names '{text}', but there is no such file in {folder}.")


def _files(folder: Path, prefix: str, ancestors: frozenset[Path]) -> Iterator[str]:
    """Links to folders are followed, unless they lead back to one of the `ancestors`."""
    real = folder.resolve()
    if real in ancestors:
        return
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith(".") or entry.name in SYSTEM_FOLDERS:
                continue
            if entry.is_dir():
                yield from _files(Path(entry.path), f"{prefix}{entry.name}/", ancestors | {real})
            else:
                yield prefix + entry.name


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def _some(names: list[str]) -> str:
    rest = f" and {len(names) - MAX_SHOWN:,} more" if len(names) > MAX_SHOWN else ""
    return ", ".join(names[:MAX_SHOWN]) + rest
