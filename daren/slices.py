"""Running a network on a CPU a slice of the batch at a time, which is faster than all at once."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

# This many panels' activations stay in a CPU's cache, and their buffers are small enough for malloc to reuse.
CPU_SLICE = 128
BATCH_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d, nn.SyncBatchNorm)


def in_slices(network: nn.Module, function: Callable[..., Tensor], *batches: Tensor) -> Tensor:
    """`function` of the batches. On a CPU it takes them in slices, unless `network` mixes a batch's rows."""
    if batches[0].device.type != "cpu" or len(batches[0]) <= CPU_SLICE or _mixes_rows(network):
        return function(*batches)
    slices = [batch.split(CPU_SLICE) for batch in batches]
    return torch.cat([function(*arguments) for arguments in zip(*slices, strict=True)])


def _mixes_rows(network: nn.Module) -> bool:
    return any(isinstance(layer, BATCH_NORMS) and layer.training for layer in network.modules())
