"""Proves a store whole and its puzzles valid: checksums, content hashes, then the solver and the regime."""

import os
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from rpmgen.errors import UserError
from rpmgen.family import Family, GeneratedFamily, Masks, SymbolicFamily, family_class_of, family_of
from rpmgen.flaws import count_masks, examine
from rpmgen.plugins import require_allowed
from rpmgen.progress import tracked
from rpmgen.store import hashes
from rpmgen.store.reader import Store, as_store
from rpmgen.workers import start_workers

# Below this many decoded bytes, starting processes takes longer than it saves.
MIN_BYTES_FOR_WORKERS = 200 * 2**20


@dataclass(frozen=True)
class Verification:
    """What `verify_store` checked."""

    content_hash: str
    shards: int
    puzzles: int
    solved: int
    """The puzzles that went to a solver: those whose panels' contents the store knows."""
    valid: int = 0
    """Those of them with no fault. In a generated store, that is all."""
    findings: dict[str, int] = field(default_factory=dict)
    """How many puzzles have each flaw or trait that does not make the store damaged."""
    skipped: tuple[str, ...] = ()
    """The checks that this store does not allow, each with the reason."""


@dataclass(frozen=True)
class _CheckedRun:
    content_hash: str
    solved: int
    valid: int
    findings: dict[str, int]


def verify_store(store: Store | str | os.PathLike[str], *, workers: int | None = None) -> Verification:
    """Check every shard and solve every puzzle. Raises `UserError`, naming the first shard or puzzle at fault.

    A flaw in an imported puzzle is its publisher's and no damage, so it is counted in `findings`.
    """
    store = as_store(store)
    manifest = store.manifest
    family = family_of(store)
    require_allowed(family.plugin_names(manifest), store.path)
    runs = _check_everything(store, workers)
    found = hashes.split_hashes(hashes.hashed_runs(manifest), [run.content_hash for run in runs])
    for name, split in manifest.splits.items():
        if found[name] != split.content_hash:
            raise UserError(f"The content of {name} in {store.path} does not have the manifest's hash.")
    if hashes.store_hash(found) != manifest.content_hash:
        raise UserError(f"The content of {store.path} does not have the manifest's hash.")
    findings: Counter[str] = Counter()
    for run in runs:
        findings.update(run.findings)
    unsolvable = ("solving: this store does not know what its panels show",)
    return Verification(
        content_hash=manifest.content_hash,
        shards=sum(len(record.shards) for record in manifest.checksums.values()),
        puzzles=sum(split.count for split in manifest.splits.values()),
        solved=sum(run.solved for run in runs),
        valid=sum(run.valid for run in runs),
        findings=dict(findings),
        skipped=family.skipped_checks if isinstance(family, SymbolicFamily) else unsolvable,
    )


def _check_everything(store: Store, worker_count: int | None) -> list[_CheckedRun]:
    records = store.manifest.checksums
    shards = store.shard_list(array for array in records if not array.startswith("splits/"))
    runs = hashes.hashed_runs(store.manifest)
    is_small = sum(record.nbytes for record in records.values()) < MIN_BYTES_FOR_WORKERS
    if worker_count is None and is_small:
        worker_count = 1
    with tempfile.TemporaryDirectory() as scratch, start_workers(worker_count) as workers:
        digests = Path(scratch) / "digests"
        checked_shards = workers.map(partial(_check_shard, store), shards)
        hashes.save_digests(digests, tracked(checked_shards, "Checking panels", len(shards), " shards"))
        checked_runs = workers.map(partial(_check_run, store, family_class_of(store), digests), runs)
        return list(tracked(checked_runs, "Solving", len(runs), " shards"))


def _check_shard(store: Store, shard: tuple[str, int]) -> np.ndarray:
    """Reading a shard checks it. Returns the digests of its pictures if it is one of `panels`."""
    array, index = shard
    values = store.shard(array, index)
    return hashes.panel_digests(values) if array == "panels" else np.empty(0, np.uint64)


def _check_run(store: Store, family_class: type[Family], digests: Path, run: tuple[str, int]) -> _CheckedRun:
    split, start = run
    puzzles = store.puzzles(split, start, start + hashes.HASHED_RUN)
    is_no_row = (puzzles.panels < 0) | (puzzles.panels >= store.record("panels").shape[0])
    out_of_range = {
        "it names a panel that the store lacks": is_no_row.any(axis=1),
        "its answer is none of its choices": puzzles.answer >= puzzles.choices.shape[1],
    }
    _refuse_first(store, run, out_of_range)
    family = family_class.of(store)
    flaws = examine(family, split, puzzles, hashes.load_digests(digests))
    if isinstance(family, GeneratedFamily):
        _refuse_first(store, run, flaws.faults)
        findings = flaws.findings
    else:
        findings = flaws.faults | flaws.findings
    content_hash = hashes.run_hash(puzzles, digests)
    return _CheckedRun(content_hash, int(flaws.solved.sum()), int(flaws.valid.sum()), count_masks(findings))


def _refuse_first(store: Store, run: tuple[str, int], faults: Masks) -> None:
    split, start = run
    first_of_each = [int(mask.argmax()) for mask in faults.values() if mask.any()]
    if first_of_each:
        first = min(first_of_each)
        complaints = "; ".join(complaint for complaint, mask in faults.items() if mask[first])
        raise UserError(f"Puzzle {start + first} of {split} in {store.path} is not valid: {complaints}.")
