"""Every long command, killed at random moments and run again, ends as an unbroken one does.

KILL_ROUNDS=20 gives a longer trial.
"""

import hashlib
import os
import random
import subprocess
import threading
import time
from contextlib import suppress

import numpy as np
import pytest

from daren.run import Run
from rpmgen.verify import verify_store
from tests.importers.files import as_tar, npz, pgm_members
from tests.learning.helpers import QUICK_FLAGS
from tests.processes import finish, start
from tests.sources.server import Server

ROUNDS = int(os.environ.get("KILL_ROUNDS", "1"))
KILLS_A_ROUND = 2


def survives_kills(folder, command, result):
    """`command` ends with the flag that takes its output's path."""
    began = time.monotonic()
    finish(*command, folder / "unbroken")
    seconds, expected, moments = time.monotonic() - began, result(folder / "unbroken"), random.Random(0)
    for number in range(ROUNDS):
        out = folder / f"tué {number}"
        for _ in range(KILLS_A_ROUND):
            process = start(*command, out)
            # The first third goes on imports.
            with suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=moments.uniform(0.3, 1) * seconds)
            process.kill()
            assert "Traceback" not in process.communicate()[1]
        errors = (process := start(*command, out)).communicate()[1]
        assert process.returncode == 0 or "already exists" in errors, errors
        assert result(out) == expected


def content_hash(store):
    return verify_store(store, workers=1).content_hash


def outcome(run):
    weights = b"".join(tensor.numpy().tobytes() for _, tensor in sorted(Run(run).checkpoint().model.items()))
    return hashlib.sha256(weights).hexdigest(), [entry["step"] for entry in Run(run).log()]


def test_download(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with Server(npz({"images": np.random.default_rng(0).integers(256, size=(20_000, 64, 64), dtype="u1")})) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        (tmp_path / "c.toml").write_text(f'[mine]\nurls = ["{server.url()}"]\nfactors.a.size = 20000')
        command = ("rpmgen", "download", "mine", "--catalog", tmp_path / "c.toml", "--data-dir")
        survives_kills(tmp_path, command, lambda folder: next(folder.glob("*.npz")).read_bytes() == server.content)
        server.shutdown()
    assert next((tmp_path / "unbroken").glob("*.npz")).read_bytes() == server.content


@pytest.mark.parametrize("workers", [1, 2])
def test_build(catalog, tmp_path, workers):
    command = ("rpmgen", "build", "toy", "--catalog", catalog, "--train", 400_000, "--workers", workers, "--out")
    survives_kills(tmp_path, command, content_hash)


def test_import(tmp_path):
    archive = as_tar(tmp_path / "pgm.tar", pgm_members(train=600, test=40))
    survives_kills(tmp_path, ("rpmgen", "import", "pgm", archive, "--workers", 1, "--out"), content_hash)


def test_train(store, tmp_path):
    flags = (*QUICK_FLAGS, "--set", "checkpoint_seconds=0", "--device", "cpu", "--resume")
    survives_kills(tmp_path, ("daren", "train", store.path, "--steps", 60, *flags, "--out"), outcome)


def test_sweep(store, tmp_path):
    settings = 'set = { objective = "beta-tcvae", batch_size = 4, validations = 1, checkpoint_seconds = 0 }'
    (tmp_path / "sweep.toml").write_text(f"steps = 30\ngrid.dropout = [0, 0.5]\n{settings}")
    command = ("daren", "sweep", tmp_path / "sweep.toml", "--store", store.path, "--device", "cpu", "--out")

    def results(folder):
        return [(outcome(run), Run(run).results()["splits"]) for run in sorted(folder.glob("toy/*"))]

    survives_kills(tmp_path, command, results)
    assert len(results(tmp_path / "unbroken")) == 2
