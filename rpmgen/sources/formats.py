"""Tells a file's format from its first bytes, and opens one of its arrays."""

from pathlib import Path

from rpmgen.errors import UserError, unknown
from rpmgen.sources.arrays import RowArray
from rpmgen.sources.npz import npz_names, open_npy, open_npz

LOOKALIKES = {
    b"version https://git-lfs": "It is a Git LFS pointer: run `git lfs pull`.",
    b"<": "It is a web page: download the file itself.",
    b"\x1f\x8b": "It is gzipped: unpack it first.",
    b"\x80": "It looks like a pickle, which is never loaded: save the arrays with np.savez.",
}


def array_names(path: Path) -> list[str] | None:
    """The arrays in an npz or HDF5 file; None for an npy file, whose one array has no name."""
    start = _start(path)
    if start.startswith(b"\x93NUMPY"):
        return None
    if start.startswith(b"PK"):
        return npz_names(path)
    import h5py

    from rpmgen.sources.hdf5 import hdf5_names

    if h5py.is_hdf5(path):
        return hdf5_names(path)
    hints = [hint for magic, hint in LOOKALIKES.items() if start.lstrip().startswith(magic)]
    advice = hints[0] if hints else "Set `file` to such a file, or to a folder of images." if start else "It is empty."
    raise UserError(f"{path} is not an npz, npy or HDF5 file. {advice}")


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
    if _start(path).startswith(b"PK"):
        return open_npz(path, name)
    from rpmgen.sources.hdf5 import open_hdf5

    return open_hdf5(path, name)


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(64)
