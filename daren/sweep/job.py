"""One run of a sweep: what it is, how far it has come, and doing the rest."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from daren.config import Recipe, Stage
from daren.evaluation.evaluate import evaluate
from daren.evaluation.representation import why_no_metrics
from daren.models.build import build_model
from daren.run import Run
from daren.training.train import train
from rpmgen.errors import UserError
from rpmgen.files import sole_writer
from rpmgen.store.reader import Store

log = logging.getLogger(__name__)

CLAIMS = ".claims"


@dataclass(frozen=True)
class Job:
    name: str
    """Its folder, relative to the sweep's."""
    store: str
    recipe: Recipe
    seed: int
    test_stores: tuple[str, ...] = ()
    """It is evaluated on these as well as on its own."""
    metrics: bool = False
    evaluated: bool = True
    warm_start: "Job | None" = None
    """The job that trains a first stage which this one shares with others."""

    @property
    def stores(self) -> list[str]:
        """Its own, then its test stores."""
        return list(dict.fromkeys([self.store, *self.test_stores]))

    def to_json(self) -> dict[str, Any]:
        """For another process."""
        recipe = {"name": self.recipe.name, "stages": self.recipe.stages, "chosen": self.recipe.chosen}
        warm_start = self.warm_start.to_json() if self.warm_start else None
        return msgspec.to_builtins(vars(self) | {"recipe": recipe, "warm_start": warm_start})

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Job":
        stages = msgspec.convert(stored["recipe"]["stages"], tuple[Stage, ...])
        recipe = Recipe(stored["recipe"]["name"], stages, stored["recipe"]["chosen"])
        warm_start = cls.from_json(stored["warm_start"]) if stored["warm_start"] else None
        converted = {"recipe": recipe, "test_stores": tuple(stored["test_stores"]), "warm_start": warm_start}
        fields: dict[str, Any] = {**stored, **converted}
        return cls(**fields)

    def run_in(self, sweep: Path) -> Run | None:
        """Its run, once that has started."""
        return Run(sweep / self.name) if Run.exists(sweep / self.name) else None

    def needs_warm_start(self, sweep: Path) -> bool:
        run = self.run_in(sweep)
        return self.warm_start is not None and not (run and run.checkpoints())


def do(job: Job, sweep: Path, device: str | None) -> None:
    """Train and evaluate whatever the job still lacks."""
    run = job.run_in(sweep)
    if not is_trained(job, run):
        warm_start = _warm_start(job, sweep, device)
        run = train(
            job.store,
            sweep / job.name,
            recipe=job.recipe,
            seed=job.seed,
            device=device,
            resume=True,
            warm_start=warm_start,
        )
    assert run is not None
    for store, splits, metrics in evaluations_due(job, run):
        evaluate(run, store, splits=splits, metrics=metrics, device=device)


def is_trained(job: Job, run: Run | None) -> bool:
    return run is not None and run.finished and run.config.recipe.steps == job.recipe.steps


def evaluations_due(job: Job, run: Run) -> list[tuple[Store, list[str], bool]]:
    """Each store on which a trained run lacks results, the splits to score, and whether to add the metrics."""
    if not job.evaluated:
        return []
    due = []
    for path in job.stores:
        store = Store(path)
        results = saved_results(run, store)
        splits = [name for name in store.manifest.splits if name != "train"]
        metrics = job.metrics and path == job.store and not results.get("metrics") and _has_metrics(run, store)
        if splits and (metrics or not is_scored(results, splits)):
            due.append((store, splits, metrics))
    return due


def saved_results(run: Run, store: Store) -> Mapping[str, Any]:
    """Those of the run's last step on this store. Empty if there are none, or if they are damaged."""
    with suppress(UserError):
        results = run.results(store.manifest.content_hash)
        if results and results["step"] == run.config.recipe.steps:
            return results
    return {}


def is_scored(results: Mapping[str, Any], splits: Sequence[str]) -> bool:
    return bool(results.get("no_accuracy")) or set(splits) <= set(results.get("splits", ()))


def _has_metrics(run: Run, store: Store) -> bool:
    return why_no_metrics(build_model(run.config.recipe, run.config.shape), store) is None


def _warm_start(job: Job, sweep: Path, device: str | None) -> Run | None:
    """The shared first stage, trained now if need be.

    While another job of an array is training it, this one trains its own. That gives the same weights, and it can
    never wait for a job that has died.
    """
    start = job.warm_start
    if start is None or not job.needs_warm_start(sweep):
        return None
    if not is_trained(start, start.run_in(sweep)):
        with ExitStack() as stack:
            try:
                stack.enter_context(sole_writer(sweep / CLAIMS / start.name, sweep / start.name))
            except UserError:
                log.info("Another job is training the shared first stage, so this one trains its own.")
                return None
            do(start, sweep, device)
    return start.run_in(sweep)
