"""The look that all figures share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

BLUE, ORANGE, GREEN, GREY = "#0072b2", "#e69f00", "#009e73", "#8c8c8c"
STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=[BLUE, ORANGE, GREEN, "#cc79a7", "#56b4e9", "#d55e00"]),
    "legend.frameon": False,
    "savefig.dpi": 200,
    "savefig.bbox": "tight",
    "pdf.fonttype": 42,
    # Names come from users' catalogs, and a dollar sign in one is a dollar sign.
    "text.parse_math": False,
}
GAP = 2


def figure(width: float, height: float) -> Figure:
    """In inches. It is not registered with pyplot, so it needs no display and no closing."""
    return Figure(figsize=(width, height), layout="constrained")


def mosaic(pictures: np.ndarray) -> np.ndarray:
    """uint8 (rows, columns, H, W, C) as one RGB image, with light lines between the pictures."""
    rgb = np.broadcast_to(pictures, (*pictures.shape[:4], 3))
    framed = np.pad(rgb, ((0, 0), (0, 0), (GAP // 2,) * 2, (GAP // 2,) * 2, (0, 0)), constant_values=200)
    rows, columns, height, width, _ = framed.shape
    return framed.swapaxes(1, 2).reshape(rows * height, columns * width, 3)


def draw_pictures(axes: Axes, pictures: np.ndarray, rows: Sequence[str] = (), columns: Sequence[str] = ()) -> None:
    height, width = pictures.shape[2:4]
    extent = (-0.5, pictures.shape[1] - 0.5, len(pictures) - 0.5, -0.5)
    axes.imshow(mosaic(pictures), extent=extent, aspect=height / width)
    _label_cells(axes, rows, columns)


def draw_table(axes: Axes, values: np.ndarray, rows: Sequence[str], columns: Sequence[str], style: str = ".2f") -> None:
    """A heat map with each cell's number in it."""
    low, high = min(0.0, values.min()), max(float(values.max()), 1e-9)
    axes.imshow(values, cmap="Blues", vmin=low, vmax=high, aspect="auto")
    for (row, column), value in np.ndenumerate(values):
        colour = "white" if value - low > 0.6 * (high - low) else "black"
        axes.text(column, row, format(value, style), ha="center", va="center", color=colour, fontsize=7)
    _label_cells(axes, rows, columns)


def slant_labels(axes: Axes) -> None:
    for label in axes.get_xticklabels():
        label.set(rotation=35, horizontalalignment="right", rotation_mode="anchor")


def _label_cells(axes: Axes, rows: Sequence[str], columns: Sequence[str]) -> None:
    axes.set_yticks(range(len(rows)), rows)
    axes.set_xticks(range(len(columns)), columns)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
