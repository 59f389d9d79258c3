"""Datasets by name: list them, download one, open one."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

from rpmgen.errors import UserError
from rpmgen.factors import FactorSpace
from rpmgen.family import drawn_families
from rpmgen.sources import sprites
from rpmgen.sources.catalog import Entry, PathLike, find_entry, load_catalog
from rpmgen.sources.downloads.cache import data_folder
from rpmgen.sources.downloads.fetching import checked_sha256, download_path, fetch
from rpmgen.sources.opening import open_pictures
from rpmgen.sources.source import Source
from rpmgen.sources.tinted import Tinted, tinted_space
from rpmgen.store.manifest import Provenance

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DatasetInfo:
    name: str
    description: str
    licence: str
    citation: str
    status: str
    """`drawn locally`, `on disk`, `not downloaded` or `missing`."""
    factors: dict[str, int]
    images: int | None = None
    """The size of its grid."""
    bytes: int | None = None
    path: str | None = None


def list_datasets(catalog: PathLike | None = None, data_dir: PathLike | None = None) -> list[DatasetInfo]:
    """Every dataset that `build` takes. No data file is read."""
    entries, folder, listed = load_catalog(catalog), data_folder(data_dir), []
    for name, entry in entries.items():
        base, space = entries[entry.tints or name], _space(entries, name)
        path = download_path(base, folder) if base.urls else Path(base.file) if base.file else None
        absent = "drawn locally" if base.drawn else "not downloaded" if base.urls else "missing"
        listed.append(
            DatasetInfo(
                name,
                entry.description,
                entry.licence or base.licence,
                entry.citation or base.citation,
                status="on disk" if path and path.exists() else absent,
                factors=dict(zip(space.names, space.sizes, strict=True)),
                images=space.grid.cell_count,
                bytes=path.stat().st_size if path and path.is_file() else base.bytes,
                path=str(path) if path else None,
            )
        )
    for name, family in drawn_families().items():
        listed.append(DatasetInfo(name, family.description, family.licence, family.citation, "drawn locally", {}))
    return listed


def dataset_space(name: str, catalog: PathLike | None = None) -> FactorSpace:
    """A dataset's factors. No data file is touched, so value names that only its labels hold are absent."""
    return _space(load_catalog(catalog), name)


def download(name: str, *, catalog: PathLike | None = None, data_dir: PathLike | None = None) -> Path:
    """The path of a dataset's checked file, which is fetched unless it is already there."""
    entries, folder = load_catalog(catalog), data_folder(data_dir)
    entry = None if name in drawn_families() else entries[find_entry(entries, name).tints or name]
    if entry is None or not entry.urls:
        reason = "is drawn locally" if entry is None or entry.drawn else "has no `urls` in its catalog"
        raise UserError(f"'{name}' {reason}, so there is nothing to download. Go straight to `rpmgen build {name}`.")
    path = fetch(name, entry, folder)
    sha256 = checked_sha256(entry, path, folder)
    log.info("sha256 %s (%s)", sha256, "verified" if entry.sha256 else "unverified: no hash is known for this file")
    return path


def open_source(
    name: str, *, catalog: PathLike | None = None, file: PathLike | None = None, data_dir: PathLike | None = None
) -> Source:
    """A dataset's checked panels, downloaded first if need be. `file` is a copy to use in place of the catalog's."""
    entries = load_catalog(catalog)
    entry = find_entry(entries, name)
    if not entry.tints:
        return _open(name, entry, file, data_folder(data_dir))
    base = _open(entry.tints, entries[entry.tints], file, data_folder(data_dir))
    licence, citation = entry.licence or base.provenance.licence, entry.citation or base.provenance.citation
    return Tinted(base, replace(base.provenance, name=name, licence=licence, citation=citation))


def _space(entries: dict[str, Entry], name: str) -> FactorSpace:
    entry = find_entry(entries, name)
    return tinted_space(entries[entry.tints].space) if entry.tints else entry.space


def _open(name: str, entry: Entry, file: PathLike | None, folder: Path) -> Source:
    if entry.drawn:
        if file:
            raise UserError(f"'{name}' is drawn locally and reads no file. Leave out --file, or build `dsprites`.")
        if entry.space.sizes != sprites.SIZES:
            raise UserError(f"'{name}' is `drawn`, so its factors must have the sizes of `sprites`: {sprites.SIZES}.")
        return sprites.Sprites(entry.space, Provenance(name, "built-in", None, entry.licence, entry.citation))
    if not (file or entry.file or entry.urls):
        raise UserError(f"The catalog gives neither `file` nor `urls` for '{name}'. Add one, or pass --file.")
    local = file or entry.file
    path = Path(local).expanduser().absolute() if local else fetch(name, entry, folder)
    return open_pictures(name, entry, path, folder)
