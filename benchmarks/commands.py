"""Time and peak memory of every command, start-up included, and of the public functions that no command wraps.

    python -m benchmarks.commands [small] [usual] [tenfold]

`usual` is the default count of puzzles. Training and plotting use a fixed few steps, so they show what the store's
size costs. Each command is one call to a public function, so its row stands for that function too.
"""

import argparse
import sys
import tempfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.measure import Cost, run_command
from benchmarks.pgm import write_pgm_files

SCALES = {"small": 0.01, "usual": 1, "tenfold": 10}
FUNCTIONS = {
    "Store.puzzles": "from rpmgen import Store; Store('a.zarr').puzzles('train')",
    "PuzzleLoader, 100 batches": "import daren, rpmgen\nb = daren.PuzzleLoader(rpmgen.Store('a.zarr'))\n"
    "for step in range(100): b[step]",
    "PuzzleDataset, 1,000 items": "import daren\nd = daren.PuzzleDataset('a.zarr')\nfor i in range(1000): d[i]",
}


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


def prepare(work: Path, scale: float, port: int) -> None:
    random = np.random.default_rng(0)
    factors = random.integers(6, size=(max(150, int(1500 * scale)), 5))
    np.savez(
        work / "codes.npz",
        codes=factors @ random.normal(size=(5, 10)) + random.normal(size=(len(factors), 10)),
        factors=factors,
    )
    np.save(work / "served.npy", np.zeros((max(1, int(5000 * scale)), 64, 64), np.uint8))
    (work / "catalog.toml").write_text(f'[served]\nurls = ["http://127.0.0.1:{port}/served.npy"]\nfactors.a.size = 2')
    (work / "sweep.toml").write_text('stores = ["a.zarr"]\nseeds = [0, 1]\nset = { warm.steps = 0, joint.steps = 3 }')
    Image.new("L", (64, 64)).save(work / "panel.png")
    write_pgm_files(work / "pgm", int(1000 * scale), distinct=32)


def commands(scale: float) -> dict[str, str]:
    test = int(10_000 * scale)
    return {
        "rpmgen --help": "",
        "daren --help": "",
        "rpmgen list": "--data-dir data",
        "rpmgen download": "served --catalog catalog.toml --data-dir data",
        "rpmgen build sprites": f"--train {100 * test} --val {test} --test {test} --no-grid --out a.zarr",
        "rpmgen build pgm-style": f"--train {test} --val 0 --test {test // 10} --out b.zarr",
        "rpmgen build raven-style": f"--train {7 * (test // 7)} --val 0 --test 7 --out d.zarr",
        "rpmgen import": "pgm pgm --out c.zarr",
        "rpmgen info": "a.zarr",
        "rpmgen show": "a.zarr --out sheet.png",
        "rpmgen verify": "a.zarr",
        "rpmgen audit": "a.zarr",
        "rpmgen pack": "a.zarr --out a.zip",
        "rpmgen rebuild": "a.zarr/zarr.json --out again.zarr",
        "rpmgen export --format raven": f"a.zarr --splits test --limit {test // 20} --out raven",
        "rpmgen export --format sheets": f"a.zarr --splits test --limit {test // 20} --out sheets",
        "rpmgen export --format parquet": f"a.zarr --splits test --limit {test // 20} --out tables",
        "daren recipes": "",
        "daren train": "a.zarr --out run --set warm.steps=0 --set joint.steps=3 --set validations=1",
        "daren eval": "run --answers answers.csv",
        "rpmgen grade": "answers.csv a.zarr",
        "daren pack": "run --out model.safetensors",
        "daren solve": "model.safetensors" + " panel.png" * 14,
        "daren encode": "run --out encoded.npz",
        "daren plot": "run",
        "daren score": "codes.npz",
        "daren sweep": "sweep.toml --out sweep",
        "daren table": "sweep",
    }


def measure(scale: float) -> dict[str, Cost]:
    with (
        tempfile.TemporaryDirectory() as folder,
        ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=folder)) as server,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        prepare(Path(folder), scale, server.server_port)
        jobs = {"import torch": ["python", "-c", "import torch"]}
        jobs |= {name: f"{name} {rest}".split() for name, rest in commands(scale).items()}
        jobs |= {name: ["python", "-c", code] for name, code in FUNCTIONS.items()}
        costs = {}
        for name, command in jobs.items():
            costs[name] = run_command(*command, folder=folder)
            print(f"{name}: {costs[name]}", file=sys.stderr)
        server.shutdown()
    return costs


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", default=list(SCALES))
    columns = {size: measure(SCALES[size]) for size in parser.parse_args().sizes}
    print("| | " + " | ".join(columns) + " |\n|" + "---|" * (1 + len(columns)))
    for row in next(iter(columns.values())):
        cells = [f"{costs[row].seconds:.2f} s, {costs[row].peak_mb:,.0f} MB" for costs in columns.values()]
        print(f"| `{row}` | {' | '.join(cells)} |")
