"""Tables over the runs under a folder."""

import logging
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from daren.sweep.formats import FORMATS, Measure, Row, Table
from daren.sweep.published import LOOK_ALIKES, published
from daren.sweep.results import Group, collect
from rpmgen.errors import UserError, unknown

log = logging.getLogger(__name__)

# Each column's place in a run's results, and its digits.
MEASURES = {
    "val": (("splits", "val", "accuracy"), 2),
    "test": (("splits", "test", "accuracy"), 2),
    "test_fair": (("splits", "test_fair", "accuracy"), 2),
    "kappa": (("splits", "test", "kappa"), 1),
    "FactorVAE": (("metrics", "factor_vae"), 1),
    "DCI": (("metrics", "dci"), 1),
    "MIG": (("metrics", "mig"), 1),
    "SAP": (("metrics", "sap"), 1),
}
QUANTILES = {"least": 0, "lower quartile": 25, "median": 50, "upper quartile": 75, "greatest": 100}
PARTS = ("summary", "factors", "latents")


def make_table(
    folder: str | os.PathLike[str],
    *,
    file_format: str = "markdown",
    parts: Sequence[str] | None = None,
    by: Sequence[str] = (),
    look_alikes: bool = False,
) -> str:
    """By default every part, but for CSV, which holds one. Missing runs are logged by name.

    `look_alikes` also sets the paper's dSprites figures beside those for the re-rendered `sprites`.
    """
    if file_format not in FORMATS:
        raise unknown("table format", file_format, FORMATS)
    parts = parts or PARTS[: 1 if file_format == "csv" else None]
    for part in parts:
        if part not in PARTS:
            raise unknown("part", part, PARTS)
    if file_format == "csv" and len(parts) > 1:
        raise UserError("A CSV file holds one table. Choose one of --parts.")
    collection = collect(Path(folder), by)
    if collection.missing:
        log.warning(f"Left out, as not finished and evaluated: {', '.join(collection.missing)}")
    groups = collection.groups
    tables = {
        "summary": Table(
            "Percent (100 x kappa): the mean and standard deviation over n runs.",
            ["dataset", "recipe", "n", *MEASURES, "shortcut", "steps", "minutes", "hardware", "test set"],
            [row for group in groups for row in _summary(group, look_alikes)],
        ),
        "factors": Table(
            "Test accuracy over the runs, on puzzles with a rule on each factor.",
            ["dataset", "recipe", "factor", *QUANTILES],
            [row for group in groups for row in _factors(group)],
        ),
        "latents": Table(
            "Each latent's KL from the prior in nats, largest first, for the best and the worst run.",
            ["dataset", "recipe", "rank", "run", "test", "KL"],
            [row for group in groups for row in _latents(group)],
        ),
    }
    return "\n".join(FORMATS[file_format](_without_empty_columns(tables[part])) for part in parts if tables[part].rows)


def _summary(group: Group, look_alikes: bool) -> Iterator[Row]:
    row: Row = {"dataset": group.dataset, "recipe": group.recipe, "n": len(group.runs), "steps": group.steps}
    for column, (path, digits) in MEASURES.items():
        values = 100 * group.values(*path)
        if len(values) == len(group.runs):
            row[column] = Measure(values.mean(), values.std(ddof=1) if len(values) > 1 else None, digits)
        elif len(values):
            log.warning(
                f"{column} is left out for {group.title}: only {len(values)} of {len(group.runs)} runs have it."
            )
    if len(shortcut := group.values("splits", "test", "shortcut")):
        row["shortcut"] = Measure(100 * shortcut[0])
    row["minutes"] = Measure(group.values("seconds").mean() / 60)
    row["hardware"] = "; ".join(sorted({run.results["hardware"] for run in group.runs}))
    row["test set"] = group.runs[0].results["splits"]["test"]["content_hash"][:12]
    yield row
    source = LOOK_ALIKES.get(group.source, group.source) if look_alikes else group.source
    if figures := published(source, group.regime, group.recipe):
        label = f"{group.recipe} (paper{'' if source == group.source else f', on {source}'})"
        yield {
            "dataset": group.dataset,
            "recipe": label,
            **{column: Measure(*pair) for column, pair in figures.items()},
        }


def _factors(group: Group) -> Iterator[Row]:
    for factor, values in group.by_factor().items():
        quantiles = {name: Measure(float(np.percentile(100 * values, q))) for name, q in QUANTILES.items()}
        yield {"dataset": group.dataset, "recipe": group.recipe, "factor": factor, **quantiles}


def _latents(group: Group) -> Iterator[Row]:
    for rank, scored in group.extremes().items():
        yield {
            "dataset": group.dataset,
            "recipe": group.recipe,
            "rank": rank,
            "run": scored.run.folder.name,
            "test": Measure(100 * scored.results["splits"]["test"]["accuracy"], digits=2),
            "KL": " ".join(f"{value:.2f}" for value in sorted(scored.results["kl_per_latent"], reverse=True)),
        }


def _without_empty_columns(full: Table) -> Table:
    return Table(full.title, [column for column in full.columns if any(column in row for row in full.rows)], full.rows)
