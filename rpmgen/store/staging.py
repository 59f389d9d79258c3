"""`OUT.partial`, where a folder is made before it is renamed to `OUT`."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from rpmgen.errors import UserError
from rpmgen.files import sole_writer


def partial_path(out: Path) -> Path:
    return out.with_name(out.name + ".partial")


@contextmanager
def staging(out: Path, plan: object, keep_if_refused: bool = False) -> Iterator[Path]:
    """The locked work folder, whose `store` is to become `out`. It holds what an earlier try at the same plan left.

    An interruption keeps it for a rerun. A `UserError` discards it unless `keep_if_refused`.
    """
    work = partial_path(out)
    plan_file, plan_text = work / "plan.json", json.dumps(msgspec.to_builtins(plan), sort_keys=True)
    if work.exists() and not plan_file.exists() and any(path.name != ".lock" for path in work.iterdir()):
        raise UserError(f"{work} is in the way, and rpmgen did not make it. Move it, or choose another --out.")
    with sole_writer(work, out):
        if not plan_file.exists() or plan_file.read_bytes() != plan_text.encode() or not (work / "store").exists():
            _clear(work)
            plan_file.write_text(plan_text)
        try:
            yield work
        except UserError:
            if not keep_if_refused:
                _clear(work)
                shutil.rmtree(work, ignore_errors=True)
            raise
        _clear(work)
        shutil.rmtree(work, ignore_errors=True)


def _clear(work: Path) -> None:
    """Receipts go first and the plan stays, so that what a kill leaves is still known to be ours."""
    for name in ("receipts", "scratch", "store", "replaced"):
        shutil.rmtree(work / name, ignore_errors=True)
