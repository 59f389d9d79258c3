"""A summary of a store, from its manifest alone."""

import os
from typing import Any

import msgspec

from rpmgen.store.reader import Store, as_store


def store_info(store: Store | str | os.PathLike[str]) -> dict[str, Any]:
    """What a store holds and how it was made: its manifest, with arrays' shapes and types in place of checksums."""
    store = as_store(store)
    info = store.manifest.to_attributes()
    del info["manifest_checksum"], info["checksums"]
    info["arrays"] = {name: {"shape": r.shape, "dtype": r.dtype} for name, r in store.manifest.checksums.items()}
    files = store.path.rglob("*") if store.path.is_dir() else [store.path]
    info["bytes"] = sum(path.stat().st_size for path in files if path.is_file())
    return msgspec.to_builtins(info)


def plain(value: object, separator: str = ", ") -> str:
    """A value from a manifest, as a person would write it."""
    if isinstance(value, dict):
        return "; ".join(f"{key} {plain(item)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return separator.join(plain(item, "+") for item in value)
    return str(value)
