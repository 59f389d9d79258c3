"""A store as one zip, which every command and plain zarr open in place."""

import os
import zipfile
from pathlib import Path

from rpmgen.errors import UserError
from rpmgen.files import replacing
from rpmgen.progress import tracked
from rpmgen.store.reader import Store, as_store, shard_key


def pack_store(store: Store | str | os.PathLike[str], out: str | os.PathLike[str], *, overwrite: bool = False) -> Store:
    """Checks every shard first, so that damage is not passed on. The same store always gives the same bytes."""
    store, out = as_store(store), Path(out)
    if not store.path.is_dir():
        raise UserError(f"{store.path} is already packed.")
    if out.suffix != ".zip":
        raise UserError(f"--out must end with .zip, and {out} does not.")
    if out.exists() and not overwrite:
        raise UserError(f"{out} already exists. Choose another --out, or pass --overwrite to replace it.")
    shards = [(name, index) for name, record in store.manifest.checksums.items() for index in range(len(record.shards))]
    members = [path.relative_to(store.path).as_posix() for path in sorted(store.path.rglob("zarr.json"))]
    # Shards are compressed already, and stored members can be read without unpacking.
    with replacing(out) as temporary, zipfile.ZipFile(temporary, "w", zipfile.ZIP_STORED) as archive:
        for member in members:
            archive.writestr(zipfile.ZipInfo(member), (store.path / member).read_bytes())
        for array, index in tracked(shards, "Packing", len(shards), " shards"):
            member = shard_key(array, index, store.shard(array, index).ndim)
            archive.writestr(zipfile.ZipInfo(member), (store.path / member).read_bytes())
    return Store(out)
