"""The npz files of a folder, a zip or a tar archive, one at a time and without extracting any."""

import gzip
import hashlib
import os
import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from posixpath import basename
from typing import IO, Any, NoReturn

from rpmgen.errors import UserError

MAX_FILE_BYTES = 16 * 2**20
READ_BYTES = 2**20


class Container:
    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise UserError(f"There is nothing at {path}. `rpmgen list` says how to get the files.")
        self.path = path.absolute()
        self.sha256: str | None = None
        """Of an archive, once all of it is read."""

    def files(self) -> Iterator[tuple[str, bytes | Path]]:
        """Each file's name, and its content or else the path from which a worker can read it."""
        if self.path.is_dir():
            return self._folder_files()
        with self.path.open("rb") as file:
            magic = file.read(4)
        return self._zip_files() if magic in (b"PK\3\4", b"PK\5\6") else self._tar_files(magic[:2] == b"\x1f\x8b")

    def _folder_files(self) -> Iterator[tuple[str, Path]]:
        def refuse(error: OSError) -> NoReturn:
            raise error

        # Names start with the folder's own, which may be that of a RAVEN layout.
        root = Path(os.path.normpath(self.path))
        names: list[str] = []
        for folder, _, files in os.walk(root, onerror=refuse, followlinks=True):
            prefix = Path(folder).relative_to(root.parent).as_posix()
            names.extend(f"{prefix}/{file}" for file in files)
        return ((name, root.parent / name) for name in _in_number_order(names))

    def _zip_files(self) -> Iterator[tuple[str, bytes]]:
        place = "in its index"
        try:
            with zipfile.ZipFile(self.path) as archive:
                _check_index(archive)
                for name in _in_number_order(archive.namelist()):
                    place = f"at {name}"
                    with archive.open(name) as file:
                        yield name, read_limited(file, f"{name} in {self.path}")
        except (UserError, MemoryError):
            raise
        except Exception as error:  # Each compression method fails in its own way on bad bytes.
            raise self._damaged(place, error) from None
        with self.path.open("rb") as whole:
            self.sha256 = hashlib.file_digest(whole, "sha256").hexdigest()

    def _tar_files(self, compressed: bool) -> Iterator[tuple[str, bytes]]:
        place = "at its start, or is not a tar.gz, a tar or a zip"
        with self.path.open("rb") as file:
            hashed: Any = _HashingReader(file)
            # tarfile's own decompression never checks the gzip checksum.
            stream = gzip.GzipFile(fileobj=hashed, mode="rb") if compressed else hashed
            try:
                archive: Any
                with tarfile.open(fileobj=stream, mode="r|", tarinfo=_BoundedHeader) as archive:
                    while entry := archive.next():
                        archive.members.clear()  # It would otherwise keep every header.
                        place = f"at {entry.name}"
                        if _is_npz(entry.name) and not entry.isdir():
                            if not entry.isfile():
                                raise tarfile.ReadError("it is a link or a device, not a file")
                            yield entry.name, read_limited(archive.extractfile(entry), f"{entry.name} in {self.path}")
                        place = f"after {entry.name}"
                    _check_ending(archive.fileobj)
            except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, ValueError, RecursionError) as error:
                raise self._damaged(place, error) from None
        self.sha256 = hashed.digest.hexdigest()

    def _damaged(self, place: str, error: Exception) -> UserError:
        return UserError(f"{self.path} is damaged {place}: {error}. Fetch it again, then run the same command.")


def read_limited(file: IO[bytes], name: object) -> bytes:
    content = b""
    while block := file.read(READ_BYTES):
        content += block
        if len(content) > MAX_FILE_BYTES:
            raise UserError(f"{name} is over {MAX_FILE_BYTES // 2**20} MiB, too large for one puzzle. Remove it.")
    return content


class _HashingReader:
    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.digest = file, hashlib.sha256()

    def read(self, size: int) -> bytes:
        block = self._file.read(size)
        self.digest.update(block)
        return block


class _BoundedHeader(tarfile.TarInfo):
    """tarfile loads a long name or an extended header whole, whatever size it declares."""

    def _proc_member(self, archive: tarfile.TarFile) -> tarfile.TarInfo:
        if self.size < 0 or (self.size > READ_BYTES and not self.isfile()):
            raise tarfile.ReadError(f"a header declares {self.size:,} bytes")
        return super()._proc_member(archive)  # type: ignore[misc]


def _check_index(archive: zipfile.ZipFile) -> None:
    """A zip's index has no checksum, and damage to it can hide a file behind another name or inside another entry."""
    for entry in archive.infolist():
        if b"PK\1\2" in entry.extra + entry.comment:
            raise zipfile.BadZipFile(f"the entry of {entry.filename} runs into the next")
        if not _is_npz(entry.filename):
            archive.open(entry).close()  # Compares the name with the copy beside the data.


def _check_ending(rest: IO[bytes]) -> None:
    """tarfile takes a bad or missing header for the end. A true end is followed by zeros, and by nothing else."""
    length = 0
    while block := rest.read(READ_BYTES):
        length += len(block)
        if block.count(0) != len(block):
            raise tarfile.ReadError("a header is unreadable")
    if length < tarfile.BLOCKSIZE:
        raise tarfile.ReadError("it ends early")


def _is_npz(name: str) -> bool:
    # macOS adds a "._" file of its own beside each one that it archives.
    return name.endswith(".npz") and not basename(name).startswith("._")


def _in_number_order(names: Iterable[str]) -> list[str]:
    """The npz files by their unpadded numbers and then by folder, which interleaves RAVEN's layouts."""
    ordered = sorted(filter(_is_npz, names))
    ordered.sort(key=basename)
    ordered.sort(key=lambda name: len(basename(name)))
    return ordered
