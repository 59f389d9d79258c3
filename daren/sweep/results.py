"""Gathers the results of the runs under a folder into groups that may be averaged."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from daren.config import Recipe
from daren.run import Run
from rpmgen.errors import UserError, unknown

INDEX = "sweep.json"


@dataclass(frozen=True)
class Scored:
    run: Run
    results: dict[str, Any]


@dataclass(frozen=True)
class Group:
    """Runs of one recipe and length on one test set."""

    source: str
    regime: str
    recipe: str
    steps: int
    runs: list[Scored]

    @property
    def dataset(self) -> str:
        return self.source if self.regime == "neutral" else f"{self.source} {self.regime}"

    @property
    def title(self) -> str:
        return f"{self.dataset} {self.recipe}"

    def values(self, *path: str) -> np.ndarray:
        """The number at `path` in each run's results, for the runs that have it."""
        found: list[Any] = [run.results for run in self.runs]
        for key in path:
            found = [item[key] for item in found if item.get(key) is not None]
        return np.array(found, float)

    def by_factor(self) -> dict[str, np.ndarray]:
        names = self.runs[0].results["splits"]["test"]["by_factor"]
        return {name: self.values("splits", "test", "by_factor", name, "accuracy") for name in names}

    def extremes(self) -> dict[str, Scored]:
        """The best and the worst run by test accuracy, if there are two with a posterior."""
        ranked = [run for run in self.runs if run.results["kl_per_latent"]]
        ranked.sort(key=lambda run: run.results["splits"]["test"]["accuracy"])
        return {"best": ranked[-1], "worst": ranked[0]} if len(ranked) > 1 else {}


@dataclass(frozen=True)
class Collection:
    groups: list[Group]
    missing: list[str]
    """Runs that are planned or started, but not finished and evaluated on `test`."""


def collect(folder: Path, by: Sequence[str] = ()) -> Collection:
    """`by` names recipe settings whose values get groups of their own."""
    for key in by:
        if key not in (known := [field.name for field in fields(Recipe)]):
            raise unknown("setting", key, known)
    found = [path.parent.relative_to(folder).as_posix() for path in sorted(folder.rglob("config.json"))]
    names = [name for name in dict.fromkeys([*_planned(folder), *found]) if "warm-starts" not in name.split("/")]
    grouped, missing = defaultdict(list), []
    for name in names:
        run = Run(folder / name) if name in found else None
        results = run.results() if run else None
        if run and results and results["step"] == run.config.recipe.steps and "test" in results["splits"]:
            label = " ".join([results["recipe"], *(f"{key}={getattr(run.config.recipe, key)}" for key in by)])
            grouped[results["dataset"], results["regime"], label, results["step"]].append(Scored(run, results))
        else:
            missing.append(name)
    if not grouped:
        raise UserError(f"No run under {folder} is finished and evaluated. Use `daren sweep`, or `daren eval` on each.")
    datasets = list(dict.fromkeys(key[:2] for key in grouped))
    groups = [Group(*key, grouped[key]) for key in sorted(grouped, key=lambda key: datasets.index(key[:2]))]
    _refuse_mixed_test_sets(groups)
    return Collection(groups, missing)


def _planned(folder: Path) -> list[str]:
    try:
        return list(json.loads((folder / INDEX).read_bytes())["runs"]) if (folder / INDEX).exists() else []
    except (ValueError, KeyError, TypeError):
        raise UserError(f"{folder / INDEX} is damaged. Run the sweep again; it keeps what is done.") from None


def _refuse_mixed_test_sets(groups: list[Group]) -> None:
    seen: dict[tuple[str, str], tuple[str, Path]] = {}
    for group in groups:
        for scored in group.runs:
            for name, split in scored.results["splits"].items():
                first, origin = seen.setdefault((group.dataset, name), (split["content_hash"], scored.run.folder))
                if name.startswith("test") and first != split["content_hash"]:
                    raise UserError(
                        f"A table cannot mix test sets: {origin} was scored on a '{name}' of {group.dataset} with the "
                        f"hash {first[:12]}, and {scored.run.folder} on {split['content_hash'][:12]}. Keep them in "
                        "separate folders."
                    )
