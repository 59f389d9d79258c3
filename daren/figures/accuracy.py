"""Figures of how well a run learned."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from daren.figures.canvas import GREY, figure, slant_labels

NOT_CURVES = ("step", "stage", "epoch", "seconds")
ACCURACIES = {"accuracy": "training", "val_accuracy": "validation"}
CHARTS_IN_A_ROW = 3
MAX_MARKED_POINTS = 24
# Of the space between two names, their bars take this much.
BARS_WIDTH = 0.8


def learning_curves(log: list[dict[str, Any]], stage_starts: tuple[int, ...]) -> Figure:
    """A chart for each loss, and one for both accuracies. Dotted lines part the stages."""
    names = [name for name in dict.fromkeys(key for entry in log for key in entry) if name not in NOT_CURVES]
    charts = {name.replace("_", " "): [name] for name in names if name not in ACCURACIES}
    if accuracies := [name for name in names if name in ACCURACIES]:
        charts["accuracy"] = accuracies
    columns = min(CHARTS_IN_A_ROW, len(charts))
    rows = math.ceil(len(charts) / columns)
    result = figure(width=2.4 * columns, height=1.9 * rows)
    for place, (title, curves) in enumerate(charts.items(), start=1):
        axes = result.add_subplot(rows, columns, place, title=title, xlabel="step", xlim=(0, log[-1]["step"] * 1.02))
        for name in curves:
            steps, values = np.array([(entry["step"], entry[name]) for entry in log if name in entry]).T
            marker = "." if len(steps) <= MAX_MARKED_POINTS else ""
            axes.plot(steps, values, marker=marker, linewidth=1, label=ACCURACIES.get(name))
        for start in stage_starts[1:]:
            axes.axvline(start, color=GREY, linewidth=0.7, linestyle=":")
        axes.locator_params(nbins=4)
        if title == "accuracy":
            axes.legend()
    return result


def accuracy_by(kind: str, splits: Mapping[str, Any]) -> Figure:
    """Accuracy on the puzzles of each `factor`, `relation` or `layout`, with 95% intervals."""
    names = list(dict.fromkeys(name for split in splits.values() for name in split[f"by_{kind}"]))
    result = figure(width=max(3.4, 1 + 0.6 * len(names)), height=2.4 + 0.04 * max(map(len, names)))
    axes = result.subplots()
    width = BARS_WIDTH / len(splits)
    for index, (label, split) in enumerate(splits.items()):
        groups = split[f"by_{kind}"]
        places = np.array([names.index(name) for name in groups]) + (index + 0.5) * width - BARS_WIDTH / 2
        heights = 100 * np.array([group["accuracy"] for group in groups.values()])
        errors = abs(100 * np.array([group["interval"] for group in groups.values()]).T - heights)
        axes.bar(places, heights, width, yerr=errors, label=label, error_kw={"linewidth": 0.8})
    chance = next(iter(splits.values()))["chance"]
    axes.axhline(100 * chance, color="black", linewidth=0.8, linestyle="--", label="chance")
    axes.set_xticks(range(len(names)), names)
    slant_labels(axes)
    axes.set(ylabel="accuracy (%)", ylim=(0, 101))
    result.legend(loc="outside upper center", ncols=len(splits) + 1)
    return result
