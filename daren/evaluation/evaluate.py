"""A model's results on a store: accuracy by kind of puzzle, reconstruction, and on request disentanglement."""

import logging
import os
from collections.abc import Sequence
from typing import Any, NotRequired, cast

import numpy as np
import torch

from daren.evaluation.autoencoding import Autoencoding, autoencoding
from daren.evaluation.leakage import held_out_in_training, training_overlap
from daren.evaluation.loading import Loaded, ModelLike, Solver, loading
from daren.evaluation.predict import predict
from daren.evaluation.representation import disentanglement, scored_factors, why_no_metrics
from daren.models.model import PanelModel
from daren.run import Run
from rpmgen.errors import UserError, require_positive
from rpmgen.family import family_of
from rpmgen.files import as_saved
from rpmgen.grading.answers import answers_destination, write_answers
from rpmgen.grading.results import NO_ANSWER, StoreResults, checked_splits, split_results, store_results
from rpmgen.puzzles import Puzzles, is_test_split, puzzle_id
from rpmgen.store.reader import Store

log = logging.getLogger(__name__)


class Results(StoreResults, Autoencoding):
    """What `daren eval --json` prints."""

    recipe: NotRequired[str]
    seed: NotRequired[int]
    step: NotRequired[int]
    seconds: NotRequired[float]
    hardware: NotRequired[str]
    """These five describe a stored model's training."""
    name: NotRequired[str]
    """In their place, a function's or a loaded model's name. Saved as JSON, its results are a row in `daren table`."""
    no_accuracy: NotRequired[str]
    """Why `splits` is empty."""
    training_overlap: dict[str, float] | None
    """Where it was measured, the share of each split's puzzles whose top two rows the run was trained on."""
    metrics: NotRequired[dict[str, Any]]
    """What `daren score --json` prints, and the factors that were `left_out`."""


def evaluate(
    model: ModelLike | Solver,
    store: Store | str | os.PathLike[str] | None = None,
    *,
    splits: Sequence[str] | None = None,
    metrics: bool = False,
    leave_out: Sequence[str] | None = None,
    answers: str | os.PathLike[str] | None = None,
    device: str | torch.device | None = None,
    batch_size: int | None = None,
) -> Results:
    """Measure a model on a store. A run's results are also saved in its folder, for `daren table`.

    Args:
        model: A run, a checkpoint, a packed model or a loaded one. Or any function or `nn.Module` that takes a uint8
            tensor (puzzles, 8 + choices, height, width, channels) and returns scores (puzzles, choices).
        store: By default, the one that the model was trained on.
        splits: By default, those whose names start with `test`.
        metrics: Also measure disentanglement, on the store's grid.
        leave_out: Measure it without these factors.
        answers: A CSV file to write each puzzle's answer to, as `rpmgen grade` reads it.
        device: By default CUDA, if there is one, for a stored model; a module's own; and the CPU for a function.
        batch_size: Puzzles at once. By default it follows from the memory that they take.
    """
    require_positive("batch_size", batch_size)
    left_out = sorted({leave_out} if isinstance(leave_out, str) else set(leave_out or ()))
    metrics = metrics or bool(left_out)
    answers_file = None if answers is None else answers_destination(answers)
    with loading(model, device) as loaded:
        store = loaded.store(store)
        # What can be refused is refused before the slow work.
        family_of(store)
        puzzles = {name: store.puzzles(name) for name in _split_names(store, splits)}
        if answers_file:
            loaded.require_reasoner()
        if metrics:
            _require_metrics(loaded, store, left_out)

        chosen = {} if loaded.why_no_accuracy else _answer(loaded, store, puzzles, batch_size)
        if answers_file:
            write_answers(answers_file, chosen, loaded.name)
        by_split = {name: split_results(store, name, puzzles[name], chosen[name]) for name in chosen}
        run = loaded.run
        results = {
            **_describe(loaded),
            **store_results(store, by_split, held_out_in_training(run, store) if run else None),
            "training_overlap": _overlap(run, store, puzzles) if run and chosen else None,
            **autoencoding(loaded.model, store, Puzzles.join(list(puzzles.values())), loaded.device),
        }
        if metrics:
            scores = disentanglement(cast(PanelModel, loaded.model), store, loaded.device, leave_out=left_out)
            results["metrics"] = scores.to_json() | {"left_out": left_out}
    plain = as_saved(results)
    if run and not run.pinned:
        _save(run, plain)
    return plain


def _split_names(store: Store, splits: Sequence[str] | None) -> list[str]:
    names = checked_splits(store, splits or [name for name in store.manifest.splits if is_test_split(name)])
    if not names:
        raise UserError(f"{store.path} has no test split. Name another store, or a split with `splits=`.")
    return names


def _require_metrics(loaded: Loaded, store: Store, left_out: list[str]) -> None:
    if reason := why_no_metrics(loaded.model, store):
        raise UserError(reason)
    scored_factors(store, left_out)


def _answer(loaded: Loaded, store: Store, puzzles: dict[str, Puzzles], batch_size: int | None) -> dict[str, np.ndarray]:
    """The splits are solved together, since they share panels."""
    everything = Puzzles.join(list(puzzles.values()))
    ends = np.cumsum([len(split) for split in puzzles.values()])
    parts = np.split(predict(loaded.model, store, everything, loaded.device, batch_size), ends[:-1])
    chosen = dict(zip(puzzles, parts, strict=True))
    for name, positions in chosen.items():
        unanswered = np.flatnonzero(positions == NO_ANSWER)
        if len(unanswered):
            raise UserError(
                f"The model's scores are NaN in {len(unanswered):,} '{name}' puzzles, first in "
                f"{puzzle_id(name, unanswered[0])}. Did its training diverge?"
            )
    return chosen


def _describe(loaded: Loaded) -> dict[str, Any]:
    if not (loaded.run and loaded.checkpoint):
        return {"name": loaded.name}
    description = {
        "recipe": loaded.name,
        "seed": loaded.run.config.seed,
        "step": loaded.checkpoint.step,
        "seconds": loaded.checkpoint.seconds,
        "hardware": loaded.run.config.hardware,
    }
    if reason := loaded.why_no_accuracy:
        description["no_accuracy"] = reason
    return description


def _overlap(run: Run, store: Store, puzzles: dict[str, Puzzles]) -> dict[str, float] | None:
    overlap = training_overlap(run, store, puzzles)
    for name, share in (overlap or {}).items():
        if share and is_test_split(name):
            log.warning(
                f"'{name}' overlaps with training: {share:.1%} of its puzzles have the top two rows of a training "
                "puzzle, so its accuracy may be too high. Build both stores from one catalog."
            )
    return overlap


def _save(run: Run, results: dict[str, Any]) -> None:
    """Adds to what was measured earlier on the same store and checkpoint."""
    try:
        earlier = run.results(results["store_hash"]) or {}
    except UserError:  # Damaged results are replaced.
        earlier = {}
    merged = dict(results)
    if earlier.get("step") == results["step"]:
        merged = earlier | results
        for by_split in ("splits", "training_overlap"):
            if earlier.get(by_split) and results[by_split]:
                merged[by_split] = earlier[by_split] | results[by_split]
    try:
        run.save_results(merged)
    except OSError as error:
        log.warning(f"The results were not saved in {run.folder}: {error.strerror}.")
