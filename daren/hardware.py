"""Choosing a device and a precision, and running networks in the way that suits them."""

import os
import platform
from collections.abc import Callable

import torch
from torch import Tensor, nn

from rpmgen.errors import UserError

# This many panels' activations stay in a CPU's cache, and their buffers are small enough for malloc to reuse.
CPU_SLICE = 128


def choose_device(name: str | None = None) -> torch.device:
    """By default CUDA where there is one. Under `torchrun`, `cuda` means this rank's card."""
    try:
        device = torch.device(name if name not in (None, "auto") else "cuda" if torch.cuda.is_available() else "cpu")
    except RuntimeError:
        device = None
    if device is None or device.type not in ("cpu", "cuda"):
        raise UserError(f"Unknown device '{name}'. Use cpu, cuda or cuda:N.")
    if device.type == "cuda":
        index = int(os.environ.get("LOCAL_RANK", "0")) if device.index is None else device.index
        if index >= torch.cuda.device_count():
            raise UserError(
                f"CUDA device {index} was asked for, but torch {torch.__version__} sees {torch.cuda.device_count()}. "
                "Use --device cpu, or install a CUDA build of torch."
            )
        device = torch.device("cuda", index)
        torch.cuda.set_device(device)
    return device


def choose_precision(device: torch.device) -> str:
    """bfloat16 only where the hardware has it; emulating it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return "bfloat16" if native else "float32"


def describe(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"{platform.machine()} CPU x {torch.get_num_threads()}"


def in_float32(tensor: Tensor) -> torch.autocast:
    """For the small sums and differences that bfloat16 would blur."""
    return torch.autocast("cuda" if tensor.is_cuda else "cpu", enabled=False)


def in_slices(network: nn.Module, function: Callable[..., Tensor], *batches: Tensor) -> Tensor:
    """`function` of the batches. On a CPU it takes them in slices, unless `network` mixes a batch's rows."""
    mixes_rows = any(
        isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d) and layer.training for layer in network.modules()
    )
    if batches[0].device.type != "cpu" or mixes_rows or len(batches[0]) <= CPU_SLICE:
        return function(*batches)
    return torch.cat([function(*parts) for parts in zip(*(batch.split(CPU_SLICE) for batch in batches), strict=True)])
