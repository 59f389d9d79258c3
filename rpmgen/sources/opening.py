"""Opens a dataset's file or folder, and checks it against its catalog entry."""

import logging
from dataclasses import replace
from pathlib import Path

from rpmgen.csv_table import read_table
from rpmgen.errors import UserError
from rpmgen.sources.catalog import Entry
from rpmgen.sources.downloads.cache import digest, remembered
from rpmgen.sources.downloads.fetching import checked_sha256
from rpmgen.sources.formats import array_names, open_array
from rpmgen.sources.labels import Labels, array_labels, index_grid, labelled, table_labels
from rpmgen.sources.pictures import Pictures
from rpmgen.sources.probe import probe
from rpmgen.store.hashes import checksum
from rpmgen.store.manifest import Provenance

log = logging.getLogger(__name__)


def open_pictures(name: str, entry: Entry, path: Path, data_folder: Path) -> Pictures:
    if not path.exists():
        raise UserError(f"There is no file or folder at {path}. A catalog's `file` is relative to the catalog.")
    source = _open_folder(name, entry, path) if path.is_dir() else _open_file(name, entry, path, data_folder)
    order = None if source.rows is None else checksum(source.rows)
    source.settings = digest(entry.images, source.pixel_max, entry.transparent_as, order)

    def inspect() -> str:
        if source.provenance.status != "verified":
            source.images.check()
        return probe(source)

    if warning := remembered(data_folder, digest(source.provenance.sha256, source.space, source.settings), inspect):
        log.warning(warning)
    return source


def _open_file(name: str, entry: Entry, path: Path, data_folder: Path) -> Pictures:
    # A known hash explains a wrong file best. With none, the quick checks go before the slow hash.
    sha256 = checked_sha256(entry, path, data_folder) if entry.sha256 or entry.bytes else None
    images, labels = open_array(path, entry.images, "images"), _read_labels(entry, path)
    space, rows = index_grid(labels, entry.space) if labels else (entry.space, None)
    source = Pictures(space, _provenance(name, entry, sha256), images, entry.pixel_max, rows)
    count = images.shape[0]
    if labels and labels.count != count:
        raise UserError(f"{path} has {count:,} images, but {labels.origin} has {labels.count:,} rows of labels.")
    if count != space.cell_count:
        sizes = " x ".join(f"{factor.name} {factor.size}" for factor in space.factors)
        raise UserError(
            f"{path} has {count:,} images, but the factors of '{name}' ({sizes}) make {space.cell_count:,}. "
            "Check that it is the right file, or describe its own factors in a --catalog."
        )
    return replace(source, provenance=_provenance(name, entry, sha256 or checked_sha256(entry, path, data_folder)))


def _open_folder(name: str, entry: Entry, folder: Path) -> Pictures:
    from rpmgen.sources.folder import open_folder

    if not (entry.labels_in_own_file and entry.images):
        raise UserError(
            f"{folder} is a folder. To read images from it, set `labels` of [{name}] to a CSV of their factors and "
            "`images` to that CSV's column of file names. Otherwise name the file itself."
        )
    path = _labels_file(entry, folder)
    table = read_table(path, [entry.images, *labelled(entry.space)])
    space, rows = index_grid(table_labels(table, str(path)), entry.space)
    order = slice(None) if rows is None else rows
    images, sha256 = open_folder(folder, table.columns[entry.images][order], table.lines[order], entry.transparent_as)
    if entry.sha256 not in (None, sha256):
        raise UserError(f"The images in {folder} have the sha256 {sha256}, not the catalog's {entry.sha256}.")
    pixel_max = entry.pixel_max or (65535 if images.dtype.itemsize == 2 else None)
    return Pictures(space, _provenance(name, entry, sha256), images, pixel_max)


def _provenance(name: str, entry: Entry, sha256: str | None) -> Provenance:
    verified = sha256 and sha256 in (entry.sha256, *entry.other_sha256)
    return Provenance(name, "verified" if verified else "unverified", sha256, entry.licence, entry.citation)


def _read_labels(entry: Entry, path: Path) -> Labels | None:
    if entry.labels is None:
        return None
    if not entry.labels_in_own_file:
        if array_names(path) is None:
            raise UserError(f"{path} holds only one array. Set `labels` to a .csv or .npy file, or leave it out.")
        array, origin = open_array(path, entry.labels, "labels"), f"'{entry.labels}' of {path}"
    elif (own := _labels_file(entry, path)).suffix.lower() == ".npy":
        array, origin = open_array(own, None, "labels"), str(own)
    else:
        return table_labels(read_table(own, labelled(entry.space)), str(own))
    array.check()
    return array_labels(array, entry.space, origin)


def _labels_file(entry: Entry, images: Path) -> Path:
    """Relative to the catalog, or else inside the folder of images."""
    path = Path(entry.labels or "")
    for candidate in (path, images / path.name):
        if candidate.is_file():
            return candidate
    raise UserError(f"There is no labels file at {path}. A catalog's `labels` is relative to the catalog.")
