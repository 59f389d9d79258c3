"""Reads the file that `daren score` takes."""

import math
import zlib
from pathlib import Path
from tokenize import TokenError
from typing import cast
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.lib.npyio import NpzFile

from rpmgen.errors import UserError
from rpmgen.npy import read_header

HOW_TO_WRITE = 'Write it with np.savez("codes.npz", codes=codes, factors=factors), from plain numeric arrays.'


def read_codes(path: str | Path) -> tuple[np.ndarray, np.ndarray]:
    """The arrays `codes` and `factors` of an npz file. Other members are never read, and nothing is unpickled."""
    with Path(path).open("rb") as file:
        try:
            archive = NpzFile(file, allow_pickle=False)
        except BadZipFile:
            raise UserError(f"{path} is not a whole npz file. {HOW_TO_WRITE}") from None
        with archive:
            return _member(archive, "codes", path), _member(archive, "factors", path)


def _member(archive: NpzFile, name: str, path: str | Path) -> np.ndarray:
    if name not in archive:
        raise UserError(f"{path} has no array '{name}'; it holds: {', '.join(archive) or 'nothing'}. {HOW_TO_WRITE}")
    try:
        _require_held(cast(ZipFile, archive.zip), name, path)
        return archive[name]
    except (ValueError, EOFError, BadZipFile, TokenError, zlib.error):
        raise UserError(
            f"The array '{name}' in {path} is damaged or holds pickled objects, which are never loaded. {HOW_TO_WRITE}"
        ) from None


def _require_held(archive: ZipFile, name: str, path: str | Path) -> None:
    """NumPy would make room for whatever the header declares."""
    member = next(info for info in archive.infolist() if info.filename.removesuffix(".npy") == name)
    with archive.open(member) as stream:
        shape, _, dtype = read_header(stream)
    if not dtype.hasobject and math.prod(shape) * dtype.itemsize > member.file_size:
        raise UserError(f"'{name}' in {path} declares the shape {shape}, more than the file holds. {HOW_TO_WRITE}")
