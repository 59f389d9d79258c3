"""The commands that train a model and list the recipes."""

import inspect
import json
import os
from pathlib import Path
from typing import Any

import click

from ..common import PATH, allow_option, json_option, store_argument
from .options import device_option, settings_option


@click.command()
@store_argument
@click.option("--out", required=True, type=PATH, metavar="RUN", help="The run's folder.")
@click.option(
    "--recipe",
    metavar="NAME",
    help="Such as daren, daren-quick, evidence, or MODULE:FUNCTION.  [default: daren, or that of --init]",
)
@click.option("--steps", type=int, help="Scale the recipe's stages so that they add up to this.")
@click.option("--seed", type=int, help="[default: 0]")
@device_option
@settings_option
@click.option("--init", type=PATH, metavar="MODEL", help="Start from a run's, checkpoint's or packed model's weights.")
@click.option(
    "--resume",
    is_flag=True,
    help="Go on from the run's latest checkpoint, if it has one. With a larger --steps, lengthen a finished run.",
)
@allow_option
def train(store: Path, out: Path, **options: Any) -> None:
    """Train a recipe on STORE.

    `daren recipes` lists the recipes, and `daren recipes NAME` the settings that --set can change in one. Under
    torchrun, the ranks share each batch.

    \b
    Examples:
      daren train sprites.zarr --out run --recipe evidence
      daren train sprites.zarr --out run --steps 1500 --set gamma=20 --set joint.rate_factor=0.5
      daren train other.zarr --out tuned --init run --set warm.steps=0
    """
    from daren.training.train import train

    recipe = train(store, out, **options).config.recipe
    if os.environ.get("RANK", "0") == "0":
        click.echo(f"Trained {recipe.name} for {recipe.steps:,} steps: {out}")


@click.command()
@click.argument("name", required=False)
@click.option(
    "--family", default="grid", metavar="NAME", help="The kind of store to be trained on, such as pgm or raven-style."
)
@settings_option
@json_option
def recipes(name: str | None, family: str, settings: dict[str, str], as_json: bool) -> None:
    """List the recipes, or the settings of the recipe NAME.

    Each part has its own settings, so choosing another part with --set changes the list.

    \b
    Example:
      daren recipes daren --set objective=beta-vae
    """
    from daren.recipes import RECIPES, load_recipe
    from rpmgen.family import family_class

    family_class(family)  # Refuses an unknown one.
    if name is not None:
        listing = load_recipe(name, family).with_settings(settings).settings()
        lines = [f"{key}={_as_typed(value)}" for key, value in listing.items()]
    elif settings:
        raise click.UsageError("--set needs a recipe's NAME.")
    else:
        listing = {key: (inspect.getdoc(function) or "").partition("\n")[0] for key, function in RECIPES.items()}
        width = max(map(len, listing))
        lines = [f"{key:<{width}}  {summary}" for key, summary in listing.items()]
    click.echo(json.dumps(listing, indent=2) if as_json else "\n".join(lines))


def _as_typed(value: object) -> str:
    """A value as --set takes it."""
    if value is None:
        return "none"
    return value if isinstance(value, str) else json.dumps(value)
