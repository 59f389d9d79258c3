"""Builds a store of puzzles over a factor grid.

1. Plan the splits, which refuses an impossible request before any download.
2. For a collection, share the pictures out among the splits, and plan again around its missing combinations.
3. Write the grid.
4. Sample puzzles until the pictures that they use are known, and write those: the *bank* of panels.
5. If the bank turns out to have twins, find all that the source has, and repeat step 4 avoiding them.
6. Sample again, shard by shard, and write each puzzle as rows of the bank.
"""

import logging
import math
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from rpmgen.errors import UserError
from rpmgen.factors import FactorSpace
from rpmgen.files import replacing
from rpmgen.grid.collection import Collection
from rpmgen.grid.panels import BANK_ARRAYS, WrittenGrid, read_digests, write_bank, write_grid
from rpmgen.grid.partition import keys_of
from rpmgen.grid.plan import Plan, make_plan
from rpmgen.grid.relations import relation_codes
from rpmgen.grid.sampler import Sampler, TooManyTwinsError, avoiding_holes
from rpmgen.grid.spec import GridSpec
from rpmgen.grid.splits import Splits
from rpmgen.grid.twins import Twins
from rpmgen.sources.datasets import dataset_space, find_source
from rpmgen.sources.folder import Folder
from rpmgen.sources.source import Source
from rpmgen.spec import BuildOptions
from rpmgen.store.manifest import Manifest, SplitRecord
from rpmgen.store.reader import Store
from rpmgen.store.writer import StoreWriter, check_destination, writing_store
from rpmgen.workers import Workers, start_workers

log = logging.getLogger(__name__)

# Below all of these, starting processes takes longer than it saves.
MIN_PUZZLES_FOR_WORKERS = 300_000
MIN_BYTES_FOR_WORKERS = 300 * 2**20
MIN_FILES_FOR_WORKERS = 100
# The default number of workers keeps a build under 2 GB.
MEMORY_TARGET = 1_700_000_000
WORKER_BYTES = 230_000_000
MAX_NAMED_TWINS = 3


def build_grid_store(spec: GridSpec, out: Path, options: BuildOptions) -> Store:
    check_destination(out, options.overwrite)
    declared = dataset_space(spec.dataset, options.catalog)
    recorded = options.original.space if options.original else None
    if recorded and recorded.sizes != declared.sizes:
        raise UserError(f"The manifest has factors of sizes {recorded.sizes}, but {spec.dataset} has {declared.sizes}.")
    plan = make_plan(spec, recorded or declared)
    found = find_source(spec.dataset, catalog=options.catalog, file=options.file, data_dir=options.data_dir)
    content = [spec, spec.revision, recorded or declared, found.fingerprint]
    with (
        writing_store(out, content, overwrite=options.overwrite) as writer,
        start_workers(options.workers, options.scheduler, most=_useful_workers(found, spec, plan)) as workers,
    ):
        source = found.prepared(writer.scratch, workers)
        manifest = _Build(spec, recorded or source.space, plan, source, writer, workers).write()
        return writer.finish(manifest, workers, options.expected_hash)


