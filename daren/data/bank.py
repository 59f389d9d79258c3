"""Pictures held as one tensor, so that a batch is one gather."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from rpmgen.progress import progress
from rpmgen.store.reader import Store

Encode = Callable[[Tensor], Tensor]
MAX_READERS = 4


@dataclass(frozen=True)
class Bank:
    values: Tensor
    device: torch.device
    """Where batches go. If `values` is not there, they pass through pinned memory."""
    copies: "torch.cuda.Stream | None" = None

    def gather(self, rows: Tensor) -> Tensor:
        """`rows` has any shape and is on the same device as `values`."""
        shape = (*rows.shape, *self.values.shape[1:])
        if self.values.device == self.device:
            return self.values.index_select(0, rows.flatten()).view(shape)
        pinned = torch.empty((rows.numel(), *self.values.shape[1:]), dtype=self.values.dtype, pin_memory=True)
        torch.index_select(self.values, 0, rows.flatten(), out=pinned)
        # On a stream of its own, the copy overlaps the step that the device is still running.
        with torch.cuda.stream(self.copies):
            batch = pinned.to(self.device, non_blocking=True)
        if self.copies is not None:
            torch.cuda.current_stream().wait_stream(self.copies)
            batch.record_stream(torch.cuda.current_stream())
        return batch.view(shape)


def read_rows(
    store: Store,
    array: str,
    rows: np.ndarray,
    home: torch.device,
    encode: Encode | None = None,
    title: str | None = None,
) -> Tensor:
    """Ascending `rows` of an array, or their codes, as one tensor on `home`. A `title` shows a progress bar."""
    values = None
    with progress(title, len(rows), " panels") as bar:
        for positions, part in store.pieces(array, rows, reader_threads()):
            piece = as_tensor(part) if encode is None else encode(as_tensor(part))
            if values is None:
                values = torch.empty((len(rows), *piece.shape[1:]), dtype=piece.dtype, device=home)
            values[positions[0] : positions[-1] + 1] = piece
            bar.update(len(positions))
    assert values is not None
    return values


def reader_threads() -> int:
    return min(MAX_READERS, torch.get_num_threads())


def as_tensor(array: np.ndarray) -> Tensor:
    """Torch has few operations for unsigned types wider than a byte."""
    wide_unsigned = array.dtype.kind == "u" and array.itemsize > 1
    return torch.from_numpy(array.astype(np.int32) if wide_unsigned else np.ascontiguousarray(array))


def renumbered(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The different rows, ascending, and each entry's place among them as int32. It needs no sort."""
    least = rows.min()
    used = np.zeros(int(rows.max() - least) + 1, bool)
    offsets = rows - least
    used[offsets] = True
    return np.flatnonzero(used) + int(least), (np.cumsum(used, dtype=np.int32) - 1)[offsets]
