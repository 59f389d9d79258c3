"""Builds a PGM-style store. Each task samples, draws and writes one run of the splits laid end to end."""

import os
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from rpmgen.pgm.layout import PANELS, declare_panels, save_labels, write_splits
from rpmgen.pgm.regimes import REGIMES
from rpmgen.pgm.render import render
from rpmgen.pgm.sampler import BLOCK, sample_block
from rpmgen.pgm.scenes import SCENE_BYTES
from rpmgen.pgm.spec import PgmSpec
from rpmgen.pgm.triples import RELATIONS
from rpmgen.store.manifest import Manifest, Provenance, SplitRecord
from rpmgen.store.reader import Store
from rpmgen.store.writer import ArrayWriter, writing_store
from rpmgen.workers import start_workers

NOTE = "These are PGM-style puzzles from rpmgen's own generator: a score on them is not a score on PGM."


def build_pgm_style(
    spec: PgmSpec,
    out: str | os.PathLike[str],
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    expected_hash: str | None = None,
) -> Store:
    """Build the store, or finish an interrupted build of it."""
    manifest = Manifest(
        family="pgm-style",
        source=Provenance("pgm-style", "built-in"),
        spec=msgspec.to_builtins(spec),
        splits={split: SplitRecord(count) for split, count in spec.counts.items()},
        relations=RELATIONS,
        held_out=REGIMES[spec.regime].held_out(),
        notes=(NOTE,),
    )
    total = sum(spec.counts.values())
    with writing_store(out, manifest, overwrite=overwrite) as writer, start_workers(workers, scheduler) as pool:
        panels = declare_panels(writer, total, spec.size)
        scenes = writer.array("scenes", (total * PANELS, SCENE_BYTES), np.uint8, ("panel", "field"), BLOCK * PANELS)
        job = _Job(spec, panels, scenes, writer.scratch)
        with writer.showing_progress("Drawing", " panels", [panels]):
            label_files = list(pool.map(job.write_run, range(scenes.shard_count)))
        write_splits(writer, spec.counts, label_files, ("attribute",))
        return writer.finish(manifest, pool, expected_hash)


@dataclass(frozen=True)
class _Job:
    spec: PgmSpec
    panels: ArrayWriter
    scenes: ArrayWriter
    scratch: Path

    def write_run(self, run: int) -> Path:
        """Write a shard of `scenes`, the missing shards of `panels` that it describes, and the run's labels."""
        rows, label_file = self.scenes.rows(run), self.scratch / f"labels-{run}.npy"
        splits, labels = _sample_range(self.spec, rows.start // PANELS, rows.stop // PANELS)
        scenes = labels.pop("scenes").reshape(-1, SCENE_BYTES)
        self.scenes.write(run, scenes)
        save_labels(label_file, rows.start // PANELS, splits, labels)
        step = self.panels.shard_rows
        for start in range(0, len(scenes), step):
            shard = (rows.start + start) // step
            if not self.panels.is_written(shard):
                self.panels.write(shard, render(scenes[start : start + step], self.spec.size))
        return label_file


def _sample_range(spec: PgmSpec, start: int, stop: int) -> tuple[list[str], dict[str, np.ndarray]]:
    """The split of each of the store's puzzles from `start` to `stop`, and their arrays."""
    splits: list[str] = []
    parts = []
    for split, count in spec.counts.items():
        first, last = max(start, 0), min(stop, count)
        for block in range(first // BLOCK, -(-last // BLOCK)) if first < last else ():
            kept = slice(max(first - block * BLOCK, 0), last - block * BLOCK)
            parts.append({name: values[kept] for name, values in sample_block(spec, split, block).items()})
            splits += [split] * len(parts[-1]["answer"])
        start, stop = start - count, stop - count
    return splits, {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
