"""Tells a file's format from its first bytes, and opens one of its arrays."""

from pathlib import Path

from rpmgen.damage import what_it_is
from rpmgen.errors import UserError, unknown
from rpmgen.sources.readers import mat
from rpmgen.sources.readers.arrays import RowArray
from rpmgen.sources.readers.npz import npz_names, open_npy, open_npz

START_BYTES = 64
NPY_MAGIC = b"\x93NUMPY"
ZIP_MAGIC = b"PK"


def array_names(path: Path) -> list[str] | None:
    """The arrays in a file; None for an npy file, whose one array has no name."""
    start = _start(path)
    if start.startswith(NPY_MAGIC):
        return None
    if start.startswith(ZIP_MAGIC):
        return npz_names(path)
    if _is_version5(start):
        return mat.version5_names(path)
    from rpmgen.sources.readers import hdf5  # h5py is slow to import.

    if hdf5.is_hdf5(path):
        return hdf5.hdf5_names(path)
    advice = what_it_is(start) or "Set `file` to such a file, or to a folder of images."
    raise UserError(f"{path} is not an npz, npy, HDF5 or MATLAB file. {advice}")


def open_array(path: Path, name: str | None, key: str) -> RowArray:
    """The array that the catalog's `key` names. A file's only array needs no name."""
    names = array_names(path)
    if names is None:
        return open_npy(path)
    if not names:
        raise UserError(f"{path} holds no arrays. If it is a zip of images, unpack it and set `file` to the folder.")
    if name is None and len(names) > 1:
        raise UserError(f"{path} holds several arrays. Set `{key}` in the catalog to one of: {', '.join(names)}.")
    name = names[0] if name is None else name.lstrip("/")
    if name not in names:
        raise UserError(f"The catalog's `{key}` is not in {path}. {unknown('array', name, names)}")
    return open_named(path, name)


def open_named(path: Path, name: str) -> RowArray:
    """One of the file's `array_names`."""
    start = _start(path)
    if start.startswith(ZIP_MAGIC):
        return open_npz(path, name)
    if _is_version5(start):
        return mat.open_version5(path, name)
    from rpmgen.sources.readers import hdf5

    array = hdf5.open_hdf5(path, name)
    return mat.as_version73(array, name) if start.startswith(mat.HDF5_MAGIC) else array


def _is_version5(start: bytes) -> bool:
    return start.startswith(mat.MAGIC) and not start.startswith(mat.HDF5_MAGIC)


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(START_BYTES)
