"""The command that runs many runs."""

from pathlib import Path
from typing import Any

import click

from rpmgen.errors import UserError

from ..common import PATH, allow_option, print_table, scheduler_option
from .options import device_option, settings_option


@click.command()
@click.argument("file", metavar="SWEEP.toml", type=PATH)
@click.option("--out", required=True, type=PATH, metavar="DIR", help="The sweep's folder.")
@click.option("--store", "stores", multiple=True, type=PATH, help="A store to use in place of the file's. May repeat.")
@click.option("--test-store", "test_stores", multiple=True, type=PATH, help="The same, for the file's test stores.")
@click.option("--steps", type=int, help="Scale every run to this many steps.")
@settings_option
@click.option("--dry-run", is_flag=True, help="Check the sweep and list its runs, but write nothing.")
@click.option("--job", type=int, metavar="N", help="Do only run N, counted from 0, as in a Slurm array.")
@click.option("--workers", type=int, help="Runs at once.  [default: one per core, or four per GPU, as memory allows]")
@scheduler_option
@device_option
@allow_option
def sweep(file: Path, out: Path, dry_run: bool, **options: Any) -> None:
    """Train and evaluate a grid of runs.

    It does every run that SWEEP.toml describes and DIR still lacks.

    \b
    Examples:
      daren sweep docs/examples/daren-paper.toml --store dsprites.zarr --out sweep
      daren sweep sweep.toml --out sweep --job 17
    """
    from daren.sweep.runner import run_sweep

    outcome = run_sweep(file, out, dry_run=dry_run, **options)
    if dry_run:
        rows = [[str(run.number), run.name, f"{run.steps:,}", run.state] for run in outcome.planned]
        print_table([["job", "run", "steps", "state"], *rows])
        click.echo(f"{len(rows)} runs, of which {len(outcome.already_done)} are done.", err=True)
        return
    counts = f"{len(outcome.finished)} finished, {len(outcome.already_done)} done before"
    if outcome.failed:
        failures = "".join(f"\n  {name}: {failure}" for name, failure in outcome.failed.items())
        raise UserError(f"{len(outcome.failed)} runs failed ({counts}). The same command tries them again.{failures}")
    click.echo(f"Runs in {out}: {counts}")
