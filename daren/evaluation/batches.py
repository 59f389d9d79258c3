"""Running a network over many items, in batches that are sized by the memory that they take."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from daren.memory import free_bytes

# A batch is charged for every tensor that it makes, though few of them exist at once. Its peak is well below these.
MAX_BATCH_BYTES = {"cpu": 2**30, "cuda": 2**33}
FREE_MEMORY_SHARE = 0.5
# Larger batches are no faster.
MAX_PANELS = 1024
MAX_PUZZLES = {"cpu": 256, "cuda": 4096}


class _ByteCounter(TorchFunctionMode):
    """Adds up the sizes of the tensors that torch's functions return."""

    total = 0

    def __torch_function__(self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if isinstance(result, Tensor):
            self.total += result.numel() * result.element_size()
        return result


def fitting_batch_size(function: Callable[[Tensor], Tensor], item: Tensor, limit: int) -> int:
    """How many items like this one `function` can take at once on the item's device: a power of two up to `limit`."""

    def bytes_made(count: int) -> int:
        with _ByteCounter() as counter:
            function(torch.stack([item] * count))
        return counter.total

    # The difference leaves out what does not grow with the batch, such as views of the weights.
    item_bytes = max(bytes_made(3) - bytes_made(2), item.nbytes)
    budget = min(MAX_BATCH_BYTES[item.device.type], int(FREE_MEMORY_SHARE * free_bytes(item.device)))
    fitting = max(1, budget // item_bytes)
    return min(limit, 2 ** (fitting.bit_length() - 1))


@torch.no_grad()
def in_batches(function: Callable[[Tensor], Tensor], panels: Tensor, device: torch.device) -> Tensor:
    """`function` of panels (N, ...) that lie anywhere, computed on `device`."""
    size = fitting_batch_size(function, panels[0].to(device), MAX_PANELS)
    return torch.cat([function(batch.to(device)) for batch in panels.split(size)])
