"""Commands that look at a store."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..common import PATH, allow_option, json_option, print_json, print_table, store_argument, workers_option

if TYPE_CHECKING:
    from rpmgen.audit.report import SplitAudit

VIEWS = {"choices_only": "choices only", "last_line": "last line and choices", "rule_known": "rule and choices"}

OVERLAP_BY_ATTRIBUTES = (
    "A picture is its pixels. A combination is a panel's values of the attributes that can carry a rule. "
    "An opening is the six combinations in a puzzle's top two rows."
)
OVERLAP_BY_PIXELS = "A picture is its pixels. An opening is the six pictures in a puzzle's top two rows."
SHORT_HASH = 12
# Settings that other rows of `info` show.
SHOWN_ELSEWHERE = ("dataset", "train", "val", "test", "grid")


@click.command()
@store_argument
@json_option
def info(store: Path, as_json: bool) -> None:
    """Say what STORE holds and how it was made.

    \b
    Example:
      rpmgen info sprites.zarr
    """
    from rpmgen.info import store_info

    found = store_info(store)
    if as_json:
        return print_json(found)
    print_table(list(_info_rows(found)))


def _info_rows(found: dict[str, Any]) -> Iterator[list[str]]:
    from rpmgen.info import plain

    yield ["source", f"{found['source']['name']} ({found['source']['status']})"]
    yield ["format", f"version {found['format_version']}, {found['bytes'] / 1e6:,.1f} MB"]
    yield ["content hash", found["content_hash"]]
    for name, array in found["arrays"].items():
        if name in ("panels", "scenes", "grid/panels"):
            yield [name, plain(array["shape"], " x ")]
    for key, value in found["spec"].items():
        if value is not None and key not in SHOWN_ELSEWHERE:
            yield [key.replace("_", " "), plain(value)]
    for key, value in found["held_out"].items():
        if value and key != "regime":
            yield ["held out", f"{key}: {plain(value)}"]
    for factor in found["factors"]:
        role = "" if factor["rule"] else ", never a rule"
        yield ["factor", f"{factor['name']}: keeps {len(factor['keep'])} of {factor['size']}{role}"]
    for name, split in found["splits"].items():
        yield ["split", f"{name}: {split['count']:,} puzzles, hash {split['content_hash'][:SHORT_HASH]}"]
    for note in found["notes"]:
        yield ["note", note]


@click.command()
@store_argument
@click.option("--out", required=True, type=PATH, metavar="FILE.png", help="The picture to write.")
@click.option("--split", help="[default: test]")
@click.option("--start", default=0, help="The first puzzle to draw.")
@click.option("--count", default=6, help="How many to draw.")
@click.option("--answers", is_flag=True, help="Mark each answer and name the rules.")
@allow_option
def show(store: Path, out: Path, **options: Any) -> None:
    """Draw puzzles of STORE on a contact sheet.

    \b
    Example:
      rpmgen show sprites.zarr --answers --out sheet.png
    """
    from rpmgen.sheets import draw_sheet

    draw_sheet(store, out, **options)
    click.echo(out)


@click.command(short_help="Check every shard, and solve every puzzle.")
@store_argument
@workers_option
@allow_option
@json_option
def verify(store: Path, workers: int | None, as_json: bool) -> None:
    """Check every shard of STORE, solve every puzzle, and check the regime.

    \b
    Example:
      rpmgen verify sprites.zarr
    """
    from rpmgen.verify import verify_store

    result = verify_store(store, workers=workers)
    if as_json:
        return print_json(result)
    summary = f"OK: {result.shards:,} shards match their checksums"
    if result.valid == result.puzzles:
        passed = "pass the checks that were made" if result.skipped else "are valid"
        summary += f"; all {result.puzzles:,} puzzles {passed}"
    elif result.solved:
        summary += f"; {result.solved:,} of {result.puzzles:,} puzzles were solved, and {result.valid:,} have no flaw"
    click.echo(f"{summary}.")
    for finding, count in result.findings.items():
        if count:
            click.echo(f"Found in {count:,} of {result.puzzles:,} puzzles: {finding}")
    for check in result.skipped:
        click.echo(f"Skipped {check}")
    click.echo(f"Content hash: {result.content_hash}")


@click.command(short_help="Measure shortcuts, balance, repeats and overlap.")
@store_argument
@click.option("--limit", default=200_000, help="Puzzles of each split to give to the solvers.")
@click.option("--probe/--no-probe", default=True, help="Also fit the learned probe.")
@allow_option
@json_option
def audit(store: Path, limit: int, probe: bool, as_json: bool) -> None:
    """Measure the shortcuts, balance, repeats and overlap in STORE.

    \b
    Example:
      rpmgen audit sprites.zarr
    """
    from rpmgen.audit.report import audit_store

    result = audit_store(store, limit=limit, probe=probe)
    if as_json:
        return print_json(result)
    columns = [_audit_column(split) for split in result.splits.values()]
    labels = dict.fromkeys(label for column in columns for label in column)
    rows = [[label, *(column.get(label, "-") for column in columns)] for label in labels]
    print_table([["", *result.splits], *rows])
    has_solvers = any(split.solvers for split in result.splits.values())
    for overlap in result.overlaps:
        shared = f"{overlap.top_rows:,} openings, {overlap.pictures:,} pictures"
        if has_solvers:
            shared += f", {overlap.panels:,} combinations"
        click.echo(f"{' and '.join(overlap.splits)} share {shared}")
    if result.overlaps:
        click.echo(OVERLAP_BY_ATTRIBUTES if has_solvers else OVERLAP_BY_PIXELS)
    if not has_solvers:
        click.echo("No solver ran: this store does not know what its panels show.")


def _audit_column(split: "SplitAudit") -> dict[str, str]:
    column = {"puzzles audited": f"{split.audited:,}", "chance": f"{split.chance:.1%}"}
    for view, solvers in split.solvers.items():
        column |= {f"{VIEWS[view]}: {name}": f"{score:.1%}" for name, score in solvers.items()}
    for kind, scores in split.shortcuts.items():
        column |= {f"best shortcut in {kind} {name}": f"{score:.1%}" for name, score in scores.items()}
    column["share of each answer"] = f"{min(split.answers):.1%} to {max(split.answers):.1%}"
    for kind, shares in split.rules.items():
        column |= {f"{kind.replace('_', ' ')}: {name}": f"{share:.1%}" for name, share in shares.items()}
    for finding, count in split.findings.items():
        column[f"found: {finding}"] = f"{count:,} ({count / split.audited:.1%})"
    column["puzzles with a repeated choice"] = f"{split.repeated_choices:,}"
    column["puzzles where a wrong choice has the answer's pixels"] = f"{split.twins:,}"
    column["repeated puzzles"] = f"{split.repeated_puzzles:,}"
    return column
