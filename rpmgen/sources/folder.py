"""A folder of image files, whose factors are in a CSV, in their paths, or in both."""

import hashlib
import os
import shutil
import tempfile
import weakref
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from rpmgen.csv_table import read_table
from rpmgen.errors import UserError
from rpmgen.images import Decoder
from rpmgen.sources import paths
from rpmgen.sources.array_source import ArraySource
from rpmgen.sources.catalog import Entry
from rpmgen.sources.downloads.cache import digest
from rpmgen.sources.labels import Arrangement, Labels, arrange, labelled, table_labels
from rpmgen.sources.pixels import PixelFormat
from rpmgen.sources.probe import check_brightness, check_values_differ
from rpmgen.sources.readers.image_files import decode_files
from rpmgen.sources.source import Source
from rpmgen.store.hashes import checksum
from rpmgen.workers import Workers


@dataclass(frozen=True)
class Folder:
    """Labelled image files that are yet to be decoded. `prepared` makes a source of them."""

    name: str
    entry: Entry
    path: Path
    arrangement: Arrangement
    file_names: np.ndarray
    """Each picture's path inside the folder."""

    @property
    def fingerprint(self) -> str:
        """Changes with the catalog entry, the labels, or any file, though it reads none of them."""
        state = hashlib.sha256()
        for name in self.file_names:
            status = os.stat(os.path.join(self.path, name))  # noqa: PTH116, PTH118 (three times as fast as pathlib)
            state.update(f"{name} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}\n".encode())
        cells = self.arrangement.cells
        return digest(self.entry, self.arrangement.space, None if cells is None else checksum(cells), state.digest())

    def prepared(self, scratch: Path, workers: Workers) -> Source:
        entry = self.entry
        decoder = Decoder(entry.size, entry.transparent_as)
        images, file_hashes = decode_files(self.path, self.file_names, decoder, scratch, workers)
        sha256 = hashlib.sha256(file_hashes).hexdigest()
        if entry.sha256 not in (None, sha256):
            raise UserError(f"The images in {self.path} have the sha256 {sha256}, not the catalog's {entry.sha256}.")
        source = ArraySource(
            self.arrangement.space,
            entry.provenance(self.name, sha256),
            images,
            PixelFormat(entry.pixel_min, entry.pixel_max or np.iinfo(images.dtype).max),
            cells=self.arrangement.cells,
            file_names=self.file_names,
            file_digests=np.frombuffer(file_hashes, "<u8").reshape(len(self.file_names), -1)[:, 0].copy(),
            is_photos=self.file_names[0].lower().endswith((".jpg", ".jpeg")),
            shares_pictures=entry.share_pictures,
            settings=digest(entry),
        )
        if entry.pixel_max is None:
            check_brightness(source)
        if source.cells is None:
            check_values_differ(source)
        return source

    def opened(self) -> Source:
        """The source, decoded into a temporary folder that lasts as long as it does."""
        scratch = Path(tempfile.mkdtemp(prefix="rpmgen-"))
        try:
            source = self.prepared(scratch, Workers())
        except BaseException:
            shutil.rmtree(scratch)
            raise
        weakref.finalize(source, shutil.rmtree, scratch, ignore_errors=True)
        return source


def find_folder(name: str, entry: Entry, path: Path) -> Folder:
    factors = [factor.name for factor in labelled(entry.space)]
    groups = paths.group_names(entry.pattern, factors) if entry.pattern else {}
    in_table = [factor for factor in factors if factor not in groups]
    if entry.labels_in_own_file and entry.images:
        file_names, labels = _read_table(entry.labels_file(path), entry.images, in_table, path)
    elif not entry.pattern or entry.labels:
        raise UserError(
            f"{path} is a folder. To read images from it, give [{name}] a `pattern` that finds their factors in their "
            "paths. Or set `labels` to a CSV of their factors, and `images` to that CSV's column of file names."
        )
    elif in_table:
        raise UserError(f"The `pattern` of [{name}] has no group for '{in_table[0]}'. Add one: (?P<{in_table[0]}>...).")
    else:
        file_names = paths.matching_images(path, entry.pattern)
        labels = Labels(f"the paths inside {path}", len(file_names), {}, file_names)
    if entry.pattern:
        labels = replace(labels, columns=paths.pattern_columns(file_names, entry.pattern, groups) | labels.columns)
    arrangement = arrange(labels, entry.space)
    return Folder(
        name, entry, path, arrangement, file_names if arrangement.rows is None else file_names[arrangement.rows]
    )


def _read_table(table_path: Path, files_column: str, factors: list[str], folder: Path) -> tuple[np.ndarray, Labels]:
    table = read_table(table_path, [files_column, *factors])
    rows = zip(table.columns[files_column], table.lines, strict=True)
    file_names = np.array([paths.locate(folder, text, line) for text, line in rows], paths.TEXT)
    return file_names, table_labels(table, str(table_path))
