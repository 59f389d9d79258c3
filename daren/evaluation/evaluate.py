"""A run's results: accuracy on each test split, by kind of rule, and optionally its disentanglement."""

import json
import logging
import os
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
import torch

from daren.evaluation.predict import encode_stored, predict
from daren.hardware import choose_device
from daren.models.model import Model
from daren.objectives.elbo import prior_divergence
from daren.run import Run, as_run
from rpmgen.errors import UserError
from rpmgen.grading.results import split_results, store_results
from rpmgen.puzzles import Puzzles
from rpmgen.store.reader import Store

log = logging.getLogger(__name__)

KL_PANELS = 2048


def evaluate(
    run: Run | str | os.PathLike[str],
    store: Store | str | os.PathLike[str] | None = None,
    *,
    splits: Sequence[str] | None = None,
    metrics: bool = False,
    device: str | None = None,
) -> dict[str, Any]:
    """What `daren eval --json` prints, by default for every split whose name starts with `test`.

    Results for a run's own store and latest checkpoint are also kept in its `results.json`, for `daren table`.
    """
    run, chosen = as_run(run), choose_device(device)
    store, checkpoint = run.store(store), run.checkpoint()
    model, manifest = run.model(chosen, checkpoint), store.manifest
    names = list(dict.fromkeys(splits or (name for name in manifest.splits if name.startswith("test"))))
    if not names:
        raise UserError(f"{store.path} has no test split. Name another store, or pass --splits val.")
    if model.reads == "factors" and manifest.factors != run.config.shape.factors:
        raise UserError(f"This model reads true factors, and those of {store.path} are not the ones that it knows.")
    if metrics:
        # Importing scikit-learn takes a second.
        from daren.evaluation.representation import check_scorable, disentanglement

        check_scorable(model, store, chosen)
    puzzles = {name: store.puzzles(name) for name in names}
    everything = Puzzles.join(list(puzzles.values()))
    answers = predict(model, store, everything, chosen)
    outcomes = np.split(answers, np.cumsum([len(split) for split in puzzles.values()]))
    by_split = {n: split_results(store, n, puzzles[n], r) for n, r in zip(names, outcomes, strict=False)}
    results = {
        "recipe": run.config.recipe.name,
        "seed": run.config.seed,
        "step": checkpoint.step,
        "seconds": checkpoint.seconds,
        "hardware": run.config.hardware,
        **store_results(store, by_split, held_out=manifest.content_hash == run.config.store_hash),
        "kl_per_latent": _kl_per_latent(model, store, everything, chosen),
    }
    if metrics:
        results["metrics"] = disentanglement(model, store, chosen).to_json()
    results = json.loads(msgspec.json.encode(results))
    if not run.pinned and manifest.content_hash == run.config.store_hash:
        _keep(run, results)
    return results


def _kl_per_latent(model: Model, store: Store, puzzles: Puzzles, device: torch.device) -> list[float] | None:
    if model.reads != "panels":
        return None
    rows, counts = np.unique(puzzles.context[: KL_PANELS // 8].astype(np.int64), return_counts=True)
    codes = encode_stored(model, store, "panels", rows, device, title=None)
    log_variance = model.log_variance(codes)
    if log_variance is None:
        return None
    return np.average(prior_divergence(model.represent(codes), log_variance).cpu().numpy(), 0, counts).tolist()


def _keep(run: Run, results: dict[str, Any]) -> None:
    """Adds to what was measured earlier on the same checkpoint."""
    try:
        earlier = run.results() or {}
    except UserError:
        earlier = {}
    if earlier.get("step") == results["step"]:
        results = earlier | results | {"splits": earlier["splits"] | results["splits"]}
    try:
        run.save_results(results)
    except OSError as error:
        log.warning(f"The results were not saved in {run.folder}: {error.strerror}.")
