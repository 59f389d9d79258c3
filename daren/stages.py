"""A stretch of training, and the lengths of a recipe's stages."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Literal

from daren.settings import MAX_STEPS, Count, Positive, Size, Weight
from rpmgen.errors import UserError, require_between


@dataclass(frozen=True)
class Stage:
    """A stretch of training with its own data, losses and a fresh optimizer."""

    name: str
    steps: Count = 0
    epochs: Weight | None = None
    """Passes over the training puzzles; replaces `steps` when a run starts."""
    autoencode: Literal["nothing", "grid", "panels", "matrix", "matrix+grid"] = "nothing"
    """What the decoder reconstructs: pictures from the grid, all of a puzzle's panels, or its completed matrix."""
    reason: bool = False
    freeze_encoder: bool = False
    rate_factor: Positive = 1.0
    """Multiplies the model's learning rates."""
    batch_factor: Size = 1
    """Multiplies the batch of puzzles. Under a frozen encoder a large one costs little."""
    decay: bool = False
    """Warm the rates up over the first twentieth of the stage, then lower them along a cosine."""

    @property
    def reconstructs(self) -> frozenset[str]:
        """Of `grid`, `panels` and `matrix`."""
        return frozenset(self.autoencode.split("+")) - {"nothing"}

    @property
    def needs_grid(self) -> bool:
        return "grid" in self.reconstructs

    @property
    def needs_puzzles(self) -> bool:
        return self.reason or bool(self.reconstructs - {"grid"})


def in_steps(stages: Sequence[Stage], steps_per_epoch: int, total: int | None = None) -> tuple[Stage, ...]:
    """The stages with their epochs turned into steps, then scaled in proportion so that they add up to `total`."""
    lengths = [
        stage.steps if stage.epochs is None else math.ceil(stage.epochs * steps_per_epoch / stage.batch_factor)
        for stage in stages
    ]
    if not sum(lengths):
        raise UserError("The recipe has no steps to run.")
    if total is not None:
        require_between("steps", total, 1, MAX_STEPS)
        ends = [round(total * end / sum(lengths)) for end in accumulate(lengths, initial=0)]
        lengths = [end - start for start, end in pairwise(ends)]
    return tuple(replace(stage, steps=steps, epochs=None) for stage, steps in zip(stages, lengths, strict=True))
