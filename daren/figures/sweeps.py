"""Figures over many runs."""

import textwrap
from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import spearmanr

from daren.figures.canvas import BLUE, COLOURS, draw_divergences, draw_pictures, figure, slant_labels
from daren.reports.groups import Group

# Seven markers against six colours, so that 42 series all look different.
MARKERS = "os^Dv<>"
MIN_CORRELATED_RUNS = 5
JITTER = 0.12
TITLE_CHARACTERS = 50


def accuracy_of_rows(rows: Mapping[str, Group], splits: Sequence[str], title: str) -> Figure:
    """A line for each row of the table: a dot for each run, and a bar at their mean."""
    result = figure(width=6.5, height=1.2 + 0.22 * len(rows) * len(splits))
    axes = result.subplots()
    offsets = np.linspace(-0.5, 0.5, len(splits) + 2)[1:-1]
    for split, offset, colour in zip(splits, offsets, cycle(COLOURS)):
        label: str | None = split
        for place, group in enumerate(rows.values()):
            accuracies = 100 * group.values("splits", split, "accuracy")
            if len(accuracies):
                axes.plot(accuracies, np.full(len(accuracies), place + offset), ".", color=colour, label=label)
                axes.plot(accuracies.mean(), place + offset, "|", color=colour, markersize=11)
                label = None
    results = next(iter(rows.values())).entries[0].results["splits"].get(splits[0], {})
    for key, style in {"chance": "--", "shortcut": ":"}.items():
        if results.get(key) is not None:
            axes.axvline(100 * results[key], color="black", linewidth=0.8, linestyle=style, label=f"{key}, {splits[0]}")
    axes.set_yticks(range(len(rows)), list(rows))
    axes.set(xlabel="accuracy (%)", xlim=(0, 102), ylim=(len(rows) - 0.5, -0.5), title=title)
    result.legend(loc="outside lower center", ncols=len(splits) + 2)
    return result


def accuracy_against_metrics(series: Mapping[str, np.ndarray], metrics: Sequence[str], title: str) -> Figure:
    """The DAReN paper's main claim: runs that disentangle better also reason better.

    `series` has a line for each run, under its recipe: its accuracy, then each metric, or NaN where it lacks that.
    """
    result = figure(width=0.6 + 2.1 * len(metrics), height=2.7 + 0.05 * len(series))
    charts = result.subplots(1, len(metrics), sharey=True, squeeze=False)[0]
    everything = np.concatenate(list(series.values()))
    for column, (axes, metric) in enumerate(zip(charts, metrics, strict=True), start=1):
        for runs, colour, marker in zip(series.values(), cycle(COLOURS), cycle(MARKERS)):
            axes.plot(100 * runs[:, column], 100 * runs[:, 0], marker, color=colour, markersize=4, alpha=0.8)
        axes.set(xlabel=f"{metric} (%)", title=_correlation(everything[:, column], everything[:, 0]))
        axes.locator_params(axis="x", nbins=4)
    charts[0].set_ylabel("accuracy (%)")
    result.suptitle(title, fontsize=9)
    result.legend(charts[0].lines, list(series), loc="outside lower center", ncols=min(len(series), len(metrics)))
    return result


def accuracy_distributions(group: Group, split: str) -> Figure:
    """Figures 5 and 10 of the DAReN paper: each factor's accuracy over the runs."""
    accuracies = group.by_factor(split)
    result = figure(width=max(3.4, 1 + 0.6 * len(accuracies)), height=2.7)
    axes = result.subplots()
    axes.boxplot([100 * values for values in accuracies.values()], tick_labels=list(accuracies), showfliers=False)
    for place, values in enumerate(accuracies.values(), start=1):
        axes.plot(place + np.linspace(-JITTER, JITTER, len(values)), 100 * values, ".", color=BLUE, markersize=4)
    slant_labels(axes)
    axes.set_ylabel(f"accuracy on {split} (%)")
    axes.set_title(textwrap.fill(f"{group.title}, n = {len(group.entries)}", TITLE_CHARACTERS))
    return result


def best_and_worst(group: Group, split: str) -> Figure:
    """Figure 9: KL per latent for the most and the least accurate run."""
    result = figure(width=6, height=2.3)
    for axes, (rank, entry) in zip(result.subplots(1, 2, sharey=True), group.extremes(split).items(), strict=True):
        draw_divergences(axes, entry.value("kl_per_latent"))
        axes.set_title(textwrap.fill(f"{rank}: {entry.name}", TITLE_CHARACTERS))
        axes.label_outer()
    return result


def reconstructions_across(originals: np.ndarray, decoded: Mapping[str, np.ndarray]) -> Figure:
    """The same pictures through one run of each setting, such as each beta."""
    result = figure(width=8, height=0.8 + 0.58 * len(decoded))
    draw_pictures(result.subplots(), np.stack([originals, *decoded.values()]), ["input", *decoded])
    return result


def _correlation(scores: np.ndarray, accuracies: np.ndarray) -> str:
    """Empty where there are too few runs, or too alike, for a rank correlation to mean anything."""
    known = ~np.isnan(scores)
    if known.sum() < MIN_CORRELATED_RUNS or np.ptp(scores[known]) == 0 or np.ptp(accuracies[known]) == 0:
        return ""
    return f"Spearman {spearmanr(scores[known], accuracies[known]).statistic:.2f}, n = {known.sum()}"
