"""Draws every figure that applies to a run, to one of its checkpoints, or to a folder of runs."""

import os
from collections.abc import Sequence
from pathlib import Path

from daren.figures.files import destination, require_format
from daren.figures.many_runs import sweep_drawings
from daren.figures.one_run import run_drawings
from daren.hardware import choose_device
from daren.run import Run, as_run
from rpmgen.destination import check_folder
from rpmgen.errors import UserError
from rpmgen.progress import tracked
from rpmgen.store.reader import Store, as_store


def plot(
    run: Run | str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    store: Store | str | os.PathLike[str] | None = None,
    split: str | None = None,
    puzzles: Sequence[int] | None = None,
    by: Sequence[str] = (),
    pool: Sequence[str] = (),
    file_format: str = "png",
    device: str | None = None,
) -> list[Path]:
    """Draw all the figures that apply, and return their files. No file but an earlier figure is replaced.

    Args:
        run: A run, one of its checkpoints, a packed model, or a folder of runs such as a sweep's.
        out: The folder for the files. By default `figures`, in the run's or the sweep's folder; for a
            packed model, `NAME-figures` beside it.
        store: The store to score and draw from, in place of each run's own.
        split: The split to score. By default the test splits.
        puzzles: For one run: the numbers of the puzzles to show solved. By default the first three.
        by, pool: For a folder of runs: which runs are drawn together, as in `make_table`.
        file_format: `png`, `pdf` or `svg`.
        device: `cpu`, `cuda` or `cuda:N`. By default a GPU, if there is one.
    """
    require_format(file_format)
    if out is not None:
        check_folder(out)
    chosen = choose_device(device)
    other_store = None if store is None else as_store(store)
    if not isinstance(run, Run) and Path(run).is_dir() and not Run.exists(Path(run)):
        if puzzles is not None:
            raise UserError(f"`puzzles=` is for one run, and {run} is a folder of runs. Name one of them.")
        own_folder = Path(run) / "figures"
        drawings = sweep_drawings(Path(run), other_store, split, by, pool, chosen)
    else:
        if by or pool:
            raise UserError("`by=` and `pool=` are for a folder of runs, and this is one run.")
        run = as_run(run)
        own_folder = run.folder / (f"{run.path.stem}-figures" if run.is_packed else "figures")
        drawings = run_drawings(run, run.store(other_store), split, puzzles, chosen)
    folder = own_folder if out is None else Path(out)
    files = [folder / f"{name}.{drawing.suffix(file_format)}" for name, drawing in drawings.items()]
    destinations = [destination(file, in_own_folder=out is None) for file in files]
    for drawing, place in tracked(zip(drawings.values(), destinations, strict=True), "Drawing", len(files), " figures"):
        with place.writing() as temporary:
            drawing.save(temporary)
    return files
