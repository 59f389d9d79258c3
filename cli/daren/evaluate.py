"""The command that measures a model."""

from pathlib import Path
from typing import Any

import click

from ..common import comma_list, json_option, print_json, print_table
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
    for name, split in results["splits"].items():
        shortcut = "" if split["shortcut"] is None else f"; {split['shortcut']:.1%} without finding the rule"
        click.echo(f"\n{name} (hash {split['content_hash'][:12]}; chance {split['chance']:.1%}{shortcut})")
        groups = {"all": split}
        for kind in ("rule_count", "factor", "relation"):
            if len(split[f"by_{kind}"]) > 1 or kind == "rule_count":
                groups |= {f"{kind.replace('_', ' ')} {key}": group for key, group in split[f"by_{kind}"].items()}
        print_table([["", "accuracy", "95% interval", "kappa", "puzzles"], *(_row(*item) for item in groups.items())])
    if "metrics" in results:
        from daren.metrics import Scores

        click.echo()
        print_scores(Scores(**results["metrics"]))


def _row(label: str, group: dict[str, Any]) -> list[str]:
    low, high = group["interval"]
    return [
        label,
        f"{group['accuracy']:.2%}",
        f"{low:.2%} to {high:.2%}",
        f"{group['kappa']:.3f}",
        f"{group['count']:,}",
    ]
