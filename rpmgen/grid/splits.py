"""Samples every split of a store twice: to learn which pictures it uses, and to write it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from rpmgen.grid.sampler import BLOCK, Sampler
from rpmgen.progress import progress
from rpmgen.puzzles import CONTEXT_PANELS
from rpmgen.store.hashes import HASHED_RUN
from rpmgen.store.writer import ROW_TYPE, ArrayWriter, StoreWriter
from rpmgen.workers import Workers


@dataclass(frozen=True)
class Splits:
    samplers: dict[str, Sampler]
    counts: dict[str, int]
    seed: int
    picture_count: int
    """How many the source has."""

    def used_pictures(self, workers: Workers) -> np.ndarray:
        """Ascending."""
        used = np.zeros(self.picture_count, bool)
        with progress("Choosing panels", sum(self.counts.values()), " puzzles") as bar:
            for name, sampler in self.samplers.items():
                done = bar.n + self.counts[name]
                runs = _runs_while_unused(used, sampler.pool.pictures(), self.counts[name])
                for count, pictures in workers.map(partial(_pictures_in, sampler, self.seed, self.picture_count), runs):
                    used[pictures] = True
                    bar.update(count)
                bar.update(done - bar.n)
        return np.flatnonzero(used)

    def write(
        self, writer: StoreWriter, bank: np.ndarray, factor_count: int, choice_count: int, workers: Workers
    ) -> None:
        """`bank` has the picture in each row of the store's `panels`."""
        bank_rows = np.zeros(self.picture_count, ROW_TYPE)
        bank_rows[bank] = np.arange(len(bank))
        bank_rows_file = writer.scratch / "rows.npy"
        np.save(bank_rows_file, bank_rows)
        layout: dict[str, tuple[dict[str, int], type | np.dtype]] = {
            "context": ({"cell": CONTEXT_PANELS}, ROW_TYPE),
            "choices": ({"choice": choice_count}, ROW_TYPE),
            "answer": ({}, np.uint8),
            "rules": ({"factor": factor_count}, np.uint8),
            "parameters": ({"factor": factor_count}, np.int16),
            "direction": ({}, np.uint8),
        }
        tasks = []
        answers = []
        for split, count in self.counts.items():
            shard_rows = min(HASHED_RUN, 2 ** (count - 1).bit_length())
            arrays = {
                name: writer.array(
                    f"splits/{split}/{name}", (count, *axes.values()), dtype, ("puzzle", *axes), shard_rows
                )
                for name, (axes, dtype) in layout.items()
            }
            answers.append(arrays["answer"])
            tasks += [(self.samplers[split], arrays, shard) for shard in range(arrays["answer"].shard_count)]
        with writer.showing_progress("Writing puzzles", " puzzles", answers):
            list(workers.map(partial(_write_shard, self.seed, bank_rows_file), tasks))


def _pictures_in(sampler: Sampler, seed: int, picture_count: int, run: range) -> tuple[int, np.ndarray]:
    used = np.zeros(picture_count, bool)
    used[sampler.puzzles(seed, run.start, run.stop).panels] = True
    return len(run), np.flatnonzero(used)


def _runs_while_unused(used: np.ndarray, possible: np.ndarray, count: int) -> Iterator[range]:
    """A large split soon uses every picture that it may, and then needs no more sampling."""
    length = min(HASHED_RUN, BLOCK * math.ceil(len(possible) / BLOCK))
    for start in range(0, count, length):
        if used[possible].all():
            return
        yield range(start, min(start + length, count))


def _write_shard(seed: int, bank_rows_file: Path, task: tuple[Sampler, dict[str, ArrayWriter], int]) -> None:
    sampler, arrays, shard = task
    if all(array.is_written(shard) for array in arrays.values()):
        return
    span = arrays["answer"].rows(shard)
    bank_rows = np.load(bank_rows_file, mmap_mode="r")
    for name, values in sampler.puzzles(seed, span.start, span.stop).arrays.items():
        arrays[name].write(shard, bank_rows.take(values) if name in ("context", "choices") else values)
