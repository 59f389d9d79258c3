"""When arithmetic is bfloat16, and when it is true float32."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Literal

import torch
from torch import Tensor

# Ampere, the first generation with bfloat16 units.
MIN_BFLOAT16_CAPABILITY = (8, 0)


def choose_precision(device: torch.device) -> Literal["bfloat16", "float32"]:
    """bfloat16 only where the hardware has it; emulating it is slower than float32."""
    if device.type == "cuda":
        native = bool(torch.version.hip) or torch.cuda.get_device_capability(device) >= MIN_BFLOAT16_CAPABILITY
    else:
        native = torch.cpu.get_capabilities().get("avx512_bf16", False)
    return "bfloat16" if native else "float32"


def can_compute(device: torch.device, precision: str) -> bool:
    """A CPU can always emulate bfloat16. On a card before Ampere, cuDNN lacks the kernels."""
    return precision == "float32" or device.type == "cpu" or choose_precision(device) == "bfloat16"


def in_float32(tensor: Tensor) -> torch.autocast:
    """Turns autocast off inside a step, for the small sums and differences that bfloat16 would blur."""
    return torch.autocast("cuda" if tensor.is_cuda else "cpu", enabled=False)


@contextmanager
def true_float32() -> Iterator[None]:
    """IEEE float32 on every device, for evaluation. The caller's settings come back afterwards.

    By default torch rounds a float32 convolution's inputs to TF32 on Ampere and later cards, and a caller may have
    asked the same of matrix products, or be inside autocast. It also serves as a decorator: `@true_float32()`.
    """
    backends: Any = torch.backends
    # From general to particular. A level follows the one above it until it is set, and that cannot be undone, so only
    # a level that does not follow is touched.
    levels = (
        backends,
        backends.cudnn,
        backends.cuda.matmul,
        backends.cudnn.conv,
        backends.cudnn.rnn,
        backends.mkldnn.matmul,
        backends.mkldnn.conv,
        backends.mkldnn.rnn,
    )
    with ExitStack() as stack:
        for device_type in ("cpu", "cuda"):
            stack.enter_context(torch.autocast(device_type, enabled=False))
        for level in levels:
            if level.fp32_precision != "ieee":
                stack.callback(setattr, level, "fp32_precision", level.fp32_precision)
                level.fp32_precision = "ieee"
        yield
