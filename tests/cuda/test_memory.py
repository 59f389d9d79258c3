"""The memory that a job may use, under made-up control groups."""

import sys
from types import SimpleNamespace

import psutil
import pytest
import torch

from daren import memory
from daren.hardware import CPU
from daren.memory import default_memory_gb, free_bytes, is_out_of_memory

UNLIMITED_IN_V1 = 9223372036854771712
JOBS = {
    "no limit": ("0::/user.slice", {"user.slice/memory.max": "max"}, 32),
    "Docker, v2": ("0::/", {"memory.max": 6 * 10**9}, 3),
    "Slurm, v2": (
        "0::/slurm/job_7/step_0",
        {"slurm/job_7/step_0/memory.max": "max", "slurm/job_7/memory.max": 8 * 10**9, "slurm/job_8/memory.max": 1},
        4,
    ),
    "a soft limit, v2": ("0::/job", {"job/memory.max": "max", "job/memory.high": 4 * 10**9}, 2),
    "Docker, v1, whose own group is the root": (
        "5:cpu,cpuacct:/docker/a1\n4:memory:/docker/a1",
        {"memory/memory.limit_in_bytes": 10 * 10**9},
        5,
    ),
    "Slurm, v1": (
        "4:memory:/slurm/job_7/step_0\n0::/",
        {
            "memory/memory.limit_in_bytes": UNLIMITED_IN_V1,
            "memory/slurm/job_7/memory.limit_in_bytes": 12 * 10**9,
            "memory/slurm/job_7/step_0/memory.limit_in_bytes": 16 * 10**9,
        },
        6,
    ),
}


@pytest.fixture
def job(monkeypatch, tmp_path):
    def job(own_groups, limits):
        for name, content in {"own": own_groups, **limits}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")

    monkeypatch.setattr(memory, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=64 * 10**9, available=60 * 10**9))
    return job


@pytest.mark.parametrize("name", JOBS)
def test_the_budget_is_half_of_the_least_limit_above_the_process(job, name):
    own_groups, limits, budget_gb = JOBS[name]
    job(own_groups, limits)
    assert default_memory_gb() == budget_gb
    assert free_bytes(CPU) < 2 * budget_gb * 1e9


def test_the_ranks_of_a_machine_share_its_budget(job, monkeypatch):
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "4")
    assert default_memory_gb() == 8


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_ulimit_counts_with_what_is_already_mapped(job):
    import resource

    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2 * 10**9, before[1]))
    try:
        assert default_memory_gb() == 1
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)


def test_running_out_of_host_memory_is_recognized():
    with pytest.raises(RuntimeError) as failure:
        torch.empty(2**60, dtype=torch.uint8)
    assert is_out_of_memory(failure.value)
    assert not is_out_of_memory(RuntimeError("shapes cannot be multiplied"))
