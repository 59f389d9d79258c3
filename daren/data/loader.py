"""Batches as a function of (seed, step), with no per-sample Python and no worker processes.

The pictures' size decides where they live:
1. on the device, if they fit there;
2. else in host memory, if they fit the budget;
3. else on disk: one window is used while a thread reads the next.
"""

from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import psutil
import torch
from torch import Tensor

from daren import ranks
from daren.batch import PuzzleBatch
from daren.data.bank import Bank, Encode, as_tensor, read_rows, renumbered
from daren.data.order import Order
from rpmgen.errors import UserError
from rpmgen.store.reader import Store

CPU = torch.device("cpu")
# Enough to mix 20 shards of PGM, or 680 batches of colour pictures.
MAX_WINDOW_BYTES = 512 * 2**20
DEVICE_SHARE = 0.4


def default_memory_gb() -> float:
    return round(psutil.virtual_memory().total / 2e9, 1)


@dataclass(frozen=True)
class _Window:
    name: tuple[int, int]
    batches: Tensor
    """(batches, batch size): rows of `members` and of the labels."""
    members: Tensor
    """(items, pictures in an item): rows of the bank."""
    bank: Bank
    rows: Bank
    """The store's row of each of the bank's."""
    labels: dict[str, Bank]


class _Loader:
    """Serves items, each of which is some rows of a store's array (`members`) and some labels."""

    def __init__(
        self,
        store: Store,
        array: str,
        members: np.ndarray,
        labels: dict[str, np.ndarray],
        batch_size: int,
        seed: tuple[int, ...],
        device: torch.device,
        memory_gb: float | None,
        encode: Encode | None = None,
    ) -> None:
        self._store, self._array, self._members, self._labels, self._device = store, array, members, labels, device
        self._copies = torch.cuda.Stream(device) if device.type == "cuda" else None
        self._reader = ThreadPoolExecutor(1)
        self._window: _Window | None = None
        self._next: tuple[tuple[int, int], Future[_Window]] | None = None
        record, budget = store.record(array), (memory_gb or default_memory_gb()) * 1e9
        pictures = min(record.shape[0], members.size)
        code_bytes = encode(as_tensor(store.read(array, 0, 1))).nbytes if encode else 0
        self._encode = encode if pictures * code_bytes <= budget else None
        size = pictures * (code_bytes if self._encode else record.row_bytes)
        on_card = device.type == "cuda" and size + 4 * members.size < DEVICE_SHARE * torch.cuda.mem_get_info(device)[1]
        self._home = device if on_card and (memory_gb is None or size <= budget) else CPU
        self.streams = size > budget and self._home == CPU
        self.order = Order(seed, len(members), batch_size)
        if self.streams:
            window_batches = min(MAX_WINDOW_BYTES, budget / 2) // (batch_size * members.shape[1] * record.row_bytes)
            shards = members[:, 0] // record.shard_rows
            together = members.shape[1] > 1 and (members[:, -1] // record.shard_rows == shards).mean() > 0.9
            self.order = Order(
                seed, len(members), batch_size, max(1, int(window_batches)), shards if together else None
            )

    def epoch(self, step: int) -> float:
        return step / self.order.epoch_batches

    def reshuffle(self, seed: tuple[int, ...]) -> None:
        """Go on as a new loader with this seed would, without loading the pictures again."""
        self.order, self._next = replace(self.order, seed=(*seed, self.order.seed[-1])), None
        self._window = self._window and replace(self._window, name=(-1, -1))

    def close(self) -> None:
        self._reader.shutdown(wait=False, cancel_futures=True)
        self._window = self._next = None

    def _gather(self, step: int) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        name, batch = self.order.place(step)
        if self._window is None or self._window.name != name:
            self._window = self._streamed(name) if self.streams else self._resident(name)
        window = self._window
        rows = ranks.share(window.batches[batch])
        members = window.members.index_select(0, rows)
        labels = {name: bank.gather(rows) for name, bank in window.labels.items()}
        return window.bank.gather(members), window.rows.gather(members), labels

    def _resident(self, name: tuple[int, int]) -> _Window:
        batches = torch.from_numpy(self.order.batches(name)).to(self._home)
        if self._window is None:
            return self._load(
                name, batches, slice(None), "Encoding panels" if self._encode else f"Loading {self._array}"
            )
        return replace(self._window, name=name, batches=batches)

    def _streamed(self, name: tuple[int, int]) -> _Window:
        self._window = None
        ready = self._next[1] if self._next and self._next[0] == name else self._reader.submit(self._read_window, name)
        following = self.order.after(name)
        self._next = following, self._reader.submit(self._read_window, following)
        return ready.result()

    def _read_window(self, name: tuple[int, int]) -> _Window:
        items = self.order.batches(name)
        return self._load(name, torch.arange(items.size).view(items.shape), items.ravel(), None)

    def _load(self, name: tuple[int, int], batches: Tensor, items: np.ndarray | slice, title: str | None) -> _Window:
        rows, members = renumbered(self._members[items])
        values = read_rows(self._store, self._array, rows, self._home, self._encode, title)
        labels = {key: self._bank(as_tensor(array[items])) for key, array in self._labels.items()}
        banks = self._bank(values), self._bank(as_tensor(rows))
        return _Window(name, batches, as_tensor(members).to(self._home), *banks, labels)

    def _bank(self, values: Tensor) -> Bank:
        return Bank(values.to(self._home), self._device, self._copies)


class PuzzleLoader(_Loader):
    """`loader[step]` is a batch of a split's puzzles on the device. A split that runs out is reshuffled."""

    def __init__(
        self,
        store: Store,
        split: str = "train",
        *,
        batch_size: int = 64,
        seed: int | tuple[int, ...] = 0,
        device: torch.device = CPU,
        memory_gb: float | None = None,
        array: str = "panels",
        encode: Encode | None = None,
    ) -> None:
        """With `encode`, each panel is encoded once and batches hold codes, provided that all the codes fit."""
        puzzles = store.puzzles(split)
        labels = {"answer": puzzles.answer, **puzzles.labels}
        key = (seed,) if isinstance(seed, int) else seed
        super().__init__(store, array, puzzles.panels, labels, batch_size, (*key, 0), device, memory_gb, encode)

    def __getitem__(self, step: int) -> PuzzleBatch:
        panels, rows, labels = self._gather(step)
        return PuzzleBatch(panels, labels.pop("answer").long(), labels, self._encode is not None, rows)


class GridLoader(_Loader):
    """`loader[step]` is a batch of pictures from the grid's cells that training may see."""

    def __init__(
        self,
        store: Store,
        *,
        batch_size: int = 64,
        seed: int | tuple[int, ...] = 0,
        device: torch.device = CPU,
        memory_gb: float | None = None,
    ) -> None:
        require_grid(store, "Training on the grid")
        restricted = "grid/trainable" in store
        cells = (
            np.flatnonzero(store.read("grid/trainable"))
            if restricted
            else np.arange(store.record("grid/panels").shape[0])
        )
        key = (seed,) if isinstance(seed, int) else seed
        super().__init__(store, "grid/panels", cells[:, None], {}, batch_size, (*key, 1), device, memory_gb)

    def __getitem__(self, step: int) -> Tensor:
        return self._gather(step)[0][:, 0]


def require_grid(store: Store, purpose: str) -> None:
    if "grid/panels" not in store:
        advice = (
            "Build the store again without --no-grid."
            if store.manifest.family == "grid"
            else f"A {store.manifest.family} store has none; the recipes cnn-wren and vae-wren do without."
        )
        raise UserError(f"{purpose} needs the dataset's full grid, which {store.path} lacks. {advice}")
