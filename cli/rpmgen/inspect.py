"""Commands that look at a store."""

from pathlib import Path
from typing import Any

import click

from ..common import PATH, json_option, print_json, print_table, store_argument, workers_option

VIEWS = {"choices_only": "choices only", "last_line": "last line and choices", "rule_known": "rule and choices"}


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
    source, arrays = found["source"], found["arrays"]
    rows = [
        ["source", f"{source['name']} ({source['status']})"],
        ["format", f"version {found['format_version']}, {found['bytes'] / 1e6:,.1f} MB"],
        ["content hash", found["content_hash"]],
        *([name, _plain(arrays[name]["shape"], " x ")] for name in ("panels", "grid/panels") if name in arrays),
        *([key.replace("_", " "), _plain(value)] for key, value in found["spec"].items() if value is not None),
        *(["held out", f"{key}: {_plain(v)}"] for key, v in found["held_out"].items() if v and key != "regime"),
        *(
            ["factor", f"{f['name']}: keeps {len(f['keep'])} of {f['size']}{'' if f['rule'] else ', never a rule'}"]
            for f in found["factors"]
        ),
        *(["split", f"{n}: {s['count']:,} puzzles, hash {s['content_hash'][:12]}"] for n, s in found["splits"].items()),
        *(["note", note] for note in found["notes"]),
    ]
    print_table([row for row in rows if row[0] not in ("dataset", "train", "val", "test", "grid")])


@click.command()
@store_argument
@click.option("--out", required=True, type=PATH, metavar="FILE.png", help="The picture to write.")
@click.option("--split", help="[default: test]")
@click.option("--start", default=0, help="The first puzzle to draw.")
@click.option("--count", default=6, help="How many to draw.")
@click.option("--answers", is_flag=True, help="Mark each answer and name the rules.")
def show(store: Path, out: Path, **options: Any) -> None:
    """Draw puzzles of STORE on a contact sheet.

    \b
    Example:
      rpmgen show sprites.zarr --answers --out sheet.png
    """
    from rpmgen.sheets import draw_sheet

    draw_sheet(store, out, **options)
    click.echo(out)


@click.command()
@store_argument
@workers_option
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
    solved = f"all {result.solved:,} puzzles are valid" if result.solved else "imported puzzles cannot be solved here"
    click.echo(f"OK: {result.shards:,} shards match their checksums; {solved}.\nContent hash: {result.content_hash}")


@click.command()
@store_argument
@click.option("--limit", default=200_000, help="Puzzles of each split to give to the solvers.")
@click.option("--probe/--no-probe", default=True, help="Also fit the learned probe.")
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
    columns = []
    for split in result.splits.values():
        column = {"puzzles audited": f"{split.audited:,}", "chance": f"{split.chance:.1%}"}
        for view, solvers in split.solvers.items():
            column |= {f"{VIEWS[view]}: {name}": f"{score:.1%}" for name, score in solvers.items()}
        column["share of each answer"] = f"{min(split.answers):.1%} to {max(split.answers):.1%}"
        for kind, shares in split.rules.items():
            column |= {f"{kind.replace('_', ' ')}: {name}": f"{share:.1%}" for name, share in shares.items()}
        column["puzzles with a repeated choice"] = f"{split.repeated_choices:,}"
        column["repeated puzzles"] = f"{split.repeated_puzzles:,}"
        columns.append(column)
    labels = dict.fromkeys(label for column in columns for label in column)
    print_table([["", *result.splits], *([label, *(column.get(label, "-") for column in columns)] for label in labels)])
    for overlap in result.overlaps:
        click.echo(f"{' and '.join(overlap.splits)} share {overlap.top_rows:,} top rows and {overlap.panels:,} panels")
    if not any(split.solvers for split in result.splits.values()):
        click.echo("No solver ran: an imported store does not know what its panels show.")


def _plain(value: object, separator: str = ", ") -> str:
    if isinstance(value, dict):
        return "; ".join(f"{key} {_plain(item)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return separator.join(_plain(item, "+") for item in value)
    return str(value)
