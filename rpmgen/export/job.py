"""What every format shares: cutting the puzzles into batches for workers, and reading a batch's pixels."""

from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TypeVar

import numpy as np

from rpmgen.destination import RESULT, FolderDestination
from rpmgen.family import Family, family_of
from rpmgen.progress import progress
from rpmgen.puzzles import CONTEXT_PANELS, Puzzles
from rpmgen.sheets import picture
from rpmgen.store.reader import Store
from rpmgen.workers import DEFAULT_MAX_WORKERS, start_workers

Result = TypeVar("Result")

# A batch may have to decode every shard of `panels`, so it is as large as memory allows.
BATCH_BYTES = 128 * 2**20
MAX_BATCH_PUZZLES = 2048
RESIZED_BYTES = 160 * 2**20
REDRAWN_BYTES = 32 * 2**20
# Below this many puzzles, starting processes takes longer than it saves.
MIN_PUZZLES_FOR_WORKERS = 1000


@dataclass(frozen=True)
class Batch:
    """Consecutive puzzles of one split, from its puzzle number `start`."""

    store: Store
    split: str
    start: int
    puzzles: Puzzles
    size: int | None

    @cached_property
    def family(self) -> Family:
        return family_of(self.store)

    def pixels(self) -> Iterator[list[np.ndarray]]:
        """For each puzzle in turn, its panels as uint8 (H, W, C): drawn afresh at `size` if the family can do that."""
        rows = self.puzzles.panels
        height, width, channels = self.store.panel_shape
        if self.size is None or self.size == height == width:
            return self._stored(lambda panel: panel)
        if self.family.redraw(rows[0, :1], self.size) is None:
            return self._stored(self._resized, capacity=RESIZED_BYTES // (self.size**2 * channels))
        return self._redrawn(self.size)

    def _stored(self, convert: Callable[[np.ndarray], np.ndarray], capacity: int | None = None) -> Iterator[list]:
        """Puzzles may share panels, so each is read once, and converted once while `capacity` of them are kept."""
        rows = self.puzzles.panels
        distinct, positions = np.unique(rows, return_inverse=True)
        stored = self.store.take("panels", distinct)
        converted = lru_cache(capacity)(lambda position: convert(stored[position]))
        for puzzle in positions.reshape(rows.shape).tolist():
            yield [converted(position) for position in puzzle]

    def _resized(self, panel: np.ndarray) -> np.ndarray:
        assert self.size is not None
        return np.atleast_3d(np.asarray(picture(panel).resize((self.size, self.size))))

    def _redrawn(self, size: int) -> Iterator[list[np.ndarray]]:
        rows = self.puzzles.panels
        step = max(1, REDRAWN_BYTES // (rows.shape[1] * size**2))
        for start in range(0, len(rows), step):
            part = rows[start : start + step]
            drawn = self.family.redraw(part.ravel(), size)
            assert drawn is not None, "A family that redraws one panel at a size must redraw all."
            yield from map(list, drawn.reshape(*part.shape, *drawn.shape[1:]))


@dataclass(frozen=True)
class Job:
    """A checked request for an export."""

    store: Store
    counts: dict[str, int]
    """How many puzzles to take from the start of each split."""
    size: int | None
    workers: int | None

    def map(self, function: Callable[[Batch], Result]) -> Generator[tuple[str, Result], None, None]:
        """For each batch in order, its split and what `function` makes of it on a worker.

        Close the result if it may be left early, so that the workers stop before their files are cleared.
        """
        runs = list(self._runs())
        total = sum(self.counts.values())
        most = 1 if total < MIN_PUZZLES_FOR_WORKERS else min(len(runs), DEFAULT_MAX_WORKERS)
        batches = (
            Batch(self.store, split, start, self.store.puzzles(split, start, stop), self.size)
            for split, start, stop in runs
        )
        with start_workers(self.workers, most=most) as workers, progress("Exporting", total, " puzzles") as bar:
            for (split, start, stop), result in zip(runs, workers.map(function, batches), strict=True):
                yield split, result
                bar.update(stop - start)

    def _runs(self) -> Iterator[tuple[str, int, int]]:
        for split, count in self.counts.items():
            puzzle_bytes = (CONTEXT_PANELS + self.store.choice_count(split)) * self.store.record("panels").row_bytes
            step = min(max(1, BATCH_BYTES // puzzle_bytes), MAX_BATCH_PUZZLES)
            for start in range(0, count, step):
                yield split, start, min(start + step, count)


@contextmanager
def new_folder(out: Path) -> Iterator[Path]:
    """An empty folder, which becomes `out` if the block succeeds. An export replaces nothing."""
    destination = FolderDestination(out, "an export")
    with destination.staging("export", resume=False) as work:
        (work / RESULT).mkdir()
        yield work / RESULT
        destination.publish()
