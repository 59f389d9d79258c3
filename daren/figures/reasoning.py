"""Figures of how a model solves puzzles. Shapes: N puzzles, A choices, F features of a pair."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.patches import Rectangle
from torch import Tensor

from daren.figures.canvas import BLUE, GREEN, draw_pictures, draw_table, figure
from daren.models.model import Explanation
from rpmgen.puzzles import CONTEXT_PANELS, choice_letter

CELLS = [*(str(cell + 1) for cell in range(CONTEXT_PANELS)), "answer"]
EMPTY_CELL_GREY = 235
TITLE_CHARACTERS = 110
USUAL_CHOICES = 8
INCHES_PER_CHARACTER = 0.07


@dataclass(frozen=True)
class Solved:
    title: str
    panels: np.ndarray
    """uint8 (8 + A, H, W, C)"""
    scores: np.ndarray
    """(A,)"""
    answer: int | None = None
    explanation: Explanation | None = None


def solved_puzzles(puzzles: Sequence[Solved]) -> Figure:
    """A row for each puzzle: its matrix, each choice with its score, and the model's account of the rule."""
    stretch = max(1, len(puzzles[0].scores) / USUAL_CHOICES)
    names = [name for puzzle in puzzles if puzzle.explanation for name in puzzle.explanation.rows]
    names_width = INCHES_PER_CHARACTER * max(map(len, names), default=0)
    result = figure(width=2.4 + names_width + 5 * stretch, height=3.1 * len(puzzles))
    for row, puzzle in zip(result.subfigures(len(puzzles), squeeze=False)[:, 0], puzzles, strict=True):
        row.suptitle(textwrap.fill(puzzle.title, TITLE_CHARACTERS), x=0.01, ha="left", fontsize=9)
        _draw_puzzle(row, puzzle, stretch)
    return result


def edge_norms(pair_features: Tensor) -> Figure:
    """The mean length of each ordered pair's features, from those of completed matrices (N, 9, 9, F)."""
    norms = pair_features.norm(dim=-1).mean(dim=0).cpu().numpy()
    result = figure(width=4.4, height=3.8)
    axes = result.subplots()
    draw_table(axes, norms, CELLS, CELLS, ".2g" if norms.max() < 100 else ".0f")
    axes.set(xlabel="second panel", ylabel="first panel", title="Mean norm of each pair's features")
    return result


def _draw_puzzle(row: SubFigure, puzzle: Solved, stretch: float) -> None:
    grid = row.add_gridspec(2, 2, width_ratios=(1, 2.1 * stretch), height_ratios=(1, 1.2))
    _draw_matrix(row.add_subplot(grid[:, 0]), puzzle.panels[:CONTEXT_PANELS])
    why = puzzle.explanation
    _draw_choices(row.add_subplot(grid[0, 1] if why else grid[:, 1]), puzzle)
    if why:
        table = row.add_subplot(grid[1, 1])
        draw_table(table, why.values.cpu().numpy(), why.rows, [], why.style)
        table.set_xlabel(why.caption)


def _draw_matrix(axes: Axes, context: np.ndarray) -> None:
    matrix = np.concatenate([context, np.full_like(context[:1], EMPTY_CELL_GREY)])
    draw_pictures(axes, matrix.reshape(3, 3, *context.shape[1:]))
    axes.text(2, 2, "?", ha="center", va="center", fontsize=20)


def _draw_choices(axes: Axes, puzzle: Solved) -> None:
    labels = [f"{choice_letter(choice)}: {score:z.2f}" for choice, score in enumerate(puzzle.scores)]
    marks = [(int(puzzle.scores.argmax()), "picked", BLUE), (puzzle.answer, "answer", GREEN)]
    for choice, word, colour in marks:
        if choice is not None:
            labels[choice] += f"\n{word}"
            axes.add_patch(Rectangle((choice - 0.5, -0.5), 1, 1, fill=False, color=colour, lw=2.5, clip_on=False))
    draw_pictures(axes, puzzle.panels[None, CONTEXT_PANELS:], columns=labels)
