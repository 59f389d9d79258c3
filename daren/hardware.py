"""Choosing the device to run on, and saying why a GPU cannot be used."""

import logging
import os
import platform
import subprocess

import torch

from rpmgen.errors import UserError

log = logging.getLogger(__name__)

CPU = torch.device("cpu")
NVIDIA_SMI_SECONDS = 10
# PyPI's torch is built for CUDA 13, which needs driver 580 and a card of compute capability 7.5 (Turing) or later.
INSTALL_FOR_OLD_CARDS = (
    "Install a CUDA 12.6 build, which serves older cards and drivers: "
    "pip install --force-reinstall torch --index-url https://download.pytorch.org/whl/cu126"
)
INSTALL_FOR_CUDA = "Install the newest CUDA build of torch, as https://pytorch.org/get-started shows"
NEWEST_OLD_CAPABILITY = (7, 2)


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """The named device, made current. By default CUDA where it works, else the CPU.

    Under `torchrun`, `cuda` means this rank's card. A GPU that is present but unusable is reported in a warning.
    """
    if name is None or name == "auto":
        return _default_device()
    device = _parse(name)
    if device.type == "cuda" and device.index is None and "LOCAL_RANK" in os.environ:
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
    device = as_device(device)
    if device.type == "cuda":
        torch.cuda.set_device(device)
    return device


def as_device(name: str | torch.device) -> torch.device:
    """The device as its tensors will name it, so `cuda` gets an index. A card must first run one small kernel."""
    device = _parse(name)
    if device.type == "cpu":
        return CPU
    _require_card(device.index or 0)
    if device.index is None:
        device = torch.device("cuda", torch.cuda.current_device())
    _try_kernel(device)
    return device


def card_names(name: str | None = None) -> list[str]:
    """The cards that `name` allows, such as `["cuda:0", "cuda:1"]`, or none for the CPU.

    It opens no CUDA context, so a process that only starts others takes no memory on a card.
    """
    if name is None or name == "auto":
        if not torch.cuda.is_available():
            _warn_of_unused_card()
            return []
        name = "cuda"
    device = _parse(name)
    if device.type == "cpu":
        return []
    _require_card(device.index or 0)
    if device.index is not None:
        return [str(device)]
    return [f"cuda:{index}" for index in range(torch.cuda.device_count())]


def describe(device: torch.device) -> str:
    """The hardware's name, for logs and results."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"{platform.machine()} CPU x {torch.get_num_threads()}"


def _parse(name: str | torch.device) -> torch.device:
    try:
        device = torch.device(name)
    except RuntimeError:
        device = None
    if device is None or device.type not in ("cpu", "cuda"):
        raise UserError(f"Unknown device '{name}'. Use cpu, cuda or cuda:N.")
    return device


def _default_device() -> torch.device:
    if not card_names():
        return CPU
    try:
        return choose_device("cuda")
    except UserError as error:
        # One rank on a CPU could not talk to the others.
        if "LOCAL_RANK" in os.environ:
            raise
        log.warning(f"Using the CPU. {error}")
        return CPU


def _require_card(index: int) -> None:
    if not torch.cuda.is_available():
        raise UserError(f"CUDA device {index} was asked for, but {_why_no_cuda()}")
    count = torch.cuda.device_count()
    if index >= count:
        raise UserError(f"CUDA device {index} was asked for, but torch sees only {count}, numbered from 0.")


def _try_kernel(device: torch.device) -> None:
    """`is_available` is also true for a card that this build of torch has no kernels for."""
    try:
        torch.ones(1, device=device).add(1).item()
    except RuntimeError as error:
        reason = str(error).partition("\n")[0]
        raise UserError(
            f"torch {torch.__version__} cannot run on {device} ({reason}). {_remedy(device, reason)}"
        ) from None


def _remedy(device: torch.device, reason: str) -> str:
    if "driver" in reason:
        return INSTALL_FOR_OLD_CARDS
    if "kernel image" not in reason:
        return "See with nvidia-smi whether the card is full or in use, or choose another device."
    is_old = torch.cuda.get_device_capability(device) <= NEWEST_OLD_CAPABILITY
    return INSTALL_FOR_OLD_CARDS if is_old else INSTALL_FOR_CUDA


def _warn_of_unused_card() -> None:
    if _has_card():
        log.warning(f"Using the CPU although there is a GPU: {_why_no_cuda()}")


def _why_no_cuda() -> str:
    build = f"torch {torch.__version__}"
    if torch.version.cuda is None and torch.version.hip is None:
        return f"{build} is a build without CUDA. {INSTALL_FOR_CUDA}"
    if not _has_card():
        return f"{build} sees no GPU. Check nvidia-smi and CUDA_VISIBLE_DEVICES, or use the device cpu."
    return (
        f"{build} cannot start CUDA {torch.version.cuda}, most likely because the NVIDIA driver is older than that. "
        f"{INSTALL_FOR_OLD_CARDS}"
    )


def _has_card() -> bool:
    """Whether the driver knows a card that the user has not hidden, whatever torch can do with it."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    if torch.cuda.device_count():
        return True
    try:
        listing = subprocess.run(["nvidia-smi", "--list-gpus"], capture_output=True, timeout=NVIDIA_SMI_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return listing.stdout.startswith(b"GPU ")
