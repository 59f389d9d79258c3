"""What a model is given. Shapes: B puzzles, A choices."""

from dataclasses import dataclass

import torch
from torch import Tensor

from rpmgen.errors import UserError
from rpmgen.factors import Factor
from rpmgen.family import family_of
from rpmgen.puzzles import CONTEXT_PANELS
from rpmgen.store.reader import Store


def as_pixels(panels: Tensor) -> Tensor:
    """uint8 (N, H, W, C) to (N, C, H, W) in 0..1, still channels-last in memory."""
    return panels.permute(0, 3, 1, 2) * (1 / 255)


@dataclass(frozen=True)
class PuzzleBatch:
    """B puzzles as tensors on one device."""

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

    def __repr__(self) -> str:
        return f"<PuzzleBatch on {self.panels.device}: panels {tuple(self.panels.shape)}, labels {list(self.labels)}>"

    @property
    def context(self) -> Tensor:
        return self.panels[:, :CONTEXT_PANELS]

    @property
    def choices(self) -> Tensor:
        return self.panels[:, CONTEXT_PANELS:]

    def completed(self, per_panel: Tensor) -> Tensor:
        """From anything shaped (B, 8 + A, ...), the matrix with the right answer in its last cell: (B, 9, ...)."""
        puzzles = torch.arange(len(per_panel), device=per_panel.device)
        right = per_panel[puzzles, CONTEXT_PANELS + self.answer]
        return torch.cat([per_panel[:, :CONTEXT_PANELS], right[:, None]], dim=1)


@dataclass(frozen=True)
class StepInput:
    """What `Model.losses` is given: the puzzles and the pictures that the stage asks for."""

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
    """Empty unless the store is built over a factor grid."""
    meta_targets: int
    relations: tuple[str, ...]
    directions: tuple[str, ...]
    """The relations that the store's rules may have, and the directions in which they may run."""
    panel_count: int = 0
    train_count: int = 0

    @classmethod
    def of(cls, store: Store) -> "DataShape":
        meta_targets = "splits/train/meta_target"
        family = family_of(store)
        return cls(
            panel_shape=store.panel_shape,
            factors=store.manifest.factors,
            meta_targets=store.record(meta_targets).shape[1] if meta_targets in store else 0,
            relations=family.enabled_relations,
            directions=family.enabled_directions,
            panel_count=store.record("panels").shape[0],
            train_count=store.count("train") if "train" in store.manifest.splits else 0,
        )

    def require_panels(self, panels: Tensor) -> None:
        """Refuse all but uint8 (..., H, W, C). Other pixels would often run, and give wrong answers in silence."""
        if panels.dtype != torch.uint8:
            raise UserError(
                f"Panels must be uint8 from 0 to 255, and these are {panels.dtype}. For floats from 0 to 1, pass "
                "(255 * panels).round().byte()."
            )
        if tuple(panels.shape[-3:]) != self.panel_shape:
            raise UserError(
                f"This model takes panels of shape (height, width, channels) = {self.panel_shape}, and these are "
                f"{tuple(panels.shape[-3:])}. If the channels come first, pass panels.movedim(-3, -1)."
            )
