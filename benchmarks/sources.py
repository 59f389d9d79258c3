"""Speed and peak memory of `rpmgen build` on full-size stand-ins, against loading each file whole.

    python -m benchmarks.sources FOLDER [NAME ...]

Stand-ins that FOLDER lacks are written first (15 GB). Loading MPI3D whole takes 13 GB of memory.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.measure import Cost, report, run_command
from benchmarks.standins import FILES, decode, write_standins
from rpmgen.store.reader import Store

NAMES = ["shapes3d", "mpi3d-real", "mpi3d-toy", "dsprites", "modified-dsprites"]
# Each writes its own time to a file, so that Python's start-up is not held against it.
PLAIN_READ = """
import pathlib, sys, time, h5py, numpy
start = time.perf_counter()
h5py.File(sys.argv[1])["images"][:] if sys.argv[1].endswith(".h5") else numpy.load(sys.argv[1])["images"]
pathlib.Path(sys.argv[2]).write_text(str(time.perf_counter() - start))
"""


def plain_read_seconds(file: Path, scratch: Path) -> float:
    run_command("python", "-c", PLAIN_READ, file, scratch / "seconds")
    return float((scratch / "seconds").read_text())


def build(name: str, catalog: Path, scratch: Path, *options: object) -> Cost:
    """One whole command. Its panels must carry the right labels."""
    out = scratch / "store.zarr"
    cost = run_command("rpmgen", "build", name, "--catalog", catalog, "--data-dir", scratch, "--out", out, *options)
    check_labels(Store(out))
    shutil.rmtree(out)
    return cost


def check_labels(store: Store) -> None:
    space = store.manifest.space
    tints = 2 if store.manifest.source.name.startswith("modified") else 0
    expected = {"panels": store.read("factors")}
    if "grid/panels" in store:
        expected["grid/panels"] = space.grid.values(np.arange(space.grid.cell_count))
    for array, values in expected.items():
        # Every tint has unequal red and green, and no background does.
        shards = ((s[..., :1] != s[..., 1:2]) * np.uint8(255) if tints else s for s in store.shards(array))
        shown = np.concatenate([decode(shard, space.sizes[tints:]) for shard in shards])
        stored = [array == "panels" or factor.in_grid for factor in space.factors[tints:]]
        if not np.array_equal(shown[:, stored], values[:, tints:]):
            raise RuntimeError(f"{array} of {store.manifest.source.name} do not show their labels")


def measure(name: str, folder: Path, scratch: Path, options: list[str]) -> None:
    base = name.removeprefix("modified-")
    catalog, title = write_standins(folder, [base]), f"{name} ({FILES[base]})"
    costs = {
        "--no-grid, first build": build(name, catalog, scratch, "--no-grid", *options),
        "--no-grid": build(name, catalog, scratch, "--no-grid", *options),
        "with the grid": build(name, catalog, scratch, *options),
    }
    plain = None if base == "dsprites" else plain_read_seconds(folder / FILES[base], scratch)
    if plain:
        report(f"{title}: plain read", plain, "s")
    for kind, cost in costs.items():
        report(f"{title}: {kind}", cost.seconds, "s")
        if plain:
            report("    speed against the plain read", plain / cost.seconds, "x")
        report("    peak memory", cost.peak_mb, "MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, nargs="?", default=Path(tempfile.gettempdir(), "rpmgen-standins"))
    parser.add_argument("names", nargs="*", default=NAMES, help=f"any of {', '.join(NAMES)}")
    parser.add_argument("--workers", help="passed to each build")
    parser.add_argument("--train", help="passed to each build")
    arguments = parser.parse_intermixed_args()
    passed = [f"--{key}={vars(arguments)[key]}" for key in ("workers", "train") if vars(arguments)[key]]
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for dataset in arguments.names:
        with tempfile.TemporaryDirectory(dir=arguments.folder) as work:
            measure(dataset, arguments.folder, Path(work), passed)
