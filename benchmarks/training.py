"""A step of `daren train` against the paper's networks in plain eager float32 PyTorch, on colour panels.

python -m benchmarks.training [--device cuda]
"""

import argparse
import tempfile
from collections.abc import Callable
from itertools import count
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import DataLoader
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.baseline import PlainDaren
from benchmarks.measure import median_seconds, report, run_command
from daren.data.dataset import PuzzleDataset
from daren.data.loader import PuzzleLoader
from daren.hardware import choose_device
from daren.precision import choose_precision
from daren.recipes import daren
from daren.run import Run
from rpmgen.store.reader import Store

WARM_STEPS, JOINT_STEPS = 100_000, 200_000


def seconds_on(device: torch.device, function: Callable[[], object], repeats: int = 5) -> float:
    """A GPU is given many calls between two synchronizations, as it is in training."""
    calls = 20 if device.type == "cuda" else 1

    def burst() -> None:
        for _ in range(calls):
            function()
        if device.type == "cuda":
            torch.cuda.synchronize()

    return median_seconds(burst, repeats) / calls


def step_seconds(store: Path, device: torch.device, *options: object, **settings: object) -> dict[str, float]:
    """Each stage's median step through the command, from its log."""
    flags = [part for key, value in ({"validations": 0} | settings).items() for part in ("--set", f"{key}={value}")]
    with tempfile.TemporaryDirectory() as run:
        run_command("daren", "train", store, "--out", run, "--device", device, *options, *flags)
        log, seconds = Run(run).log(), {}
    for stage in dict.fromkeys(entry["stage"] for entry in log):
        steps, times = np.array([(entry["step"], entry["seconds"]) for entry in log if entry["stage"] == stage]).T
        seconds[stage] = float(np.median(np.diff(times) / np.diff(steps)))
    return seconds


def measure_steps(work: Path, device: torch.device) -> None:
    path = work / "colour.zarr"
    run_command("rpmgen", "build", "modified-sprites", "--train", 100_000, "--out", path)
    steps, every = (1500, 250) if device.type == "cuda" else (24, 4)
    lengths = {"warm.steps": 4 * steps, "joint.steps": steps, "log_every": every}
    ours = step_seconds(path, device, **lengths)
    in_float32 = ours
    if choose_precision(device) != "float32":
        in_float32 = step_seconds(path, device, **lengths | {"warm.steps": 0, "precision": "float32"})

    loader, numbers = PuzzleLoader(Store(path), device=device), count()
    batch, plain = loader[0], PlainDaren(daren()).to(device)
    gather = seconds_on(device, lambda: loader[next(numbers)], 21)
    baseline = seconds_on(device, lambda: plain.update(plain.losses(batch.panels, batch.answer)))
    warm_baseline = seconds_on(device, lambda: plain.update(plain.warm_losses(batch.panels[:, 0])), 15)
    items = iter(DataLoader(PuzzleDataset(path), 64, shuffle=True, num_workers=2, pin_memory=device.type == "cuda"))

    def behind_a_dataloader() -> None:
        item = {name: values.to(device) for name, values in next(items).items()}
        panels = torch.cat([item["context"], item["choices"]], dim=1).permute(0, 1, 3, 4, 2)
        plain.update(plain.losses(panels, item["answer"]))

    loaded = seconds_on(device, behind_a_dataloader)
    report("Baseline joint step, data in memory", 1e3 * baseline, "ms")
    report("Baseline joint step, behind a DataLoader", 1e3 * loaded, "ms")
    report(f"daren train, joint step ({choose_precision(device)})", 1e3 * ours["joint"], "ms")
    report("  against the baseline (target: 2 on a CPU, 5 on a GPU)", baseline / ours["joint"], "x")
    report("  against the baseline behind a DataLoader", loaded / ours["joint"], "x")
    report("  in float32, against the baseline", baseline / in_float32["joint"], "x")
    report("  the loader's share of a step (target: under 5)", 100 * gather / ours["joint"], "%")
    report("daren train, warm-start step", 1e3 * ours["warm"], "ms")
    report("  against the baseline", warm_baseline / ours["warm"], "x")
    report("The paper's schedule at these rates", (WARM_STEPS * ours["warm"] + JOINT_STEPS * ours["joint"]) / 60, "min")

    with FlopCounterMode(display=False) as counter:
        plain.backward(plain.losses(batch.panels, batch.answer))
    side = 8192 if device.type == "cuda" else 2048
    matrix = torch.randn(side, side, device=device).to(getattr(torch, choose_precision(device)))
    floor = counter.get_total_flops() / (2 * side**3) * seconds_on(device, lambda: matrix @ matrix)
    report("Arithmetic in a joint step", counter.get_total_flops() / 1e9, "GFLOP")
    report("  its floor, at the rate of a large matrix product", 1e3 * floor, "ms")
    report("  our step over that floor", ours["joint"] / floor, "x")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device")
    with tempfile.TemporaryDirectory() as folder:
        measure_steps(Path(folder), choose_device(parser.parse_args().device))
