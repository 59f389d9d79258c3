"""The command that trains a model."""

import os
from pathlib import Path
from typing import Any

import click

from ..common import PATH, store_argument
from .options import device_option, settings_option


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
@settings_option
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
