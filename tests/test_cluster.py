"""A real Dask scheduler and two worker processes, on loopback."""

import json
import os
import signal
from contextlib import suppress

import pytest
from distributed import Client

from benchmarks.pgm import write_pgm_files
from rpmgen.store.reader import Store
from tests.processes import start, wait_until


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    file, local = (
        folder / "scheduler.json",
        ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"),
    )
    options = {"start_new_session": True, "cwd": folder, "env": os.environ | {"DASK_LOGGING__DISTRIBUTED": "error"}}
    processes = [start("dask", "scheduler", *local, "--port", 0, "--scheduler-file", file, **options)]
    try:
        wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"), processes[0])
        address = json.loads(file.read_text())["address"]
        processes += [
            start("dask", "worker", address, *local, "--nthreads", 1, "--no-nanny", **options) for _ in range(2)
        ]
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, processes[1:]
    finally:
        for process in processes:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.communicate()


def test_import_and_pgm_style_give_the_local_hash(rpmgen, cluster, tmp_path):
    write_pgm_files(tmp_path / "pgm", 6, distinct=6)
    for name, command in {
        "import": ("import", "pgm", tmp_path / "pgm"),
        "build": ("build", "pgm-style", "--train", 20, "--val", 0, "--test", 9),
    }.items():
        rpmgen(*command, "--out", tmp_path / f"{name}-here", "--workers", 1)
        rpmgen(*command, "--out", tmp_path / f"{name}-there", "--scheduler", cluster[0])
        assert Store(tmp_path / f"{name}-here").manifest == Store(tmp_path / f"{name}-there").manifest


def test_a_sweep_runs_on_the_workers(daren, cluster, store, tmp_path):
    (tmp_path / "s.toml").write_text(
        'recipes = ["true-factors"]\nsteps = 2\nset.batch_size = 2\nset.reasoner = "row-variance"'
    )
    assert "1 finished" in daren(
        "sweep", tmp_path / "s.toml", "--store", store.path, "--out", tmp_path / "out", "--scheduler", cluster[0]
    )
    assert "| toy | true-factors | 1 |" in daren("table", tmp_path / "out")


def test_a_build_gives_the_local_hash_though_a_worker_is_killed(cluster, catalog, build_toy, tmp_path):
    address, workers = cluster
    counts = ("--train", 900_000, "--val", 200, "--test", 300)
    build = start(
        "rpmgen", "build", "toy", "--catalog", catalog, *counts, "--out", tmp_path / "a", "--scheduler", address
    )
    wait_until((tmp_path / "a.partial/receipts/splits/train/context/1").exists, build)
    workers[0].kill()
    assert not (tmp_path / "a").exists()
    assert "Built" in build.communicate(timeout=120)[0]
    assert Store(tmp_path / "a").manifest == build_toy(train=900_000).manifest
