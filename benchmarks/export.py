"""`rpmgen export`: the time for sheets, and RAVEN's layout against a plain loop on one core.

python -m benchmarks.export [PUZZLES]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import rpmgen
from benchmarks.measure import report, run_command
from rpmgen.sheets import picture

COMPARED_PUZZLES = 2000


def plain_raven_export(store: rpmgen.Store, out: Path, count: int) -> None:
    """Pillow and NumPy, a puzzle at a time. It writes only the pictures and the answer."""
    out.mkdir()
    puzzles = store.puzzles("test", 0, count)
    for number, panels in enumerate(store.take("panels", puzzles.panels)):
        image = np.stack([np.asarray(picture(panel).resize((160, 160))) for panel in panels])
        np.savez_compressed(out / f"RAVEN_{number}_test.npz", image=image, target=puzzles.answer[number])


def measure(name: str, count: int, folder: Path) -> None:
    store = rpmgen.build_store(rpmgen.make_spec(name, train=0, val=0, test=count, grid=False), folder / "store")
    for file_format in ("sheets", "parquet"):
        flags = ("--format", file_format, "--split", "test", "--out", folder / file_format)
        report(
            f"{name}: {count:,} puzzles as {file_format}",
            run_command("rpmgen", "export", store.path, *flags).seconds,
            "s",
        )
    compared = min(count, COMPARED_PUZZLES)
    start = time.process_time()
    plain_raven_export(store, folder / "plain", compared)
    middle = time.process_time()
    rpmgen.export_raven(store, folder / "raven", splits=["test"], limit=compared, workers=1)
    report(f"{name}: RAVEN's layout against a plain loop", (middle - start) / (time.process_time() - middle), "x")


if __name__ == "__main__":
    for dataset in ("sprites", "modified-sprites", "pgm-style", "raven-style"):
        with tempfile.TemporaryDirectory() as scratch:
            measure(dataset, int(sys.argv[1]) if sys.argv[1:] else 10_000, Path(scratch))
