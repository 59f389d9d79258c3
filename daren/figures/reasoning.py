"""Figures of how a model solves puzzles. Shapes: N puzzles, A choices, E numbers in a code."""

import numpy as np
import torch
from matplotlib.figure import Figure, SubFigure
from matplotlib.patches import Rectangle
from torch import Tensor

from daren.figures.canvas import BLUE, GREEN, draw_pictures, draw_table, figure
from daren.models.model import Explanation, Model
from daren.models.wren import WReN
from rpmgen.puzzles import CONTEXT_PANELS

CELLS = [*map(str, range(1, 9)), "answer"]


@torch.no_grad()
def solved_puzzles(model: Model, panels: np.ndarray, codes: Tensor, answers: np.ndarray, titles: list[str]) -> Figure:
    """A row for each puzzle: its matrix, each choice with its score, and the model's account of the rule."""
    scores = model.score(codes).cpu().numpy()
    explanations = [model.explain(puzzle) for puzzle in codes]
    result = figure(7.4, 3.1 * len(panels))
    for index, row in enumerate(result.subfigures(len(panels), squeeze=False)[:, 0]):
        row.suptitle(titles[index], x=0.01, ha="left", fontsize=9)
        _draw_puzzle(row, panels[index], scores[index], int(answers[index]), explanations[index])
    return result


@torch.no_grad()
def edge_norms(wren: WReN, matrices: Tensor) -> Figure:
    """The mean length of the edge MLP's output for each ordered pair, over completed matrices (N, 9, D)."""
    norms = wren.edges(matrices).norm(dim=-1).mean(dim=0).cpu().numpy()
    result = figure(4.4, 3.8)
    axes = result.subplots()
    draw_table(axes, norms, CELLS, CELLS, ".2g" if norms.max() < 100 else ".0f")
    axes.set(xlabel="second panel", ylabel="first panel", title="Mean norm of each pair's features")
    return result


def _draw_puzzle(row: SubFigure, panels: np.ndarray, scores: np.ndarray, answer: int, why: Explanation | None) -> None:
    grid = row.add_gridspec(2, 2, width_ratios=(1, 2.1), height_ratios=(1, 1.2))
    matrix = np.concatenate([panels[:CONTEXT_PANELS], np.full_like(panels[:1], 235)])
    axes = row.add_subplot(grid[:, 0])
    draw_pictures(axes, matrix.reshape(3, 3, *panels.shape[1:]))
    axes.text(2, 2, "?", ha="center", va="center", fontsize=20)

    axes, picked = row.add_subplot(grid[0, 1] if why else grid[:, 1]), int(scores.argmax())
    marks = [
        ", ".join(["answer"] * (choice == answer) + ["picked"] * (choice == picked)) for choice in range(len(scores))
    ]
    draw_pictures(
        axes, panels[None, CONTEXT_PANELS:], [], [f"{s:.1f}\n{m}" for s, m in zip(scores, marks, strict=True)]
    )
    for choice, colour in {picked: BLUE, answer: GREEN}.items():
        axes.add_patch(Rectangle((choice - 0.5, -0.5), 1, 1, fill=False, color=colour, linewidth=2.5, clip_on=False))
    if why:
        table = row.add_subplot(grid[1, 1])
        draw_table(table, why.values.cpu().numpy(), why.rows, [], why.style)
        table.set_xlabel(why.caption)
