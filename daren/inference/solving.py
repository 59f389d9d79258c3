"""Solving one puzzle from its pictures."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from daren.evaluation.loading import Loaded, ModelLike, loading
from daren.evaluation.predict import checked_scores
from daren.inference.pictures import Pictures, as_panels
from daren.models.model import Explanation, Model, PanelModel
from rpmgen.destination import FileDestination
from rpmgen.errors import UserError
from rpmgen.images import Decoder
from rpmgen.puzzles import choice_letter

FIGURE_SUFFIXES = (".png", ".pdf", ".svg")


@dataclass(frozen=True)
class Solution:
    """A model's answer to one puzzle."""

    choice: str
    """A letter, from A."""
    index: int
    """The same, as a number from 0."""
    scores: list[float]
    """For each choice; the highest wins."""
    explanation: Explanation | None
    """What the model takes for the rule, if it can say."""

    def to_json(self) -> dict[str, Any]:
        """The object that `daren solve --json` prints."""
        why = self.explanation
        table = {"caption": why.caption, "rows": why.rows, "values": why.values.tolist()} if why else None
        return {"choice": self.choice, "index": self.index, "scores": self.scores, "explanation": table}


def solve(
    model: ModelLike,
    pictures: Pictures,
    out: str | os.PathLike[str] | None = None,
    *,
    resize: bool = False,
    device: str | torch.device | None = None,
) -> Solution:
    """Answer one puzzle.

    Args:
        model: A run, a checkpoint, a packed model or a loaded one.
        pictures: The eight context pictures, row by row, then the choices. Each is a file, a Pillow image, or uint8
            pixels (height, width, channels) from 0 to 255; one array may hold them all. Other pixels are refused.
        out: A png, pdf or svg file in which to draw the puzzle, the scores and the explanation.
        resize: Stretch the pictures to the model's size. A stored model whose dataset was resized always does.
    """
    if out is not None and Path(out).suffix.lower() not in FIGURE_SUFFIXES:
        raise UserError(f"`out=` must end in one of {', '.join(FIGURE_SUFFIXES)}, and {out} does not.")
    destination = None if out is None else FileDestination(out, "a figure")
    with loading(model, device) as loaded:
        loaded.require_reasoner()
        solver = loaded.model
        if not isinstance(solver, Model):
            raise UserError(f"`model=` must be one of daren's. To score '{loaded.name}', use `daren.evaluate`.")
        if solver.reads != "panels":
            raise UserError("This model is given the true factors, so it cannot read pictures.")
        panels = as_panels(pictures, solver.shape.panel_shape, _decoder(loaded, solver, resize))
        scores, explanation = _scores(solver, panels.to(loaded.device))
    if np.isnan(scores).any():
        raise UserError("The model's scores are NaN. Did its training diverge?")
    index = int(scores.argmax())
    solution = Solution(choice_letter(index), index, scores.tolist(), explanation)
    if destination:
        with destination.writing() as temporary:
            _draw(temporary, panels.numpy(), solution, loaded.name)
    return solution


def _decoder(loaded: Loaded, model: Model, resize: bool) -> Decoder:
    """Reads files as those of the model's dataset were read."""
    data = loaded.run.config.data if loaded.run else None
    resizes = resize or (data is not None and data.source.resize is not None)
    return Decoder(model.shape.panel_shape[:2] if resizes else None, data.source.transparent_as if data else None)


def _scores(model: Model, panels: Tensor) -> tuple[np.ndarray, Explanation | None]:
    if not isinstance(model, PanelModel):
        return checked_scores(model.solve, panels[None])[0].cpu().numpy(), None
    codes = model.encode(panels)
    explanation = model.explain(codes)
    if explanation:
        explanation = replace(explanation, values=explanation.values.cpu())
    return model.score(codes[None])[0].cpu().numpy(), explanation


def _draw(file: Path, panels: np.ndarray, solution: Solution, name: str) -> None:
    # Importing Matplotlib takes a second.
    from daren.figures.files import Drawing
    from daren.figures.reasoning import Solved, solved_puzzles

    solved = Solved(f"{name} picks {solution.choice}", panels, np.array(solution.scores), None, solution.explanation)
    Drawing(lambda: solved_puzzles([solved])).save(file)
