"""Timing and memory measurement shared by the benchmarks."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_mb: float
    """The largest sum of resident memory over the command's processes, sampled every 20 ms."""


def run_command(*command: object, folder: str | None = None) -> Cost:
    """Run a program of this environment (`rpmgen`, `daren`, `python`) as a user would, start-up included."""
    program = Path(sys.executable).with_name(str(command[0]))
    with tempfile.TemporaryFile("w+") as output:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen([program, *map(str, command[1:])], stdout=output, stderr=output, cwd=folder)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(p.memory_info().rss for p in [process, *process.children(recursive=True)]))
            with suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
                process.wait(0.02)
        seconds = time.perf_counter() - start
        if process.returncode:
            output.seek(0)
            raise RuntimeError(f"{command} failed:\n{output.read()[-2000:]}")
    return Cost(seconds, peak / 1e6)


def median_seconds(function: Callable[[], object], repeats: int = 5) -> float:
    """The median time of a call, after one call to warm up."""
    function()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return sorted(times)[repeats // 2]


def report(name: str, value: float, unit: str = "") -> None:
    print(f"{name:<72}{value:>14,.2f} {unit}", flush=True)
