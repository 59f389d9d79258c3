"""Commands that make a store from a spec."""

from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rpmgen.errors import UserError

from ..common import PATH, comma_list, number_list, overwrite_option, scheduler_option, stacked, workers_option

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
FLAGS = {"grid": "--no-grid", "distractors": "--no-distractors"}


@click.command()
@click.argument("name")
@click.option("--train", type=int, help="Training puzzles.  [default: 1000000; a tenth for pgm-style]")
@click.option("--val", type=int, help="Validation puzzles.  [default: 10000; a tenth for pgm-style]")
@click.option("--test", type=int, help="Puzzles in test, and in test_fair.  [default: as --val]")
@click.option("--seed", type=int, help="[default: 0]")
@click.option("--choices", metavar="hard|easy|fair", help="The kind of wrong answer.  [default: hard]")
@click.option("--choice-count", type=int, help="Choices in a puzzle.  [default: 6]")
@click.option(
    "--relations",
    callback=comma_list,
    metavar="LIST",
    help="Of constant, progression, arithmetic, distribute-three, distribute-two, or MODULE:CLASS.  "
    "[default: constant]",
)
@click.option("--directions", callback=comma_list, metavar="LIST", help="rows, columns or both.  [default: rows]")
@click.option("--rule-counts", callback=number_list, metavar="LIST", help="Rules in a puzzle.  [default: 1,2,3]")
@click.option("--rule-factors", callback=comma_list, metavar="LIST", help="Only these factors carry rules.")
@click.option("--distinct-constants", is_flag=True, default=None, help="Give each row its own constant.")
@click.option(
    "--regime",
    metavar="NAME",
    help="neutral, held-out-factors, held-out-factor-pairs, held-out-relations, held-out-panels, interpolation or "
    "extrapolation. pgm-style has PGM's eight.  [default: neutral]",
)
@click.option(
    "--hold-out", callback=comma_list, metavar="LIST", help="What the regime holds out: x, x+y or constant@x."
)
@click.option("--no-grid", "grid", flag_value=False, default=None, help="Leave out the grid that VAEs and metrics use.")
@click.option("--no-distractors", "distractors", flag_value=False, default=None, help="pgm-style only.")
@click.option("--size", type=int, help="pgm-style only: 80 or 160 pixels.  [default: 80]")
@building_options
def build(name: str, out: Path, **options: Any) -> None:
    """Build a store of puzzles from the dataset NAME. Run it again to resume an interrupted build.

    \b
    Examples:
      rpmgen build sprites --out sprites.zarr
      rpmgen build shapes3d --relations constant,progression --choices fair --out mixed.zarr
    """
    from rpmgen.build import build_store
    from rpmgen.grid.spec import GridSpec
    from rpmgen.pgm.spec import PgmSpec

    building = {key: options.pop(key) for key in BUILDING}
    given = {key: value for key, value in options.items() if value is not None}
    if name == "pgm-style":
        given.pop("grid", None)
    for key in given.keys() - {field.name for field in fields(PgmSpec if name == "pgm-style" else GridSpec)}:
        raise UserError(f"{FLAGS.get(key, '--' + key.replace('_', '-'))} does not apply to {name}. Leave it out.")
    _announce(build_store(PgmSpec(**given) if name == "pgm-style" else GridSpec(name, **given), out, **building), out)


@click.command()
@click.argument("manifest", type=PATH)
@building_options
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

    splits = store.manifest.splits
    click.echo(f"Built {out}: " + ", ".join(f"{split.count:,} {name}" for name, split in splits.items()))
    click.echo(f"Content hash: {store.manifest.content_hash}")
    for name in [name for name in splits if name.startswith("test")] or list(splits)[:1]:
        score, chance = shortcut_score(store, name), 1 / store.choice_count(name)
        click.echo(f"Shortcut score on {name}: {score:.1%} without finding the rule (chance {chance:.1%})")
