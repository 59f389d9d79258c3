"""Sorts entries into a table's rows. Only repeats share a row: entries that differ in their seed alone.

1. An entry that is a copy of another is dropped.
2. The rest are grouped by all of their facts, but for the seed and what the user pools.
3. Each fact that tells two rows of one recipe apart, or that was pooled, gets a column.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from daren.reports.collect import log_left_out
from daren.reports.entries import Entry, Fact, Hashed
from rpmgen.errors import UserError, unknown

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)
Label = str | int | float

LEADING = ("dataset", "recipe")
"""The first columns of every table. They cannot be pooled."""
CIRCUMSTANCES = ("store", "test_store", "puzzles", "init", "steps", "seed", "metrics_without", "run")
"""The facts, besides those and the settings, that can get a column."""
KEPT_APART_IN_ALL = (*LEADING, "test_store", "puzzles", "steps", "metrics_without", "run")
"""What `pool=["all"]` does not pool."""
SHORT_HASH = 8


@dataclass(frozen=True)
class Group:
    """The entries of one row."""

    entries: list[Entry]
    labels: dict[str, Label]
    """What the row says under each of the table's naming columns."""

    @property
    def title(self) -> str:
        leading = [str(self.labels[key]) for key in LEADING]
        return " ".join([*leading, *(f"{key}={text}" for key, text in self.labels.items() if key not in LEADING)])

    def values(self, *path: str) -> np.ndarray:
        """The number at `path` in each entry's results, for the entries that have it."""
        found = [entry.value(*path) for entry in self.entries]
        return np.array([value for value in found if value is not None], float)

    def by_factor(self, split: str) -> dict[str, np.ndarray]:
        """Each entry's accuracy on the puzzles that have a rule on a factor."""
        names = {name: None for entry in self.entries for name in entry.value("splits", split, "by_factor") or ()}
        return {name: self.values("splits", split, "by_factor", name, "accuracy") for name in names}

    def extremes(self, split: str) -> dict[str, Entry]:
        """The most and the least accurate entry, if there are two with a posterior and an accuracy."""
        ranked = [entry for entry in self.entries if entry.value("kl_per_latent") and entry.value("splits", split)]
        ranked.sort(key=lambda entry: entry.value("splits", split, "accuracy"))
        return {"best": ranked[-1], "worst": ranked[0]} if len(ranked) > 1 else {}


@dataclass(frozen=True)
class Grouping:
    groups: list[Group]
    columns: list[str]
    """Those that name a row."""


def group_entries(entries: list[Entry], by: Sequence[str] = (), pool: Sequence[str] = ()) -> Grouping:
    """`by` names facts that get rows of their own and a column; `pool` names facts to average over."""
    by = [by] if isinstance(by, str) else by
    pool = [pool] if isinstance(pool, str) else pool
    _check_keys(entries, by, pool)
    runtime = {key for entry in entries for key in entry.runtime} - set(by)
    entries = _without_copies(entries, runtime)
    pooled = (_pooled_keys(entries, pool) | runtime | {"seed"}) - set(by)
    rows = list(partition(entries, lambda entry: _identity(entry, pooled)).values())
    columns = _columns(rows, by, pooled)
    namer = Namer(entries)
    return Grouping([Group(row, namer.labels(row, columns)) for row in _ordered(rows, columns)], columns)


