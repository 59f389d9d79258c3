"""The command that measures a model."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..accuracy import print_splits
from ..common import PATH, allow_option, comma_list, json_option, print_json
from .options import device_option, model_argument, other_store_argument
from .score import print_scores

if TYPE_CHECKING:
    from daren.evaluation.evaluate import Results


@click.command("eval")
@model_argument
@other_store_argument
@click.option("--splits", callback=comma_list, metavar="LIST", help="[default: those that start with test]")
@click.option("--metrics", is_flag=True, help="Also measure disentanglement, on the store's grid.")
@click.option("--leave-out", callback=comma_list, metavar="FACTOR,...", help="Measure it without these factors.")
@click.option("--answers", type=PATH, metavar="FILE.csv", help="Also write each answer, for `rpmgen grade`.")
@device_option
@allow_option
@json_option
def evaluate(model: Path, store: Path | None, as_json: bool, **options: Any) -> None:
    """Measure a model on its own store, or on STORE.

    MODEL is a run, one of its checkpoints, or a packed model.

    \b
    Example:
      daren eval run exam.zip --metrics
    """
    from daren.evaluation.evaluate import evaluate

    results = evaluate(model, store, **options)
    if as_json:
        print_json(results)
    else:
        _print_results(results)


def _print_results(results: "Results") -> None:
    click.echo(f"{results['recipe']} at step {results['step']:,}, on {results['dataset']}")
    if "no_accuracy" in results:
        click.echo(f"No accuracy: {results['no_accuracy']}.")
    else:
        print_splits(results)
    if overlap := results["training_overlap"]:
        shares = ", ".join(f"{share:.1%} of {split}" for split, share in overlap.items())
        click.echo(f"\nOverlap with training, by the pixels of the top two rows: {shares}")
    autoencoding = {"Reconstruction error": results["reconstruction_error"], "KL from the prior": results["kl"]}
    lines = [f"{title}: {value:.2f} for a panel" for title, value in autoencoding.items() if value is not None]
    if lines:
        click.echo("\n".join(["", *lines]))
    if "metrics" in results:
        _print_metrics(dict(results["metrics"]))


def _print_metrics(metrics: dict[str, Any]) -> None:
    from daren.metrics import Scores

    left_out = metrics.pop("left_out")
    click.echo()
    print_scores(Scores(**metrics))
    if left_out:
        click.echo(f"Left out: {', '.join(left_out)}.")
