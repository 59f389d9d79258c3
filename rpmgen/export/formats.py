"""The public functions: they check the request, and hand it to one format's writer."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from pkgutil import resolve_name

from rpmgen.errors import require_between, require_positive, unknown
from rpmgen.export.job import Job
from rpmgen.family import family_of
from rpmgen.store.reader import Store, as_store

# Loaded on use, since parquet needs an extra.
WRITERS = {
    "raven": "rpmgen.export.raven:write_raven",
    "sheets": "rpmgen.export.folders:write_sheets",
    "parquet": "rpmgen.export.parquet:write_parquet",
}
RAVEN_SIZE = 160
MAX_SIZE = 1024


def export_store(
    store: Store | str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    file_format: str | None = None,
    splits: str | Sequence[str] | None = None,
    limit: int | None = None,
    size: int | None = None,
    workers: int | None = None,
) -> int:
    """Write a store's puzzles to the new folder `out`, and return how many were written.

    Args:
        out: For `parquet`, a name that ends with .parquet gives that one file in place of a folder.
        file_format: `raven` is an npz file for each puzzle. `sheets` is PNG files with a `metadata.jsonl`, and
            `parquet` the same as a table; Hugging Face's `datasets` loads both. By default `raven`, unless `out` ends
            with .parquet.
        splits: By default all. `raven` leaves out `test_fair`, which RAVEN's loaders would take for more of `test`.
        limit: The most puzzles to take from the start of each split.
        size: The side of a panel, in pixels. By default 160 for `raven`, and otherwise as stored.
        workers: The number of local processes; by default one for each core, up to 8.
    """
    if file_format is None:
        file_format = "parquet" if Path(out).suffix == ".parquet" else "raven"
    if file_format not in WRITERS:
        raise unknown("export format", file_format, WRITERS)
    require_positive("limit", limit)
    if size is not None:
        require_between("size", size, 1, MAX_SIZE)
    store = as_store(store)
    family_of(store)  # Refuses a store that needs a module which was not allowed, before anything is written.
    is_raven = file_format == "raven"
    if isinstance(splits, str):
        splits = [splits]
    if not splits:
        splits = [name for name in store.manifest.splits if not (is_raven and name == "test_fair")]
    counts = {name: min(store.count(name), limit or store.count(name)) for name in splits}
    write: Callable[[Job, Path], None] = resolve_name(WRITERS[file_format])
    write(Job(store, counts, size or (RAVEN_SIZE if is_raven else None), workers), Path(out))
    return sum(counts.values())


def export_raven(
    store: Store | str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    splits: Sequence[str] | None = None,
    limit: int | None = None,
    size: int = RAVEN_SIZE,
    workers: int | None = None,
) -> int:
    """Write `out/LAYOUT/RAVEN_K_SPLIT.npz` for each puzzle. This is `export_store` with `file_format="raven"`."""
    return export_store(store, out, file_format="raven", splits=splits, limit=limit, size=size, workers=workers)
