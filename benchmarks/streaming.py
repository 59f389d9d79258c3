"""Streaming a store against a DataLoader over per-puzzle npz files in PGM's layout.

python -m benchmarks.streaming
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from benchmarks.measure import report, run_command
from benchmarks.pgm import write_pgm_files

SMALL, LARGE, FILES, BATCH = 15_000, 150_000, 1600, 32
# A process of its own gives a clean peak. The clock starts before the first window is read.
STREAM = """
import pathlib, sys, time
from daren.data.loader import PuzzleLoader
from rpmgen.store.reader import Store
start = time.perf_counter()
loader = PuzzleLoader(Store(sys.argv[1]), batch_size=32, memory_gb=1.1)
for step in range(1400):
    loader[step]
assert loader.streams
pathlib.Path(sys.argv[2]).write_text(str(1400 * 32 / (time.perf_counter() - start)))
"""


class PgmFiles(Dataset):
    def __init__(self, files: list[Path]) -> None:
        self.files = files

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        with np.load(self.files[index]) as arrays:
            image = arrays["image"].reshape(16, 80, 2, 80, 2).mean(axis=(2, 4)).astype(np.uint8)
            return torch.from_numpy(image), int(arrays["target"])


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        files = DataLoader(
            PgmFiles(write_pgm_files(work / "files", FILES)), BATCH, True, num_workers=torch.get_num_threads()
        )
        start = time.perf_counter()
        peer = sum(len(answers) for _, answers in files) / (time.perf_counter() - start)
        report("A DataLoader over npz files", peer, "puzzles/s")
        for count in (SMALL, LARGE):
            run_command("rpmgen", "build", "pgm-style", "--train", count, "--out", work / "store", "--overwrite")
            cost = run_command("python", "-c", STREAM, work / "store", work / "rate")
            rate = float((work / "rate").read_text())
            report(f"Streaming {count:,} puzzles ({count * 16 * 6400 / 1e9:.1f} GB)", rate, "puzzles/s")
            report("  against the DataLoader (target: 10)", rate / peer, "x")
            report("  peak memory", cost.peak_mb, "MB")


if __name__ == "__main__":
    main()
