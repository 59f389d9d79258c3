"""Builds a store whose panels are drawn from scenes, given a family's sampler and renderer.

The splits are laid end to end. Each task samples one block's worth of that sequence, and writes its shard of `scenes`,
the shards of `panels` that show them, and its labels.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from rpmgen.spec import BuildOptions
from rpmgen.store.layout import PANELS, declare_panels, puzzles_per_shard, save_labels, write_splits
from rpmgen.store.manifest import Manifest
from rpmgen.store.reader import Store
from rpmgen.store.writer import ArrayWriter, writing_store
from rpmgen.workers import start_workers


@dataclass(frozen=True, kw_only=True)
class SceneGenerator:
    """A family's part of a build. It travels to workers, so use plain functions or `functools.partial`."""

    sample: Callable[[str, int], dict[str, np.ndarray]]
    """From a split and a block's number to its arrays: `scenes` (block, 16, ...), `answer` (block,) and any labels."""
    block: int
    """The puzzles in a block; a multiple of 256, so that it fills whole shards of `panels`."""
    render: Callable[[np.ndarray, int], np.ndarray]
    """From n scenes and `size` to uint8 (n, size, size, 1)."""
    size: int
    scene_axes: Mapping[str, int]
    """The name and length of each axis of one panel's scene, which is uint8."""
    label_axes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The names of the axes after the first, for each label that has any."""


def build_drawn(manifest: Manifest, generator: SceneGenerator, out: Path, options: BuildOptions) -> Store:
    """Build the splits that `manifest` lists, or finish an interrupted build of them."""
    if generator.block % puzzles_per_shard(generator.size):
        raise ValueError(f"A block must be a multiple of {puzzles_per_shard(generator.size)} puzzles.")
    counts = {name: split.count for name, split in manifest.splits.items()}
    total = sum(counts.values())
    with (
        writing_store(out, manifest, overwrite=options.overwrite) as writer,
        start_workers(options.workers, options.scheduler, most=math.ceil(total / generator.block)) as workers,
    ):
        panels = declare_panels(writer, total, generator.size)
        shape = (total * PANELS, *generator.scene_axes.values())
        scenes = writer.array("scenes", shape, np.uint8, ("panel", *generator.scene_axes), generator.block * PANELS)
        job = _Job(generator, counts, panels, scenes, writer.scratch)
        with writer.showing_progress("Drawing", " panels", [panels]):
            label_files = list(workers.map(job.write_run, range(scenes.shard_count)))
        write_splits(writer, counts, label_files, generator.label_axes)
        return writer.finish(manifest, workers, options.expected_hash)


@dataclass(frozen=True)
class _Job:
    generator: SceneGenerator
    counts: dict[str, int]
    panels: ArrayWriter
    scenes: ArrayWriter
    scratch: Path

    def write_run(self, run: int) -> Path:
        """Write a shard of `scenes` and the missing shards of `panels` that show it. Returns the file of its labels."""
        rows = self.scenes.rows(run)
        first_puzzle = rows.start // PANELS
        splits, labels = self._sample(first_puzzle, rows.stop // PANELS)
        scenes = labels.pop("scenes").reshape(-1, *self.scenes.shape[1:])
        self.scenes.write(run, scenes)
        label_file = self.scratch / f"labels-{run}.npy"
        save_labels(label_file, first_puzzle, splits, labels)
        step = self.panels.shard_rows
        for start in range(0, len(scenes), step):
            shard = (rows.start + start) // step
            if not self.panels.is_written(shard):
                self.panels.write(shard, self.generator.render(scenes[start : start + step], self.generator.size))
        return label_file

    def _sample(self, start: int, stop: int) -> tuple[list[str], dict[str, np.ndarray]]:
        """The split of each of the store's puzzles from `start` to `stop`, and their arrays."""
        splits: list[str] = []
        parts = []
        split_start = 0
        for split, count in self.counts.items():
            first = max(start - split_start, 0)
            last = min(stop - split_start, count)
            if first < last:
                parts += self._sample_split(split, first, last)
                splits += [split] * (last - first)
            split_start += count
        return splits, {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _sample_split(self, split: str, first: int, last: int) -> list[dict[str, np.ndarray]]:
        """A split's puzzles from `first` to `last`, cut from the blocks that hold them."""
        size = self.generator.block
        parts = []
        for block in range(first // size, math.ceil(last / size)):
            kept = slice(max(first - block * size, 0), last - block * size)
            parts.append({name: values[kept] for name, values in self.generator.sample(split, block).items()})
        return parts
