"""Proves a store whole and its puzzles valid: checksums, content hashes, then the solver and the regime."""

import os
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from rpmgen.errors import UserError
from rpmgen.family import family_of
from rpmgen.progress import tracked
from rpmgen.store import hashes
from rpmgen.store.reader import Store, as_store
from rpmgen.workers import start_workers

# Below this many decoded bytes, starting processes takes longer than it saves.
MIN_BYTES_FOR_WORKERS = 200 * 2**20


@dataclass(frozen=True)
class Verification:
    content_hash: str
    shards: int
    puzzles: int
    solved: int
    """0 for an imported store, which does not know what its panels show."""


def verify_store(store: Store | str | os.PathLike[str], *, workers: int | None = None) -> Verification:
    """Raises `UserError`, naming the first shard or puzzle at fault."""
    store = as_store(store)
    manifest = store.manifest
    shards = [
        (array, index)
        for array, record in manifest.checksums.items()
        if not array.startswith("splits/")
        for index in range(len(record.shards))
    ]
    runs = hashes.hashed_runs(manifest)
    total = sum(split.count for split in manifest.splits.values())
    small = sum(record.nbytes for record in manifest.checksums.values()) < MIN_BYTES_FOR_WORKERS
    with tempfile.TemporaryDirectory() as scratch, start_workers(workers or (1 if small else None)) as pool:
        digests = Path(scratch) / "digests"
        checked = tracked(pool.map(partial(_check_shard, store), shards), "Checking panels", len(shards), " shards")
        hashes.save_digests(digests, checked)
        solved = tracked(pool.map(partial(_check_run, store, digests), runs), "Solving", len(runs), " shards")
        run_hashes = list(solved)
    found = hashes.split_hashes(runs, run_hashes)
    for name, split in manifest.splits.items():
        if found[name] != split.content_hash:
            raise UserError(f"The content of {name} in {store.path} does not have the manifest's hash.")
    shard_count = sum(len(record.shards) for record in manifest.checksums.values())
    return Verification(hashes.store_hash(found), shard_count, total, total if family_of(store).symbolic else 0)


def _check_shard(store: Store, shard: tuple[str, int]) -> np.ndarray:
    values = store.shard(*shard)
    return hashes.panel_digests(values) if shard[0] == "panels" else np.empty(0, np.uint64)


def _check_run(store: Store, digests: Path, run: tuple[str, int]) -> str:
    split, start = run
    puzzles, family = store.puzzles(split, start, start + hashes.HASHED_RUN), family_of(store)
    faults = {"it names a panel that the store lacks": (puzzles.panels >= store.record("panels").shape[0]).max(axis=1)}
    if family.symbolic and not any(mask.any() for mask in faults.values()):
        faults = family.faults(split, puzzles)
    if at_fault := [int(mask.argmax()) for mask in faults.values() if mask.any()]:
        first = min(at_fault)
        complaints = "; ".join(complaint for complaint, mask in faults.items() if mask[first])
        raise UserError(f"Puzzle {start + first} of {split} in {store.path} is not valid: {complaints}.")
    return hashes.run_hash(puzzles, digests)
