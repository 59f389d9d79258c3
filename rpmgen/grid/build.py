"""Builds a store of puzzles over a factor grid.

1. Plan the splits, which refuses an impossible request before any download.
2. Sample puzzles until the set of cells that they use is known; those cells are the bank of panels.
3. Sample again, shard by shard, and write each puzzle as rows of the bank.
4. Write the panels and the grid.
"""

import logging
import math
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from rpmgen.errors import UserError
from rpmgen.factors import FactorSpace
from rpmgen.grid.panels import write_panels
from rpmgen.grid.partition import is_unseen
from rpmgen.grid.plan import Plan, make_plan
from rpmgen.grid.relations import relation_codes
from rpmgen.grid.sampler import BLOCK, Sampler
from rpmgen.grid.spec import GridSpec
from rpmgen.progress import progress
from rpmgen.puzzles import CONTEXT_PANELS
from rpmgen.sources import Source, dataset_space, open_source
from rpmgen.spec import BuildOptions
from rpmgen.store.hashes import HASHED_RUN
from rpmgen.store.manifest import SplitRecord
from rpmgen.store.reader import Store
from rpmgen.store.writer import ArrayWriter, StoreWriter, check_destination, writing_store
from rpmgen.workers import Workers, start_workers

log = logging.getLogger(__name__)

# Below both of these, starting processes takes longer than it saves.
MIN_PUZZLES_FOR_WORKERS, MIN_BYTES_FOR_WORKERS = 300_000, 300 * 2**20
# The default number of workers keeps a build under 2 GB.
MEMORY_TARGET, WORKER_BYTES = 1_700_000_000, 230_000_000


def build_grid_store(spec: GridSpec, out: Path, options: BuildOptions) -> Store:
    check_destination(out, options.overwrite)
    original = options.original
    declared = dataset_space(spec.dataset, options.catalog)
    space = original.space if original else declared
    if space.sizes != declared.sizes:
        raise UserError(f"The manifest has factors of sizes {space.sizes}, but {spec.dataset} has {declared.sizes}.")
    plan = make_plan(spec, space)
    source = open_source(spec.dataset, catalog=options.catalog, file=options.file, data_dir=options.data_dir)
    for note in plan.notes:
        log.info(note)
    manifest = spec.manifest(
        source=source.provenance,
        splits={name: SplitRecord(plan.counts[name], msgspec.to_builtins(s)) for name, s in plan.splits.items()},
        relations=relation_codes(spec.relations),
        factors=(space if original else source.space).factors,
        held_out=msgspec.to_builtins(plan.held_out),
        notes=plan.notes,
    )
    small = sum(plan.counts.values()) < MIN_PUZZLES_FOR_WORKERS and _pixel_bytes(source, spec) < MIN_BYTES_FOR_WORKERS
    most_workers = 1 if small else MEMORY_TARGET // (WORKER_BYTES + source.held_bytes)
    with (
        writing_store(out, [manifest, source.settings], overwrite=options.overwrite) as writer,
        start_workers(options.workers, options.scheduler, most=most_workers) as workers,
    ):
        bank = _used_cells(space, plan, spec.seed, workers)
        _write_puzzles(writer, space, plan, spec.seed, bank, workers)
        write_panels(writer, source.prepared(writer.scratch), manifest, bank, spec.grid, plan.held_out, workers)
        return writer.finish(manifest, workers, options.expected_hash)


def _pixel_bytes(source: Source, spec: GridSpec) -> int:
    """Roughly what the build must decode. Sparse cells of a file cost as much as all of them."""
    drawn_on_demand = source.provenance.status == "built-in" and not spec.grid
    kept = math.prod(len(factor.keep) for factor in source.space.factors)
    return (kept if drawn_on_demand else source.space.grid.cell_count) * math.prod(source.panel_shape)


def _used_cells(space: FactorSpace, plan: Plan, seed: int, workers: Workers) -> np.ndarray:
    """Ascending. A large split soon uses every cell that it may, and then needs no more sampling."""
    used = np.zeros(space.cell_count, bool)
    with progress("Choosing panels", sum(plan.counts.values()), " puzzles") as bar:
        for name, split in plan.splits.items():
            possible = _product(space, split.values)
            if split.unseen_panels is not None:
                keys = space.cells(space.values(possible) * [factor.rule for factor in space.factors])
                possible = possible[is_unseen(keys) == split.unseen_panels]
            count = plan.counts[name]
            run = min(HASHED_RUN, BLOCK * -(-len(possible) // BLOCK))
            runs = ((s, min(s + run, count)) for s in range(0, count, run) if not used[possible].all())
            done = bar.n + count
            for cells in workers.map(partial(_cells_of, Sampler(space, split), seed, space.cell_count), runs):
                used[cells] = True
                bar.update(min(run, done - bar.n))
            bar.update(done - bar.n)
    return np.flatnonzero(used)


def _product(space: FactorSpace, values: dict[str, tuple[int, ...]]) -> np.ndarray:
    axes = np.ix_(*(values.get(factor.name, factor.keep) for factor in space.factors))
    return np.asarray(np.ravel_multi_index(axes, space.sizes)).ravel()


def _cells_of(sampler: Sampler, seed: int, cell_count: int, run: tuple[int, int]) -> np.ndarray:
    used = np.zeros(cell_count, bool)
    used[sampler.puzzles(seed, *run).panels] = True
    return np.flatnonzero(used)


def _write_puzzles(
    writer: StoreWriter, space: FactorSpace, plan: Plan, seed: int, bank: np.ndarray, workers: Workers
) -> None:
    index_type = np.uint16 if len(bank) <= 2**16 else np.uint32
    rows = np.zeros(space.cell_count, index_type)
    rows[bank] = np.arange(len(bank))
    rows_file = writer.scratch / "rows.npy"
    np.save(rows_file, rows)
    splits = {}
    for name, split in plan.splits.items():
        layout: dict[str, tuple[dict[str, int], type]] = {
            "context": ({"cell": CONTEXT_PANELS}, index_type),
            "choices": ({"choice": split.choice_count}, index_type),
            "answer": ({}, np.uint8),
            "rules": ({"factor": len(space.factors)}, np.uint8),
            "parameters": ({"factor": len(space.factors)}, np.int16),
            "direction": ({}, np.uint8),
        }
        count = plan.counts[name]
        shard_rows = min(HASHED_RUN, 2 ** (count - 1).bit_length())
        splits[name] = {
            array: writer.array(f"splits/{name}/{array}", (count, *axes.values()), dtype, ("puzzle", *axes), shard_rows)
            for array, (axes, dtype) in layout.items()
        }
    tasks = (
        (Sampler(space, plan.splits[name]), arrays, shard)
        for name, arrays in splits.items()
        for shard in range(arrays["answer"].shard_count)
    )
    with writer.showing_progress("Writing puzzles", " puzzles", [arrays["answer"] for arrays in splits.values()]):
        list(workers.map(partial(_write_shard, seed, rows_file), tasks))


def _write_shard(seed: int, rows_file: Path, task: tuple[Sampler, dict[str, ArrayWriter], int]) -> None:
    sampler, arrays, shard = task
    if all(array.is_written(shard) for array in arrays.values()):
        return
    span, rows = arrays["answer"].rows(shard), np.load(rows_file, mmap_mode="r")
    for name, values in sampler.puzzles(seed, span.start, span.stop).arrays.items():
        arrays[name].write(shard, rows.take(values) if name in ("context", "choices") else values)
