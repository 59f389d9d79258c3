"""A store as one zip, which every command and plain zarr open in place."""

import os
import zipfile
from pathlib import Path

from rpmgen.destination import FileDestination
from rpmgen.errors import UserError
from rpmgen.progress import tracked
from rpmgen.store.reader import METADATA, Store, as_store, files_of_store, shard_key


def pack_store(store: Store | str | os.PathLike[str], out: str | os.PathLike[str], *, overwrite: bool = False) -> Store:
    """Write a store as the zip `out`, and open that. The same store always gives the same bytes.

    Every shard is checked, so that damage is not passed on. Other files in the store's folder are left out.

    Args:
        overwrite: Replace a packed store at `out`. Any other file is never replaced.
    """
    store = as_store(store)
    if not store.path.is_dir():
        raise UserError(f"{store.path} is already packed.")
    if Path(out).suffix != ".zip":
        raise UserError(f"`out=` must end with .zip, and {out} does not.")
    destination = FileDestination(out, "a packed store", _is_packed_store, overwrite=overwrite)
    metadata = sorted(Path(name) for name in files_of_store(store.path) or () if name.endswith(METADATA))
    shards = store.shard_list(store.manifest.checksums)
    # Shards are compressed already, and stored members can be read without unpacking.
    with destination.writing() as temporary, zipfile.ZipFile(temporary, "w", zipfile.ZIP_STORED) as archive:
        for file in metadata:
            archive.writestr(zipfile.ZipInfo(file.as_posix()), (store.path / file).read_bytes())
        for array, index in tracked(shards, "Packing", len(shards), " shards"):
            member = shard_key(array, index, store.shard(array, index).ndim)
            archive.writestr(zipfile.ZipInfo(member), (store.path / member).read_bytes())
    return Store(out)


def _is_packed_store(file: Path) -> bool:
    with zipfile.ZipFile(file) as archive:
        return set(archive.namelist()) == files_of_store(file)