def partition(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """The items under each key, in the order of their first appearance."""
    parts = defaultdict(list)
    for item in items:
        parts[key(item)].append(item)
    return parts


class Namer:
    """Puts facts into words. Two stores of one name get the start of their hashes too."""

    def __init__(self, entries: list[Entry]) -> None:
        self._hashes = defaultdict(set)
        for entry in entries:
            for key, fact in entry.facts.items():
                if isinstance(fact, Hashed):
                    self._hashes[key, fact.name].add(fact.content_hash)

    def labels(self, row: list[Entry], columns: list[str]) -> dict[str, Label]:
        """A pooled fact lists its values."""
        labels = {}
        for key in columns:
            cells = [self._label(key, fact) for fact in _distinct(row, key)]
            if cells and any(key not in entry.facts for entry in row):
                cells.insert(0, "unset")
            if cells:
                labels[key] = cells[0] if len(cells) == 1 else ", ".join(map(str, cells))
        return labels

    def _label(self, key: str, fact: Fact) -> Label:
        if not isinstance(fact, Hashed):
            return fact
        if len(self._hashes[key, fact.name]) == 1:
            return fact.name
        return f"{fact.name} {fact.content_hash[:SHORT_HASH]}"


def _check_keys(entries: list[Entry], by: Sequence[str], pool: Sequence[str]) -> None:
    known = list(dict.fromkeys([*LEADING, *CIRCUMSTANCES, *_keys(entries)]))
    for key in [*by, *(key for key in pool if key != "all")]:
        if key not in known:
            raise unknown("setting", key, known)
        if key in pool and key in (*LEADING, *by):
            raise UserError(f"'{key}' gets rows of its own here, so take it out of `pool=`.")


def _keys(entries: Iterable[Entry]) -> list[str]:
    return list({key: None for entry in entries for key in entry.facts})


def _identity(entry: Entry, ignored: set[str]) -> frozenset[tuple[str, Fact]]:
    return frozenset(item for item in entry.facts.items() if item[0] not in ignored)


def _without_copies(entries: list[Entry], runtime: set[str]) -> list[Entry]:
    """An entry with another's facts and seed is no repeat. If it scores differently, it gets a row to itself."""
    kept = []
    copies = []
    for alike in partition(entries, lambda entry: _identity(entry, runtime)).values():
        outcomes = partition(alike, lambda entry: entry.accuracy)
        for number, (original, *others) in enumerate(outcomes.values()):
            kept.append(replace(original, facts=original.facts | {"run": original.name}) if number else original)
            copies += [f"{other.name} (of {original.name})" for other in others if other.name != original.name]
    if copies:
        log_left_out("copies", list(dict.fromkeys(copies)))
    return kept


def _pooled_keys(entries: list[Entry], pool: Sequence[str]) -> set[str]:
    pooled = set(pool)
    if "all" in pool:
        pooled |= set(_keys(entries)) - set(KEPT_APART_IN_ALL)
    if "steps" in pool:
        pooled |= set(filter(_is_stage_length, _keys(entries)))
    return pooled


def _is_stage_length(key: str) -> bool:
    return key.endswith(".steps") and not key.startswith("options.")


def _columns(rows: list[list[Entry]], by: Sequence[str], pooled: set[str]) -> list[str]:
    entries = [entry for row in rows for entry in row]
    wanted = {*LEADING, *by} | {key for key in _keys(entries) if key != "seed" and _needs_column(key, entries)}
    if any(entry.run and not entry.on_own_store for entry in entries):
        wanted |= {"store", "test_store"}
    wanted |= {"init", "metrics_without", "run"} & set(_keys(entries))
    # Rows that would still read the same differ in a setting that only some of them have.
    for alike in _sharing([row[0] for row in rows], wanted - pooled):
        wanted |= {key for key in _keys(alike) if any(key not in entry.facts for entry in alike)} - pooled
    return [key for key in dict.fromkeys([*LEADING, *CIRCUMSTANCES, *_keys(entries)]) if key in wanted]


def _needs_column(key: str, entries: list[Entry]) -> bool:
    """Whether the fact differs between entries where no other column accounts for that."""
    if key in ("store", "test_store"):
        accounted_for_by = ["dataset"]
    elif key == "puzzles":
        accounted_for_by = ["test_store"]
    elif _is_stage_length(key):
        accounted_for_by = ["recipe", "steps"]
    else:
        accounted_for_by = ["recipe"]
    return any(len(_distinct(alike, key)) > 1 for alike in _sharing(entries, accounted_for_by))


def _sharing(entries: list[Entry], keys: Collection[str]) -> Iterable[list[Entry]]:
    """The sets of entries that agree on these facts."""
    return partition(entries, lambda entry: tuple(entry.facts.get(key) for key in keys)).values()


def _distinct(entries: list[Entry], key: str) -> list[Fact]:
    return sorted({entry.facts[key] for entry in entries if key in entry.facts}, key=_sort_key)


def _sort_key(fact: Fact | None) -> tuple[int, float, str]:
    """Nothing, then numbers, then names."""
    if isinstance(fact, int | float):
        return 1, fact, ""
    if isinstance(fact, Hashed):
        return 2, 0, f"{fact.name} {fact.content_hash}"
    return (0, 0, "") if fact is None else (2, 0, fact)


def _ordered(rows: list[list[Entry]], columns: list[str]) -> list[list[Entry]]:
    """Datasets and recipes in the order of their sweep, and the rows of each by their other columns."""
    ordered = []
    for same_dataset in partition(rows, lambda row: row[0].facts["dataset"]).values():
        for same_test in partition(same_dataset, lambda row: row[0].facts["test_store"]).values():
            for same_recipe in partition(same_test, lambda row: row[0].facts["recipe"]).values():
                ordered += sorted(same_recipe, key=lambda row: [_sort_key(row[0].facts.get(key)) for key in columns])
    return ordered
