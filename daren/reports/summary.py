"""The main table: each row's mean and spread, and the papers' figures where they can be compared."""

import logging

from daren.reports.formats import Measure, Row, Table
from daren.reports.groups import Group, Grouping
from daren.reports.measures import PAPER_METRICS, SEEN, Source, accuracy_sources, metric_sources, missing_answers
from daren.reports.published import PaperRow, departures, paper_row

log = logging.getLogger(__name__)

TITLE = "Percent (100 x kappa): the mean and standard deviation over n runs."
CONDITIONS = ("missing", SEEN, "shortcut", "steps", "minutes", "hardware", "test set")
SHOWN_HASH = 12


def summary(grouping: Grouping, look_alikes: bool) -> Table:
    groups = grouping.groups
    sources = accuracy_sources(entry for group in groups for entry in group.entries) | metric_sources(PAPER_METRICS)
    papers = [_shared_paper_row(group, look_alikes) for group in groups]
    # A paper's row stands once on each test set, after the last row that it is the yardstick for.
    places = {
        (group.entries[0].test_store, paper.label): place
        for place, (group, paper) in enumerate(zip(groups, papers, strict=True))
        if paper
    }
    rows: list[Row] = []
    notes: list[str] = []
    for place, (group, paper) in enumerate(zip(groups, papers, strict=True)):
        rows.append({**group.labels, "n": len(group.entries), **_scores(group, sources), **_conditions(group)})
        if reason := group.entries[0].value("no_accuracy"):
            notes.append(f"{group.title} has no accuracy: {reason}.")
        if paper and place in places.values():
            rows.append({"dataset": group.labels["dataset"], "recipe": paper.label, **paper.cells})
            notes += [note if note.startswith("*") else f"{paper.label}: {note}" for note in paper.notes]
    notes += _noise_notes(groups) + _departure_notes(groups, papers)
    return Table(TITLE, [*grouping.columns, "n", *sources, *CONDITIONS], rows, list(dict.fromkeys(notes)))


def _scores(group: Group, sources: dict[str, Source]) -> Row:
    """A mean is over all n runs, or it is left out."""
    row: Row = {}
    for column, source in sources.items():
        values = 100 * group.values(*source.path)
        if len(values) == len(group.entries):
            spread = values.std(ddof=1) if len(values) > 1 else None
            row[column] = Measure(values.mean(), spread, source.digits)
        elif len(values):
            count = f"{len(values)} of {len(group.entries)}"
            log.warning(f"{column} is left out for {group.title}: only {count} runs have it.")
    return row


def _conditions(group: Group) -> Row:
    row: Row = {}
    if missing := sum(map(missing_answers, group.entries)):
        row["missing"] = missing
    if (seen := group.values("training_overlap", "test")).any():
        row[SEEN] = Measure(100 * seen.mean())
    if len(shortcuts := group.values("splits", "test", "shortcut")):
        row["shortcut"] = Measure(100 * shortcuts.mean())
    if runs := [entry for entry in group.entries if entry.run]:
        row["steps"] = group.labels.get("steps", runs[0].value("step"))
        row["minutes"] = Measure(group.values("seconds").mean() / 60)
        row["hardware"] = "; ".join(sorted({entry.value("hardware") for entry in runs}))
    test_stores = {entry.test_store for entry in group.entries if entry.main_split}
    if test_stores:
        row["test set"] = ", ".join(sorted(store.content_hash[:SHOWN_HASH] for store in test_stores))
    return row


def _noise_notes(groups: list[Group]) -> list[str]:
    """The metrics come with what noise scores where a grid is too small for them to stand alone."""
    notes: dict[object, str] = {}
    for group in groups:
        noise = {name: group.values("metrics", "noise", key) for name, key in PAPER_METRICS.items()}
        scores = [f"{name} {100 * values.max():.1f}" for name, values in noise.items() if len(values)]
        if scores:
            dataset = group.labels["dataset"]
            notes.setdefault(
                dataset, f"{dataset} has so few pictures that pure noise scores about {', '.join(scores)}."
            )
    return list(notes.values())


def _shared_paper_row(group: Group, look_alikes: bool) -> PaperRow | None:
    first, *others = (paper_row(entry, look_alikes) for entry in group.entries)
    return first if all(other == first for other in others) else None


def _departure_notes(groups: list[Group], papers: list[PaperRow | None]) -> list[str]:
    """A recipe keeps its name under `--set`, so the name alone does not say that a row followed the paper."""
    changed: dict[tuple[str, str], dict[str, None]] = {}
    for group, paper in zip(groups, papers, strict=True):
        if paper:
            keys = changed.setdefault((str(group.labels["recipe"]), paper.method), {})
            keys |= {key: None for entry in group.entries for key in departures(entry, paper.method)}
    return [
        f"Runs of {recipe} here differ from the published {method} in: {', '.join(keys)}."
        for (recipe, method), keys in changed.items()
        if keys
    ]
