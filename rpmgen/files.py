"""Writing files so that a crash or a second command cannot leave half of one."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

import msgspec
from filelock import FileLock, Timeout

from rpmgen.errors import UserError

LOCK_NAME = ".lock"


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
    """For files in a folder of our own. A path that the user chose goes through `rpmgen.destination`."""
    with replacing(path) as temporary:
        temporary.write_bytes(content)


def as_saved(value: object) -> Any:
    """`value` as it would be read back from JSON, so that it compares equal to a saved copy."""
    return msgspec.json.decode(msgspec.json.encode(value))


def json_checksum(value: object) -> str:
    """The same for a value before it is written as JSON and after it is read back."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def seal(content: dict[str, Any], version: int, checksum_key: str = "checksum") -> dict[str, Any]:
    """`content`, which JSON can hold, with its `format_version` and a checksum over both."""
    versioned = {"format_version": version, **content}
    return {**versioned, checksum_key: json_checksum(versioned)}


def unseal(
    sealed: bytes | dict[str, Any], latest: int, origin: object, kind: str, advice: str, checksum_key: str = "checksum"
) -> tuple[dict[str, Any], int]:
    """The content and the version of what `seal` made, given as a dict or as the bytes of its JSON.

    Args:
        latest: The newest version that the caller can read.
        origin, kind, advice: For messages: the file, its format's name ("run"), and what to do if it is damaged.
    """
    damaged = UserError(f"{origin} is damaged or was edited. {advice}")
    try:
        content = dict(json.loads(sealed) if isinstance(sealed, bytes) else sealed)
    except (ValueError, TypeError, RecursionError):
        raise damaged from None
    version = content.get("format_version")
    if not isinstance(version, int):
        raise damaged
    if version > latest:
        raise UserError(f"{origin} has {kind} format {version}, and this release reads up to {latest}. Upgrade rpmgen.")
    checksum = content.pop(checksum_key, None)
    if checksum != json_checksum(content):
        raise damaged
    del content["format_version"]
    return content, version


@contextmanager
def sole_writer(folder: Path, subject: Path) -> Iterator[None]:
    """Hold `folder` against other processes. Where files can be locked, the lock ends when its holder dies."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / LOCK_NAME)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise UserError(
            f"Another command is writing {subject}. Wait for it, or choose another `out=`. If none is running, as "
            f"after a job was killed on a cluster, delete {lock.lock_file}."
        ) from None
    try:
        yield
    finally:
        lock.release()
