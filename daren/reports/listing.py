"""Every run on a line of its own, with all of its settings, for an analysis of your own."""

from daren.reports.entries import Entry, Hashed
from daren.reports.formats import Measure, Row, Table
from daren.reports.groups import CIRCUMSTANCES, LEADING, Grouping
from daren.reports.measures import OTHER_METRICS, PAPER_METRICS, SEEN, accuracy_sources, metric_sources, missing_answers

# Enough to recover the count of right answers among a million.
DIGITS = 4
REMARKS = ("reconstruction_error", "kl", "seconds", "hardware", "no_accuracy")


def run_listing(grouping: Grouping) -> Table:
    entries = [entry for group in grouping.groups for entry in group.entries]
    sources = accuracy_sources(entries) | metric_sources(PAPER_METRICS | OTHER_METRICS)
    rows = []
    for entry in entries:
        row = _facts(entry)
        for column, source in sources.items():
            if (share := entry.value(*source.path)) is not None:
                row[column] = Measure(100 * share, digits=DIGITS)
        rows.append(row | _remarks(entry))
    leading = ["run", *LEADING, *CIRCUMSTANCES, *sources]
    columns = list(dict.fromkeys([*leading, *(column for row in rows for column in row)]))
    return Table("Each run on each store that it was evaluated on. Scores are in percent.", columns, rows)


def _facts(entry: Entry) -> Row:
    row: Row = {}
    for key, fact in entry.facts.items():
        if isinstance(fact, Hashed):
            row |= {key: fact.name, f"{key} hash": fact.content_hash}
        else:
            row[key] = fact
    return row | {"run": entry.name}


def _remarks(entry: Entry) -> Row:
    row: Row = {key: entry.value(key) for key in REMARKS if entry.value(key) is not None}
    if missing := missing_answers(entry):
        row["missing"] = missing
    if seen := entry.value("training_overlap", "test"):
        row[SEEN] = Measure(100 * seen, digits=DIGITS)
    return row
