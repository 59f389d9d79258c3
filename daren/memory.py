"""How much memory this process may use, on the host and on a card."""

import ctypes
import math
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil
import torch

GB = 1e9
# Of the host's memory, pictures get this much. The rest is for the model, its activations and the page cache.
HOST_SHARE = 0.5
MIN_DEFAULT_GB = 0.1
OWN_CGROUPS = Path("/proc/self/cgroup")
CGROUP_ROOT = Path("/sys/fs/cgroup")
# From glibc's malloc.h.
M_TRIM_THRESHOLD = -1
M_MMAP_THRESHOLD = -3
# Buffers up to this size come from the heap. An older glibc takes only the first; batch norm's need the second.
MMAP_THRESHOLDS = (32 * 2**20, 256 * 2**20)
KEPT_HEAP_BYTES = 512 * 2**20


def default_memory_gb() -> float:
    """The host memory that pictures may take: half of what the machine, the job and `ulimit` allow.

    The ranks that `torchrun` starts on one machine share it.
    """
    shared = min(psutil.virtual_memory().total, _cgroup_limit())
    own = min(shared / int(os.environ.get("LOCAL_WORLD_SIZE", "1")), _room_under_rlimits())
    return max(MIN_DEFAULT_GB, round(HOST_SHARE * own / GB, 1))


def free_bytes(device: torch.device) -> int:
    """How much more this process could allocate on the device now. For a card, this opens a CUDA context."""
    if device.type == "cuda":
        unclaimed, _ = torch.cuda.mem_get_info(device)
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return unclaimed + cached
    room_in_job = _cgroup_limit() - psutil.Process().memory_info().rss
    return int(max(0, min(psutil.virtual_memory().available, room_in_job, _room_under_rlimits())))


def keep_freed_memory() -> None:
    """Stops glibc from giving a step's buffers back to the system, only to fault them in again in the next step."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_TRIM_THRESHOLD, KEPT_HEAP_BYTES)
        for threshold in MMAP_THRESHOLDS:
            libc.mallopt(M_MMAP_THRESHOLD, threshold)


def card_bytes(card: str | torch.device) -> int:
    """A card's whole memory. It opens no CUDA context."""
    return torch.cuda.get_device_properties(card).total_memory


def is_out_of_memory(error: BaseException) -> bool:
    """Torch has an exception for its CUDA allocator alone; the CPU's and the CUDA libraries raise RuntimeError."""
    if isinstance(error, MemoryError | torch.OutOfMemoryError):
        return True
    signs = ("can't allocate memory", "not enough memory", "out of memory", "ALLOC_FAILED")
    return isinstance(error, RuntimeError) and any(sign in str(error) for sign in signs)


def _cgroup_limit() -> float:
    """The least limit on this process's control group or on one above it, as Slurm and Docker set them."""
    least = math.inf
    for file in _cgroup_limit_files():
        with suppress(OSError, ValueError):  # A level may be hidden from us, or say "max".
            least = min(least, int(file.read_text()))
    return least


def _cgroup_limit_files() -> Iterator[Path]:
    if not OWN_CGROUPS.exists():
        return
    for line in OWN_CGROUPS.read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        group = PurePosixPath(path.lstrip("/"))
        for level in (group, *group.parents):
            if not controllers:  # Version 2 has one tree for all controllers.
                yield CGROUP_ROOT / level / "memory.max"
                yield CGROUP_ROOT / level / "memory.high"
            elif "memory" in controllers.split(","):
                yield CGROUP_ROOT / "memory" / level / "memory.limit_in_bytes"


def _room_under_rlimits() -> float:
    """What `ulimit -v` and `ulimit -d` leave. They count address space, of which torch alone maps gigabytes."""
    if sys.platform != "linux":
        return math.inf
    import resource

    usage = psutil.Process().memory_info()
    room = math.inf
    for kind, used in ((resource.RLIMIT_AS, usage.vms), (resource.RLIMIT_DATA, usage.data)):
        limit, _ = resource.getrlimit(kind)
        if limit != resource.RLIM_INFINITY:
            room = min(room, limit - used)
    return room
