"""Datasets by name: list them, download one, open one."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

from rpmgen.errors import UserError
from rpmgen.factors import FactorSpace
from rpmgen.family import drawn_families
from rpmgen.sources.array_file import open_file
from rpmgen.sources.catalog import Entry, PathLike, find_entry, load_catalog
from rpmgen.sources.downloads.cache import data_folder
from rpmgen.sources.downloads.fetching import checked_sha256, download_path, fetch
from rpmgen.sources.folder import Folder, find_folder
from rpmgen.sources.source import Source
from rpmgen.sources.synthetic import sprites
from rpmgen.sources.synthetic.tinted import Tinted, tinted_space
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
    """The number of combinations of its factors' values. A full grid has one image for each."""
    bytes: int | None = None
    path: str | None = None


def list_datasets(catalog: PathLike | None = None, data_dir: PathLike | None = None) -> list[DatasetInfo]:
    """Every dataset that `build` takes. No data file is read."""
    entries = load_catalog(catalog)
    listed = [_describe(entries, name, data_folder(data_dir)) for name in entries]
    for name, family in drawn_families().items():
        listed.append(DatasetInfo(name, family.description, family.licence, family.citation, "drawn locally", {}))
    return listed


def dataset_space(name: str, catalog: PathLike | None = None) -> FactorSpace:
    """A dataset's factors. No data file is touched, so value names that only its labels hold are absent."""
    return _space(load_catalog(catalog), name)


def download(name: str, *, catalog: PathLike | None = None, data_dir: PathLike | None = None) -> Path:
    """The path of a dataset's checked file, which is fetched unless it is already there."""
    entries = load_catalog(catalog)
    entry = None if name in drawn_families() else entries[find_entry(entries, name).tints or name]
    if entry is None or not entry.urls:
        reason = "is drawn locally" if entry is None or entry.drawn else "has no `urls` in its catalog"
        raise UserError(f"'{name}' {reason}, so there is nothing to download. Go straight to `rpmgen build {name}`.")
    folder = data_folder(data_dir)
    path = fetch(name, entry, folder)
    sha256 = checked_sha256(entry, path, folder)
    log.info("sha256 %s (%s)", sha256, "verified" if entry.sha256 else "unverified: no hash is known for this file")
    return path


def open_source(
    name: str, *, catalog: PathLike | None = None, file: PathLike | None = None, data_dir: PathLike | None = None
) -> Source:
    """A dataset's checked panels, downloaded first if need be. `file` is a copy to use in place of the catalog's."""
    return _opened(find_source(name, catalog=catalog, file=file, data_dir=data_dir))


def find_source(
    name: str, *, catalog: PathLike | None = None, file: PathLike | None = None, data_dir: PathLike | None = None
) -> Source | Folder:
    """As `open_source`, but it leaves a folder's images for a build's workers to decode."""
    entries = load_catalog(catalog)
    entry = find_entry(entries, name)
    if not entry.tints:
        return _find(name, entry, file, data_folder(data_dir))
    base = _opened(_find(entry.tints, entries[entry.tints], file, data_folder(data_dir)))
    licence = entry.licence or base.provenance.licence
    citation = entry.citation or base.provenance.citation
    return Tinted(base, replace(base.provenance, name=name, licence=licence, citation=citation))


def _opened(found: Source | Folder) -> Source:
    return found.opened() if isinstance(found, Folder) else found


def _space(entries: dict[str, Entry], name: str) -> FactorSpace:
    entry = find_entry(entries, name)
    return tinted_space(entries[entry.tints].space) if entry.tints else entry.space


def _describe(entries: dict[str, Entry], name: str, folder: Path) -> DatasetInfo:
    entry = entries[name]
    base = entries[entry.tints or name]
    if base.urls:
        path = download_path(base, folder)
        status = "on disk" if path.exists() else "not downloaded"
    elif base.file:
        path = Path(base.file)
        status = "on disk" if path.exists() else "missing"
    else:
        path = None
        status = "drawn locally" if base.drawn else "missing"
    space = _space(entries, name)
    return DatasetInfo(
        name,
        entry.description,
        entry.licence or base.licence,
        entry.citation or base.citation,
        status,
        factors=dict(zip(space.names, space.sizes, strict=True)),
        images=space.grid.cell_count,
        bytes=path.stat().st_size if path and path.is_file() else base.bytes,
        path=str(path) if path else None,
    )


def _find(name: str, entry: Entry, file: PathLike | None, folder: Path) -> Source | Folder:
    if entry.drawn:
        if file:
            raise UserError(f"'{name}' is drawn locally and reads no file. Leave out `file=`, or build `dsprites`.")
        if entry.space.sizes != sprites.SIZES:
            raise UserError(f"'{name}' is `drawn`, so its factors must have the sizes of `sprites`: {sprites.SIZES}.")
        return sprites.Sprites(entry.space, Provenance(name, "built-in", None, entry.licence, entry.citation))
    local = file or entry.file
    if not (local or entry.urls):
        raise UserError(f"The catalog gives neither `file` nor `urls` for '{name}'. Add one, or pass `file=`.")
    path = Path(local).expanduser().absolute() if local else fetch(name, entry, folder)
    if not path.exists():
        raise UserError(f"There is no file or folder at {path}. A catalog's `file` is relative to the catalog.")
    return find_folder(name, entry, path) if path.is_dir() else open_file(name, entry, path, folder)
