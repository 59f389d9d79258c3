"""Commands that run many runs, and turn runs into figures and tables."""

from pathlib import Path
from typing import Any

import click

from rpmgen.errors import UserError

from ..common import PATH, comma_list, number_list, scheduler_option
from .options import device_option, run_argument


@click.command()
@run_argument
@click.option("--out", type=PATH, metavar="DIR", help="[default: RUN/figures]")
@click.option("--store", type=PATH, help="[default: the run's own]")
@click.option("--split", help="[default: test]")
@click.option("--puzzles", callback=number_list, metavar="LIST", help="The puzzles to show solved.  [default: 0,1,2]")
@click.option("--format", "file_format", default="png", metavar="png|pdf|svg")
@device_option
def plot(run: Path, out: Path | None, **options: Any) -> None:
    """Draw the figures of RUN: a run, one of its checkpoint files, or a sweep's folder.

    \b
    Example:
      daren plot run --puzzles 4,17 --format pdf
    """
    from daren.figures.plot import plot

    for path in plot(run, out, **options):
        click.echo(path)


@click.command()
@click.argument("file", metavar="SWEEP.toml", type=PATH)
@click.option("--out", required=True, type=PATH, metavar="DIR", help="The sweep's folder.")
@click.option("--store", "stores", multiple=True, type=PATH, help="A store to use in place of the file's. May repeat.")
@click.option("--workers", type=int, help="Runs at once.  [default: one per core, or four per GPU, as memory allows]")
@scheduler_option
@device_option
def sweep(file: Path, out: Path, **options: Any) -> None:
    """Train and evaluate every run that SWEEP.toml describes and DIR still lacks.

    \b
    Example:
      daren sweep docs/examples/daren-paper.toml --store dsprites.zarr --out sweep
    """
    from daren.sweep.runner import run_sweep

    outcome = run_sweep(file, out, **options)
    counts = f"{len(outcome.finished)} finished, {len(outcome.already_done)} done before"
    if outcome.failed:
        failures = "".join(f"\n  {name}: {failure}" for name, failure in outcome.failed.items())
        raise UserError(f"{len(outcome.failed)} runs failed ({counts}). The same command tries them again.{failures}")
    click.echo(f"Runs in {out}: {counts}")


@click.command()
@click.argument("folder", metavar="DIR", type=PATH)
@click.option("--format", "file_format", default="markdown", metavar="markdown|csv|latex")
@click.option("--parts", callback=comma_list, metavar="LIST", help="Of summary, factors and latents.  [default: all]")
@click.option("--by", callback=comma_list, default="", metavar="LIST", help="Settings to give rows of their own.")
@click.option("--look-alikes", is_flag=True, help="Set the paper's dSprites figures beside those for sprites.")
def table(folder: Path, **options: Any) -> None:
    """Sum up the evaluated runs under DIR, beside the papers' figures.

    \b
    Example:
      daren table sweep --by gamma --format latex
    """
    from daren.sweep.table import make_table

    click.echo(make_table(folder, **options), nl=False)
