"""What a model is given. Shapes: B puzzles, A choices."""

from dataclasses import dataclass

import torch
from torch import Tensor

from rpmgen.factors import Factor
from rpmgen.puzzles import CONTEXT_PANELS
from rpmgen.store.reader import Store


def as_pixels(panels: Tensor) -> Tensor:
    """uint8 (N, H, W, C) to (N, C, H, W) in 0..1, still channels-last in memory."""
    return panels.permute(0, 3, 1, 2) * (1 / 255)


@dataclass(frozen=True)
class PuzzleBatch:
    panels: Tensor
    """uint8 (B, 8 + A, H, W, C): the context, then the choices."""
    answer: Tensor
    """int64 (B,)"""
    labels: dict[str, Tensor]
    """The store's other arrays for these puzzles, such as `rules`. Using them is extra supervision."""
    encoded: bool = False
    """True where `panels` holds a frozen encoder's codes, (B, 8 + A, E), in place of pixels."""
    rows: Tensor | None = None
    """int64 (B, 8 + A): each panel's row in the store. Rows are sorted by factors, so treat them only as names."""

    @property
    def context(self) -> Tensor:
        return self.panels[:, :CONTEXT_PANELS]

    @property
    def choices(self) -> Tensor:
        return self.panels[:, CONTEXT_PANELS:]

    def completed(self, per_panel: Tensor) -> Tensor:
        """From anything shaped (B, 8 + A, ...), the matrix with the right answer in its last cell: (B, 9, ...)."""
        right = per_panel[torch.arange(len(per_panel), device=per_panel.device), CONTEXT_PANELS + self.answer]
        return torch.cat([per_panel[:, :CONTEXT_PANELS], right[:, None]], dim=1)


@dataclass(frozen=True)
class StepInput:
    puzzles: PuzzleBatch | None
    pictures: Tensor | None
    """uint8 (B, H, W, C) from the grid."""
    progress: Tensor
    """A scalar that goes from 0 to 1 over the stage."""

    def tensors(self) -> list[Tensor]:
        batch = self.puzzles
        given = [batch.panels, batch.answer, batch.rows, *batch.labels.values()] if batch else []
        return [tensor for tensor in (*given, self.pictures, self.progress) if tensor is not None]


@dataclass(frozen=True)
class DataShape:
    """What a model must know about a store in order to be built."""

    panel_shape: tuple[int, int, int]
    factors: tuple[Factor, ...]
    meta_targets: int
    relations: tuple[str, ...]
    directions: tuple[str, ...]
    """The relations and directions that a store over a factor grid enables; empty for other stores."""
    panel_count: int = 0
    train_count: int = 0

    @classmethod
    def of(cls, store: Store) -> "DataShape":
        meta = "splits/train/meta_target"
        spec = store.manifest.spec if store.manifest.family == "grid" else {}
        return cls(
            store.panel_shape,
            store.manifest.factors,
            store.record(meta).shape[1] if meta in store else 0,
            tuple(spec.get("relations", ())),
            tuple(spec.get("directions", ())),
            store.record("panels").shape[0],
            store.count("train") if "train" in store.manifest.splits else 0,
        )
