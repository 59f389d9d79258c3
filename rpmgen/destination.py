"""The rule for every command that has a destination: we delete only what we wrote.

A destination is checked before any work, and again at the moment of replacing it. A link is followed, so the result
lands where the link points.

| To write | Use | Which replaces only |
|---|---|---|
| One file | `FileDestination.writing` | a file that `is_ours` recognizes |
| A folder | `FolderDestination.staging`, then `publish` | a folder in which `files_of` accounts for every entry |
| Files in a folder that stays | `check_folder`, then a `FileDestination` for each | |
"""

import json
import mmap
import os
import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

import msgspec

from rpmgen.errors import UserError
from rpmgen.files import LOCK_NAME, replacing, sole_writer

SIGNATURE = "Written by rpmgen"
"""For the metadata of a picture, or of any file whose content alone does not show that it is ours."""

# What `OUT.partial` holds.
RESULT = "store"
RECEIPTS = "receipts"
SCRATCH = "scratch"
_REPLACED = "replaced"
_PLAN = "rpmgen-plan.json"


def is_signed(file: Path) -> bool:
    """Whether the file holds `SIGNATURE`, in either encoding that picture formats use."""
    with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return any(content.find(SIGNATURE.encode(encoding)) >= 0 for encoding in ("ascii", "utf-16-be"))


def partial_path(out: Path) -> Path:
    """Where the folder `out` is made, before it is renamed."""
    return out.with_name(out.name + ".partial")


class FileDestination:
    """One file that a command is to write. Making this object checks the path, so make it before any work.

    Args:
        kind: What the command writes, for messages: "a packed store".
        is_ours: Whether an existing file, which is never empty, is of that kind. It may raise on any other.
            With None, no file is ever replaced.
        overwrite: False refuses even a file of ours.
        argument: The name of the caller's argument, for messages.
    """

    def __init__(
        self,
        out: str | os.PathLike[str],
        kind: str,
        is_ours: Callable[[Path], bool] | None = is_signed,
        *,
        overwrite: bool = True,
        argument: str = "out",
    ) -> None:
        self.path = followed(Path(out), argument)
        self._name = out
        self._kind = kind
        self._is_ours = is_ours
        self._overwrite = overwrite
        self._argument = argument
        self._check()

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """A temporary path, which becomes the destination if the block succeeds."""
        with replacing(self.path) as temporary:
            yield temporary
            self._check()

    def _check(self) -> None:
        if not self.path.exists():
            return
        another = f"choose another `{self._argument}=`"
        if not self.path.is_file():
            raise UserError(f"{self._name} exists and is not a file. Move it, or {another}.")
        if self.path.stat().st_size == 0:  # As `mktemp` leaves it: there is nothing to lose.
            return
        if self._is_ours is None:
            raise UserError(f"{self._name} already exists. Delete it yourself, or {another}.")
        if not _recognizes(self._is_ours, self.path):
            raise UserError(
                f"{self._name} already exists and is not {self._kind} as we wrote it, so it will not be replaced. "
                f"Delete it yourself, or {another}."
            )
        if not self._overwrite:
            raise UserError(f"{self._name} already exists. Pass `overwrite=True` to replace it, or {another}.")


