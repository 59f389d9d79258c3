"""One npz file for each puzzle, in RAVEN's layout, for code that expects it."""

import logging
from functools import partial
from pathlib import Path

import numpy as np

from rpmgen.export.encoding import npz_bytes
from rpmgen.export.job import Batch, Job, new_folder
from rpmgen.family import RavenRecord
from rpmgen.puzzles import CONTEXT_PANELS

log = logging.getLogger(__name__)

RAVEN_CHOICES = 8
LAYOUT = "center_single"
STRUCTURE = ("Scene", "Singleton", "Grid", "Center_Single", "/", "/", "/", "/")
META_ROWS = 8
META_STRUCTURE_WIDTH = 21
# RAVEN's nine columns, each with the words in our relations' and factors' names that mean the same.
META_COLUMNS = (
    {"constant"},
    {"progression"},
    {"arithmetic"},
    {"three", "union"},
    {"number"},
    {"position", "x", "y", "horizontal", "vertical"},
    {"type", "shape"},
    {"size", "scale"},
    {"color", "colour", "hue"},
)


def write_raven(job: Job, out: Path) -> None:
    with new_folder(out) as folder:
        choice_count = job.store.choice_count(next(iter(job.counts)))
        if choice_count != RAVEN_CHOICES:
            log.info(
                f"`image` has {CONTEXT_PANELS + choice_count} panels. For RAVEN's {CONTEXT_PANELS + RAVEN_CHOICES}, "
                f"build a store with {RAVEN_CHOICES} choices."
            )
        if job.store.panel_shape[2] != 1:
            log.info("`image` keeps a last axis for colour, since grey would hide rules on it.")
        list(job.map(partial(_write_batch, folder), scratch=folder))


def _write_batch(folder: Path, batch: Batch) -> None:
    records = batch.family.raven_records(batch.split, batch.start, batch.puzzles) or _nearest_records(batch)
    for layout in {record.folder for record in records}:
        (folder / layout).mkdir(exist_ok=True)
    for index, (record, panels) in enumerate(zip(records, batch.pixels(), strict=True)):
        image = np.stack(panels)
        if image.shape[-1] == 1:
            image = image[..., 0]
        target = np.int64(batch.puzzles.answer[index])
        files = {".npz": npz_bytes({"image": image, "target": target, **record.arrays}), **record.side_files}
        number = batch.start + index if record.number is None else record.number
        for suffix, content in files.items():
            # A second puzzle of the same name must fail, not replace the first.
            with (folder / record.folder / f"RAVEN_{number}_{batch.split}{suffix}").open("xb") as file:
                file.write(content)


def _nearest_records(batch: Batch) -> list[RavenRecord]:
    """For a family that has no layout of its own: each rule as the nearest row of RAVEN's `meta_matrix`."""
    matrices = np.zeros((len(batch.puzzles), META_ROWS, len(META_COLUMNS)), np.uint8)
    rows_used = np.zeros(len(batch.puzzles), int)
    for rule, mask in batch.family.rules(batch.puzzles).items():
        last_words = {name.lower().replace("-", "_").rpartition("_")[2] for name in rule}
        puzzles = np.flatnonzero(mask & (rows_used < META_ROWS))
        matrices[puzzles, rows_used[puzzles]] = [bool(last_words & column) for column in META_COLUMNS]
        rows_used[puzzles] += 1
    fixed = {"meta_structure": np.zeros(META_STRUCTURE_WIDTH, np.uint8), "structure": np.array(STRUCTURE)}
    return [RavenRecord(LAYOUT, {"meta_matrix": rows, "meta_target": rows.max(axis=0), **fixed}) for rows in matrices]
