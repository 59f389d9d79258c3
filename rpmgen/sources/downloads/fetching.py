"""Gets a dataset's file: one process at a time, mirror after mirror, checked before it takes its name."""

import logging
import re
from pathlib import Path
from urllib.parse import unquote

from filelock import FileLock, Timeout

from rpmgen.errors import UserError
from rpmgen.sources.catalog import Entry, load_catalog
from rpmgen.sources.downloads.cache import digest, file_key, file_sha256, remember, remembered
from rpmgen.sources.readers.formats import array_names

log = logging.getLogger(__name__)

MAX_NAME_LENGTH = 100
PREFIX_LENGTH = 8


def download_path(entry: Entry, folder: Path) -> Path:
    """A published file keeps its name. Anyone else's gets a prefix, since two URLs may both end in `data.npz`."""
    address = re.split("[?#]", entry.urls[0])[0]
    last_part = unquote(address.rpartition("/")[2])
    name = re.sub(r"[^\w.-]", "_", last_part)[-MAX_NAME_LENGTH:]
    if any(entry.urls == published.urls for published in load_catalog().values()):
        return folder / name
    prefix = digest(entry.sha256 or entry.urls[0])[:PREFIX_LENGTH]
    return folder / f"{prefix}-{name}"


def checked_sha256(entry: Entry, path: Path, folder: Path) -> str:
    """The file's hash, which must be the catalog's where it has one."""
    sha256 = remembered(folder, file_key(path), lambda: file_sha256(path))
    if fault := _mismatch(entry, path, sha256):
        ours = entry.urls and path == download_path(entry, folder)
        advice = "Delete it and run the command again." if ours else "Get it again, or describe it in a `catalog=`."
        raise UserError(f"{path} is damaged or is not this dataset's file: {fault}. {advice}")
    return sha256


def fetch(name: str, entry: Entry, folder: Path) -> Path:
    """The dataset's file in the data folder, downloaded unless it is there."""
    path = download_path(entry, folder)
    if path.exists():
        return path
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path.with_name(path.name + ".lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        log.info("Waiting for another command that is downloading %s", name)
        lock.acquire()
    try:
        if not path.exists():
            _download(name, entry, path)
    finally:
        lock.release()
    return path


def _download(name: str, entry: Entry, path: Path) -> None:
    from rpmgen.sources.downloads.transfer import MirrorFailed, Partial, transfer

    partial = Partial(path)
    failures = []
    for url in entry.urls:
        try:
            # If bytes from an earlier attempt spoil the file, this mirror still gets a clean try.
            attempts = 2 if partial.size else 1
            for _ in range(attempts):
                transfer(url, partial, entry.bytes, hash_known=bool(entry.sha256))
                sha256 = file_sha256(partial.path)
                fault = _mismatch(entry, partial.path, sha256) or _unreadable(entry, partial.path)
                if not fault:
                    partial.path.replace(path)
                    partial.discard()
                    remember(path.parent, file_key(path), sha256)
                    return
                partial.discard()
            raise MirrorFailed(fault)
        except MirrorFailed as failure:
            failures.append(f"  {url}: {failure}\n")
    kept = f"The {partial.size:,} bytes so far are kept. " if partial.size else ""
    raise UserError(
        f"Could not download {name}:\n{''.join(failures)}{kept}Run the command again, or get the file another way and "
        f"pass it to `rpmgen build` with --file PATH."
    )


def _mismatch(entry: Entry, path: Path, sha256: str) -> str | None:
    if sha256 in entry.other_sha256:
        return None
    size = path.stat().st_size
    faults = []
    if entry.bytes not in (None, size):
        faults.append(f"it has {size:,} bytes, not {entry.bytes:,}")
    if entry.sha256 not in (None, sha256):
        faults.append(f"its sha256 is {sha256}, not {entry.sha256}")
    return ", and ".join(faults) or None


def _unreadable(entry: Entry, path: Path) -> str | None:
    """With no hash to go by, an error message or a cut file shows only when it is opened."""
    try:
        if not entry.sha256:
            array_names(path)
    except UserError:
        return "what it sent is not a whole npz, npy or HDF5 file"
    return None
