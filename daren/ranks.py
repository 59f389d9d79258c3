"""Data-parallel training under `torchrun`. With one process every function here does nothing.

Random draws are made for the whole batch and then shared out, so that several ranks compute what one would.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn


def count() -> int:
    return dist.get_world_size() if dist.is_available() and dist.is_initialized() else 1


def index() -> int:
    return dist.get_rank() if count() > 1 else 0


@contextmanager
def joined(device: torch.device) -> Iterator[None]:
    """Join the process group that `torchrun` describes in the environment, if any."""
    if int(os.environ.get("WORLD_SIZE", "1")) == 1 or dist.is_initialized():
        yield
        return
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield
    finally:
        dist.destroy_process_group()


def share(batch: Tensor) -> Tensor:
    """This rank's rows of a whole batch."""
    return batch.chunk(count())[index()] if count() > 1 else batch


def noise(draw: Callable[..., Tensor], shape: Sequence[int], device: torch.device) -> Tensor:
    """This rank's rows of `torch.rand` or `torch.randn`, for a `shape` that starts with its part of the batch."""
    whole_shape = (count() * shape[0], *shape[1:])
    return share(draw(whole_shape, device=device))


def gather(rows: Tensor) -> Tensor:
    """The whole batch from each rank's rows, with gradients."""
    return _Gather.apply(rows) if count() > 1 else rows


def average(tensors: Sequence[Tensor]) -> None:
    """Replace each tensor by its mean over the ranks, in one message."""
    if count() == 1:
        return
    total = torch.cat([tensor.reshape(-1) for tensor in tensors])
    dist.all_reduce(total)
    means = (total / count()).split([tensor.numel() for tensor in tensors])
    for tensor, mean in zip(tensors, means, strict=True):
        tensor.copy_(mean.view(tensor.shape))


def follow_first(model: nn.Module) -> None:
    """Give every rank the first one's weights and buffers."""
    if count() == 1:
        return
    for tensor in model.state_dict().values():
        dense = tensor.contiguous()
        dist.broadcast(dense, 0)
        tensor.copy_(dense)


def wait_for_all() -> None:
    if count() > 1:
        dist.barrier()


class _Gather(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor) -> Tensor:
        parts = [torch.empty_like(rows, memory_format=torch.contiguous_format) for _ in range(count())]
        dist.all_gather(parts, rows.contiguous())
        return torch.cat(parts)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        total = gradient.clone(memory_format=torch.contiguous_format)
        dist.all_reduce(total)
        return share(total)
