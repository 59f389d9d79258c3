"""The npz files of a folder, a zip or a tar archive, one at a time and without extracting any."""

import gzip
import hashlib
import os
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from posixpath import basename
from typing import IO, Any, NoReturn

from rpmgen.errors import UserError
from rpmgen.importers import tar

MAX_FILE_BYTES = 16 * 2**20
MAX_SIDE_FILE_BYTES = 2**20
"""For the file beside an npz. The largest RAVEN puzzle's XML takes about a tenth of it."""

ZIP_SIGNATURES = (b"PK\3\4", b"PK\5\6")
ZIP_INDEX_ENTRY = b"PK\1\2"
GZIP_SIGNATURE = b"\x1f\x8b"


@dataclass(frozen=True)
class PuzzleFile:
    """An npz file and any file beside it: their bytes, or else the paths from which a worker can read them."""

    name: str
    content: bytes | Path
    side_content: bytes | Path | None = None


class Container:
    """`side_suffix` is that of the files to bring along with the npz files of the same names."""

    def __init__(self, path: Path, side_suffix: str | None = None) -> None:
        if not path.exists():
            raise UserError(f"There is nothing at {path}. `rpmgen list` says how to get the files.")
        self.path = path.absolute()
        self.side_suffix = side_suffix
        self.sha256: str | None = None
        """Of an archive, once all of it is read."""

    def files(self) -> Iterator[PuzzleFile]:
        if self.path.is_dir():
            return self._folder_files()
        with self.path.open("rb") as file:
            is_zip = file.read(len(ZIP_SIGNATURES[0])) in ZIP_SIGNATURES
        return self._zip_files() if is_zip else self._tar_files()

    def _folder_files(self) -> Iterator[PuzzleFile]:
        def refuse(error: OSError) -> NoReturn:
            raise error

        # Names start with the folder's own, which may be that of a RAVEN layout.
        root = Path(os.path.normpath(self.path))
        names: list[str] = []
        for folder, _, files in os.walk(root, onerror=refuse, followlinks=True):
            prefix = Path(folder).relative_to(root.parent).as_posix()
            names.extend(f"{prefix}/{file}" for file in files)
        for name in _in_number_order(names):
            path = root.parent / name
            side = path.with_suffix(self.side_suffix) if self.side_suffix else None
            yield PuzzleFile(name, path, side if side and side.exists() else None)

    def _zip_files(self) -> Iterator[PuzzleFile]:
        place = "in its index"
        try:
            with zipfile.ZipFile(self.path) as archive:
                _check_index(archive)
                for name in _in_number_order(archive.namelist()):
                    place = f"at {name}"
                    with archive.open(name) as file:
                        content = read_limited(file, f"{name} in {self.path}", MAX_FILE_BYTES)
                    yield PuzzleFile(name, content, self._side_content(archive, name))
        except (UserError, MemoryError):
            raise
        except Exception as error:  # Each compression method fails in its own way on bad bytes.
            raise self._damaged(place, error) from None
        with self.path.open("rb") as whole:
            self.sha256 = hashlib.file_digest(whole, "sha256").hexdigest()

    def _side_content(self, archive: zipfile.ZipFile, npz_name: str) -> bytes | None:
        if not self.side_suffix:
            return None
        try:
            entry = archive.getinfo(npz_name.removesuffix(".npz") + self.side_suffix)
        except KeyError:
            return None
        with archive.open(entry) as file:
            return read_limited(file, f"{entry.filename} in {self.path}", MAX_SIDE_FILE_BYTES)

    def _tar_files(self) -> Iterator[PuzzleFile]:
        # A tar may hold a side file far from its npz, so a first pass sets them all aside.
        with (
            tempfile.TemporaryFile() as spool,
            zipfile.ZipFile(spool, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as side_files,
        ):
            if self.side_suffix:
                for name, content in self._read_tar(self.side_suffix, MAX_SIDE_FILE_BYTES):
                    side_files.writestr(name, content)
            for name, content in self._read_tar(".npz", MAX_FILE_BYTES):
                yield PuzzleFile(name, content, self._side_content(side_files, name))

    def _read_tar(self, suffix: str, max_bytes: int) -> Iterator[tuple[str, bytes]]:
        place = "at its start, or is not a tar.gz, a tar or a zip"
        with self.path.open("rb") as file:
            is_compressed = file.peek().startswith(GZIP_SIGNATURE)
            hashed: Any = _HashingReader(file)
            # tarfile's own decompression never checks the gzip checksum.
            stream: Any = gzip.GzipFile(fileobj=hashed, mode="rb") if is_compressed else hashed
            try:
                for name, data in tar.members(stream, lambda name: _has_suffix(name, suffix)):
                    place = f"at {name}"
                    if data:
                        yield name, read_limited(data, f"{name} in {self.path}", max_bytes)
                    place = f"after {name}"
            except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, ValueError, RecursionError) as error:
                raise self._damaged(place, error) from None
        self.sha256 = hashed.digest.hexdigest()

    def _damaged(self, place: str, error: Exception) -> UserError:
        return UserError(f"{self.path} is damaged {place}: {error}. Fetch it again, then run the same command.")


def read_limited(file: IO[bytes] | tar.MemberData, name: object, max_bytes: int) -> bytes:
    content = b""
    while block := file.read(tar.READ_BYTES):
        content += block
        if len(content) > max_bytes:
            raise UserError(f"{name} is over {max_bytes // 2**20} MiB, too large for one puzzle. Remove it.")
    return content


class _HashingReader:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.digest = hashlib.sha256()

    def read(self, size: int) -> bytes:
        block = self._file.read(size)
        self.digest.update(block)
        return block


def _check_index(archive: zipfile.ZipFile) -> None:
    """A zip's index has no checksum, and damage to it can hide a file behind another name or inside another entry."""
    for entry in archive.infolist():
        if ZIP_INDEX_ENTRY in entry.extra + entry.comment:
            raise zipfile.BadZipFile(f"the entry of {entry.filename} runs into the next")
        if not _has_suffix(entry.filename, ".npz"):
            archive.open(entry).close()  # Compares the name with the copy beside the data.


def _has_suffix(name: str, suffix: str) -> bool:
    # macOS adds a "._" file of its own beside each one that it archives.
    return name.endswith(suffix) and not basename(name).startswith("._")


def _in_number_order(names: Iterable[str]) -> list[str]:
    """The npz files by their unpadded numbers and then by folder, which interleaves RAVEN's layouts."""
    # Three stable sorts, since a tuple for each of PGM's 1.4 million names would take far more memory.
    ordered = sorted(name for name in names if _has_suffix(name, ".npz"))
    ordered.sort(key=basename)
    ordered.sort(key=lambda name: len(basename(name)))
    return ordered
