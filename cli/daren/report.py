"""Commands that turn runs into figures and tables."""

from pathlib import Path
from typing import Any

import click

from ..common import PATH, allow_option, comma_list, number_list
from .options import device_option, run_argument


def _names(context: click.Context, option: click.Parameter, text: str | None) -> tuple[str, ...]:
    return comma_list(context, option, text) or ()


by_option = click.option(
    "--by", callback=_names, metavar="LIST", help="Settings, or seed or store, to show and keep apart."
)
pool_option = click.option("--pool", callback=_names, metavar="LIST", help="Settings to average over, or all.")


@click.command()
@run_argument
@click.option("--out", type=PATH, metavar="DIR", help="[default: RUN/figures]")
@click.option("--store", type=PATH, help="[default: the run's own]")
@click.option("--split", help="[default: test]")
@click.option("--puzzles", callback=number_list, metavar="LIST", help="The puzzles to show solved.  [default: 0,1,2]")
@click.option("--format", "file_format", default="png", metavar="png|pdf|svg")
@by_option
@pool_option
@device_option
@allow_option
def plot(run: Path, out: Path | None, **options: Any) -> None:
    """Draw the figures of a run or of a sweep.

    RUN is a run, one of its checkpoint files, a packed model, or a folder of runs.

    \b
    Examples:
      daren plot run --puzzles 4,17 --format pdf
      daren plot sweep --pool gamma
    """
    from daren.figures.plot import plot

    for path in plot(run, out, **options):
        click.echo(path)


@click.command()
@click.argument("folders", metavar="DIR...", type=PATH, nargs=-1, required=True)
@click.option("--format", "file_format", default="markdown", metavar="markdown|latex|csv|json")
@click.option(
    "--parts",
    callback=comma_list,
    metavar="LIST",
    help="Of summary, factors, latents and runs.  [default: all but runs]",
)
@by_option
@pool_option
@click.option("--look-alikes", is_flag=True, help="Set the paper's dSprites figures beside those for sprites.")
@allow_option
def table(folders: tuple[Path, ...], **options: Any) -> None:
    """Sum up the evaluated runs under DIR.

    Runs share a row only if they differ in their seed alone. A file from `rpmgen grade --json`, named here or lying
    under DIR, is a row too.

    \b
    Examples:
      daren table sweep --pool gamma --format latex
      daren table sweep --parts runs --format csv
    """
    from daren.reports.table import make_table

    click.echo(make_table(folders, **options), nl=False)
