"""Building and verifying puzzles over a grid, against disentanglement_lib's sampler.

pip install --no-deps disentanglement-lib==1.5
python -m benchmarks.puzzles
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np
from disentanglement_lib.evaluation.abstract_reasoning.pgm_utils import PGM

from benchmarks.measure import Cost, median_seconds, report, run_command
from rpmgen.grid.relations import BUILT_IN

PUZZLES, PAPERS_PUZZLES, PEER_PUZZLES = 6_000_000, 12_800_000, 600
VARIANTS = {
    "fair": ("--choices", "fair"),
    "all five relations": ("--relations", ",".join(BUILT_IN)),
    "all five, rows and columns": ("--relations", ",".join(BUILT_IN), "--directions", "rows,columns"),
}


def peer_rate() -> float:
    random = np.random.RandomState(0)
    seconds = median_seconds(lambda: [PGM(random, 1 + index % 3, [3, 3, 4, 4]) for index in range(PEER_PUZZLES)], 3)
    return PEER_PUZZLES / seconds


def build(store: Path, count: int, *options: str) -> Cost:
    shutil.rmtree(store, ignore_errors=True)
    return run_command("rpmgen", "build", "sprites", "--no-grid", "--train", count, "--out", store, *options)


def main() -> None:
    with tempfile.TemporaryDirectory() as work:
        store, peer = Path(work, "store.zarr"), peer_rate()
        report("disentanglement_lib's sampler alone", peer, "puzzles/s")
        hard = build(store, PUZZLES)
        report("rpmgen build, 6M hard puzzles", PUZZLES / hard.seconds, "puzzles/s")
        report("  against the peer (target: 500)", PUZZLES / hard.seconds / peer, "x")
        report("  peak memory", hard.peak_mb, "MB")
        report("  verify against build (target: 1)", hard.seconds / run_command("rpmgen", "verify", store).seconds, "x")
        for name, options in VARIANTS.items():
            cost = build(store, PUZZLES, *options)
            report(
                f"{name}: rate against hard (target: {0.5 if name == 'fair' else 0.2})",
                hard.seconds / cost.seconds,
                "x",
            )
            report(
                "  verify against build (target: 1)", cost.seconds / run_command("rpmgen", "verify", store).seconds, "x"
            )
        report("12.8M puzzles: peak memory (target: under 1,000)", build(store, PAPERS_PUZZLES).peak_mb, "MB")


if __name__ == "__main__":
    main()
