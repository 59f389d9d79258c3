"""Messages for a data file that is damaged, or is not what its name says."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rpmgen.errors import UserError

LOOKALIKES = {
    b"version https://git-lfs": "It is a Git LFS pointer: run `git lfs pull`.",
    b"/annex/objects/": "It is a git-annex pointer: run `git annex get`.",
    b"<": "It is a web page: download the file itself.",
    b"\x1f\x8b": "It is gzipped: unpack it first.",
    b"\x80": "It looks like a pickle, which is never loaded: save the arrays with np.savez.",
}


def what_it_is(start: bytes) -> str | None:
    """For the first bytes of a file that is not what was expected: what it is instead, if that can be told."""
    if not start:
        return "It is empty."
    return next((hint for magic, hint in LOOKALIKES.items() if start.lstrip().startswith(magic)), None)


def damaged(path: Path, cause: object) -> UserError:
    return UserError(f"{path} is damaged or cut short: {str(cause).rstrip('.')}. Copy or download it again.")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Blames the file for what its parser raises: each library fails in several ways on bad bytes."""
    try:
        yield
    except (UserError, MemoryError, PermissionError):
        raise
    except Exception as error:
        raise damaged(path, error) from None
