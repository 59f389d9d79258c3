"""Which figures a folder of runs has. They group the runs as a table does."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from daren.evaluation.evaluate import evaluate
from daren.figures import sweeps
from daren.figures.files import Drawing, Drawings
from daren.figures.latents import SHOWN_PICTURES
from daren.figures.one_run import default_splits, has_trained_decoder
from daren.figures.sample import Encoded, Pictures
from daren.models.model import PanelModel
from daren.reports.collect import collect, find, log_left_out
from daren.reports.groups import Group, group_entries, partition
from daren.reports.measures import PAPER_METRICS
from daren.run import Run
from daren.sweep.job import is_scored, saved_results
from daren.sweep.plan import file_name
from rpmgen.errors import UserError
from rpmgen.puzzles import is_test_split
from rpmgen.store.reader import Store

log = logging.getLogger(__name__)


def sweep_drawings(
    folder: Path, store: Store | None, split: str | None, by: Sequence[str], pool: Sequence[str], device: torch.device
) -> Drawings:
    """With a `store`, every run is scored on it, and the figures are of those scores alone."""
    if store:
        _evaluate_all(folder, store, [split] if split else default_splits(store), device)
    entries = collect([folder])
    metrics = {entry.name: entry.value("metrics") for entry in entries if entry.on_own_store}
    if store:
        entries = [entry for entry in entries if entry.results["store_hash"] == store.manifest.content_hash]
    if split and not any(entry.value("splits", split) for entry in entries):
        raise UserError(f"No run under {folder} has a score on '{split}'. Evaluate them on it, or change `split=`.")
    groups = group_entries(entries, by, pool).groups
    drawings: Drawings = {}
    for title, alike in partition(groups, _test_set_title).items():
        name = file_name(title)
        drawings |= _comparisons(name, title, alike, split, metrics)
        drawings |= _reconstructions(name, alike, store, device)
    for group in groups:
        if group.entries[0].value("no_accuracy"):
            log.warning(f"No accuracy is drawn for {group.title}: {group.entries[0].value('no_accuracy')}.")
        drawings |= _spreads(group, split or "test")
    return drawings


def _evaluate_all(folder: Path, store: Store, splits: list[str], device: torch.device) -> None:
    runs = {name: run for name, run in find([folder]).runs.items() if run.finished}
    unfit = [name for name, run in runs.items() if run.config.shape.panel_shape != store.panel_shape]
    if unfit and len(unfit) == len(runs):
        raise UserError(f"No run under {folder} takes panels of the shape {store.panel_shape} that {store.path} has.")
    if unfit:
        log_left_out(f"made for other panels than those of {store.path.name}", unfit)
    for name, run in runs.items():
        if name not in unfit and not is_scored(saved_results(run, store), splits):
            evaluate(run, store, splits=splits, device=str(device))


def _test_set_title(group: Group) -> str:
    return " ".join(str(group.labels[key]) for key in ("dataset", "test_store") if key in group.labels)


def _by_row_title(groups: list[Group]) -> dict[str, Group]:
    """Under the recipe's name, and whatever else tells a row from these others."""
    rows = {}
    for group in groups:
        differing = [
            f"{key}={label}"
            for key, label in group.labels.items()
            if key != "recipe" and any(other.labels.get(key) != label for other in groups)
        ]
        rows[" ".join([str(group.labels["recipe"]), *differing])] = group
    return rows


def _comparisons(name: str, title: str, groups: list[Group], split: str | None, metrics: dict[str, Any]) -> Drawings:
    """Of rows on one test set. `metrics` are each run's, on its own store."""
    scored = {found for group in groups for entry in group.entries for found in entry.results["splits"]}
    splits = sorted(scored & {split} if split else filter(is_test_split, scored))
    if not splits:
        return {}
    rows = _by_row_title(groups)
    drawings: Drawings = {f"{name}-accuracy": Drawing(partial(sweeps.accuracy_of_rows, rows, splits, title))}
    if series := _metric_series(rows, splits[0], metrics):
        draw = partial(sweeps.accuracy_against_metrics, series, list(PAPER_METRICS), f"{title}, {splits[0]}")
        drawings[f"{name}-metrics"] = Drawing(draw)
    return drawings


def _metric_series(rows: dict[str, Group], split: str, metrics: dict[str, Any]) -> dict[str, np.ndarray]:
    """Each run's accuracy and metrics, under its recipe; or under its row, where all have one recipe."""
    has_one_recipe = len({group.labels["recipe"] for group in rows.values()}) == 1
    series = defaultdict(list)
    for row_title, group in rows.items():
        label = row_title if has_one_recipe else str(group.labels["recipe"])
        for entry in group.entries:
            accuracy = entry.value("splits", split, "accuracy")
            if accuracy is not None and metrics.get(entry.name):
                series[label].append([accuracy, *(metrics[entry.name].get(key) for key in PAPER_METRICS.values())])
    return {label: np.array(points, float) for label, points in series.items()}


def _spreads(group: Group, split: str) -> Drawings:
    """Of the runs in one row."""
    name = file_name(group.title)
    drawings: Drawings = {}
    if len(group.entries) > 1 and group.by_factor(split):
        drawings[f"{name}-factors"] = Drawing(partial(sweeps.accuracy_distributions, group, split))
    if group.extremes(split):
        drawings[f"{name}-latents"] = Drawing(partial(sweeps.best_and_worst, group, split))
    return drawings


def _reconstructions(name: str, groups: list[Group], store: Store | None, device: torch.device) -> Drawings:
    """Through the first run of each row. The pictures are from `store`, or else from the runs' own."""
    firsts = {label: group.entries[0] for label, group in _by_row_title(groups).items()}
    runs = {label: entry.run for label, entry in firsts.items() if entry.run and (store or entry.on_own_store)}
    pictures = None
    decoded = {}
    for label, run in runs.items():
        model = run.model(device)
        if not isinstance(model, PanelModel) or not has_trained_decoder(model, run.config.recipe.steps):
            continue
        pictures = pictures or _some_pictures(run, store)
        if pictures is None:
            return {}
        encoded = Encoded(model, pictures, device)
        decoded[label] = encoded.decode(encoded.means)
    if pictures is None:
        return {}
    return {f"{name}-reconstructions": Drawing(partial(sweeps.reconstructions_across, pictures.panels, decoded))}


def _some_pictures(run: Run, store: Store | None) -> Pictures | None:
    try:
        source = run.store(store)
    except UserError:  # The other figures need only the saved results.
        log.warning(f"No reconstructions are drawn, as the store is no longer at {run.config.store_absolute}.")
        return None
    return Pictures(Pictures.of(source, default_splits(source)[0], SHOWN_PICTURES).panels[:SHOWN_PICTURES], {})
