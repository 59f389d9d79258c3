"""One run of a sweep, in a process of its own: a crash costs that run alone, and no two share torch's generator."""

import logging
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import msgspec

from daren.sweep.plan import Job
from rpmgen.errors import UserError
from rpmgen.workers import exit_with_parent


@dataclass(frozen=True)
class Launch:
    job: Job
    folder: str
    device: str | None
    threads: int | None
    module_path: str
    """Where the user's own modules are."""


def launch(order: Launch) -> str | None:
    """Train and evaluate. Returns what went wrong, if anything did."""
    log = Path(order.folder) / "logs" / f"{order.job.name}.txt"
    log.parent.mkdir(parents=True, exist_ok=True)
    threads = order.threads or os.environ.get("OMP_NUM_THREADS")
    environment = os.environ | ({"OMP_NUM_THREADS": str(threads)} if threads else {})
    with log.open("ab") as output:
        command = [sys.executable, "-P", "-m", __name__, str(os.getpid())]
        code = subprocess.run(
            command, input=msgspec.json.encode(order), stdout=output, stderr=output, env=environment
        ).returncode
    if code == 0:
        return None
    last_line = log.read_text(errors="replace").strip().rpartition("\n")[2]
    return f"{f'killed by signal {-code}' if code < 0 else last_line} (see {log})"


def _work(order: Launch) -> None:
    from daren.evaluation.evaluate import evaluate
    from daren.run import Run
    from daren.training.train import train

    job, folder = order.job, Path(order.folder)
    warm_start = Run(folder / job.warm_start) if job.warm_start else None
    run = train(
        job.store,
        folder / job.name,
        recipe=job.recipe,
        seed=job.seed,
        device=order.device,
        resume=True,
        warm_start=warm_start,
    )
    splits = [name for name in run.store().manifest.splits if name != "train"]
    if job.evaluated:
        scorable = job.metrics and job.recipe.objective != "none"
        evaluate(run, splits=splits, metrics=scorable, device=order.device)


if __name__ == "__main__":
    exit_with_parent(int(sys.argv[1]))
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    received = msgspec.json.decode(sys.stdin.buffer.read(), type=Launch)
    sys.path.extend(received.module_path.split(os.pathsep))
    try:
        _work(received)
    except UserError as error:
        sys.exit(f"\n{error}")
