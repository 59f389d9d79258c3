"""Finds the runs and the graded answers under a folder. Other people's files there are passed over."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from daren.reports.entries import Entry
from daren.run import Run
from daren.sweep.index import WARM_STARTS, SweepIndex
from rpmgen.errors import UserError
from rpmgen.grading.grade import read_grade

log = logging.getLogger(__name__)

UNFINISHED = "not finished"
UNSCORED = "not evaluated on a test split at the last step"
DROPPED = "no longer in the sweep"
MAX_NAMES_LOGGED = 20


@dataclass
class Found:
    """By name: the path from the folder that was searched."""

    runs: dict[str, Run] = field(default_factory=dict)
    """Finished, though perhaps not evaluated. A sweep's own come first, in its order."""
    grades: list[Entry] = field(default_factory=list)
    left_out: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """Names, under the reason."""

    def entries(self) -> list[Entry]:
        """One for each store that a run was evaluated on, and one for each grade. What is left out is logged."""
        entries = [entry for name, run in self.runs.items() for entry in self._evaluated(name, run)]
        for reason, names in self.left_out.items():
            log_left_out(reason, names)
        return entries + self.grades

    def _evaluated(self, name: str, run: Run) -> list[Entry]:
        try:
            final = [results for results in run.all_results() if results["step"] == run.config.recipe.steps]
        except UserError as error:
            self.left_out[f"unreadable ({error})"].append(name)
            return []
        entries = [Entry.of_run(name, run, results) for results in final]
        entries = [entry for entry in entries if entry.main_split or entry.value("no_accuracy")]
        if not entries:
            self.left_out[UNSCORED if run.finished else UNFINISHED].append(name)
        return sorted(entries, key=lambda entry: not entry.on_own_store)


def collect(paths: Sequence[Path]) -> list[Entry]:
    """Every result under `paths`, which are folders or grades' files. There must be one at least."""
    entries = find(paths).entries()
    if not entries:
        places = ", ".join(map(str, paths))
        raise UserError(f"No run under {places} is finished and evaluated. Use `daren sweep`, or `daren eval` on each.")
    return entries


def find(paths: Sequence[Path]) -> Found:
    found = Found()
    for path in paths:
        if path.is_dir():
            _search(path, found, prefix=path if len(paths) > 1 else Path())
        elif path.exists():
            found.grades.append(Entry.of_grade(path.name, read_grade(path)))
        else:
            raise UserError(f"There is nothing at {path}. Name a folder of runs, or a file from `rpmgen grade --json`.")
    return found


def log_left_out(reason: str, names: Sequence[str]) -> None:
    more = f" and {len(names) - MAX_NAMES_LOGGED} more" if len(names) > MAX_NAMES_LOGGED else ""
    log.warning(f"Left out, as {reason}: {', '.join(names[:MAX_NAMES_LOGGED])}{more}")


def _search(root: Path, found: Found, prefix: Path) -> None:
    root = root.resolve()

    def name_of(path: Path) -> str:
        return root.name if path == root else (prefix / path.relative_to(root)).as_posix()

    listing = dict(_walk(root))
    planned, dropped = _sweep_plans([*root.parents, *listing])
    planned = [folder for folder in planned if folder.is_relative_to(root)]
    started = [folder for folder in listing if Run.exists(folder)]
    for folder in dict.fromkeys(planned + started):
        name = name_of(folder)
        if folder in dropped and folder != root:
            found.left_out[DROPPED].append(name)
        elif not Run.exists(folder):
            found.left_out[UNFINISHED].append(name)
        else:
            try:
                found.runs[name] = Run(folder)
            except UserError as error:
                found.left_out[f"unreadable ({error})"].append(name)
    for file in (folder / name for folder, files in listing.items() for name in files if name.endswith(".json")):
        with suppress(UserError, OSError):
            grade = read_grade(file)
            if "step" not in grade:  # Those are a run's results, which count through the run.
                found.grades.append(Entry.of_grade(name_of(file), grade))


def _sweep_plans(folders: list[Path]) -> tuple[list[Path], set[Path]]:
    """The runs that the sweeps in these folders plan, and those that they planned once."""
    planned: list[Path] = []
    dropped: set[Path] = set()
    for folder in folders:
        if index := SweepIndex.find(folder):
            planned += [folder / name for name in index.planned]
            dropped |= {folder / name for name in index.dropped}
    return planned, dropped


def _walk(root: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder once, links followed, with its files' names. Hidden folders and stores' shards are skipped."""
    seen = set()
    for folder, subfolders, files in os.walk(root, followlinks=True):
        real_path = os.path.realpath(folder)
        if real_path in seen:
            subfolders.clear()
            continue
        seen.add(real_path)
        skipped = {WARM_STARTS, "c"} if "zarr.json" in files else {WARM_STARTS}
        subfolders[:] = sorted(name for name in subfolders if name not in skipped and not name.startswith("."))
        yield Path(folder), sorted(files)
