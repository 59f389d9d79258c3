"""The data folder: downloads, and notes of slow checks that a file has already passed."""

import hashlib
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from rpmgen.files import write_whole
from rpmgen.progress import progress
from rpmgen.sources.catalog import PathLike

DATA_DIR_VARIABLE = "RPMGEN_DATA_DIR"
WORTH_REMEMBERING_SECONDS = 0.1
BLOCK_BYTES = 2**20


def data_folder(data_dir: PathLike | None = None) -> Path:
    folder = data_dir or os.environ.get(DATA_DIR_VARIABLE) or user_cache_path("rpmgen", appauthor=False)
    return Path(folder).expanduser().absolute()


def digest(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()


def remembered(folder: Path, key: str, compute: Callable[[], str]) -> str:
    """`compute()`, or what it gave before for the same key."""
    with suppress(OSError, ValueError):
        answer, seal = (folder / "checked" / key).read_text(encoding="utf-8").rsplit("\n", 1)
        if seal == digest(key, answer):
            return answer
    start = time.perf_counter()
    answer = compute()
    if time.perf_counter() - start > WORTH_REMEMBERING_SECONDS:
        remember(folder, key, answer)
    return answer


def remember(folder: Path, key: str, answer: str) -> None:
    with suppress(OSError):  # A shared data folder may be read-only, which costs only time.
        write_whole(folder / "checked" / key, f"{answer}\n{digest(key, answer)}".encode())


def file_key(path: Path) -> str:
    """Changes whenever the file is written, even if its modification time is then put back."""
    status = path.stat()
    return digest(str(path.resolve()), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def file_sha256(path: Path) -> str:
    state = hashlib.sha256()
    with path.open("rb") as file, progress(f"Hashing {path.name}", path.stat().st_size, "B") as bar:
        while block := file.read(BLOCK_BYTES):
            state.update(block)
            bar.update(len(block))
    return state.hexdigest()
