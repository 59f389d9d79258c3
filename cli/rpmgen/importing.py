"""The command that makes a store from published puzzle files."""

from pathlib import Path
from typing import Any

import click

from ..common import PATH, overwrite_option, scheduler_option, workers_option


@click.command("import")
@click.argument("kind", metavar="pgm|raven")
@click.argument("path", type=PATH)
@click.option("--out", required=True, type=PATH, metavar="STORE", help="The store to write.")
@click.option("--size", default=80, metavar="80|160", help="The side of a panel, in pixels.")
@workers_option
@scheduler_option
@overwrite_option
def import_puzzles(kind: str, path: Path, out: Path, **options: Any) -> None:
    """Make a store from PGM's or RAVEN's published files.

    PATH is a folder, a tar.gz or a zip, which is not extracted. `raven` also reads I-RAVEN, RAVEN-FAIR and their forks.
    Run it again to resume an interrupted import.

    \b
    Examples:
      rpmgen import pgm neutral.tar.gz --out neutral.zarr
      rpmgen import raven RAVEN-10000.zip --out raven.zarr
    """
    from rpmgen import importers

    manifest = importers.import_puzzles(kind, path, out, **options).manifest
    click.echo(f"Imported {out}: " + ", ".join(f"{split.count:,} {name}" for name, split in manifest.splits.items()))
    click.echo(f"Content hash: {manifest.content_hash}")
