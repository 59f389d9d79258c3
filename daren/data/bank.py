"""Pictures held as one tensor, so that a batch is one gather."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from daren.data.items import renumber_in_place
from rpmgen.progress import progress
from rpmgen.store.reader import Store

Encode = Callable[[Tensor], Tensor]
MAX_READERS = 4


@dataclass(frozen=True)
class Bank:
    values: Tensor
    device: torch.device
    """Where batches go. If `values` is not there, they pass through pinned memory."""
    copy_stream: "torch.cuda.Stream | None" = None
    """On a stream of its own, a copy to the card overlaps the step that the card is still running."""

    def gather(self, rows: Tensor) -> Tensor:
        """`rows` has any shape and is on the same device as `values`."""
        if self.values.device == self.device:
            batch = self.values.index_select(0, rows.flatten())
        else:
            batch = self._copy_to_card(rows.flatten())
        return batch.view(*rows.shape, *self.values.shape[1:])

    def _copy_to_card(self, rows: Tensor) -> Tensor:
        assert self.copy_stream is not None
        pinned = torch.empty((len(rows), *self.values.shape[1:]), dtype=self.values.dtype, pin_memory=True)
        torch.index_select(self.values, 0, rows, out=pinned)
        with torch.cuda.stream(self.copy_stream):
            batch = pinned.to(self.device, non_blocking=True)
        step_stream = torch.cuda.current_stream(self.device)
        step_stream.wait_stream(self.copy_stream)
        batch.record_stream(step_stream)
        return batch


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
            piece = as_tensor(part)
            if encode:
                piece = encode(piece)
            if values is None:
                values = torch.empty((len(rows), *piece.shape[1:]), dtype=piece.dtype, device=home)
            values[positions[0] : positions[-1] + 1] = piece
            bar.update(len(positions))
    assert values is not None
    return values


def reader_threads() -> int:
    return min(MAX_READERS, torch.get_num_threads())


def as_tensor(array: np.ndarray) -> Tensor:
    """Torch has few operations for unsigned types wider than a byte, so they become int32."""
    if array.dtype.kind == "u" and array.itemsize > 1:
        return torch.from_numpy(array.astype(np.int32))
    return torch.from_numpy(np.ascontiguousarray(array))


def renumbered(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The different rows, ascending, and each entry's place among them as int32."""
    places = rows.astype(np.int32)
    return renumber_in_place(places), places
