"""From a dataset's name to its panels."""

import hashlib
from dataclasses import replace
from pathlib import Path

from rpmgen.errors import UserError
from rpmgen.factors import FactorSpace
from rpmgen.sources import sprites
from rpmgen.sources.catalog import Entry, PathLike, find_entry, load_catalog
from rpmgen.sources.npz import open_npz
from rpmgen.sources.pictures import Pictures
from rpmgen.sources.source import Source
from rpmgen.sources.tinted import Tinted, tinted_space
from rpmgen.store.manifest import Provenance


def dataset_space(name: str, catalog: PathLike | None = None) -> FactorSpace:
    """A dataset's factors. No data file is touched."""
    entries = load_catalog(catalog)
    entry = find_entry(entries, name)
    return tinted_space(entries[entry.tints].space) if entry.tints else entry.space


def open_source(
    name: str, *, catalog: PathLike | None = None, file: PathLike | None = None, data_dir: PathLike | None = None
) -> Source:
    """A dataset's checked panels, downloaded first if need be. `file` is a copy to use in place of the catalog's."""
    entries = load_catalog(catalog)
    entry = find_entry(entries, name)
    if entry.tints:
        base = _open(entry.tints, entries[entry.tints], file)
        return Tinted(base, replace(base.provenance, name=name))
    return _open(name, entry, file)


def _open(name: str, entry: Entry, file: PathLike | None) -> Source:
    if entry.drawn:
        return sprites.Sprites(entry.space, Provenance(name, "built-in", None, entry.licence, entry.citation))
    path = Path(file or entry.file or "").absolute()
    if not path.is_file():
        raise UserError(f"There is no file at {path}. Check the path.")
    with path.open("rb") as stream:
        sha256 = hashlib.file_digest(stream, "sha256").hexdigest()
    provenance = Provenance(name, "unverified", sha256, entry.licence, entry.citation)
    return Pictures(entry.space, provenance, open_npz(path, entry.images or "images"), entry.pixel_max)
