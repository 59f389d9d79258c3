"""The command that scores anyone's answers."""

from pathlib import Path
from typing import Any

import click

from ..accuracy import print_splits
from ..common import PATH, allow_option, comma_list, json_option, print_json, store_argument


@click.command()
@click.argument("answers", type=PATH)
@store_argument
@click.option("--splits", callback=comma_list, metavar="LIST", help="[default: those that ANSWERS names]")
@click.option("--limit", type=int, help="Grade only this many puzzles from the start of each split.")
@click.option("--name", help="Who answered, for `daren table`.  [default: the file's name]")
@allow_option
@json_option
def grade(answers: Path, store: Path, as_json: bool, **options: Any) -> None:
    """Score a file of answers to STORE's puzzles.

    ANSWERS is CSV or JSON Lines, with `id` (such as test-17) and either `choice` (a letter, from A) or `index` (a
    number, from 0). Missing answers count as wrong.

    \b
    Example:
      rpmgen grade answers.csv exam.zip
    """
    from rpmgen.grading.grade import grade_answers

    results = grade_answers(answers, store, **options)
    if as_json:
        print_json(results)
    else:
        click.echo(f"{results['name']}, on {results['dataset']}")
        print_splits(results)