class _Build:
    def __init__(
        self, spec: GridSpec, space: FactorSpace, plan: Plan, source: Source, writer: StoreWriter, workers: Workers
    ) -> None:
        self._spec = spec
        self._space = space
        self._plan = plan
        self._source = source
        self._writer = writer
        self._workers = workers
        self._collection: Collection | None = None
        self._twins: Twins | None = None

    def write(self) -> Manifest:
        """Writes every array, and returns the manifest that describes them."""
        if self._source.cells is not None:
            self._plan_collection(self._source.cells)
        manifest = self._manifest()
        for note in manifest.notes:
            log.info(note)
        pixels = self._source
        if self._spec.grid:
            write_grid(self._writer, pixels, self._space, self._collection, self._plan.held_out, self._workers)
            if pixels.sequential and self._space.grid == self._space:
                pixels = WrittenGrid(self._writer.draft(manifest), pixels.panel_shape)
        try:
            bank = self._write_bank(pixels)
            self._splits().write(self._writer, bank, len(self._space.factors), self._spec.choice_count, self._workers)
        except TooManyTwinsError:
            raise UserError(
                f"{self._describe_twins()} Hardly any puzzle can do without two of them among its choices. Replace "
                "them, leave their values out with `keep`, or set `rule = false` for a factor that they do not show."
            ) from None
        if not self._twins:
            return manifest
        note = f"{self._describe_twins()} No puzzle has two of them among its choices."
        log.warning(note)
        return replace(manifest, notes=(*manifest.notes, note))

    def _plan_collection(self, cells: np.ndarray) -> None:
        source = self._source
        pictures = np.arange(len(cells))
        digests = read_digests(source, pictures, self._workers)
        collection = Collection(self._space, cells, digests, source.file_digests, source.shares_pictures)
        self._collection = collection
        self._twins = self._twins_among(pictures, digests)
        self._plan = make_plan(
            self._spec, self._space, lambda split: avoiding_holes(self._space, split, collection.pool(split))
        )

    def _write_bank(self, pixels: Source) -> np.ndarray:
        """Returns its pictures.

        A full grid seldom has twins, and a pass over its file is slow. So they are looked for only once the bank has
        some. A bank with none holds the same puzzles that avoiding them would have given.
        """
        kept_digests = self._writer.scratch / "kept-digests.npy"
        if kept_digests.exists():
            self._twins = self._twins_among(_kept_cells(self._space), np.load(kept_digests))
        bank = self._splits().used_pictures(self._workers)
        digests = write_bank(self._writer, pixels, self._space, self._collection, bank, self._workers)
        if self._twins or not self._twins_among(bank, digests):
            return bank
        self._writer.discard(BANK_ARRAYS)
        with replacing(kept_digests) as temporary:
            np.save(temporary, read_digests(pixels, _kept_cells(self._space), self._workers))
        return self._write_bank(pixels)

    def _splits(self) -> Splits:
        samplers = {
            name: Sampler(self._space, split, self._collection.pool(split) if self._collection else None, self._twins)
            for name, split in self._plan.splits.items()
        }
        return Splits(samplers, self._plan.counts, self._spec.seed, self._source.picture_count)

    def _twins_among(self, pictures: np.ndarray, digests: np.ndarray) -> Twins | None:
        return Twins.find(pictures, keys_of(self._space, self._source.cells_of(pictures)), digests)

    def _describe_twins(self) -> str:
        assert self._twins
        group = self._twins.largest_group
        # The first picture of each key, since copies within a combination are no fault.
        firsts = np.unique(keys_of(self._space, self._source.cells_of(group)), return_index=True)[1]
        names = [self._source.picture_name(picture) for picture in group[firsts[:MAX_NAMED_TWINS]]]
        return (
            f"{len(self._twins.pictures):,} pictures have the very pixels of one with other values, such as "
            f"{', '.join(names[:-1])} and {names[-1]}."
        )

    def _manifest(self) -> Manifest:
        plan = self._plan
        if self._collection:
            pictures_notes = self._collection.notes()
        elif plan.held_out.restricts_panels:
            pictures_notes = []
        else:
            pictures_notes = ["Splits share pictures, since each combination has one."]
        return self._spec.manifest(
            source=self._source.provenance,
            splits={name: SplitRecord(plan.counts[name], msgspec.to_builtins(s)) for name, s in plan.splits.items()},
            relations=relation_codes(self._spec.relations),
            factors=self._space.factors,
            held_out=msgspec.to_builtins(plan.held_out),
            notes=(*pictures_notes, *plan.notes),
        )


def _kept_cells(space: FactorSpace) -> np.ndarray:
    kept = np.ix_(*(factor.keep for factor in space.factors))
    return np.asarray(np.ravel_multi_index(kept, space.sizes)).ravel()


def _useful_workers(found: Source | Folder, spec: GridSpec, plan: Plan) -> int:
    few_puzzles = sum(plan.counts.values()) < MIN_PUZZLES_FOR_WORKERS
    if isinstance(found, Folder):
        return 1 if few_puzzles and len(found.file_names) < MIN_FILES_FOR_WORKERS else MEMORY_TARGET // WORKER_BYTES
    if few_puzzles and _pixel_bytes(found, spec) < MIN_BYTES_FOR_WORKERS:
        return 1
    return MEMORY_TARGET // (WORKER_BYTES + found.held_bytes)


def _pixel_bytes(source: Source, spec: GridSpec) -> int:
    """Roughly what the build must decode. A few pictures of a file cost as much as all of them."""
    if source.provenance.status == "built-in" and not spec.grid:
        count = math.prod(len(factor.keep) for factor in source.space.factors)
    else:
        count = source.space.grid.cell_count if source.cells is None else source.picture_count
    return count * math.prod(source.panel_shape)
