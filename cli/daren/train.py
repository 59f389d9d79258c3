"""Commands that train a model and measure it."""

import os
from pathlib import Path
from typing import Any

import click

from ..common import PATH, comma_list, json_option, print_json, print_table, store_argument
from .score import print_scores

device_option = click.option("--device", help="cpu, cuda or cuda:N.  [default: cuda if there is one]")
run_argument = click.argument("run", type=PATH)
other_store_argument = click.argument("store", type=PATH, required=False)


def _settings(_context: click.Context, _option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair:
            raise click.BadParameter(f"'{pair}' must be KEY=VALUE, such as gamma=20.")
    return {key.strip(): value.strip() for key, _, value in (pair.partition("=") for pair in pairs)}


@click.command()
@store_argument
@click.option("--out", required=True, type=PATH, metavar="RUN", help="The run's folder.")
@click.option(
    "--recipe",
    metavar="NAME",
    help="daren, evidence, staged-wren, e2e-wren, cnn-wren, vae-wren, true-factors or MODULE:FUNCTION.  "
    "[default: daren]",
)
@click.option("--steps", type=int, help="Scale the recipe's stages so that they add up to this.")
@click.option("--seed", type=int, help="[default: 0]")
@device_option
@click.option("--set", "settings", multiple=True, callback=_settings, metavar="KEY=VALUE", help="Change the recipe.")
@click.option("--resume", is_flag=True, help="Go on from the run's latest checkpoint, if it has one.")
def train(store: Path, out: Path, **options: Any) -> None:
    """Train a recipe on STORE. Under torchrun, the ranks share each batch.

    \b
    Examples:
      daren train sprites.zarr --out run --recipe evidence
      daren train sprites.zarr --out run --steps 1500 --set gamma=20 --set joint.rate_factor=0.5
    """
    from daren.training.train import train

    recipe = train(store, out, **options).config.recipe
    if os.environ.get("RANK", "0") == "0":
        click.echo(f"Trained {recipe.name} for {recipe.steps:,} steps: {out}")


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
