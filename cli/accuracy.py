"""The accuracy tables that `rpmgen grade` and `daren eval` print."""

from typing import TYPE_CHECKING, Any

import click

from .common import print_table

if TYPE_CHECKING:
    from rpmgen.grading.accuracy import Accuracy
    from rpmgen.grading.results import SplitResults, StoreResults

HASH_DIGITS = 12


def print_splits(results: "StoreResults") -> None:
    from rpmgen.grading.results import NEUTRAL

    regime = results["data"]["spec"].get("regime", NEUTRAL)
    if results["held_out"]:
        click.echo(f"Regime: {regime}, which training kept to.")
    elif regime != NEUTRAL:
        click.echo(f"The store's regime is {regime}, but these are not held-out scores: {results['regime']}.")
    for name, split in results["splits"].items():
        facts = [f"hash {split['content_hash'][:HASH_DIGITS]}", f"chance {split['chance']:.1%}"]
        if split["shortcut"] is not None:
            facts.append(f"{split['shortcut']:.1%} without finding the rule")
        if split["missing"]:
            facts.append(f"{split['missing']:,} missing, counted as wrong")
        click.echo(f"\n{name} ({'; '.join(facts)})")
        rows = [_row(label, group) for label, group in _groups(split).items()]
        print_table([["", "accuracy", "95% interval", "kappa", "puzzles"], *rows])


def _groups(split: "SplitResults") -> dict[str, "Accuracy"]:
    """Each kind of group that divides the split. Single rules are too many, and are left to the JSON."""
    entries: dict[str, Any] = {"by_rule_count": {}, **split}
    shown: dict[str, Accuracy] = {"all": split}
    for key, groups in entries.items():
        if key == "by_rule_count" or (key.startswith("by_") and key != "by_rule" and len(groups) > 1):
            kind = key.removeprefix("by_").replace("_", " ")
            shown |= {f"{kind} {name}": group for name, group in groups.items()}
    return shown


def _row(label: str, group: "Accuracy") -> list[str]:
    low, high = group["interval"]
    return [
        label,
        f"{group['accuracy']:.2%}",
        f"{low:.2%} to {high:.2%}",
        f"{group['kappa']:.3f}",
        f"{group['count']:,}",
    ]
