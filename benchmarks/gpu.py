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
    store, steps = work / "pgm.zarr", 3000 if device.type == "cuda" else 20
    run_command("rpmgen", "build", "pgm-style", "--train", 40_000 if device.type == "cuda" else 2000, "--out", store)
    settings = {"vae.steps": steps, "frozen.steps": 0, "tune.steps": 0, "log_every": steps // 4}
    resident, streamed = (
        step_seconds(store, device, "--recipe", "vae-wren", memory_gb=budget, **settings)["vae"]
        for budget in ("none", 1.1 if device.type == "cuda" else 0.1)
    )
    report("Streaming keeps a vae-wren step busy (target: 90)", 100 * resident / streamed, "%")


def measure_sweep(work: Path, device: torch.device) -> None:
    store, file = work / "grey.zarr", work / "sweep.toml"
    run_command(
        "rpmgen", "build", "sprites", "--train", 100_000, "--test", 100, "--val", 0, "--no-grid", "--out", store
    )
    seconds = []
    for seeds in ([0], [0, 1, 2, 3]):
        file.write_text(
            f"seeds = {seeds}\nset = {{ warm.steps = 0, joint.steps = {4000 if device.type == 'cuda' else 3} }}"
        )
        cost = run_command(
            "daren", "sweep", file, "--store", store, "--out", work / f"sweep{len(seeds)}", "--device", device
        )
        seconds.append(cost.seconds / len(seeds))
    report("A sweep's runs at once, against one at a time", seconds[0] / seconds[1], "x")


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
