"""Opens a dataset that is one file of arrays, and checks it against its catalog entry."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from rpmgen.csv_table import read_table
from rpmgen.errors import UserError
from rpmgen.factors import FactorSpace
from rpmgen.images import WHITE
from rpmgen.sources.array_source import ArraySource
from rpmgen.sources.catalog import Entry
from rpmgen.sources.downloads.cache import digest, remembered
from rpmgen.sources.downloads.fetching import checked_sha256
from rpmgen.sources.labels import Arrangement, Labels, arrange, array_labels, label_rows, labelled, table_labels
from rpmgen.sources.pixels import PixelFormat
from rpmgen.sources.probe import check_brightness, check_values_differ
from rpmgen.sources.readers.axes import images_first
from rpmgen.sources.readers.formats import array_names, open_array, open_named
from rpmgen.store.hashes import checksum

log = logging.getLogger(__name__)

MAX_ARRAYS_EXAMINED = 64


def open_file(name: str, entry: Entry, path: Path, data_folder: Path) -> ArraySource:
    # A known hash explains a wrong file best. With none, the quick checks go before the slow hash.
    sha256 = checked_sha256(entry, path, data_folder) if entry.sha256 or entry.bytes else None
    source = _arranged(name, entry, path)
    source.provenance = entry.provenance(name, sha256 or checked_sha256(entry, path, data_folder))

    def inspect() -> str:
        if source.provenance.status != "verified":
            source.images.check()
        if entry.pixel_max is None:
            check_brightness(source)
        if source.cells is None:
            check_values_differ(source)
        return "" if entry.labels else _unused_labels(source)

    if warning := remembered(data_folder, digest(source.provenance.sha256, source.space, source.settings), inspect):
        log.warning(warning)
    return source


def _arranged(name: str, entry: Entry, path: Path) -> ArraySource:
    for key in ("pattern", "transparent_as"):
        if getattr(entry, key) is not None:
            raise UserError(f"[{name}] has `{key}`, which is for a folder of images, but {path} is one file.")
    images = open_array(path, entry.images, "images")
    space = entry.space
    if labels := _read_labels(entry, path):
        images = images_first(images, labels.count)
        if images.shape[0] != labels.count:
            raise UserError(
                f"{path} has {images.shape[0]:,} images, but {labels.origin} has {labels.count:,} rows of labels."
            )
        arrangement = arrange(labels, space)
    else:
        images = images_first(images, space.cell_count, space.sizes)
        if images.shape[0] != space.cell_count:
            sizes = " x ".join(f"{factor.name} {factor.size}" for factor in space.factors)
            raise UserError(
                f"{path} has {images.shape[0]:,} images, but the factors of '{name}' ({sizes}) make "
                f"{space.cell_count:,}. The array's shape is {images.shape}. Check that it is the right file, or "
                "describe it in a catalog. Without `labels`, each combination needs exactly one image."
            )
        arrangement = Arrangement(space)
    order = [None if array is None else checksum(array) for array in (arrangement.rows, arrangement.cells)]
    return ArraySource(
        arrangement.space,
        entry.provenance(name, None),
        images,
        PixelFormat(entry.pixel_min, entry.pixel_max or WHITE, entry.size),
        rows=arrangement.rows,
        cells=arrangement.cells,
        shares_pictures=entry.share_pictures,
        settings=digest(entry, order),
    )


def _read_labels(entry: Entry, path: Path) -> Labels | None:
    if entry.labels is None:
        return None
    if entry.labels_in_own_file:
        labels_file = entry.labels_file(path)
        origin = str(labels_file)
        if labels_file.suffix.lower() != ".npy":
            return table_labels(read_table(labels_file, [factor.name for factor in labelled(entry.space)]), origin)
        array = open_array(labels_file, None, "labels")
    elif array_names(path) is None:
        raise UserError(f"{path} holds only one array. Set `labels` to a .csv or .npy file, or leave it out.")
    else:
        origin = f"'{entry.labels}' of {path}"
        array = open_array(path, entry.labels, "labels")
    array.check()
    return array_labels(label_rows(array, origin), entry.space, entry.columns, origin)


def _unused_labels(source: ArraySource) -> str:
    """With no `labels`, images are taken to be in C order. Refuses a file whose own labels say otherwise.

    Returns a warning that names the arrays which may be labels, unless one of them confirms the order.
    """
    path = source.images.path
    doubtful = []
    for name, values in _possible_labels(path, source.space.cell_count):
        found = _as_labels(values, source.space)
        if found and found.rows is None and found.cells is None:
            return ""
        if found:
            raise UserError(
                f"{path} has an array '{name}' that the catalog does not use. It labels the images in another order "
                f'than that of the catalog\'s factors. Add `labels = "{name}"` to the catalog entry.'
            )
        doubtful.append(f"'{name}'")
    if not doubtful:
        return ""
    return (
        f"{path} has a row for each image in {', '.join(doubtful)}, which the catalog does not use. The images are "
        "taken to be in C order over the factors, with the last changing fastest. If they are not, set `labels`."
    )


def _possible_labels(path: Path, count: int) -> Iterator[tuple[str, np.ndarray]]:
    for name in (array_names(path) or [])[:MAX_ARRAYS_EXAMINED]:
        with suppress(UserError):  # What is too large, has the wrong shape or is a pickle, is no labels.
            array = open_named(path, name)
            if count in array.shape and len(values := label_rows(array, name)) == count:
                yield name, values


def _as_labels(values: np.ndarray, space: FactorSpace) -> Arrangement | None:
    try:
        return arrange(array_labels(values, space, {}, "an unused array"), space)
    except UserError:
        return None
