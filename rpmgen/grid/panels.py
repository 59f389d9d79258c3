"""Copies pixels from a source into a store's bank of panels and its grid."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from rpmgen.draws import Draws
from rpmgen.factors import FactorSpace
from rpmgen.grid.regimes import HeldOut
from rpmgen.sources.source import Source
from rpmgen.store.manifest import Manifest
from rpmgen.store.reader import Store
from rpmgen.store.writer import PANEL_DIMENSIONS, ArrayWriter, StoreWriter, in_shards
from rpmgen.workers import Workers

# Long runs suit files whose chunks span many images; more than one for each worker evens out the ends.
RUNS_PER_WORKER = 2
# The grid has more rows than the bank, and xarray needs another name for an axis of another length.
GRID_ROWS = "grid_panel"


def write_panels(
    writer: StoreWriter,
    source: Source,
    manifest: Manifest,
    bank: np.ndarray,
    with_grid: bool,
    held_out: HeldOut,
    workers: Workers,
) -> None:
    space = manifest.space
    values = space.values(bank).astype(np.min_scalar_type(max(space.sizes) - 1))
    writer.array("factors", values.shape, values.dtype, ("panel", "factor")).write_all(values)
    if with_grid:
        cells = _grid_cells(space)
        writer.describe_group("grid", {"factor_names": space.grid.names, "factor_sizes": space.grid.sizes})
        if held_out.restricts_panels:
            trainable = held_out.trainable(space, space.values(cells))
            writer.array("grid/trainable", trainable.shape, bool, (GRID_ROWS,)).write_all(trainable)
        _copy(writer, "grid/panels", "Writing the grid", source, cells, workers)
        if source.sequential and space.grid == space:
            source = _WrittenGrid(writer.draft(manifest), source.panel_shape)
    _copy(writer, "panels", "Writing panels", source, bank, workers)


class _WrittenGrid(Source):
    """Saves a second pass over a file that can only be read from its start."""

    def __init__(self, draft: Store, panel_shape: tuple[int, int, int]) -> None:
        self._draft, self.panel_shape = draft, panel_shape

    def read(self, cells: np.ndarray) -> Iterator[np.ndarray]:
        return (panels for _, panels in self._draft.pieces("grid/panels", cells))


def _grid_cells(space: FactorSpace) -> np.ndarray:
    """The source's cell for each row of the grid. It ignores the build's seed, so that metrics compare."""
    count = space.grid.cell_count
    given = dict(zip(space.grid.names, space.grid.values(np.arange(count)).T, strict=True))
    columns = [given[f.name] if f.in_grid else Draws("grid", f.name).below(f.size, count) for f in space.factors]
    return space.cells(np.stack(columns, axis=1))


def _copy(writer: StoreWriter, name: str, title: str, source: Source, cells: np.ndarray, workers: Workers) -> None:
    dimensions = PANEL_DIMENSIONS if name == "panels" else (GRID_ROWS, *PANEL_DIMENSIONS[1:])
    array = writer.array(name, (len(cells), *source.panel_shape), np.uint8, dimensions)
    run_count = 1 if source.sequential else min(array.shard_count, workers.count * RUNS_PER_WORKER)
    runs = np.array_split(np.arange(array.shard_count), run_count)
    tasks = ({int(shard): cells[array.rows(shard)] for shard in run} for run in runs)
    with writer.showing_progress(title, " panels", [array]):
        list(workers.map(partial(_copy_run, source, array), tasks))


def _copy_run(source: Source, array: ArrayWriter, cells: dict[int, np.ndarray]) -> None:
    missing = {shard: wanted for shard, wanted in cells.items() if not array.is_written(shard)}
    if missing:
        pieces = source.read(np.concatenate(list(missing.values())))
        for shard, panels in zip(missing, in_shards(pieces, array.shard_rows), strict=True):
            array.write(shard, panels)
