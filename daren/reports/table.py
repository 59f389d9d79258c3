"""Tables over the runs under a folder."""

import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from daren.reports.collect import collect
from daren.reports.formats import FORMATS, Measure, Row, Table, render
from daren.reports.groups import Grouping, group_entries
from daren.reports.listing import run_listing
from daren.reports.summary import summary
from rpmgen.errors import UserError, unknown

log = logging.getLogger(__name__)

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

DEFAULT_PARTS = ("summary", "factors", "latents")
PERCENTILES = {"least": 0, "lower quartile": 25, "median": 50, "upper quartile": 75, "greatest": 100}


def make_table(
    folder: Paths,
    *,
    file_format: str = "markdown",
    parts: Sequence[str] | None = None,
    by: Sequence[str] = (),
    pool: Sequence[str] = (),
    look_alikes: bool = False,
) -> str:
    """Sum up the evaluated runs and the graded answers under a folder. Whatever is left out is logged by name.

    Runs share a row only if they differ in their seed alone.

    Args:
        folder: A folder to search, a file from `rpmgen grade --json`, or a list of those.
        file_format: `markdown`, `latex`, `csv` or `json`.
        parts: Some of `summary`, `factors`, `latents` and `runs`. By default the first three; CSV holds one.
        by: Settings, or `seed`, `store`, `test_store` or `init`, that get a column and rows of their own.
        pool: Settings to average over, as the DAReN paper does over `gamma`. `all` pools all that `by` does not name.
        look_alikes: Also set the paper's dSprites figures beside those for the re-rendered `sprites`.
    """
    makers: dict[str, Callable[[Grouping], Table]] = {
        "summary": lambda grouping: summary(grouping, look_alikes),
        "factors": _factors,
        "latents": _latents,
        "runs": run_listing,
    }
    if file_format not in FORMATS:
        raise unknown("table format", file_format, FORMATS)
    if isinstance(parts, str):
        parts = [parts]
    parts = parts or (["summary"] if file_format == "csv" else DEFAULT_PARTS)
    for part in parts:
        if part not in makers:
            raise unknown("part", part, makers)
    if file_format == "csv" and len(parts) > 1:
        raise UserError("A CSV file holds one table. Name just one in `parts=`.")
    grouping = group_entries(collect(_as_paths(folder)), by, pool)
    tables = {part: _without_empty_columns(makers[part](grouping)) for part in parts}
    if not any(table.rows for table in tables.values()):
        log.warning(f"These results have nothing for the table of {' or '.join(parts)}.")
    if file_format in ("csv", "json"):  # Neither has a place for notes.
        for note in (note for table in tables.values() for note in table.notes):
            log.info(note)
    return render(tables, file_format)


def list_runs(folder: Paths) -> list[dict[str, Any]]:
    """A record for each run under a folder and each store that it was evaluated on, ready for `pandas.DataFrame`.

    It has the run's name, stores, seed and settings, and its scores in percent. What a run lacks is None.
    """
    return run_listing(group_entries(collect(_as_paths(folder)))).records()


def _as_paths(folder: Paths) -> list[Path]:
    return [Path(folder)] if isinstance(folder, str | os.PathLike) else [Path(path) for path in folder]


def _factors(grouping: Grouping) -> Table:
    rows: list[Row] = []
    for group in grouping.groups:
        for factor, accuracies in group.by_factor("test").items():
            quartiles = {name: Measure(np.percentile(100 * accuracies, q)) for name, q in PERCENTILES.items()}
            rows.append({**group.labels, "factor": factor, **quartiles})
    title = "Test accuracy over the runs, on puzzles with a rule on each factor."
    return Table(title, [*grouping.columns, "factor", *PERCENTILES], rows)


def _latents(grouping: Grouping) -> Table:
    rows: list[Row] = []
    for group in grouping.groups:
        for rank, entry in group.extremes("test").items():
            accuracy = Measure(100 * entry.value("splits", "test", "accuracy"), digits=2)
            divergences = " ".join(f"{value:.2f}" for value in sorted(entry.value("kl_per_latent"), reverse=True))
            rows.append({**group.labels, "rank": rank, "run": entry.name, "test": accuracy, "KL": divergences})
    title = "Each latent's KL from the prior in nats, largest first, for the best and the worst run."
    return Table(title, [*grouping.columns, "rank", "run", "test", "KL"], rows)


def _without_empty_columns(table: Table) -> Table:
    used = [column for column in dict.fromkeys(table.columns) if any(column in row for row in table.rows)]
    return replace(table, columns=used)
