"""The look that all figures share."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

# Okabe and Ito's colours, which stay distinct under colour blindness.
BLUE = "#0072b2"
GREEN = "#009e73"
COLOURS = (BLUE, "#e69f00", GREEN, "#cc79a7", "#56b4e9", "#d55e00")
GREY = "#8c8c8c"
STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=COLOURS),
    "legend.frameon": False,
    "savefig.dpi": 200,
    "savefig.bbox": "tight",
    "pdf.fonttype": 42,
    # Names come from users' catalogs, and a dollar sign in one is a dollar sign.
    "text.parse_math": False,
}
GAP = 2
GAP_GREY = 200
WHITE = 255
# Beyond this share of a heat map's range, a cell is too dark for black text.
DARK_SHARE = 0.6
MIN_HEAT_RANGE = 1e-9
MAX_LATENT_TICKS = 16


def figure(width: float, height: float) -> Figure:
    """In inches. It is not registered with pyplot, so it needs no display and no closing."""
    return Figure(figsize=(width, height), layout="constrained")


def mosaic(pictures: np.ndarray) -> np.ndarray:
    """uint8 (rows, columns, H, W, C) as one RGB image, with light lines between the pictures."""
    rgb = np.broadcast_to(pictures, (*pictures.shape[:4], 3))
    margin = (GAP // 2, GAP // 2)
    framed = np.pad(rgb, ((0, 0), (0, 0), margin, margin, (0, 0)), constant_values=GAP_GREY)
    rows, columns, height, width, _ = framed.shape
    return framed.swapaxes(1, 2).reshape(rows * height, columns * width, 3)


def draw_pictures(axes: Axes, pictures: np.ndarray, rows: Sequence[str] = (), columns: Sequence[str] = ()) -> None:
    """uint8 (rows, columns, H, W, C), with the picture of row r and column c centred at (c, r)."""
    height, width = pictures.shape[2:4]
    extent = (-0.5, pictures.shape[1] - 0.5, len(pictures) - 0.5, -0.5)
    axes.imshow(mosaic(pictures), extent=extent, aspect=height / width)
    _label_cells(axes, rows, columns)


def draw_table(axes: Axes, values: np.ndarray, rows: Sequence[str], columns: Sequence[str], style: str = ".2f") -> None:
    """A heat map with each cell's number in it."""
    low = min(0.0, float(values.min()))
    high = max(float(values.max()), MIN_HEAT_RANGE)
    axes.imshow(values, cmap="Blues", vmin=low, vmax=high, aspect="auto")
    for (row, column), value in np.ndenumerate(values):
        colour = "white" if value - low > DARK_SHARE * (high - low) else "black"
        axes.text(column, row, format(value, style), ha="center", va="center", color=colour, fontsize=7)
    _label_cells(axes, rows, columns)


def draw_divergences(axes: Axes, divergences: Sequence[float] | np.ndarray) -> None:
    """A bar for each latent."""
    count = len(divergences)
    axes.bar(range(count), divergences)
    ticks = range(0, count, math.ceil(count / MAX_LATENT_TICKS))
    axes.set(xlabel="latent", ylabel="KL from the prior (nats)", xticks=ticks)


def slant_labels(axes: Axes) -> None:
    for label in axes.get_xticklabels():
        label.set(rotation=35, horizontalalignment="right", rotation_mode="anchor")


def _label_cells(axes: Axes, rows: Sequence[str], columns: Sequence[str]) -> None:
    axes.set_yticks(range(len(rows)), rows)
    axes.set_xticks(range(len(columns)), columns)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
