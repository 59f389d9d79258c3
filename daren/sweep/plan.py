"""Reads a sweep file and lists its runs."""

import re
import tomllib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

import msgspec

from daren.config import Recipe
from daren.recipes import load_recipe
from daren.sweep.index import WARM_STARTS
from daren.sweep.job import Job
from rpmgen.errors import UserError
from rpmgen.files import json_checksum
from rpmgen.store.reader import Store

MAX_RUNS = 10_000
# File systems allow 255 bytes, and a log's name is its run's with a suffix.
MAX_NAME_BYTES = 200
KEY_LENGTH = 12


class Block(msgspec.Struct, forbid_unknown_fields=True):
    """The keys of a sweep file: one run for every combination of stores, recipes, seeds and `grid` values."""

    stores: list[str] = []
    test_stores: list[str] = []
    recipes: list[str] = msgspec.field(default_factory=lambda: ["daren"])
    seeds: list[int] = msgspec.field(default_factory=lambda: [0])
    steps: int | None = None
    metrics: bool = False
    set: dict[str, Any] = {}
    grid: dict[str, Any] = {}

    @property
    def run_count(self) -> int:
        return len(self.stores) * len(self.recipes) * len(self.seeds) * prod(map(len, self.grid.values()))


def read_sweep(
    file: Path,
    stores: Sequence[Path] = (),
    test_stores: Sequence[Path] = (),
    steps: int | None = None,
    settings: Mapping[str, object] | None = None,
) -> list[Job]:
    """The file's runs, in order. The other arguments replace what the file says."""
    blocks = _read_blocks(file)
    for block in blocks:
        block.stores = [str(path.absolute()) for path in stores] or block.stores
        block.test_stores = [str(path.absolute()) for path in test_stores] or block.test_stores
        block.steps = block.steps if steps is None else steps
        for key, value in (settings or {}).items():
            if key in block.grid:
                block.grid[key] = [value]
            else:
                block.set[key] = value
        _check_lists(block, file)
    if sum(block.run_count for block in blocks) > MAX_RUNS:
        raise UserError(f"{file} describes more than {MAX_RUNS:,} runs. Split it up.")
    jobs = [job for block in blocks for job in _jobs(block)]
    _refuse_repeats(jobs, file)
    return share_warm_starts(jobs)


def share_warm_starts(jobs: list[Job]) -> list[Job]:
    """Points the jobs that have a first stage in common at one job that trains it."""
    starts = [_first_stage(job) for job in jobs]
    users = Counter(start.name for start in starts if start)
    return [
        replace(job, warm_start=start) if start and users[start.name] > 1 else job
        for job, start in zip(jobs, starts, strict=True)
    ]


def file_name(text: str) -> str:
    """`text` as the name of one file, on any system."""
    name = re.sub(r"[^\w.=+-]+", "-", text).strip(".-") or "-"
    if len(name.encode()) <= MAX_NAME_BYTES:
        return name
    start = name.encode()[: MAX_NAME_BYTES - KEY_LENGTH].decode(errors="ignore")
    return f"{start}-{json_checksum(text)[:KEY_LENGTH]}"


def _read_blocks(file: Path) -> list[Block]:
    """Each `[[runs]]` block over the top's keys, with its settings flat and its paths absolute."""
    try:
        top = tomllib.loads(file.read_text("utf-8-sig"))
        own_keys = msgspec.convert(top.pop("runs", [{}]), list[dict[str, Any]])
        shared = msgspec.convert(top, Block)
        blocks = [msgspec.convert(top | keys, Block) for keys in own_keys]
    except ValueError as error:
        raise UserError(f"{file} is not a valid sweep file: {error}") from None
    if not blocks:
        raise UserError(f"In {file}, 'runs' is empty. Leave it out, or write a [[runs]] block.")

    def located(path: str) -> str:
        return str((file.parent / Path(path).expanduser()).absolute())

    for block in blocks:
        block.set = _flat(shared.set) | _flat(block.set)
        block.grid = _flat(block.grid)
        block.stores = [located(path) for path in block.stores]
        block.test_stores = [located(path) for path in block.test_stores]
    return blocks


def _flat(table: dict[str, Any]) -> dict[str, Any]:
    """TOML reads `joint.steps = 5` as a table."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        if isinstance(value, dict):
            flat |= {f"{key}.{inner_key}": inner_value for inner_key, inner_value in value.items()}
        else:
            flat[key] = value
    return flat


def _check_lists(block: Block, file: Path) -> None:
    if not block.stores:
        raise UserError(f'{file} names no store. Add stores = ["NAME.zarr"] to it, or pass `stores=`.')
    for key, values in {"recipes": block.recipes, "seeds": block.seeds, **block.grid}.items():
        if not isinstance(values, list) or not values:
            raise UserError(f"In {file}, '{key}' must be a list of one value or more.")


def _jobs(block: Block) -> Iterator[Job]:
    for store, recipe_name, values in product(map(Store, block.stores), block.recipes, product(*block.grid.values())):
        varied = dict(zip(block.grid, values, strict=True))
        recipe = load_recipe(recipe_name, store.manifest.family)
        try:
            recipe = recipe.with_settings(block.set | varied).with_steps(store.count("train"), block.steps)
        except UserError as error:
            raise UserError(f"For the recipe '{recipe_name}': {error}") from None
        label = file_name("_".join([recipe.name, *(f"{key}={value}" for key, value in varied.items())]))
        for seed in block.seeds:
            name = f"{file_name(store.path.stem)}/{label}_seed={seed}"
            yield Job(name, str(store.path), recipe, seed, tuple(block.test_stores), block.metrics)


def _refuse_repeats(jobs: list[Job], file: Path) -> None:
    """No folder may hold two runs, and no run may be trained twice under different names."""
    store_hash = cache(lambda path: Store(path).manifest.content_hash)
    by_name: dict[str, Job] = {}
    by_content: dict[str, Job] = {}
    for job in jobs:
        # Windows and macOS ignore case in a file's name.
        other = by_name.setdefault(job.name.casefold(), job)
        if other is not job:
            advice = "Tell them apart with set.name." if other.store == job.store else "Rename one of their stores."
            raise UserError(f"{file} describes 2 runs called {job.name}. {advice}")
        content = repr([store_hash(job.store), job.recipe.name, _effective_settings(job.recipe), job.seed])
        other = by_content.setdefault(content, job)
        if other is not job:
            raise UserError(f"In {file}, {other.name} and {job.name} would be the same run. Leave one of them out.")


def _effective_settings(recipe: Recipe) -> dict[str, Any]:
    """Without what only a stage of no steps would read."""
    return replace(recipe, stages=tuple(stage for stage in recipe.stages if stage.steps)).settings()


def _first_stage(job: Job) -> Job | None:
    recipe = job.recipe.warm_start()
    if recipe is None:
        return None
    store_folder = job.name.partition("/")[0]
    key = json_checksum(repr([store_folder, recipe.settings(runtime=False), job.seed]))[:KEY_LENGTH]
    return Job(f"{WARM_STARTS}/{key}", job.store, recipe, job.seed, evaluated=False)
