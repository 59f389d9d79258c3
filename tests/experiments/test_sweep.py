import json
import signal
import sys
import threading
import time

import pytest
import torch

from daren.run import Run
from daren.sweep import processes, slots
from daren.sweep.job import CLAIMS, Job
from daren.sweep.plan import read_sweep
from daren.sweep.runner import run_sweep
from daren.training.train import train
from rpmgen.files import sole_writer
from tests.experiments.conftest import EXAMPLES
from tests.experiments.helpers import columns, table_rows
from tests.learning.helpers import QUICK, assert_same_weights

SMALL = """
steps = 6
set = { objective = "beta-tcvae", batch_size = 4, validations = 1, log_every = 2 }
"""
TINY = 'recipes = ["true-factors"]\nsteps = 2\nset = { batch_size = 2, reasoner = "row-variance", validations = 0 }\n'


@pytest.fixture
def sweep(daren, store, tmp_path):
    """Writes a sweep file, and gives the command's arguments for it."""

    def arguments(text):
        (tmp_path / "sweep.toml").write_text(f"stores = ['{store.path}']\n{text}", "utf-8-sig", newline="\r\n")
        return "sweep", tmp_path / "sweep.toml", "--out", tmp_path / "out", "--device", "cpu"

    return arguments


def test_a_failed_run_does_not_stop_the_rest_and_a_rerun_has_only_that_to_do(daren, sweep, tmp_path):
    doomed = '[[runs]]\nset = { name = "doomed", learning_rate = 1e12, objective = "beta-vae", warm.steps = 0 }\n'
    command = sweep(SMALL + doomed + '[[runs]]\nrecipes = ["my_ideas:linear_daren"]')
    message = daren.fails(*command, "--workers", 1)
    assert "1 runs failed (1 finished, 0 done before)" in message
    assert "no longer finite" in message
    states = [line.split()[1::2] for line in daren(*command, "--dry-run").splitlines()[1:]]
    assert states == [["toy/doomed_seed=0", "started"], ["toy/linear-daren_seed=0", "done"]]
    assert columns(table_rows(daren, tmp_path / "out"), "recipe", "n") == [("linear-daren", "1")]


def test_jobs_share_a_warm_start_or_train_their_own_with_the_same_result(daren, sweep, store, tmp_path):
    command = sweep(SMALL + 'grid.reasoner = ["row-variance", "my_ideas:Nearest"]')
    out = tmp_path / "out"
    first, second = read_sweep(command[1])
    assert first.warm_start == second.warm_start == Job.from_json(json.loads(json.dumps(first.to_json()))).warm_start
    with sole_writer(out / CLAIMS / first.warm_start.name, out):  # As another job of an array would.
        daren(*command, "--job", 0)
    assert not (out / "warm-starts").exists()
    daren(*command, "--job", 1)
    assert Run(out / first.warm_start.name).finished
    alone = train(store, tmp_path / "alone", steps=6, settings=QUICK | {"reasoner": "my_ideas:Nearest"}, device="cpu")
    assert_same_weights(Run(out / second.name), alone)
    assert "0 finished, 2 done before" in daren(*command)


def test_a_corrected_value_no_longer_counts(daren, sweep, tmp_path):
    daren(*sweep(TINY + "seeds = [0, 11]"), "--job", 1)
    daren(*sweep(TINY + "seeds = [0, 1]"), "--job", 1)
    assert columns(table_rows(daren, tmp_path / "out", "--parts", "runs"), "seed") == [("1",)]
    assert "a change to batch_size" in daren.fails(*sweep(TINY + "seeds = [1]"), "--set", "batch_size=3")


def test_a_run_is_trained_once_and_tested_on_several_stores(daren, sweep, other_store, tmp_path):
    daren(*sweep(TINY), "--job", 0)
    checkpoint = Run(tmp_path / "out/toy/true-factors_seed=0").checkpoints()[2]
    written = checkpoint.stat().st_mtime_ns
    assert "1 finished" in daren(*sweep(TINY + f"test_stores = ['{other_store.path}']"), "--job", 0)
    assert checkpoint.stat().st_mtime_ns == written
    rows = table_rows(daren, tmp_path / "out")
    assert columns(rows, "store", "test_store", "n") == [("toy.zarr", "toy.zarr", "1"), ("toy.zarr", "other.zarr", "1")]


