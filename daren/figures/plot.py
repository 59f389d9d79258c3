"""Draws every figure that applies to a run, to one of its checkpoints, or to a folder of runs."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import matplotlib
import numpy as np
import torch
from matplotlib.figure import Figure
from PIL import Image

from daren.data.bank import as_tensor
from daren.evaluation.evaluate import evaluate
from daren.figures import latents, progress, reasoning, sweeps
from daren.figures.canvas import STYLE
from daren.figures.sample import Encoded, Pictures
from daren.hardware import choose_device
from daren.models.model import Model
from daren.models.wren import WReN
from daren.run import Run
from daren.sweep.plan import file_name
from daren.sweep.results import collect
from rpmgen.errors import UserError, unknown
from rpmgen.family import family_of
from rpmgen.files import replacing
from rpmgen.progress import tracked
from rpmgen.puzzles import Puzzles
from rpmgen.sheets import describe_rules
from rpmgen.store.reader import Store

FORMATS = ("png", "pdf", "svg")
EDGE_PUZZLES, MAX_PUZZLES = 64, 12
FRAME_MILLISECONDS = 90

Drawn = Figure | list[Image.Image] | None
Drawings = dict[str, Callable[[], Drawn]]


def plot(
    run: Run | str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    store: Store | str | os.PathLike[str] | None = None,
    split: str | None = None,
    puzzles: Sequence[int] | None = None,
    file_format: str = "png",
    device: str | None = None,
) -> list[Path]:
    """The files written, by default to `figures` in the run's folder."""
    if file_format not in FORMATS:
        raise unknown("figure format", file_format, FORMATS)
    chosen = choose_device(device)
    if not isinstance(run, Run) and Path(run).is_dir() and not (Path(run) / "config.json").exists():
        folder, drawings = Path(run), _sweep_drawings(Path(run), chosen)
    else:
        run = run if isinstance(run, Run) else Run(run)
        folder, drawings = run.folder, _run_drawings(run, run.store(store), split, puzzles, chosen)
    written = []
    with matplotlib.rc_context(STYLE):
        for name, draw in tracked(drawings.items(), "Drawing", len(drawings), " figures"):
            if (drawn := draw()) is None:
                continue
            path = Path(out or folder / "figures") / f"{name}.{file_format if isinstance(drawn, Figure) else 'gif'}"
            with replacing(path) as temporary:
                if isinstance(drawn, Figure):
                    drawn.savefig(temporary)
                else:
                    drawn[0].save(
                        temporary, save_all=True, append_images=drawn[1:], duration=FRAME_MILLISECONDS, loop=0
                    )
            written.append(path)
    return written


def _run_drawings(
    run: Run, store: Store, split: str | None, shown: Sequence[int] | None, device: torch.device
) -> Drawings:
    tests = [name for name in store.manifest.splits if name.startswith("test")]
    scored = [split] if split else tests or list(store.manifest.splits)[-1:]
    count = store.count(scored[0])
    shown = range(min(3, count)) if shown is None else shown
    if not 1 <= len(shown) <= MAX_PUZZLES or not all(0 <= index < count for index in shown):
        raise UserError(f"--puzzles takes 1 to {MAX_PUZZLES} numbers between 0 and {count - 1}.")
    results = evaluate(run, store, splits=scored, device=str(device))
    model = run.model(device)
    drawings: Drawings = {"puzzles": partial(_solved, model, store, scored[0], shown, device)}
    for kind in ("factor", "relation"):
        if len(results["splits"][scored[0]][f"by_{kind}"]) > 1:
            drawings[f"accuracy_by_{kind}"] = partial(progress.accuracy_by, kind, results["splits"])
    if log := [entry for entry in run.log() if entry["step"] <= results["step"]]:
        drawings["learning_curves"] = partial(progress.learning_curves, log, run.config.recipe.stage_starts)
    if isinstance(wren := getattr(model, "reasoner", None), WReN):
        completed = store.puzzles(scored[0], 0, EDGE_PUZZLES).completed
        drawings["edge_norms"] = lambda: reasoning.edge_norms(
            wren, model.represent(_codes(model, store, completed, device))
        )
    if model.reads == "panels":
        encoded = Encoded(model, Pictures.of(store, scored[0]), device)
        decodes, variational = model.decoder is not None, encoded.log_variances is not None
        applies: dict[Callable[[Encoded], Drawn], bool] = {
            latents.reconstructions: decodes,
            latents.traversals: decodes and variational,
            latents.animated_traversals: decodes and variational,
            latents.kl_per_latent: variational,
            latents.posteriors: variational,
            latents.latents_by_factor: variational and bool(encoded.pictures.factors),
        }
        drawings |= {draw.__name__: partial(draw, encoded) for draw, wanted in applies.items() if wanted}
    return drawings


def _solved(model: Model, store: Store, split: str, indices: Sequence[int], device: torch.device) -> Figure:
    puzzles = Puzzles.join([store.puzzles(split, index, index + 1) for index in indices])
    rules = describe_rules(family_of(store), puzzles)
    titles = [
        f"{split} {index}. True rules: {'; '.join(lines) or 'not recorded'}"
        for index, lines in zip(indices, rules, strict=True)
    ]
    codes = _codes(model, store, puzzles.panels, device)
    return reasoning.solved_puzzles(model, store.take("panels", puzzles.panels), codes, puzzles.answer, titles)


@torch.no_grad()
def _codes(model: Model, store: Store, rows: np.ndarray, device: torch.device) -> torch.Tensor:
    return model.encode_puzzles(as_tensor(store.take(model.reads, rows)).to(device))


def _sweep_drawings(folder: Path, device: torch.device) -> Drawings:
    groups, drawings = collect(folder).groups, Drawings()
    for group in groups:
        name = file_name(f"{group.title} {group.steps}")
        if group.by_factor():
            drawings[f"{name}-factors"] = partial(sweeps.accuracy_distributions, group)
        if group.extremes():
            drawings[f"{name}-latents"] = partial(sweeps.best_and_worst, group)
        siblings = [other for other in groups if other.dataset == group.dataset]
        drawings[f"{file_name(group.dataset)}-reconstructions"] = partial(
            sweeps.reconstructions_across, siblings, device
        )
    return drawings
