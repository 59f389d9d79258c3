"""Which figures a run has. That depends on what its model says it can do, and on how far it has been trained."""

import logging
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure
from torch import Tensor

from daren.data.bank import as_tensor
from daren.evaluation.evaluate import evaluate
from daren.figures import accuracy, latents, reasoning
from daren.figures.files import Animation, Drawing, Drawings
from daren.figures.sample import Encoded, Pictures
from daren.models.model import Model, PanelModel
from daren.run import Run
from rpmgen.errors import UserError
from rpmgen.family import family_of
from rpmgen.puzzles import is_test_split, puzzle_id
from rpmgen.store.reader import Store

log = logging.getLogger(__name__)

DEFAULT_PUZZLES = 3
MAX_PUZZLES = 12
EDGE_PUZZLES = 64
KINDS_OF_GROUP = ("factor", "relation", "layout")


def run_drawings(
    run: Run, store: Store, split: str | None, shown: Sequence[int] | None, device: torch.device
) -> Drawings:
    """`shown` are the numbers of the puzzles to show solved."""
    splits = [split] if split else default_splits(store)
    count = store.count(splits[0])
    shown = range(min(DEFAULT_PUZZLES, count)) if shown is None else shown
    if not 1 <= len(shown) <= MAX_PUZZLES or not all(0 <= number < count for number in shown):
        raise UserError(f"`puzzles=` takes 1 to {MAX_PUZZLES} numbers between 0 and {count - 1}.")
    results = evaluate(run, store, splits=splits, device=str(device))
    model = run.model(device)
    drawings: Drawings = {}
    if results["splits"]:
        drawings["puzzles"] = Drawing(partial(_solved, model, store, splits[0], shown, device))
        first_split: Mapping[str, Any] = results["splits"][splits[0]]
        for kind in KINDS_OF_GROUP:
            if len(first_split.get(f"by_{kind}", ())) > 1:
                drawings[f"accuracy_by_{kind}"] = Drawing(partial(accuracy.accuracy_by, kind, results["splits"]))
        if (features := _pair_features(model, store, splits[0], device)) is not None:
            drawings["edge_norms"] = Drawing(partial(reasoning.edge_norms, features))
    else:
        log.warning(f"No accuracy or solved puzzle is drawn: {results['no_accuracy']}.")
    if entries := [entry for entry in run.log() if entry["step"] <= results["step"]]:
        drawings["learning_curves"] = Drawing(partial(accuracy.learning_curves, entries, model.recipe.stage_starts))
    if isinstance(model, PanelModel) and model.reads == "panels":
        decodes = has_trained_decoder(model, results["step"])
        if decodes or model.has_latents(model.recipe):
            drawings |= _code_drawings(Encoded(model, Pictures.of(store, splits[0]), device), decodes)
    return drawings


def default_splits(store: Store) -> list[str]:
    """The test splits, or else the last one."""
    names = list(store.manifest.splits)
    return list(filter(is_test_split, names)) or names[-1:]


def has_trained_decoder(model: PanelModel, step: int) -> bool:
    stages = zip(model.recipe.stages, model.recipe.stage_starts, strict=True)
    return model.decoder is not None and any(
        stage.reconstructs and stage.steps and start < step for stage, start in stages
    )


def _code_drawings(encoded: Encoded, decodes: bool) -> Drawings:
    drawings: Drawings = {}
    if decodes:
        drawings["reconstructions"] = Drawing(partial(latents.reconstructions, encoded))
    if not encoded.model.has_latents(encoded.model.recipe) or not len(encoded.leading):
        return drawings
    if decodes:
        drawings["traversals"] = Drawing(partial(latents.traversals, encoded))
        drawings["animated_traversals"] = Animation(partial(latents.animated_traversals, encoded))
    if encoded.log_variances is not None:
        drawings["kl_per_latent"] = Drawing(partial(latents.kl_per_latent, encoded))
        drawings["posteriors"] = Drawing(partial(latents.posteriors, encoded))
    if encoded.pictures.factors:
        drawings["latents_by_factor"] = Drawing(partial(latents.latents_by_factor, encoded))
    return drawings


@torch.no_grad()
def _solved(model: Model, store: Store, split: str, numbers: Sequence[int], device: torch.device) -> Figure:
    family = family_of(store)
    solved = []
    for number in numbers:
        puzzle = store.puzzles(split, number, number + 1)
        inputs = _inputs(model, store, puzzle.panels, device)
        rules = "; ".join(family.describe_rules(puzzle)[0]) or "not recorded"
        solved.append(
            reasoning.Solved(
                title=f"{puzzle_id(split, number)}. True rules: {rules}",
                panels=store.take("panels", puzzle.panels[0]),
                scores=model.solve(inputs)[0].cpu().numpy(),
                answer=int(puzzle.answer[0]),
                explanation=model.explain(model.encode_puzzles(inputs)[0]) if isinstance(model, PanelModel) else None,
            )
        )
    return reasoning.solved_puzzles(solved)


@torch.no_grad()
def _pair_features(model: Model, store: Store, split: str, device: torch.device) -> Tensor | None:
    if not isinstance(model, PanelModel):
        return None
    matrices = store.puzzles(split, 0, EDGE_PUZZLES).completed
    return model.pair_features(model.encode_puzzles(_inputs(model, store, matrices, device)))


def _inputs(model: Model, store: Store, rows: np.ndarray, device: torch.device) -> Tensor:
    return as_tensor(store.take(model.reads, rows)).to(device)
