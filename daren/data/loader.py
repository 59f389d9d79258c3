"""Batches as a function of (seed, step), with no per-sample Python and no worker processes.

The pictures' size decides where they live:
1. on the GPU, if they fit there;
2. else in host memory, if they fit the budget;
3. else on disk: one window is used while a thread reads the next.
"""

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

from daren.batch import PuzzleBatch
from daren.data.bank import Encode, as_tensor
from daren.data.holders import Loaded, Resident, Streamed
from daren.data.items import Items, grid_items, puzzle_items
from daren.data.order import Order
from daren.data.placement import Placement, place
from daren.hardware import CPU, as_device
from daren.memory import GB, default_memory_gb, free_bytes
from rpmgen.errors import UserError, require_positive
from rpmgen.store.reader import Store, as_store

Batch = TypeVar("Batch")
Seed = int | tuple[int, ...]

# Enough to mix 20 shards of PGM, or 680 batches of colour pictures.
MAX_WINDOW_BYTES = 512 * 2**20
WINDOWS_HELD = 2
# Where this share of the puzzles has all its panels in one shard, a window is made of whole shards.
MIN_SHARE_IN_ONE_SHARD = 0.9


class _Loader(Generic[Batch]):
    seed_suffix: int
    """Keeps apart the orders of two kinds of loader that have one seed."""

    def __init__(
        self,
        items: Items,
        batch_size: int,
        seed: Seed,
        device: str | torch.device,
        memory_gb: float | None,
        host_gb: float | None,
        encode: Encode | None = None,
    ) -> None:
        require_positive("batch_size", batch_size)
        if memory_gb is not None and not memory_gb > 0:
            raise UserError(f"`memory_gb=` must be above 0, not {memory_gb}.")
        self.store = items.store
        self.device = as_device(device)
        self._epochs_begun = 0

        budget = (memory_gb or host_gb or default_memory_gb()) * GB
        if encode and _held_bytes(items, encode) > budget:
            encode = None
        self._encoded = encode is not None
        self.placement = place(
            _held_bytes(items, encode),
            items.members.nbytes,
            budget_bytes=budget,
            budget_binds_card=memory_gb is not None,
            free_card_bytes=free_bytes(self.device) if self.device.type == "cuda" else 0,
        )

        order = Order(self._full_seed(seed), len(items), batch_size)
        self._holder: Resident | Streamed
        if self.streams:
            self._holder = Streamed(items, self.device, _in_windows(order, items, budget))
        else:
            # Loading now lets the next loader see how much of the card is left.
            home = self.device if self.placement is Placement.CARD else CPU
            title = "Encoding panels" if encode else f"Loading {items.array}"
            self._holder = Resident(Loaded(items, home, self.device, encode, title), order)

    def __getitem__(self, step: int) -> Batch:
        raise NotImplementedError

    def __len__(self) -> int:
        """The whole batches in an epoch."""
        return self.order.epoch_batches

    def __iter__(self) -> Iterator[Batch]:
        """One epoch. Each new loop takes the next epoch, which has another order."""
        first = self._epochs_begun * len(self)
        self._epochs_begun += 1
        return (self[step] for step in range(first, first + len(self)))

    @property
    def order(self) -> Order:
        return self._holder.order

    @property
    def streams(self) -> bool:
        return self.placement is Placement.DISK

    def epoch(self, step: int) -> float:
        """How many epochs have passed after `step` steps."""
        return step / len(self)

    def reshuffle(self, seed: Seed) -> None:
        """Go on as a new loader with this seed would, without loading the pictures again."""
        self._holder.reorder(replace(self.order, seed=self._full_seed(seed)))
        self._epochs_begun = 0

    def close(self) -> None:
        """Let go of the pictures, and stop reading ahead."""
        self._holder.close()

    def _full_seed(self, seed: Seed) -> tuple[int, ...]:
        parts = seed if isinstance(seed, tuple) else (seed,)
        return (*parts, self.seed_suffix)

    def _summary(self) -> str:
        return f"{len(self):,} batches of {self.order.batch_size} for {self.device}, {self.placement.value}"


