"""The two ways to hold a loader's items: all in memory, or one window at a time."""

from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import torch
from torch import Tensor

from daren import ranks
from daren.data.bank import Bank, Encode, as_tensor, read_rows
from daren.data.items import Items, renumber_in_place
from daren.data.order import Order, Window
from daren.hardware import CPU


class Gathered(NamedTuple):
    """B items of P pictures, on the device."""

    pictures: Tensor
    rows: Tensor
    """(B, P): each picture's row in the store."""
    labels: dict[str, Tensor]


class Loaded:
    """Items whose pictures are in memory on `home`, each picture once. It uses up `items.members`."""

    def __init__(
        self,
        items: Items,
        home: torch.device,
        device: torch.device,
        encode: Encode | None = None,
        title: str | None = None,
    ) -> None:
        self.home = home
        copy_stream = torch.cuda.Stream(device) if home != device else None

        def bank(values: Tensor) -> Bank:
            return Bank(values.to(home), device, copy_stream)

        rows = renumber_in_place(items.members)
        self._members = torch.from_numpy(items.members).to(home)
        self._pictures = bank(read_rows(items.store, items.array, rows, home, encode, title))
        self._rows = bank(as_tensor(rows))
        self._labels = {name: bank(as_tensor(values)) for name, values in items.labels.items()}

    def gather(self, batch: Tensor) -> Gathered:
        """This rank's share of a batch of item numbers."""
        numbers = ranks.share(batch)
        members = self._members.index_select(0, numbers).int()
        labels = {name: bank.gather(numbers) for name, bank in self._labels.items()}
        return Gathered(self._pictures.gather(members), self._rows.gather(members), labels)


class Resident:
    """All items are loaded once. A new epoch needs only a new order."""

    def __init__(self, loaded: Loaded, order: Order) -> None:
        self._loaded: Loaded | None = loaded
        self.reorder(order)

    def reorder(self, order: Order) -> None:
        self.order = order
        self._batches: dict[Window, Tensor] = {}

    def gather(self, step: int) -> Gathered:
        if self._loaded is None:
            raise ValueError("The loader is closed.")
        window, batch = self.order.place(step)
        if window not in self._batches:
            self._batches.clear()
            self._batches[window] = torch.from_numpy(self.order.batches(window)).to(self._loaded.home)
        return self._loaded.gather(self._batches[window][batch])

    def close(self) -> None:
        self._loaded = None
        self._batches.clear()


class Streamed:
    """One window is in use while a thread reads the next."""

    def __init__(self, items: Items, device: torch.device, order: Order) -> None:
        self._items = items
        self._device = device
        self._reader = ThreadPoolExecutor(1)
        self.reorder(order)

    def reorder(self, order: Order) -> None:
        self.order = order
        self._windows: dict[Window, Future[Loaded]] = {}

    def gather(self, step: int) -> Gathered:
        window, batch = self.order.place(step)
        self._hold_only(window, self.order.after(window))
        # A window's items are loaded in the order of its batches.
        first = batch * self.order.batch_size
        return self._windows[window].result().gather(torch.arange(first, first + self.order.batch_size))

    def close(self) -> None:
        self._reader.shutdown(wait=False, cancel_futures=True)
        self._windows.clear()

    def _hold_only(self, *windows: Window) -> None:
        for stale in self._windows.keys() - windows:
            self._windows.pop(stale).cancel()
        for window in windows:
            if window not in self._windows:
                self._windows[window] = self._reader.submit(self._read, self.order, window)

    def _read(self, order: Order, window: Window) -> Loaded:
        return Loaded(self._items.select(order.batches(window).ravel()), CPU, self._device)
