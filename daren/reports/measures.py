"""The numbers that tables take from a result."""

from collections.abc import Iterable
from dataclasses import dataclass

from daren.reports.entries import Entry
from rpmgen.puzzles import is_test_split

PAPER_METRICS = {"FactorVAE": "factor_vae", "DCI": "dci", "MIG": "mig", "SAP": "sap"}
"""The four of DAReN's table I: each one's column, and its key in the results."""
OTHER_METRICS = {
    "BetaVAE": "beta_vae",
    "modularity": "modularity",
    "completeness": "dci_completeness",
    "informativeness": "dci_informativeness",
}
SEEN = "seen in training"
"""The column for the share of `test` that was among a run's training puzzles."""


@dataclass(frozen=True)
class Source:
    """Where a column's number, a share of 1, lies in the results."""

    path: tuple[str, ...]
    digits: int = 1


def accuracy_sources(entries: Iterable[Entry]) -> dict[str, Source]:
    """A column for `val` and for each test split that any entry has, and kappa on `test`."""
    tests = sorted({split for entry in entries for split in entry.results["splits"] if is_test_split(split)})
    sources = {split: Source(("splits", split, "accuracy"), digits=2) for split in ["val", *tests]}
    return sources | {"kappa": Source(("splits", "test", "kappa"))}


def metric_sources(metrics: dict[str, str]) -> dict[str, Source]:
    return {column: Source(("metrics", key)) for column, key in metrics.items()}


def missing_answers(entry: Entry) -> int:
    """Of graded answers, which count them as wrong."""
    return sum(split.get("missing", 0) for split in entry.results["splits"].values())
