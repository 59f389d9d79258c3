"""What a table is made of: one solver's results on one store, with all that could tell it from another's."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PureWindowsPath
from typing import Any, cast

from daren.run import Run
from rpmgen.grading.results import NEUTRAL
from rpmgen.puzzles import is_test_split


@dataclass(frozen=True)
class Hashed:
    """A store, a test set or a starting model. It is the same wherever it lies and whatever it is called."""

    content_hash: str
    name: str = field(compare=False)


Fact = str | int | float | Hashed
Results = Mapping[str, Any]


@dataclass(frozen=True)
class Entry:
    name: str
    """The run's folder or the grade's file, relative to the folder that was searched."""
    results: Results
    """As `daren eval --json` or `rpmgen grade --json` prints them."""
    facts: dict[str, Fact]
    """By the names that `by` and `pool` take: the dataset, the stores, the seed, each setting and so on."""
    runtime: frozenset[str] = frozenset()
    """The facts that change how fast a run goes or what it logs, and not what it learns."""
    run: Run | None = None

    @classmethod
    def of_run(cls, name: str, run: Run, results: Results) -> "Entry":
        config = run.config
        # This kind of path splits at either slash, so the run may come from any system.
        store = Hashed(config.store_hash, PureWindowsPath(config.store_absolute).name)
        # Results in format 1 name no store, and may score a reasoner that was never trained.
        results = {"store": store.name, **results}
        if reason := run.why_no_accuracy(results["step"]):
            results = {**results, "splits": {}, "no_accuracy": reason}
        settings = config.recipe.settings()
        facts = {key: _as_fact(value) for key, value in settings.items()} | _test_facts(results)
        facts |= {"recipe": config.recipe.name, "steps": results["step"], "store": store, "seed": config.seed}
        if config.init:
            facts["init"] = Hashed(config.init.weights_hash, config.init.name)
        runtime = settings.keys() - config.recipe.settings(runtime=False).keys()
        return cls(name, results, facts, frozenset(runtime), run)

    @classmethod
    def of_grade(cls, name: str, results: Results) -> "Entry":
        return cls(name, results, _test_facts(results) | {"recipe": results["name"]})

    @property
    def on_own_store(self) -> bool:
        return self.run is not None and self.run.config.store_hash == self.results["store_hash"]

    @property
    def test_store(self) -> Hashed:
        return cast(Hashed, self.facts["test_store"])

    @property
    def main_split(self) -> str | None:
        return _main_split(self.results)

    @property
    def accuracy(self) -> float | None:
        """On the main split."""
        return self.value("splits", self.main_split, "accuracy") if self.main_split else None

    def value(self, *path: str) -> Any:
        """What lies at `path` in the results, or None."""
        found: Any = self.results
        for key in path:
            found = found.get(key) if found else None
        return found


def _main_split(results: Results) -> str | None:
    """`test`, or else the first split of that kind."""
    return min(filter(is_test_split, results["splits"]), default=None)


def _test_facts(results: Results) -> dict[str, Fact]:
    """Two stores with the same test puzzles count as one test store, whatever else they hold."""
    facts: dict[str, Fact] = {"dataset": _dataset(results)}
    test_hash = results["store_hash"]
    if split := _main_split(results):
        test_hash = results["splits"][split]["content_hash"]
        facts["puzzles"] = results["splits"][split]["count"]
    facts["test_store"] = Hashed(test_hash, results["store"])
    if left_out := (results.get("metrics") or {}).get("left_out"):
        facts["metrics_without"] = " ".join(sorted(left_out))
    return facts


def _dataset(results: Results) -> str:
    """With the regime that the score was earned under, or with the reason why the store's regime does not apply."""
    if results["regime"] == NEUTRAL:
        return results["dataset"]
    if results.get("held_out", True):
        return f"{results['dataset']} {results['regime']}"
    return f"{results['dataset']} ({results['regime']})"


def _as_fact(setting: object) -> Fact:
    """A setting as `--set` would take it."""
    if isinstance(setting, float):
        return int(setting) if setting.is_integer() else setting
    if isinstance(setting, str) or type(setting) is int:
        return setting
    return "none" if setting is None else json.dumps(setting, sort_keys=True, default=str)
