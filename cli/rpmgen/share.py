"""Commands that hand a store to other people and other code."""

from pathlib import Path
from typing import Any

import click

from ..common import PATH, comma_list, overwrite_option, store_argument, workers_option


@click.command()
@store_argument
@click.option("--out", required=True, type=PATH, metavar="FILE.zip", help="The zip to write.")
@overwrite_option
def pack(store: Path, out: Path, overwrite: bool) -> None:
    """Pack STORE into one zip, which every command opens as it is.

    \b
    Example:
      rpmgen pack exam.zarr --out exam.zip
    """
    from rpmgen.store.pack import pack_store

    packed = pack_store(store, out, overwrite=overwrite)
    click.echo(f"Packed {out}\nContent hash: {packed.manifest.content_hash}")


@click.command()
@store_argument
@click.option("--out", required=True, type=PATH, metavar="DIR", help="The folder to write.")
@click.option("--splits", callback=comma_list, metavar="LIST", help="[default: all but test_fair]")
@click.option("--limit", type=int, help="At most this many puzzles of each split.")
@click.option("--size", default=160, help="The side of a panel, in pixels.")
@workers_option
def export(store: Path, out: Path, **options: Any) -> None:
    """Write each puzzle of STORE as an npz file in RAVEN's layout.

    \b
    Example:
      rpmgen export exam.zarr --splits test --out raven
    """
    from rpmgen.export import export_raven

    click.echo(f"Wrote {export_raven(store, out, **options):,} files to {out}")
