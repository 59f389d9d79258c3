"""Solving a store's puzzles. A `PanelModel` encodes each different panel once; any other solver is given the pixels.

Shapes: N puzzles, A choices, P different panels.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from daren.data.bank import as_tensor, read_rows, renumbered
from daren.evaluation.batches import MAX_PUZZLES, fitting_batch_size, in_batches
from daren.evaluation.loading import Solver
from daren.memory import free_bytes
from daren.models.model import Model, PanelModel
from rpmgen.errors import UserError
from rpmgen.grading.results import NO_ANSWER
from rpmgen.progress import progress
from rpmgen.puzzles import CONTEXT_PANELS, Puzzles
from rpmgen.store.reader import Store

# The codes or the pixels that are held at once.
MAX_HELD_BYTES = 2**30
HELD_SHARE_OF_FREE_MEMORY = 0.25
# A user's function is never called just to measure it, so its batches are sized by their pixels.
MAX_FUNCTION_INPUT_BYTES = 2**23


def encode_rows(model: PanelModel, panels: Tensor, device: torch.device) -> Tensor:
    """The codes of panels that lie anywhere, on `device`."""
    return in_batches(model.encode, panels, device)


@torch.no_grad()
def predict(
    model: Model | Solver, store: Store, puzzles: Puzzles, device: torch.device, batch_size: int | None = None
) -> np.ndarray:
    """The position (N,) of the choice that the model prefers in each puzzle, or NO_ANSWER where a score is NaN."""
    array = model.reads if isinstance(model, Model) else "panels"
    record = store.record(array)
    encode = None
    held_row_bytes = record.row_bytes
    if isinstance(model, PanelModel):
        encode = partial(encode_rows, model, device=device)
        held_row_bytes = encode(as_tensor(store.read(array, 0, 1))).nbytes

    panels = puzzles.panels
    budget = min(MAX_HELD_BYTES, HELD_SHARE_OF_FREE_MEMORY * free_bytes(device))
    all_fit = record.shape[0] * held_row_bytes <= budget
    part_count = 1 if all_fit else min(len(panels), math.ceil(panels.size * held_row_bytes / budget))

    chosen = []
    for number, part in enumerate(np.array_split(panels, part_count), start=1):
        which = f", part {number} of {part_count}" if part_count > 1 else ""
        rows, members = renumbered(part)
        held = read_rows(store, array, rows, device, encode, f"Encoding panels{which}" if encode else None)
        chosen.append(choose(model, held, members, batch_size, f"Solving{which}"))
        del held  # Or two parts would be held while the next is read.
    return np.concatenate(chosen)


@torch.no_grad()
def choose(
    model: Model | Solver, held: Tensor, members: np.ndarray, batch_size: int | None = None, title: str | None = None
) -> np.ndarray:
    """As `predict`. `members` (N, 8 + A) are rows of `held` (P, ...): a `PanelModel`'s codes, or else pixels."""
    score = _scorer(model)
    puzzles = as_tensor(members).to(held.device)
    batch_size = batch_size or _batch_size(model, held[puzzles[0]])
    # Made once: a small tensor kept from each batch would stop malloc from reusing that batch's large ones.
    chosen = torch.empty(len(members), dtype=torch.long, device=held.device)
    with progress(title, len(members), " puzzles") as bar:
        for rows, part in zip(puzzles.split(batch_size), chosen.split(batch_size), strict=True):
            scores = score(held[rows])
            part.copy_(scores.argmax(dim=1).masked_fill(scores.isnan().any(dim=1), NO_ANSWER))
            bar.update(len(rows))
    return chosen.cpu().numpy()


def _scorer(model: Model | Solver) -> Callable[[Tensor], Tensor]:
    if isinstance(model, PanelModel):
        return model.score
    return partial(checked_scores, model.solve if isinstance(model, Model) else model)


def _batch_size(model: Model | Solver, puzzle: Tensor) -> int:
    limit = MAX_PUZZLES[puzzle.device.type]
    if isinstance(model, Model):
        return fitting_batch_size(_scorer(model), puzzle, limit)
    return max(1, min(limit, MAX_FUNCTION_INPUT_BYTES // puzzle.nbytes))


def checked_scores(solver: Solver, panels: Tensor) -> Tensor:
    """The scores (B, A) that a user's code gives to puzzles (B, 8 + A, H, W, C)."""
    try:
        output = solver(panels)
    except Exception as error:
        error.add_note(
            f"The solver was given a {panels.dtype} tensor (puzzles, 8 + choices, height, width, channels) = "
            f"{tuple(panels.shape)}. For floats with channels first, use panels.movedim(-1, -3) / 255."
        )
        raise
    expected = (len(panels), panels.shape[1] - CONTEXT_PANELS)
    wanted = f"A solver must return one array with a score for each choice, here of shape {expected}"
    try:
        scores = output.double() if isinstance(output, Tensor) else torch.from_numpy(np.array(output, np.float64))
    except (ValueError, TypeError):
        raise UserError(f"{wanted}. This one returned a {type(output).__name__}.") from None
    if scores.shape != expected:
        raise UserError(f"{wanted}. This one returned the shape {tuple(scores.shape)}.")
    return scores
