"""A plain PyTorch dataset, for people with their own loop."""

import os
import tempfile
import weakref
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from daren.data.bank import as_tensor, renumbered
from rpmgen.progress import progress
from rpmgen.puzzles import CONTEXT_PANELS
from rpmgen.store.reader import Store, as_store


class PuzzleDataset(Dataset[dict[str, Tensor]]):
    """Items hold `context` (8, C, H, W) and `choices` (A, C, H, W) as uint8, `answer`, and the split's other arrays.

    Single panels are slow to read from compressed shards, so the split's panels are unpacked once to a temporary
    file, under `scratch` if given. DataLoader workers map that file, and so share it under fork and spawn alike.
    """

    def __init__(
        self,
        store: Store | str | os.PathLike[str],
        split: str = "train",
        scratch: str | os.PathLike[str] | None = None,
    ) -> None:
        store = as_store(store)
        puzzles = store.puzzles(split)
        rows, self._members = renumbered(puzzles.panels)
        self._labels = {"answer": puzzles.answer.astype(np.int64), **puzzles.labels}
        self._shape = (len(rows), *store.panel_shape)
        self._panels: np.ndarray | None = None
        handle, name = tempfile.mkstemp(".panels", dir=scratch)
        self._file = Path(name)
        weakref.finalize(self, _remove, self._file, os.getpid())
        with os.fdopen(handle, "wb") as file, progress("Unpacking panels", len(rows), " panels") as bar:
            for _, panels in store.pieces("panels", rows):
                file.write(panels.data)
                bar.update(len(panels))

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_panels": None}

    def __len__(self) -> int:
        return len(self._members)

    def __getitem__(self, index: int) -> dict[str, Tensor]:
        if self._panels is None:
            self._panels = np.memmap(self._file, np.uint8, "r", shape=self._shape)
        panels = torch.from_numpy(self._panels.take(self._members[index], axis=0)).permute(0, 3, 1, 2)
        labels = {name: as_tensor(values[[index]])[0] for name, values in self._labels.items()}
        return {"context": panels[:CONTEXT_PANELS], "choices": panels[CONTEXT_PANELS:], **labels}


def _remove(file: Path, owner: int) -> None:
    if os.getpid() == owner:
        file.unlink(missing_ok=True)
