"""Which rows make up the batch of a given step. It depends on nothing but the seed and the step.

An epoch is cut into *windows*: as many rows as are held in memory at once. Rows are dealt to windows in random
*blocks* (those that are cheap to read together), and each window is shuffled. Data that fits is one window.
"""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Order:
    seed: tuple[int, ...]
    count: int
    batch_size: int
    window_batches: int | None = None
    blocks: np.ndarray | None = None
    """Each row's block; by default each row is its own."""

    @property
    def epoch_batches(self) -> int:
        """Rows left over from the last whole batch sit an epoch out."""
        return max(1, self.count // self.batch_size)

    def place(self, step: int) -> tuple[tuple[int, int], int]:
        """The step's window, as (epoch, number), and its batch in that window."""
        epoch, batch = divmod(step, self.epoch_batches)
        number, batch = divmod(batch, self.window_batches or self.epoch_batches)
        return (epoch, number), batch

    def after(self, window: tuple[int, int]) -> tuple[int, int]:
        epoch, number = window
        more = (number + 1) * (self.window_batches or self.epoch_batches) < self.epoch_batches
        return (epoch, number + 1) if more else (epoch + 1, 0)

    def batches(self, window: tuple[int, int]) -> np.ndarray:
        """A window's rows, shaped (batches, batch_size)."""
        epoch, number = window
        dealer = np.random.default_rng([*self.seed, epoch])
        if self.blocks is None:
            dealt = dealer.permutation(self.count)
        else:
            dealt = np.argsort(dealer.permutation(int(self.blocks.max()) + 1)[self.blocks], kind="stable")
        size = (self.window_batches or self.epoch_batches) * self.batch_size
        rows = dealt[number * size : (number + 1) * size if self.after(window)[1] else None]
        if self.blocks is not None:
            rows = np.random.default_rng([*self.seed, epoch, number + 1]).permutation(rows)
        return np.resize(rows, (max(1, min(size, len(rows)) // self.batch_size), self.batch_size))
