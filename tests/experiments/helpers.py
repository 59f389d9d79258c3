"""Runs that were never trained, with whatever results a test wants. Tables read no weights."""

import csv
import io

from daren.checkpoint import Checkpoint
from daren.hardware import CPU
from daren.run import Run
from daren.training.configure import configure
from rpmgen.grading.results import store_results


def scored_run(folder, store, accuracy, *, recipe="daren", seed=0, steps=6, settings=None, **results):
    run = Run.create(folder, configure(store, folder, CPU, recipe, steps, seed, settings or {}))
    run.save(Checkpoint(steps, 60.0, {}, {}))
    score(run, store, accuracy, **results)
    return run


def score(run, store, accuracy, held_out=True, **results):
    record = store.manifest.splits["test"]
    test = {"accuracy": accuracy, "kappa": 0.0, "count": record.count, "content_hash": record.content_hash}
    test |= {"chance": 1 / 6, "by_factor": {"shape": {"accuracy": accuracy}}}
    about_run = {"step": run.config.recipe.steps, "seconds": 60.0, "hardware": "CPU", "kl_per_latent": [0.1, 2.0]}
    run.save_results(store_results(store, {"test": test}, held_out) | about_run | results)


def table_rows(daren, *arguments):
    return list(csv.DictReader(io.StringIO(daren("table", *arguments, "--format", "csv"))))


def columns(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]
