"""Reads a tar archive as a stream, in bounded memory, and notices where it is cut short or damaged."""

import tarfile
from collections.abc import Callable, Iterator
from typing import IO, Any

READ_BYTES = 2**20
MAX_HEADER_BYTES = 2**20
"""For a member's headers together, long names and extended attributes included."""


def members(stream: IO[bytes], wanted: Callable[[str], bool]) -> Iterator[tuple[str, "MemberData | None"]]:
    """Each member's name and, if that is `wanted`, its data, which can be read until the next member is asked for."""
    while (block := _read_exactly(stream, tarfile.BLOCKSIZE)) != bytes(tarfile.BLOCKSIZE):
        header = _read_header(block, stream)
        is_wanted = wanted(header.name) and not header.isdir()
        if header.size < 0 or header.issparse():
            raise tarfile.ReadError(f"{header.name} is sparse, or declares a negative size")
        if is_wanted and not header.isfile():
            raise tarfile.ReadError(f"{header.name} is a link or a device, not a file")
        has_data = not (header.isdir() or header.issym() or header.islnk() or header.isdev())
        size = header.size if has_data else 0
        data = MemberData(stream, size)
        yield header.name, data if is_wanted else None
        while data.read(READ_BYTES):
            pass
        _read_exactly(stream, -size % tarfile.BLOCKSIZE)
    _check_ending(stream)


class MemberData:
    """The next `size` bytes of a stream."""

    def __init__(self, stream: IO[bytes], size: int) -> None:
        self._stream = stream
        self._left = size

    def read(self, size: int) -> bytes:
        size = min(size, self._left)
        self._left -= size
        return _read_exactly(self._stream, size)


class _HeaderBlocks:
    """Feeds tarfile one member's headers. Left alone, it loads a long name whole, whatever size that declares."""

    def __init__(self, first: bytes, stream: IO[bytes]) -> None:
        self._first = first
        self._stream = stream
        self._given = 0

    def read(self, size: int) -> bytes:
        is_first = self._given == 0
        self._given += size
        if self._given > MAX_HEADER_BYTES:
            raise tarfile.ReadError(f"a header is over {MAX_HEADER_BYTES // 2**20} MiB")
        return self._first if is_first else _read_exactly(self._stream, size)


def _read_header(first_block: bytes, stream: IO[bytes]) -> tarfile.TarInfo:
    """Opens each member as an archive of its own, because a `TarFile` keeps every header that it has read."""
    blocks: Any = _HeaderBlocks(first_block, stream)
    with tarfile.open(fileobj=blocks, mode="r|", bufsize=tarfile.BLOCKSIZE) as archive:
        header = archive.next()
    if header is None:
        raise tarfile.ReadError("a header is unreadable")
    return header


def _read_exactly(stream: IO[bytes], size: int) -> bytes:
    content = stream.read(size)
    if len(content) < size:
        raise tarfile.ReadError("it ends early")
    return content


def _check_ending(rest: IO[bytes]) -> None:
    """A block of zeros may be a wiped header. At the true end it is followed by more zeros, and by nothing else."""
    block = _read_exactly(rest, tarfile.BLOCKSIZE)
    while block:
        if block.count(0) != len(block):
            raise tarfile.ReadError("a header is unreadable")
        block = rest.read(READ_BYTES)
