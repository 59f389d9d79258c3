"""Every check and benchmark that needs a GPU, on built-in data.

    python -m benchmarks.gpu

With `--device cpu` it runs the same code on fewer steps.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import torch

from benchmarks.agreement import measure_agreement
from benchmarks.measure import report, run_command
from benchmarks.training import measure_steps, step_seconds
from daren.hardware import choose_device, describe


def measure_streaming(work: Path, device: torch.device) -> None:
    """A step fed from memory never waits, so the ratio of the two is the share of time that streaming keeps it busy."""
    on_card = device.type == "cuda"
    store = work / "pgm.zarr"
    steps = 3000 if on_card else 20
    run_command("rpmgen", "build", "pgm-style", "--train", 40_000 if on_card else 2000, "--out", store)
    settings = {"vae.steps": steps, "frozen.steps": 0, "tune.steps": 0, "log_every": steps // 4}

    def seconds(memory_gb: object) -> float:
        return step_seconds(store, device, "--recipe", "vae-wren", memory_gb=memory_gb, **settings)["vae"]

    busy = seconds("none") / seconds(1.1 if on_card else 0.1)
    report("Streaming keeps a vae-wren step busy (target: 90)", 100 * busy, "%")


def measure_sweep(work: Path, device: torch.device) -> None:
    store = work / "grey.zarr"
    steps = 4000 if device.type == "cuda" else 3
    counts = ("--train", 100_000, "--test", 100, "--val", 0)
    run_command("rpmgen", "build", "sprites", *counts, "--no-grid", "--out", store)

    def seconds_per_run(runs: int) -> float:
        file = work / "sweep.toml"
        file.write_text(f"seeds = {list(range(runs))}\nset = {{ warm.steps = 0, joint.steps = {steps} }}")
        options = ("--store", store, "--out", work / f"sweep{runs}", "--device", device)
        return run_command("daren", "sweep", file, *options).seconds / runs

    report("A sweep's runs at once, against one at a time", seconds_per_run(1) / seconds_per_run(4), "x")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    chosen = choose_device(parser.parse_args().device)
    print(describe(chosen), "with torch", torch.__version__, flush=True)
    failed = subprocess.run([sys.executable, "-m", "pytest", "-q", "-m", "cuda", "tests"]).returncode
    with tempfile.TemporaryDirectory() as folder:
        for measure in (measure_steps, measure_agreement, measure_streaming, measure_sweep):
            measure(Path(folder), chosen)
    sys.exit(failed)
