"""Checksums, which guard a shard, and content hashes, which name a set of puzzles.

Both are taken over decoded values, so they do not depend on the codec or on the version of zarr.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import xxhash

from rpmgen.puzzles import Puzzles
from rpmgen.store.manifest import Manifest

# Part of the format: a split's hash is taken over the hashes of runs of this many puzzles.
HASHED_RUN = 65_536


def checksum(values: np.ndarray) -> str:
    return xxhash.xxh3_64_hexdigest(np.ascontiguousarray(values).data)


def panel_digests(panels: np.ndarray) -> np.ndarray:
    """One uint64 for the pixels of each panel."""
    return np.array([xxhash.xxh3_64_intdigest(panel.data) for panel in np.ascontiguousarray(panels)], "<u8")


def save_digests(file: Path, parts: Iterable[np.ndarray]) -> None:
    """On disk, where workers can map them, and where they take no memory however many there are."""
    with file.open("wb") as output:
        for part in parts:
            output.write(part.data)


def load_digests(file: Path) -> np.ndarray:
    return np.memmap(file, "<u8", "r")


def run_hash(puzzles: Puzzles, digests_file: Path) -> str:
    """Covers pixels in place of panel numbers, which depend on the store's other splits."""
    digests = load_digests(digests_file)
    pictures = {"context": digests.take(puzzles.context), "choices": digests.take(puzzles.choices)}
    state = xxhash.xxh3_128()
    for name, values in sorted((puzzles.arrays | pictures).items()):
        state.update(name.encode())
        state.update(np.ascontiguousarray(values).data)
    return state.hexdigest()


def hashed_runs(manifest: Manifest) -> list[tuple[str, int]]:
    """The split and the first puzzle of each run."""
    return [(name, start) for name, split in manifest.splits.items() for start in range(0, split.count, HASHED_RUN)]


def split_hashes(runs: list[tuple[str, int]], run_hashes: list[str]) -> dict[str, str]:
    by_split = defaultdict(list)
    for (name, _), value in zip(runs, run_hashes, strict=True):
        by_split[name].append(value)
    return {name: _combined(values) for name, values in by_split.items()}


def store_hash(splits: dict[str, str]) -> str:
    return _combined(f"{name}={value}" for name, value in sorted(splits.items()))


def _combined(hashes: Iterable[str]) -> str:
    return hashlib.sha256(" ".join(hashes).encode()).hexdigest()
