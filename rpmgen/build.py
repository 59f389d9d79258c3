"""Making stores: from a spec, or again from a manifest. Each family does its own building."""

import json
import os
from pathlib import Path
from typing import Any

import msgspec

from rpmgen.errors import UserError
from rpmgen.family import DATASET_FAMILY, GeneratedFamily, drawn_families, family_class
from rpmgen.plugins import require_allowed
from rpmgen.spec import BuildOptions, Spec
from rpmgen.store.manifest import Manifest
from rpmgen.store.reader import Store


def make_spec(name: str, **options: Any) -> Spec:
    """The spec that `rpmgen build NAME` makes of its options. `name` is a dataset, a family or `MODULE:CLASS`."""
    is_family = ":" in name or name in drawn_families()
    family = _generated(name if is_family else DATASET_FAMILY)
    return family.spec_type.from_options(name, options)


def build_store(
    spec: Spec,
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
    """Build the store that `spec` describes at `out`, or resume its interrupted build.

    Args:
        catalog: A TOML file that describes your own datasets.
        file: A copy of the dataset's file, to use in place of the catalog's.
        data_dir: Where downloads are kept.
        workers: The number of local processes; by default one for each core, up to 8.
        scheduler: The address of a Dask scheduler whose workers do the work instead.
        overwrite: Replace a store at `out`. Anything else there is never replaced.
        original: A manifest from `read_spec`, whose content hash the result must have.
    """
    if file is not None and spec.family != DATASET_FAMILY:
        raise UserError(f"'{spec.family}' is drawn locally and reads no file. Leave out `file=`.")
    options = BuildOptions(
        catalog=catalog,
        file=file,
        data_dir=data_dir,
        workers=workers,
        scheduler=scheduler,
        overwrite=overwrite,
        original=original,
    )
    return _generated(spec.family).build(spec, Path(out), options)


def read_spec(path: str | os.PathLike[str]) -> tuple[Spec, Manifest]:
    """The spec and the manifest of a store, or of its `zarr.json` alone, as `build_store` takes them."""
    manifest = _read_manifest(Path(path))
    require_allowed(manifest.family, path)
    family = family_class(manifest.family)
    if not issubclass(family, GeneratedFamily):
        raise UserError(f"{path} was imported, so it cannot be rebuilt. Run `rpmgen import {manifest.family}` again.")
    require_allowed(family.plugin_names(manifest), path)
    _require_same_generator(family, manifest, path)
    try:
        return msgspec.convert(manifest.spec, family.spec_type), manifest
    except msgspec.ValidationError as error:
        raise UserError(f"The spec in {path} is malformed: {error}.") from None


def _generated(name: str) -> type[GeneratedFamily]:
    family = family_class(name)
    if not issubclass(family, GeneratedFamily):
        raise UserError(f"The puzzle family '{name}' cannot be built, since it is no `GeneratedFamily`.")
    return family


def _read_manifest(path: Path) -> Manifest:
    if path.suffix != ".json":
        return Store(path).manifest
    try:
        attributes = dict(json.loads(path.read_bytes())["attributes"])
    except (ValueError, KeyError, TypeError):
        raise UserError(f"{path} is not a manifest. Give a store, or the zarr.json at its top.") from None
    return Manifest.from_attributes(attributes, path)


def _require_same_generator(family: type[GeneratedFamily], manifest: Manifest, origin: object) -> None:
    made_by = manifest.generator_revision
    current = family.spec_type.revision
    if made_by == current:
        return
    if made_by > current:
        advice = "Upgrade rpmgen."
    elif made_by in family.earlier_revisions:
        advice = f"Rebuild it with rpmgen at commit {family.earlier_revisions[made_by]}."
    else:
        advice = "Rebuild it with the version that made it."
    raise UserError(
        f"{origin} was made by revision {made_by} of the {manifest.family} generator. This is revision {current}, "
        f"which draws other puzzles. {advice}"
    )
