"""Commands that put a trained model to use."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..common import PATH, allow_option, json_option, overwrite_option, print_json, print_table
from .options import device_option, model_argument, other_store_argument, run_argument

if TYPE_CHECKING:
    from daren.inference.solving import Solution


@click.command()
@run_argument
@click.option("--out", required=True, type=PATH, metavar="FILE.safetensors", help="The file to write.")
@overwrite_option
def pack(run: Path, out: Path, overwrite: bool) -> None:
    """Pack a trained model into one file.

    RUN may also be one of its checkpoints. Every command that takes a MODEL opens the file.

    \b
    Example:
      daren pack run --out model.safetensors
    """
    from daren.inference.packing import pack

    packed = pack(run, out, overwrite=overwrite)
    click.echo(f"Packed {packed.config.recipe.name} into {out}")


@click.command()
@model_argument
@click.argument("pictures", metavar="PICTURE...", type=PATH, nargs=-1, required=True)
@click.option("--out", type=PATH, metavar="FILE.png", help="Also draw the puzzle, its scores and the explanation.")
@click.option("--resize", is_flag=True, help="Stretch the pictures to the model's size.")
@device_option
@allow_option
@json_option
def solve(model: Path, pictures: tuple[Path, ...], as_json: bool, **options: Any) -> None:
    """Answer one puzzle, given its pictures.

    Name the eight context pictures, row by row, then the choices. MODEL is a run, one of its checkpoints, or a packed
    model.

    \b
    Example:
      daren solve model.safetensors context/*.png choices/*.png --out solved.png
    """
    from daren.inference.solving import solve

    solution = solve(model, pictures, **options)
    if as_json:
        print_json(solution.to_json())
    else:
        _print_solution(solution, pictures[-len(solution.scores) :])


def _print_solution(solution: "Solution", choices: tuple[Path, ...]) -> None:
    from rpmgen.puzzles import choice_letter

    click.echo(f"{solution.choice}: {choices[solution.index]}\n")
    rows = [["", *map(choice_letter, range(len(choices)))], ["score", *(f"{score:.2f}" for score in solution.scores)]]
    why = solution.explanation
    if why:
        for label, values in zip(why.rows, why.values.tolist(), strict=True):
            rows.append([label, *(format(value, why.style) for value in values)])
    print_table(rows)
    if why:
        click.echo(f"\nBelow the score: {why.caption[:1].lower()}{why.caption[1:]}.")


@click.command()
@model_argument
@other_store_argument
@click.option("--out", required=True, type=PATH, metavar="CODES.npz", help="The file to write.")
@device_option
@allow_option
def encode(model: Path, store: Path | None, out: Path, device: str | None) -> None:
    """Save a model's codes for a store's pictures.

    It encodes the grid of the model's own store, or of STORE; where there is no grid, the puzzles' panels. `daren
    score` reads the file.

    \b
    Example:
      daren encode run --out codes.npz
    """
    from daren.inference.encoding import encode

    found = encode(model, store, out, device=device)
    count, latents = found.codes.shape
    click.echo(f"Wrote {count:,} codes of {latents} latents to {out}")
    if found.factors is None:
        click.echo("This store has no factors, so `daren score` cannot score them.", err=True)
