"""Writes one npz file for each puzzle, in RAVEN's layout, for code that expects it."""

import logging
import os
import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from rpmgen.destination import FolderDestination
from rpmgen.errors import UserError
from rpmgen.family import family_of
from rpmgen.progress import tracked
from rpmgen.sheets import picture
from rpmgen.store.reader import Store, as_store
from rpmgen.workers import start_workers

log = logging.getLogger(__name__)

LAYOUT = "center_single"
STRUCTURE = ("Scene", "Singleton", "Grid", "Center_Single", "/", "/", "/", "/")
META_RULES, META_STRUCTURE_WIDTH = 8, 21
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
BYTES_PER_TASK = 128 * 2**20
MAX_SIZE = 1024


def export_raven(
    store: Store | str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    splits: Sequence[str] | None = None,
    limit: int | None = None,
    size: int = 160,
    workers: int | None = None,
) -> int:
    """Write `out/center_single/RAVEN_K_SPLIT.npz`, and return the number of files.

    `test_fair` is left out by default, because RAVEN loaders would take its files for more of `test`.
    """
    store, out = as_store(store), Path(out)
    splits = splits or [name for name in store.manifest.splits if name != "test_fair"]
    counts = {name: min(store.count(name), limit or store.count(name)) for name in splits}
    destination = FolderDestination(out, "an export")
    if not 1 <= size <= MAX_SIZE or (limit is not None and limit < 1):
        raise UserError(f"--size must be between 1 and {MAX_SIZE}, and --limit at least 1.")
    if (choice_count := store.choice_count(splits[0])) != 8:
        log.info(f"`image` has {8 + choice_count} panels. For RAVEN's 16, build with --choice-count 8.")
    if store.panel_shape[2] != 1:
        log.info("`image` keeps a last axis for colour, since grey would hide rules on it.")
    run = max(1, BYTES_PER_TASK // ((8 + choice_count) * store.record("panels").row_bytes))
    tasks = [(name, start, min(start + run, count)) for name, count in counts.items() for start in range(0, count, run)]
    with destination.staging("export") as work:
        shutil.rmtree(work / "store", ignore_errors=True)
        (work / "store" / LAYOUT).mkdir(parents=True)
        with start_workers(1 if len(tasks) <= len(counts) and workers is None else workers) as pool:
            written = pool.map(partial(_export_run, store, work / "store" / LAYOUT, size), tasks)
            total = sum(tracked(written, "Exporting", len(tasks), " batches"))
        destination.publish()
    return total


def _export_run(store: Store, folder: Path, size: int, task: tuple[str, int, int]) -> int:
    split, start, stop = task
    puzzles = store.puzzles(split, start, stop)
    rules = family_of(store).rules(puzzles)
    for index, panels in enumerate(store.take("panels", puzzles.panels)):
        meta_matrix = np.zeros((META_RULES, len(META_COLUMNS)), np.uint8)
        present = [rule for rule, mask in rules.items() if mask[index]]
        for row, (relation, attribute) in zip(meta_matrix, present, strict=False):
            words = {name.lower().replace("-", "_").rpartition("_")[2] for name in (relation, attribute)}
            row[:] = [bool(words & column) for column in META_COLUMNS]
        np.savez_compressed(
            folder / f"RAVEN_{start + index}_{split}.npz",
            image=np.stack([np.asarray(picture(panel).resize((size, size))) for panel in panels]),
            target=np.int64(puzzles.answer[index]),
            meta_matrix=meta_matrix,
            meta_target=meta_matrix.max(axis=0),
            meta_structure=np.zeros(META_STRUCTURE_WIDTH, np.uint8),
            structure=np.array(STRUCTURE),
        )
    return len(puzzles)