class PuzzleLoader(_Loader[PuzzleBatch]):
    """A split's puzzles, in shuffled batches on the device.

    `for batch in loader` is one epoch of `len(loader)` whole batches; puzzles left over sit that epoch out.
    `loader[step]` is the batch of any step, counting on through the epochs, and depends only on the seed and the step.

    Args:
        store: A store, or its path.
        device: Where batches go: "cpu", "cuda", "cuda:N" or a `torch.device`.
        memory_gb: Pictures that take more are streamed from disk, which gives another order.
        host_gb: Without `memory_gb`, the same limit for host memory alone. By default half of what the process may use.
        array: The store's array that the panels come from: "panels", or "factors" for their true factors.
        encode: From panels to codes. If all the codes fit, each panel is encoded once and batches hold codes.
    """

    seed_suffix = 0

    def __init__(
        self,
        store: Store | str | os.PathLike[str],
        split: str = "train",
        *,
        batch_size: int = 64,
        seed: Seed = 0,
        device: str | torch.device = "cpu",
        memory_gb: float | None = None,
        host_gb: float | None = None,
        array: str = "panels",
        encode: Encode | None = None,
    ) -> None:
        self.split = split
        items = puzzle_items(as_store(store), split, array)
        super().__init__(items, batch_size, seed, device, memory_gb, host_gb, encode)

    def __getitem__(self, step: int) -> PuzzleBatch:
        panels, rows, labels = self._holder.gather(step)
        answer = labels.pop("answer").long()
        return PuzzleBatch(panels, answer, labels, self._encoded, rows)

    def __repr__(self) -> str:
        return f"<PuzzleLoader of '{self.split}' in {self.store.path.name}: {self._summary()}>"


class GridLoader(_Loader[Tensor]):
    """The dataset's pictures that training may see, in shuffled uint8 batches (B, H, W, C) on the device.

    It is used as a `PuzzleLoader` is, and its arguments mean the same.
    """

    seed_suffix = 1

    def __init__(
        self,
        store: Store | str | os.PathLike[str],
        *,
        batch_size: int = 64,
        seed: Seed = 0,
        device: str | torch.device = "cpu",
        memory_gb: float | None = None,
        host_gb: float | None = None,
    ) -> None:
        super().__init__(grid_items(as_store(store)), batch_size, seed, device, memory_gb, host_gb)

    def __getitem__(self, step: int) -> Tensor:
        return self._holder.gather(step).pictures[:, 0]

    def __repr__(self) -> str:
        return f"<GridLoader of {self.store.path.name}: {self._summary()}>"


def _held_bytes(items: Items, encode: Encode | None) -> int:
    """The most that the items' different pictures, or their codes, can take."""
    record = items.store.record(items.array)
    picture_count = min(record.shape[0], items.members.size)
    if encode is None:
        return picture_count * record.row_bytes
    one_picture = as_tensor(items.store.read(items.array, 0, 1))
    return picture_count * encode(one_picture).nbytes


def _in_windows(order: Order, items: Items, budget: float) -> Order:
    """The order for streaming, with windows that fit the budget."""
    record = items.store.record(items.array)
    window_bytes = min(MAX_WINDOW_BYTES, budget / WINDOWS_HELD)
    batch_bytes = order.batch_size * items.members.shape[1] * record.row_bytes
    window_batches = max(1, int(window_bytes // batch_bytes))
    return replace(order, window_batches=window_batches, blocks=_shard_of_each(items.members, record.shard_rows))


def _shard_of_each(members: np.ndarray, shard_rows: int) -> np.ndarray | None:
    """Each puzzle's shard, where puzzles lie within shards as PGM's do.

    Single pictures get none: the grid is sorted by factors, so a few whole shards would be a biased sample.
    """
    if members.shape[1] == 1:
        return None
    first_shards = members[:, 0].astype(np.int32) // shard_rows
    last_shards = members[:, -1].astype(np.int32) // shard_rows
    return first_shards if np.mean(first_shards == last_shards) > MIN_SHARE_IN_ONE_SHARD else None
