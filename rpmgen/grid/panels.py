"""Copies pixels from a source into a store's bank of panels and its grid."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from rpmgen.draws import Draws
from rpmgen.factors import FactorSpace
from rpmgen.grid.collection import TRAIN, Collection
from rpmgen.grid.regimes import HeldOut
from rpmgen.progress import progress
from rpmgen.sources.source import Source
from rpmgen.store.hashes import panel_digests
from rpmgen.store.reader import Store
from rpmgen.store.writer import PANEL_DIMENSIONS, ArrayWriter, StoreWriter, in_shards
from rpmgen.workers import Workers

# Long runs suit files whose chunks span many images; more than one for each worker evens out the ends.
RUNS_PER_WORKER = 2
# The grid has more rows than the bank, and xarray needs another name for an axis of another length.
GRID_ROWS = "grid_panel"
BANK_ARRAYS = ("panels", "factors", "shown_in")


def write_grid(
    writer: StoreWriter,
    source: Source,
    space: FactorSpace,
    collection: Collection | None,
    held_out: HeldOut,
    workers: Workers,
) -> None:
    pictures = np.arange(source.picture_count) if collection else _grid_cells(space)
    writer.describe_group("grid", {"factor_names": space.grid.names, "factor_sizes": space.grid.sizes})
    if collection or held_out.restricts_panels:
        values = space.values(source.cells_of(pictures))
        trainable = held_out.trainable(space, values)
        if collection:
            trainable &= collection.flags & TRAIN > 0
            _write_small(writer, "grid/factors", _narrowed(values, space), (GRID_ROWS, "factor"))
        _write_small(writer, "grid/trainable", trainable, (GRID_ROWS,))
    _copy(writer, "grid/panels", (GRID_ROWS, *PANEL_DIMENSIONS[1:]), "Writing the grid", source, pictures, workers)


def write_bank(
    writer: StoreWriter,
    source: Source,
    space: FactorSpace,
    collection: Collection | None,
    bank: np.ndarray,
    workers: Workers,
) -> np.ndarray:
    """Writes the pictures of `bank` and what they show. Returns a hash of each one's panel."""
    values = space.values(collection.cells[bank] if collection else bank)
    _write_small(writer, "factors", _narrowed(values, space), ("panel", "factor"))
    if collection:
        _write_small(writer, "shown_in", collection.flags[bank], ("panel",))
    panels = _copy(writer, "panels", PANEL_DIMENSIONS, "Writing panels", source, bank, workers)
    return np.concatenate([panels.receipt(shard)[1] for shard in range(panels.shard_count)])


def read_digests(source: Source, pictures: np.ndarray, workers: Workers) -> np.ndarray:
    """A hash of the panel of each of these ascending pictures."""
    runs = np.array_split(pictures, _run_count(source, len(pictures), workers))
    digests = []
    with progress("Comparing pictures", len(pictures), " pictures") as bar:
        for part in workers.map(partial(_digests_of, source), runs):
            digests.append(part)
            bar.update(len(part))
    return np.concatenate(digests)


class WrittenGrid(Source):
    """Saves a second pass over a file that can only be read from its start."""

    def __init__(self, draft: Store, panel_shape: tuple[int, int, int]) -> None:
        self._draft = draft
        self.panel_shape = panel_shape

    def read(self, pictures: np.ndarray) -> Iterator[np.ndarray]:
        return (panels for _, panels in self._draft.pieces("grid/panels", pictures))


def _grid_cells(space: FactorSpace) -> np.ndarray:
    """The source's cell for each row of the grid. It ignores the build's seed, so that metrics compare."""
    count = space.grid.cell_count
    if space.grid == space:
        return np.arange(count)
    given = dict(zip(space.grid.names, space.grid.values(np.arange(count)).T, strict=True))
    columns = [
        given[factor.name] if factor.in_grid else Draws("grid", factor.name).below(factor.size, count)
        for factor in space.factors
    ]
    return space.cells(np.stack(columns, axis=1))


def _narrowed(values: np.ndarray, space: FactorSpace) -> np.ndarray:
    return values.astype(np.min_scalar_type(max(space.sizes) - 1))


def _write_small(writer: StoreWriter, name: str, values: np.ndarray, dimensions: tuple[str, ...]) -> None:
    writer.array(name, values.shape, values.dtype, dimensions).write_all(values)


def _copy(
    writer: StoreWriter,
    name: str,
    dimensions: tuple[str, ...],
    title: str,
    source: Source,
    pictures: np.ndarray,
    workers: Workers,
) -> ArrayWriter:
    array = writer.array(name, (len(pictures), *source.panel_shape), np.uint8, dimensions, photos=source.is_photos)
    runs = np.array_split(np.arange(array.shard_count), _run_count(source, array.shard_count, workers))
    tasks = ({int(shard): pictures[array.rows(shard)] for shard in run} for run in runs)
    with writer.showing_progress(title, " panels", [array]):
        list(workers.map(partial(_copy_run, source, array), tasks))
    return array


def _run_count(source: Source, most: int, workers: Workers) -> int:
    return 1 if source.sequential else min(most, workers.count * RUNS_PER_WORKER)


def _copy_run(source: Source, array: ArrayWriter, pictures_by_shard: dict[int, np.ndarray]) -> None:
    missing = {shard: pictures for shard, pictures in pictures_by_shard.items() if not array.is_written(shard)}
    if missing:
        pieces = source.read(np.concatenate(list(missing.values())))
        for shard, panels in zip(missing, in_shards(pieces, array.shard_rows), strict=True):
            array.write(shard, panels)


def _digests_of(source: Source, pictures: np.ndarray) -> np.ndarray:
    return np.concatenate([panel_digests(panels) for panels in source.read(pictures)])
