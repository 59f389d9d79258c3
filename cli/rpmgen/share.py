"""Commands that hand a store to other people and other code."""

from pathlib import Path
from typing import Any

import click

from ..common import PATH, allow_option, comma_list, overwrite_option, store_argument, workers_option


@click.command(short_help="Pack a store into one zip.")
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


def _split_names(context: click.Context, option: click.Parameter, lists: tuple[str, ...]) -> tuple[str, ...] | None:
    return comma_list(context, option, ",".join(lists))


@click.command(short_help="Write puzzles as npz files, sheets or parquet.")
@store_argument
@click.option("--out", required=True, type=PATH, metavar="PATH", help="The new folder, or one FILE.parquet.")
@click.option(
    "--format",
    "file_format",
    type=click.Choice(["raven", "sheets", "parquet"]),
    help="[default: raven; parquet for FILE.parquet]",
)
@click.option(
    "--split",
    "--splits",
    "splits",
    multiple=True,
    callback=_split_names,
    metavar="LIST",
    help="[default: all; raven leaves out test_fair]",
)
@click.option("--limit", type=int, help="At most this many puzzles of each split.")
@click.option("--size", type=int, help="The side of a panel, in pixels.  [default: as stored; raven 160]")
@workers_option
@allow_option
def export(store: Path, out: Path, **options: Any) -> None:
    """Write the puzzles of STORE as ordinary files.

    \b
    raven    an npz file for each puzzle, in RAVEN's layout
    sheets   a lettered PNG for each puzzle, with its panels, text and answer
    parquet  the same in one table for each split

    Hugging Face's `datasets` loads the last two.

    \b
    Examples:
      rpmgen export exam.zarr --out raven
      rpmgen export exam.zarr --format sheets --split test_fair --out sheets
    """
    from rpmgen.export import export_store

    count = export_store(store, out, **options)
    click.echo(f"Wrote {count:,} puzzles to {out}")
