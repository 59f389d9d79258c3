"""Choosing a device and a precision, with the driver's answers stood in for."""

import os
import sys

import pytest
import torch

from daren.hardware import card_names, choose_device
from daren.precision import choose_precision, true_float32
from rpmgen.errors import UserError
from tests.learning.helpers import needs_cuda

NO_KERNEL = "CUDA error: no kernel image is available for execution on the device\nCUDA kernel errors might be..."


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """Sets what torch and nvidia-smi say. Making a card current fails the test."""

    def machine(available, count, *, build="13.0", capability=(8, 0), kernel_error=None, listed=""):
        def ones(*_, **__):
            raise RuntimeError(kernel_error)

        monkeypatch.setattr(torch.cuda, "is_available", lambda: available)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: count)
        monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
        monkeypatch.setattr(torch.cuda, "set_device", lambda _: pytest.fail("A context was opened."))
        monkeypatch.setattr(torch.version, "cuda", build)
        monkeypatch.setattr(torch, "ones", ones)
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{listed}'")
        (tmp_path / "nvidia-smi").chmod(0o755)

    return machine


UNUSABLE = {
    "an old driver": ({"available": False, "count": 1}, "driver is older.*cu126"),
    "a V100": ({"available": True, "count": 1, "capability": (7, 0), "kernel_error": NO_KERNEL}, "image.*cu126"),
    "a new card": ({"available": True, "count": 1, "capability": (14, 0), "kernel_error": NO_KERNEL}, "newest CUDA"),
    "a full card": ({"available": True, "count": 1, "kernel_error": "CUDA error: out of memory"}, "full or in use"),
    "a CPU build": ({"available": False, "count": 0, "build": None, "listed": "GPU 0: T4"}, "build without CUDA"),
}


@pytest.mark.skipif(sys.platform == "win32", reason="nvidia-smi is stood in for by a shell script")
@pytest.mark.parametrize("case", UNUSABLE)
def test_an_unusable_card_is_explained(machine, caplog, case):
    facts, advice = UNUSABLE[case]
    machine(**facts)
    with pytest.raises(UserError, match=advice) as refusal:
        choose_device("cuda")
    assert choose_device().type == "cpu"
    (warning,) = caplog.messages
    assert warning.startswith("Using the CPU")
    assert warning.endswith(str(refusal.value)[-40:])


def test_the_cpu_is_chosen_quietly_where_no_card_is_present_or_wanted(machine, monkeypatch, caplog):
    machine(available=False, count=0, listed="No devices were found")
    assert choose_device().type == "cpu"
    machine(available=False, count=1)
    assert choose_device("cpu").type == "cpu"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert choose_device().type == "cpu"
    assert not caplog.messages


def test_cards_are_listed_without_a_context(machine):
    machine(available=True, count=3)
    assert card_names() == card_names("cuda") == ["cuda:0", "cuda:1", "cuda:2"]
    assert card_names("cuda:2") == ["cuda:2"]
    assert card_names("cpu") == []
    with pytest.raises(UserError, match="sees only 3"):
        card_names("cuda:3")


@pytest.mark.parametrize(("capability", "precision"), [((7, 5), "float32"), ((8, 6), "bfloat16")])
def test_bfloat16_is_chosen_only_where_it_is_native(machine, capability, precision):
    machine(available=True, count=1, capability=capability)
    assert choose_precision(torch.device("cuda", 0)) == precision


@pytest.mark.cuda
@needs_cuda
def test_a_working_card_is_the_default():
    assert choose_device() == choose_device("cuda") == torch.ones(1, device="cuda").device


def test_true_float32_overrides_the_callers_settings_and_gives_them_back():
    convolutions = torch.backends.cudnn.conv
    products = torch.backends.cuda.matmul
    matrix = torch.ones(2, 2)
    with torch.backends.flags(fp32_precision="tf32"), torch.autocast("cpu", torch.bfloat16):
        with true_float32():
            assert convolutions.fp32_precision == products.fp32_precision == "ieee"
            assert (matrix @ matrix).dtype == torch.float32
        assert convolutions.fp32_precision == products.fp32_precision == "tf32"
        assert (matrix @ matrix).dtype == torch.bfloat16
    assert products.fp32_precision == "none"
    assert convolutions.fp32_precision == "tf32"
    assert torch.backends.cudnn.allow_tf32