class FolderDestination:
    """A folder that is made in `OUT.partial` and then renamed. Making this object checks the path.

    Args:
        kind: What the command writes, for messages: "a store".
        files_of: The relative paths of the files that we wrote in an existing folder, or None if it is not of that
            kind. Without it, only an empty folder is ever replaced.
        overwrite: Replace a folder of ours.
    """

    def __init__(
        self,
        out: str | os.PathLike[str],
        kind: str,
        files_of: Callable[[Path], Collection[str] | None] | None = None,
        *,
        overwrite: bool = False,
    ) -> None:
        self.path = followed(Path(out), "out")
        self._name = out
        self._kind = kind
        self._files_of = files_of
        self._overwrite = overwrite
        self._is_finished = False
        self._require_renamable()
        self._check()
        self.work = partial_path(self.path)

    @contextmanager
    def staging(self, plan: object, *, resume: bool = True, keep_if_refused: bool = False) -> Iterator[Path]:
        """The locked work folder, whose `RESULT` is to be published.

        An interruption keeps it, and with `resume` a rerun of the same `plan` finds it as it was. A
        `UserError` discards unfinished work, unless `keep_if_refused`.
        """
        plan_file = self.work / _PLAN
        plan_text = json.dumps(msgspec.to_builtins(plan), sort_keys=True).encode()
        self._require_own_work()
        is_over = False
        try:
            with sole_writer(self.work, self.path):
                self._check()
                is_same_plan = plan_file.exists() and plan_file.read_bytes() == plan_text
                if not (resume and is_same_plan and (self.work / RESULT).exists()):
                    self._clear_work()
                    plan_file.write_bytes(plan_text)
                try:
                    yield self.work
                    is_over = True
                except UserError:
                    is_over = not keep_if_refused and not self._is_finished
                    raise
                finally:
                    if is_over:
                        self._clear_work()
                        plan_file.unlink()
        finally:
            if is_over:  # Windows cannot delete a lock that is held.
                with suppress(OSError):
                    (self.work / LOCK_NAME).unlink(missing_ok=True)
                    self.work.rmdir()

    def publish(self) -> None:
        """Rename the finished result to the destination. If something else is there by now, both are kept."""
        self._is_finished = True
        result = self.work / RESULT
        try:
            self._check()
            if self.path.exists() and _is_empty(self.path):
                self.path.rmdir()
            elif self.path.exists():
                self.path.rename(self.work / _REPLACED)
            result.rename(self.path)
        except (UserError, OSError) as error:
            raise UserError(
                f"{self._name} could not take the result. {str(error).rstrip('.')}. The finished work is kept in "
                f"{result}: move it where you like, or clear the way and run the command again."
            ) from None

    def _require_renamable(self) -> None:
        if Path.cwd().is_relative_to(self.path):
            reason = "is, or holds, the current folder"
        elif os.path.ismount(self.path):
            reason = "is a mount point"
        else:
            return
        raise UserError(
            f"{self._name} {reason}, so {self._kind} cannot take its place. Name a new folder with `out=`, such as "
            f"{Path(self._name) / 'puzzles'}."
        )

    def _check(self) -> None:
        if not self.path.exists() or _is_empty(self.path):
            return
        files = self._own_files(self.path)
        if files is None:
            what = f" and is not {self._kind} whose files we can tell" if self._files_of else ""
            raise UserError(
                f"{self._name} already exists{what}, so it will not be replaced. Delete it yourself, or choose "
                "another `out=`."
            )
        _refuse_strangers(self.path, files)
        if not self._overwrite:
            raise UserError(
                f"{self._name} already exists. Choose another `out=`, or pass `overwrite=True` to replace it."
            )

    def _own_files(self, folder: Path) -> Collection[str] | None:
        return self._files_of(folder) if self._files_of and folder.is_dir() else None

    def _require_own_work(self) -> None:
        if not os.path.lexists(self.work) or (self.work / _PLAN).is_file():
            return
        if not self.work.is_dir() or any(path.name != LOCK_NAME for path in self.work.iterdir()):
            raise UserError(f"{self.work} is in the way, and rpmgen did not make it. Move it, or change `out=`.")

    def _clear_work(self) -> None:
        """Receipts go first and the plan stays, so that what a kill leaves is still known to be ours."""
        for name in (RESULT, _REPLACED):  # A finished folder may have been used where it lay.
            files = self._own_files(self.work / name)
            if files is not None:
                _refuse_strangers(self.work / name, files)
        for name in (RECEIPTS, SCRATCH, RESULT, _REPLACED):
            shutil.rmtree(self.work / name, ignore_errors=True)


def check_folder(out: str | os.PathLike[str], argument: str = "out") -> None:
    """Refuse a path that is no folder and cannot become one, for a command that adds files to a folder."""
    path = followed(Path(out), argument)
    if path.exists() and not path.is_dir():
        raise UserError(f"{out} exists and is not a folder. Choose another `{argument}=`.")


def _recognizes(is_ours: Callable[[Path], bool], file: Path) -> bool:
    try:
        return is_ours(file)
    except Exception:  # Each format's reader fails in its own way on a stranger's file.
        return False


def followed(path: Path, argument: str) -> Path:
    """The absolute path with no links in it. Refuses a link to nothing, and a path below a file."""
    target = Path(os.path.realpath(path))
    if path.is_symlink() and not path.exists():
        raise UserError(f"{path} is a link to {target}, which does not exist. Mend it, or change `{argument}=`.")
    nearest = next((parent for parent in target.parents if parent.exists()), None)
    if nearest is not None and not nearest.is_dir():
        raise UserError(f"{path} cannot be written, since {nearest} is not a folder. Choose another `{argument}=`.")
    return target


def _is_empty(path: Path) -> bool:
    return path.is_dir() and not any(path.iterdir())


def _refuse_strangers(folder: Path, own_files: Collection[str]) -> None:
    """Refuse a folder that holds, at any depth, anything but `own_files` and the folders that lead to them."""
    files = {PurePosixPath(name) for name in own_files}
    folders = {parent for file in files for parent in file.parents}
    for path in folder.rglob("*"):
        expected = folders if path.is_dir() else files
        if path.is_symlink() or PurePosixPath(path.relative_to(folder).as_posix()) not in expected:
            raise UserError(
                f"{folder} already exists and holds {path.relative_to(folder)}, which we did not write there, so it "
                "will not be replaced. Move that out, or choose another `out=`."
            )
