"""The command that measures a model."""

from pathlib import Path
from typing import Any

import click

from ..accuracy import print_splits
from ..common import comma_list, json_option, print_json
from .options import device_option, other_store_argument, run_argument
from .score import print_scores


@click.command("eval")
@run_argument
@other_store_argument
@click.option("--splits", callback=comma_list, metavar="LIST", help="[default: those that start with test]")
@click.option("--metrics", is_flag=True, help="Also measure disentanglement, on the store's grid.")
@device_option
@json_option
def evaluate(run: Path, store: Path | None, as_json: bool, **options: Any) -> None:
    """Measure RUN, or one of its checkpoint files, on its own store or on STORE.

    \b
    Example:
      daren eval run exam.zip --metrics
    """
    from daren.evaluation.evaluate import evaluate

    results = evaluate(run, store, **options)
    if as_json:
        return print_json(results)
    click.echo(f"{results['recipe']} at step {results['step']:,}, on {results['dataset']}")
    print_splits(results)
    if "metrics" in results:
        from daren.metrics import Scores

        click.echo()
        print_scores(Scores(**results["metrics"]))
