"""Every long command, killed halfway and run again, ends as an unbroken one does.

KILL_ROUNDS=20 gives a longer trial, in which each further round kills at a random later moment.
"""

import hashlib
import os
import random
import signal
import threading
import time

import numpy as np
import psutil
import pytest

from daren.run import Run
from rpmgen.verify import verify_store
from tests.importers.files import as_tar, npz, pgm_members
from tests.learning.helpers import QUICK_FLAGS
from tests.processes import start, wait_until
from tests.sources.server import Handler, Server

MAX_DELAY_SECONDS = 0.2


@pytest.fixture(params=range(int(os.environ.get("KILL_ROUNDS", "1"))))
def kill(request):
    """Runs a command until its work has begun, and kills it. Neither it nor its workers may outlive that."""
    delay = random.Random(request.param).uniform(0, MAX_DELAY_SECONDS) if request.param else 0

    def kill_when(has_begun, *command):
        process = start(*command)
        try:
            wait_until(has_begun, process)
            time.sleep(delay)
            workers = psutil.Process(process.pid).children(recursive=True)
        finally:
            process.kill()
        errors = process.communicate(timeout=60)[1]
        assert process.returncode == -signal.SIGKILL, "It ended before it was killed."
        assert "Traceback" not in errors
        deadline = time.monotonic() + 60
        while any(map(is_running, workers)):
            assert time.monotonic() < deadline
            time.sleep(0.01)
        return len(workers)

    return kill_when


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def has(folder, pattern):
    return lambda: any(folder.glob(pattern))


def outcome(run):
    weights = b"".join(tensor.numpy().tobytes() for _, tensor in sorted(Run(run).checkpoint().model.items()))
    return hashlib.sha256(weights).hexdigest(), [entry["step"] for entry in Run(run).log()]


class StallsHalfway(Handler):
    def answer(self, status, headers, body):
        super().answer(status, headers, body[: len(body) // 2])
        self.server.release.wait(60)
        self.wfile.write(body[len(body) // 2 :])


def test_download(kill, rpmgen, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    folder = tmp_path / "tué"
    with Server(npz({"images": np.random.default_rng(0).integers(256, size=(2000, 64, 64), dtype="u1")})) as server:
        server.RequestHandlerClass = StallsHalfway
        threading.Thread(target=server.serve_forever, daemon=True).start()
        (tmp_path / "c.toml").write_text(f'[mine]\nurls = ["{server.url()}"]\nfactors.a.size = 2000')
        command = ("download", "mine", "--catalog", tmp_path / "c.toml", "--data-dir", folder)
        kill(lambda: any(file.stat().st_size > 2**20 for file in folder.glob("[!.]*")), "rpmgen", *command)
        assert not any(folder.glob("*.npz"))
        server.release.set()
        rpmgen(*command)
        server.shutdown()
    assert server.starts[-1] > 2**20
    assert next(folder.glob("*.npz")).read_bytes() == server.content


def test_build(kill, rpmgen, build_toy, catalog, tmp_path):
    out = tmp_path / "tué"
    command = ("build", "toy", "--catalog", catalog, "--train", 600_000, "--val", 200, "--test", 300, "--out", out)
    assert kill(has(tmp_path, "tué.partial/receipts/splits/train/answer/*"), "rpmgen", *command, "--workers", 2) >= 2
    assert "unfinished" in rpmgen.fails("info", out)
    rpmgen(*command, "--workers", 1)
    assert verify_store(out, workers=1).content_hash == build_toy(train=600_000).manifest.content_hash


def test_import(kill, rpmgen, tmp_path):
    out = tmp_path / "tué"
    command = ("import", "pgm", as_tar(tmp_path / "pgm.tar", pgm_members(train=300, test=10)), "--size", 160)
    command += ("--workers", 1, "--out")
    kill(has(tmp_path, "tué.partial/receipts/panels/*"), "rpmgen", *command, out)
    assert "unfinished" in rpmgen.fails("info", out)
    rpmgen(*command, out)
    assert verify_store(out, workers=1).content_hash in rpmgen(*command, tmp_path / "unbroken")


def test_export(kill, rpmgen, store, tmp_path):
    out = tmp_path / "tué"
    command = ("export", store.path, "--format", "sheets", "--workers", 1, "--out", out)
    kill(has(tmp_path, "tué.partial/store/train/*.png"), "rpmgen", *command)
    assert not out.exists()
    rpmgen(*command, "--limit", 1)
    assert sorted(path.name for path in (out / "train").glob("*.*")) == ["metadata.jsonl", "train-0.png"]
    assert list(tmp_path.iterdir()) == [out]


def test_train(kill, daren, store, tmp_path):
    out = tmp_path / "tué"
    flags = (*QUICK_FLAGS, "--set", "checkpoint_seconds=0", "--device", "cpu", "--resume")
    command = ("train", store.path, "--steps", 30, *flags, "--out")
    kill(lambda: Run.exists(out) and Run(out).checkpoints(), "daren", *command, out)
    assert not Run(out).finished
    daren(*command, out)
    daren(*command, tmp_path / "unbroken")
    assert outcome(out) == outcome(tmp_path / "unbroken")


def test_sweep(kill, daren, store, tmp_path):
    out = tmp_path / "tué"
    settings = 'set = { reasoner = "row-variance", batch_size = 4, validations = 1, checkpoint_seconds = 0 }'
    (tmp_path / "sweep.toml").write_text(f'recipes = ["true-factors"]\nsteps = 40\n{settings}')
    command = ("sweep", tmp_path / "sweep.toml", "--store", store.path, "--device", "cpu", "--out")
    assert kill(has(out, "toy/*/**/[!.]*.safetensors"), "daren", *command, out) >= 1
    (run,) = out.glob("toy/*")
    assert not Run(run).finished
    daren(*command, out)
    daren(*command, tmp_path / "unbroken", "--job", 0)
    unbroken = tmp_path / "unbroken" / run.relative_to(out)
    assert outcome(run) == outcome(unbroken)
    assert Run(run).results()["splits"] == Run(unbroken).results()["splits"]
