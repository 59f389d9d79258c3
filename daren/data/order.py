"""Which items make up the batch of a given step. It depends on nothing but the seed and the step.

An epoch is cut into *windows*: as many items as are held in memory at once. Items are dealt to windows in random
*blocks* (those that are cheap to read together), and each window is shuffled. Data that fits is one window.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np


class Window(NamedTuple):
    epoch: int
    number: int


@dataclass(frozen=True)
class Order:
    seed: tuple[int, ...]
    item_count: int
    batch_size: int
    window_batches: int | None = None
    """By default a window is the whole epoch."""
    blocks: np.ndarray | None = field(default=None, repr=False)
    """Each item's block. By default each item is its own."""

    @property
    def epoch_batches(self) -> int:
        """Items left over from the last whole batch sit an epoch out."""
        return max(1, self.item_count // self.batch_size)

    def place(self, step: int) -> tuple[Window, int]:
        """The step's window, and the number of its batch in that window."""
        epoch, batch_in_epoch = divmod(step, self.epoch_batches)
        number, batch = divmod(batch_in_epoch, self._full_window_batches)
        return Window(epoch, number), batch

    def after(self, window: Window) -> Window:
        if self._ends_epoch(window):
            return Window(window.epoch + 1, 0)
        return Window(window.epoch, window.number + 1)

    def batches(self, window: Window) -> np.ndarray:
        """A window's items, shaped (batches, batch_size)."""
        size = self._full_window_batches * self.batch_size
        start = window.number * size
        stop = None if self._ends_epoch(window) else start + size
        items = self._dealt(window.epoch)[start:stop]
        if self.blocks is not None:
            items = np.random.default_rng([*self.seed, window.epoch, window.number + 1]).permutation(items)
        if len(items) < self.batch_size:
            return np.resize(items, (1, self.batch_size))  # Repeats items, so that every batch has one shape.
        batch_count = min(size, len(items)) // self.batch_size
        return items[: batch_count * self.batch_size].reshape(batch_count, self.batch_size)

    @property
    def _full_window_batches(self) -> int:
        return self.window_batches or self.epoch_batches

    def _ends_epoch(self, window: Window) -> bool:
        return (window.number + 1) * self._full_window_batches >= self.epoch_batches

    def _dealt(self, epoch: int) -> np.ndarray:
        """All the items, block after block in a random order of the blocks."""
        random = np.random.default_rng([*self.seed, epoch])
        if self.blocks is None:
            return random.permutation(self.item_count)
        block_ranks = random.permutation(int(self.blocks.max()) + 1)
        return np.argsort(block_ranks[self.blocks], kind="stable")
