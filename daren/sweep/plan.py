"""Reads a sweep file and lists its runs."""

import re
import tomllib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

import msgspec

from daren.config import Recipe
from daren.recipes import load_recipe
from rpmgen.errors import UserError
from rpmgen.files import json_checksum
from rpmgen.store.reader import Store

MAX_RUNS = 10_000
# A first stage that does not reason cannot depend on these.
REASONING_FIELDS = (
    "reasoner", "dropout", "projection", "reason_on_samples", "reasoning_weight", "meta_weight", "true_rule_count",
    "active_threshold",
)  # fmt: skip


class Block(msgspec.Struct, forbid_unknown_fields=True):
    """One run for every combination of stores, recipes, seeds and `grid` values."""

    stores: list[str] = []
    recipes: list[str] = msgspec.field(default_factory=lambda: ["daren"])
    seeds: list[int] = msgspec.field(default_factory=lambda: [0])
    steps: int | None = None
    metrics: bool = False
    set: dict[str, Any] = {}
    grid: dict[str, Any] = {}


@dataclass(frozen=True)
class Job:
    """One run, in a form that JSON can carry to another process."""

    name: str
    """Its folder, relative to the sweep's."""
    store: str
    recipe: Recipe
    seed: int
    metrics: bool = False
    evaluated: bool = True
    warm_start: str | None = None


def read_sweep(file: Path, stores: Sequence[Path] = ()) -> list[Job]:
    """`stores` replaces the file's own, which are relative to the file."""
    try:
        top = tomllib.loads(file.read_text("utf-8-sig"))
        own = msgspec.convert(top.pop("runs", [{}]), list[dict[str, Any]])
        shared = msgspec.convert(top, Block)
        blocks = [msgspec.convert(top | block, Block) for block in own]
    except ValueError as error:
        raise UserError(f"{file} is not a valid sweep file: {error}") from None
    jobs: list[Job] = []
    for block in blocks:
        paths = list(stores) or [file.parent / store for store in block.stores]
        fixed, grid = _flat(shared.set) | _flat(block.set), _flat(block.grid)
        if not paths:
            raise UserError(f'{file} names no store. Add stores = ["NAME.zarr"] to it, or pass --store.')
        for key, values in {"recipes": block.recipes, "seeds": block.seeds, **grid}.items():
            if not isinstance(values, list) or not values:
                raise UserError(f"In {file}, '{key}' must be a list of one value or more.")
        if len(jobs) + len(paths) * len(block.recipes) * len(block.seeds) * prod(map(len, grid.values())) > MAX_RUNS:
            raise UserError(f"{file} describes more than {MAX_RUNS:,} runs. Split it up.")
        for store, name, values in product(map(Store, paths), block.recipes, product(*grid.values())):
            varied = dict(zip(grid, values, strict=True))
            recipe = load_recipe(name).with_settings(fixed | varied).with_steps(store.count("train"), block.steps)
            label = "_".join([recipe.name, *(f"{key}={value}" for key, value in varied.items())])
            jobs += [
                Job(
                    f"{file_name(store.path.stem)}/{file_name(label)}_seed={seed}",
                    str(store.path),
                    recipe,
                    seed,
                    block.metrics,
                )
                for seed in block.seeds
            ]
    for name, count in Counter(job.name for job in jobs).items():
        if count > 1:
            raise UserError(f"{file} describes {count} runs called {name}. Tell them apart with set.name.")
    return jobs


def share_warm_starts(jobs: list[Job]) -> tuple[list[Job], list[Job]]:
    """The first stages that several jobs have in common, and the jobs pointed at them."""
    starts = [_first_stage(job) for job in jobs]
    users = Counter(start.name for start in starts if start)
    shared = {start.name: start for start in starts if start and users[start.name] > 1}
    pointed = [
        replace(job, warm_start=s.name) if s and s.name in shared else job for job, s in zip(jobs, starts, strict=True)
    ]
    return list(shared.values()), pointed


def file_name(text: str) -> str:
    return re.sub(r"[^\w.=+-]+", "-", text).strip(".-") or "-"


def _first_stage(job: Job) -> Job | None:
    recipe = job.recipe.warm_start()
    if recipe is None:
        return None
    key = json_checksum(msgspec.to_builtins([job.name.partition("/")[0], recipe, job.seed]))[:12]
    return Job(f"warm-starts/{key}", job.store, recipe, job.seed, evaluated=False)


def _flat(table: dict[str, Any]) -> dict[str, Any]:
    """TOML reads `joint.steps = 5` as a table."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        flat |= {f"{key}.{inner}": item for inner, item in value.items()} if isinstance(value, dict) else {key: value}
    return flat
