"""Figures over the runs of a sweep."""

import numpy as np
import torch
from matplotlib.figure import Figure

from daren.figures.canvas import draw_pictures, figure, slant_labels
from daren.figures.latents import SHOWN_PICTURES
from daren.figures.sample import Encoded, Pictures
from daren.sweep.results import Group


def accuracy_distributions(group: Group) -> Figure:
    """Figures 5 and 10 of the DAReN paper: each factor's accuracy over the runs."""
    accuracies = group.by_factor()
    result = figure(max(3.4, 1 + 0.6 * len(accuracies)), 2.7)
    axes = result.subplots()
    axes.boxplot([100 * values for values in accuracies.values()], tick_labels=list(accuracies), showfliers=False)
    for place, values in enumerate(accuracies.values(), 1):
        axes.plot(place + np.linspace(-0.12, 0.12, len(values)), 100 * values, ".", color="C0", markersize=4)
    slant_labels(axes)
    axes.set(ylabel="accuracy (%)", title=f"{group.title}, {len(group.runs)} runs")
    return result


def best_and_worst(group: Group) -> Figure:
    """Figure 9: KL per latent for the two ends of the sweep."""
    result = figure(6, 2.3)
    for axes, (rank, run) in zip(result.subplots(1, 2, sharey=True), group.extremes().items(), strict=True):
        divergences = run.results["kl_per_latent"]
        axes.bar(range(len(divergences)), divergences)
        axes.set(
            xlabel="latent",
            title=f"{rank}: {run.run.folder.name}",
            xticks=range(0, len(divergences), 1 + len(divergences) // 17),
        )
    result.axes[0].set_ylabel("KL from the prior (nats)")
    return result


def reconstructions_across(groups: list[Group], device: torch.device) -> Figure | None:
    """The same pictures through one run of each setting, such as each beta. The groups share a store."""
    first = min(run.run.config.seed for group in groups for run in group.runs)
    runs = [run.run for group in groups for run in group.runs if run.run.config.seed == first]
    store = runs[0].store()
    sample = Pictures.of(store, next(iter(store.manifest.splits)))
    pictures = Pictures(sample.panels[:SHOWN_PICTURES], {})
    views = {run.folder.name: Encoded(run.model(device), pictures, device) for run in runs}
    rows = {name: view.decode(view.means) for name, view in views.items() if view.model.decoder is not None}
    if not rows:
        return None
    result = figure(8, 0.8 + 0.58 * len(rows))
    draw_pictures(result.subplots(), np.stack([pictures.panels, *rows.values()]), ["input", *rows])
    return result