def test_a_dry_run_lists_what_steps_and_set_make_of_the_file(daren, sweep, tmp_path):
    command = sweep("seeds = [1, 2]\ngrid.gamma = [1, 10]")
    lines = daren(*command, "--dry-run", "--steps", 1500, "--set", "gamma=5", "--set", "name=mine").splitlines()
    assert [line.split() for line in lines[1:]] == [
        ["0", "toy/mine_gamma=5_seed=1", "1,500", "new"],
        ["1", "toy/mine_gamma=5_seed=2", "1,500", "new"],
    ]
    assert "Unknown encoder" in daren.fails(*command, "--dry-run", "--set", "encoder=nonesuch")
    assert "--job must be between 0 and 3" in daren.fails(*command, "--job", 4)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("seed = [1]", "unknown field `seed`"),
        ("seeds = 3", "Expected `array`"),
        ("grid = { gama = [1] }", "Did you mean 'gamma'"),
        ("grid = { gamma = 1 }", "must be a list"),
        ("seeds = [1, 1]", "2 runs called"),
        ("recipes = [", "not a valid sweep file"),
        (f"seeds = {list(range(200))}\ngrid.gamma = {list(range(200))}", "more than 10,000 runs"),
        ('recipes = ["daren", "evidence"]\ngrid.gamma = [1, 10]', "'evidence', as it is set up, reads gamma"),
        ('grid = { objective = ["factor-vae", "beta-vae"], gamma = [1, 10] }', "reads gamma"),
        ("grid.gamma = [1, 1.0]", "would be the same run"),
        ("set.joint.steps = 0\ngrid.joint.decay = [true, false]", "would be the same run"),
        ("test_stores = ['nowhere.zarr']", "no store at"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_sweep_file_is_refused_before_any_run(daren, sweep, tmp_path, text, cause):
    assert cause in daren.fails(*sweep(text))
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("content", ['{"runs": ["mine"]}', "method: bayes", '{"plans": {}}'])
def test_somebody_elses_sweep_json_is_kept(daren, sweep, tmp_path, content):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/sweep.json").write_text(content)
    assert "will not be replaced" in daren.fails(*sweep(TINY))
    assert [path.read_text() for path in (tmp_path / "out").iterdir()] == [content]


@pytest.mark.parametrize(("name", "count"), [("daren-paper", 105), ("vae-wren-paper", 2), ("vae-wren-betas", 3)])
def test_the_papers_sweeps_are_valid(store, name, count):
    assert len(read_sweep(EXAMPLES / f"{name}.toml", [store.path])) == count


def test_the_results_sweep_is_valid(store):
    assert "evidence" in {job.recipe.name for job in read_sweep(EXAMPLES / "results.toml", [store.path])}


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM to catch")
def test_sigterm_makes_each_run_save_even_behind_a_launcher(sweep, tmp_path, monkeypatch):
    # In a virtual environment on Windows, `python` is a launcher, and the real interpreter is its child.
    launcher = tmp_path / "python"
    launcher.write_text(f'#!/bin/sh\n"{sys.executable}" "$@"\nexit $?\n')
    launcher.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(launcher))
    file = sweep(TINY)[1]
    folder = tmp_path / "out/toy/true-factors_seed=0"

    def terminate_once_it_trains():
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline and not (Run.exists(folder) and Run(folder).log()):
            time.sleep(0.05)
        signal.raise_signal(signal.SIGTERM)

    unheard = signal.signal(signal.SIGTERM, lambda *_: None)
    threading.Thread(target=terminate_once_it_trains, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        run_sweep(file, tmp_path / "out", steps=10**6, settings={"checkpoint_seconds": 1e6}, device="cpu")
    signal.signal(signal.SIGTERM, unheard)
    assert max(Run(folder).checkpoints()) == Run(folder).log()[-1]["step"] > 0


def test_a_run_takes_whichever_card_is_free(sweep, tmp_path, monkeypatch):
    class Process:
        """Every fourth job is slow."""

        def __init__(self, order):
            self.order = order
            self.polls_left = 20 if order.job["seed"] % 4 == 0 else 1
            assert order.device not in busy
            busy.add(order.device)

        @property
        def has_ended(self):
            self.polls_left -= 1
            return not self.polls_left

        def wait(self):
            busy.remove(self.order.device)
            return self.order.job["name"], None

    busy = set()
    monkeypatch.setattr(processes, "JobProcess", Process)
    monkeypatch.setattr(processes, "POLL_SECONDS", 0)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    monkeypatch.setattr(torch.cuda, "set_device", lambda _: pytest.fail("The sweep opened a context."))
    monkeypatch.setattr(slots, "card_bytes", lambda _: 16e9)
    assert len(run_sweep(sweep(f"{TINY}seeds = {list(range(16))}")[1], tmp_path / "out", workers=4).finished) == 16


@pytest.mark.parametrize(("picture_gb", "runs_on_each"), [(0.2, 4), (5.9, 2), (12.7, 4)])
def test_pictures_too_large_for_a_card_leave_it_free_for_more_runs(monkeypatch, picture_gb, runs_on_each):
    monkeypatch.setattr(slots, "card_names", lambda _: ["cuda:0", "cuda:1"])
    monkeypatch.setattr(slots, "card_bytes", lambda _: 16e9)
    monkeypatch.setattr(slots, "free_bytes", lambda _: 256e9)
    monkeypatch.setattr(slots.loky, "cpu_count", lambda: 32)
    chosen = slots.choose_slots(None, picture_gb * 1e9, workers=None, job_count=100)
    assert [slot.device for slot in chosen] == ["cuda:0", "cuda:1"] * runs_on_each
