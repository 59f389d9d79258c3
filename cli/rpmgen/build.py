"""Commands that make a store from a spec."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..common import (
    PATH,
    allow_option,
    comma_list,
    number_list,
    overwrite_option,
    scheduler_option,
    stacked,
    workers_option,
)

if TYPE_CHECKING:
    from rpmgen.store.reader import Store

building_options = stacked(
    click.option("--out", required=True, type=PATH, metavar="STORE", help="The store to write."),
    click.option("--file", type=PATH, help="A copy of the dataset's file that you already have."),
    click.option("--catalog", type=PATH, metavar="FILE.toml", help="A catalog of your own datasets."),
    click.option("--data-dir", type=PATH, metavar="DIR", help="Where downloads are kept."),
    workers_option,
    scheduler_option,
    overwrite_option,
)
BUILDING = ("file", "catalog", "data_dir", "workers", "scheduler", "overwrite")


@click.command(short_help="Build a store of puzzles, or resume doing so.")
@click.argument("name")
@click.option("--train", type=int, help="Training puzzles.  [default: 1000000; pgm-style 100000; raven-style 42000]")
@click.option("--val", type=int, help="Validation puzzles.  [default: 10000; pgm-style 1000; raven-style 14000]")
@click.option(
    "--test",
    type=int,
    help="Puzzles in test, and as many in test_fair.  [default: 10000; pgm-style 1000; raven-style 14000]",
)
@click.option("--seed", type=int, help="[default: 0]")
@click.option(
    "--choices",
    metavar="KIND",
    help="The wrong answers: hard, easy or fair; for raven-style, i-raven or fair.  [default: the first]",
)
@click.option("--choice-count", type=int, help="Choices in a puzzle.  [default: 6]")
@click.option(
    "--relations",
    callback=comma_list,
    metavar="LIST",
    help="Of constant, progression, arithmetic, distribute-three, distribute-two, or MODULE:CLASS. "
    "pgm-style has its own.  [default: constant]",
)
@click.option(
    "--directions",
    callback=comma_list,
    metavar="LIST",
    help="rows, columns, or rows,columns.  [default: rows; pgm-style both]",
)
@click.option(
    "--rule-counts",
    callback=number_list,
    metavar="LIST",
    help="Rules in a puzzle.  [default: 1,2,3; pgm-style 1,2,3,4]",
)
@click.option("--rule-factors", callback=comma_list, metavar="LIST", help="Only these factors carry rules.")
@click.option("--distinct-constants", is_flag=True, default=None, help="Give each row its own constant.")
@click.option(
    "--regime",
    metavar="NAME",
    help="neutral, held-out-factors, held-out-factor-pairs, held-out-relations, held-out-panels, interpolation or "
    "extrapolation. pgm-style and raven-style have their own.  [default: neutral]",
)
@click.option(
    "--hold-out", callback=comma_list, metavar="LIST", help="What the regime holds out: x, x+y or constant@x."
)
@click.option("--no-grid", "grid", flag_value=False, default=None, help="Leave out the grid that VAEs and metrics use.")
@click.option(
    "--no-distractors",
    "distractors",
    flag_value=False,
    default=None,
    help="pgm-style only: vary nothing that has no rule.",
)
@click.option("--size", type=int, help="pgm-style and raven-style: 80 or 160 pixels.  [default: 80]")
@click.option("--layouts", callback=comma_list, metavar="LIST", help="raven-style only.  [default: all seven]")
@building_options
def build(name: str, out: Path, **options: Any) -> None:
    """Build a store of puzzles from NAME, which `rpmgen list` shows. Run it again to resume an interrupted build.

    \b
    Examples:
      rpmgen build sprites --out sprites.zarr
      rpmgen build shapes3d --relations constant,progression --choices fair --out mixed.zarr
    """
    from rpmgen.build import build_store, make_spec

    building = {key: options.pop(key) for key in BUILDING}
    given = {key: value for key, value in options.items() if value is not None}
    _announce(build_store(make_spec(name, **given), out, **building), out)


@click.command(short_help="Build a store again from its manifest.")
@click.argument("manifest", type=PATH)
@building_options
@allow_option
def rebuild(manifest: Path, out: Path, **building: Any) -> None:
    """Build a store again from MANIFEST, which is a store or just its zarr.json, and check its hash.

    \b
    Example:
      rpmgen rebuild zarr.json --out again.zarr
    """
    from rpmgen.build import build_store, read_spec

    spec, original = read_spec(manifest)
    _announce(build_store(spec, out, original=original, **building), out)


def _announce(store: "Store", out: Path) -> None:
    from rpmgen.audit.shortcuts import shortcut_score
    from rpmgen.puzzles import is_test_split

    splits = store.manifest.splits
    click.echo(f"Built {out}: " + ", ".join(f"{split.count:,} {name}" for name, split in splits.items()))
    click.echo(f"Content hash: {store.manifest.content_hash}")
    for name in [name for name in splits if is_test_split(name)] or list(splits)[:1]:
        score = shortcut_score(store, name)
        chance = 1 / store.choice_count(name)
        click.echo(f"Shortcut score on {name}: {score:.1%} without finding the rule (chance {chance:.1%})")
