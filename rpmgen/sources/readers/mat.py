"""MATLAB's files. Version 7.3 is HDF5 with every array's axes reversed; SciPy reads the earlier ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rpmgen.damage import reading
from rpmgen.errors import UserError, unknown
from rpmgen.sources.readers.arrays import LoadedArray, RowArray

MAGIC = b"MATLAB"
HDF5_MAGIC = b"MATLAB 7.3"
INTEGER_CLASSES = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
NUMERIC_CLASSES = {"double": "float64", "single": "float32", "logical": "bool"} | {c: c for c in INTEGER_CLASSES}


@dataclass(frozen=True)
class MatArray(LoadedArray):
    """An array with its axes as MATLAB shows them."""

    name: str


@dataclass(frozen=True)
class _Version5(MatArray):
    def load(self) -> np.ndarray:
        from scipy.io import loadmat

        with self.path.open("rb") as file, reading(self.path):
            return loadmat(file, variable_names=[self.name])[self.name].astype(self.dtype, copy=False)


@dataclass(frozen=True)
class _Version73(MatArray):
    stored: RowArray

    def load(self) -> np.ndarray:
        return np.concatenate(list(self.stored.read(np.arange(self.stored.shape[0])))).T

    def rows_along(self, axes: tuple[int, ...]) -> RowArray:
        if axes == (len(self.shape) - 1,):
            return _LastAxisRows(self.path, (self.shape[-1], *self.shape[:-1]), self.dtype, self.stored)
        return super().rows_along(axes)


@dataclass(frozen=True)
class _LastAxisRows(RowArray):
    """MATLAB's last axis is HDF5's first, so these rows need not be loaded all at once."""

    stored: RowArray

    @property
    def held_bytes(self) -> int:
        return self.stored.held_bytes

    def read(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        return (np.moveaxis(piece.T, -1, 0) for piece in self.stored.read(rows))


def version5_names(path: Path) -> list[str]:
    return list(_variables(path))


def open_version5(path: Path, name: str) -> RowArray:
    shape, kind = _variables(path)[name]
    if kind not in NUMERIC_CLASSES:
        raise UserError(f"'{name}' in {path} is no numeric array. {unknown('MATLAB class', kind, NUMERIC_CLASSES)}")
    return _Version5(path, shape, np.dtype(NUMERIC_CLASSES[kind]), name)


def as_version73(stored: RowArray, name: str) -> RowArray:
    """MATLAB's view of an array that was opened as HDF5."""
    return _Version73(stored.path, stored.shape[::-1], stored.dtype, name, stored)


def _variables(path: Path) -> dict[str, tuple[tuple[int, ...], str]]:
    """The shape and the MATLAB class of each."""
    from scipy.io import whosmat

    with path.open("rb") as file, reading(path):
        return {name: (shape, kind) for name, shape, kind in whosmat(file)}
