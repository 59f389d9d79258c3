"""Making stores: from a spec, or again from a manifest."""

import json
import os
from pathlib import Path

import msgspec

from rpmgen.build.grid_store import build_grid_store
from rpmgen.errors import UserError
from rpmgen.grid.spec import GridSpec
from rpmgen.pgm.spec import PgmSpec
from rpmgen.store.manifest import Manifest
from rpmgen.store.reader import Store


def build_store(
    spec: GridSpec | PgmSpec,
    out: str | os.PathLike[str],
    *,
    catalog: str | os.PathLike[str] | None = None,
    file: str | os.PathLike[str] | None = None,
    data_dir: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    original: Manifest | None = None,
) -> Store:
    """Build the store that `spec` describes, or resume its interrupted build.

    With `original`, the result must have that manifest's content hash.
    """
    if isinstance(spec, PgmSpec):
        from rpmgen.pgm.build import build_pgm_style

        expected = original.content_hash if original else None
        return build_pgm_style(
            spec, out, workers=workers, scheduler=scheduler, overwrite=overwrite, expected_hash=expected
        )
    location = {"catalog": catalog, "file": file, "data_dir": data_dir}
    return build_grid_store(spec, Path(out), location, workers, scheduler, overwrite, original)


def read_spec(path: str | os.PathLike[str]) -> tuple[GridSpec | PgmSpec, Manifest]:
    """The spec and the manifest of a store, or of its `zarr.json` alone, as `build_store` takes them."""
    if Path(path).suffix == ".json":
        try:
            attributes = dict(json.loads(Path(path).read_bytes())["attributes"])
        except (ValueError, KeyError, TypeError):
            raise UserError(f"{path} is not a manifest. Give a store, or the zarr.json at its top.") from None
        manifest = Manifest.from_attributes(attributes, path)
    else:
        manifest = Store(path).manifest
    if manifest.family == "grid":
        return msgspec.convert(manifest.spec, GridSpec), manifest
    if manifest.family == "pgm-style":
        return msgspec.convert(manifest.spec, PgmSpec), manifest
    raise UserError(f"{path} was imported, so it cannot be rebuilt. Run `rpmgen import {manifest.family}` again.")
