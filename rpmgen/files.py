"""Writing files so that a crash or a second command cannot leave half of one."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from filelock import FileLock, Timeout

from rpmgen.errors import UserError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path with the same suffix, which becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid4().hex}{path.suffix}")
    try:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        if str(error.filename) == str(temporary):
            error.filename = str(path)
        raise
    finally:
        with suppress(OSError):
            temporary.unlink()


def write_whole(path: Path, content: bytes) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(content)


def json_checksum(value: object) -> str:
    """The same for a value before it is written as JSON and after it is read back."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


@contextmanager
def sole_writer(folder: Path, subject: Path) -> Iterator[None]:
    """Hold `folder` against other processes. The system drops the lock when its holder dies."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise UserError(f"Another command is writing {subject}. Wait for it, or choose another --out.") from None
    try:
        yield
    finally:
        lock.release()
