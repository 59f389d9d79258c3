"""A plain PyTorch dataset, for people with their own loop."""

import os
import tempfile
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from daren.data.bank import as_tensor
from daren.data.items import puzzle_items, renumber_in_place
from rpmgen.progress import progress
from rpmgen.puzzles import CONTEXT_PANELS
from rpmgen.store.reader import Store, as_store


class PuzzleDataset(Dataset[dict[str, Tensor]]):
    """Items hold `context` (8, C, H, W) and `choices` (A, C, H, W) as uint8, `answer`, and the split's other arrays.

    Single panels are slow to read from compressed shards, so the split's panels are unpacked once to a temporary
    file. DataLoader workers map that file, and so share it under fork and spawn alike.

    Args:
        store: A store, or its path.
        scratch: The folder for the temporary file.
        transform: Applied to a puzzle's panels as one uint8 tensor (8 + A, C, H, W), so that a random transform such
            as torchvision's treats them all alike.
    """

    def __init__(
        self,
        store: Store | str | os.PathLike[str],
        split: str = "train",
        scratch: str | os.PathLike[str] | None = None,
        *,
        transform: Callable[[Tensor], Tensor] | None = None,
    ) -> None:
        self.store = as_store(store)
        self.split = split
        self.transform = transform
        items = puzzle_items(self.store, split)
        rows = renumber_in_place(items.members)
        self._members = items.members
        self._labels = items.labels
        self._shape = (len(rows), *self.store.panel_shape)
        self._file = self._unpack(rows, scratch)
        self._panels: np.ndarray | None = None

    def __getstate__(self) -> dict[str, Any]:
        """Each worker maps the file for itself."""
        return {**self.__dict__, "_panels": None}

    def __len__(self) -> int:
        return len(self._members)

    def __getitem__(self, index: int) -> dict[str, Tensor]:
        if self._panels is None:
            self._panels = np.memmap(self._file, np.uint8, "r", shape=self._shape)
        panels = torch.from_numpy(self._panels.take(self._members[index], axis=0)).permute(0, 3, 1, 2)
        if self.transform:
            panels = self.transform(panels)
        labels = {name: as_tensor(values[[index]])[0] for name, values in self._labels.items()}
        answer = labels.pop("answer").long()
        return {"context": panels[:CONTEXT_PANELS], "choices": panels[CONTEXT_PANELS:], "answer": answer, **labels}

    def __repr__(self) -> str:
        return f"<PuzzleDataset of '{self.split}' in {self.store.path.name}: {len(self):,} puzzles>"

    def _unpack(self, rows: np.ndarray, scratch: str | os.PathLike[str] | None) -> Path:
        handle, name = tempfile.mkstemp(".panels", dir=scratch)
        weakref.finalize(self, _remove, Path(name), os.getpid())
        with os.fdopen(handle, "wb") as file, progress("Unpacking panels", len(rows), " panels") as bar:
            for _, panels in self.store.pieces("panels", rows):
                file.write(panels.data)
                bar.update(len(panels))
        return Path(name)


def _remove(file: Path, owner: int) -> None:
    """A forked worker that ends must leave the file to the others."""
    if os.getpid() == owner:
        file.unlink(missing_ok=True)
