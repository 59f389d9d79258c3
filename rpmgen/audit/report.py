"""How far a store's puzzles can be solved without reasoning, and how balanced and distinct they are."""

import os
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from rpmgen.audit.overlap import Contents, Overlap, overlap, panel_identities
from rpmgen.audit.probe import MIN_PUZZLES, probe_accuracy
from rpmgen.audit.shortcuts import SOLVERS, Clues, accuracy, best_shortcut
from rpmgen.errors import require_positive
from rpmgen.family import Family, GeneratedFamily, SymbolicFamily, family_of
from rpmgen.flaws import TWIN, count_masks, examine, readable
from rpmgen.progress import tracked
from rpmgen.puzzles import Puzzles
from rpmgen.store.hashes import panel_digests
from rpmgen.store.reader import Store, as_store

AUDITED_PUZZLES = 200_000


@dataclass(frozen=True)
class SplitAudit:
    """One split's figures."""

    count: int
    audited: int
    """Solvers, balance and findings use this many puzzles from the split's start; repeats and overlap use all."""
    chance: float
    solvers: dict[str, dict[str, float]]
    """Accuracy by what is seen, then by solver. Empty where the store does not know what its panels show."""
    shortcuts: dict[str, dict[str, float]]
    """The best fixed solver's accuracy in each of the family's own groups, such as layouts."""
    answers: list[float]
    """The share of each answer."""
    rules: dict[str, dict[str, float]]
    """The share of the puzzles in each group."""
    findings: dict[str, int]
    """How many puzzles have each trait that the family counts and, in an imported store, each flaw."""
    repeated_choices: int
    repeated_puzzles: int
    twins: int
    """Puzzles in which a wrong choice has the very pixels of the answer."""


@dataclass(frozen=True)
class Audit:
    """What `audit_store` measured."""

    splits: dict[str, SplitAudit]
    overlaps: list[Overlap]


def audit_store(store: Store | str | os.PathLike[str], *, limit: int = AUDITED_PUZZLES, probe: bool = True) -> Audit:
    """Measure each split's shortcuts, balance and repeats, and the overlap between splits.

    Args:
        limit: How many puzzles of each split go to the solvers.
        probe: Also fit a learned solver, which takes most of the time.
    """
    require_positive("limit", limit)
    store = as_store(store)
    family = family_of(store)
    shards = tracked(store.shards("panels"), "Hashing panels", len(store.record("panels").shards), " shards")
    digests = np.concatenate([panel_digests(shard) for shard in shards])
    identities = panel_identities(family, digests)
    names = list(store.manifest.splits)
    contents = {}
    splits = {}
    for name in tracked(names, "Auditing", len(names), " splits"):
        contents[name] = Contents.of(store, name, identities, digests)
        splits[name] = _audit_split(family, name, store.puzzles(name, 0, limit), probe, contents[name], digests)
    return Audit(splits, [overlap(contents, first, second) for first, second in combinations(names, 2)])


def _audit_split(
    family: Family, split: str, puzzles: Puzzles, probe: bool, contents: Contents, digests: np.ndarray
) -> SplitAudit:
    choice_count = puzzles.choices.shape[1]
    known = puzzles[readable(family, puzzles)]
    solvers = {}
    shortcuts = {}
    if isinstance(family, SymbolicFamily) and len(known):
        clues = Clues.of(family, known)
        solvers = {view: _solver_accuracies(clues, view, probe) for view in SOLVERS}
        for kind, masks in family.own_groups(known).items():
            shortcuts[kind] = {name: best_shortcut(clues, mask) for name, mask in masks.items() if mask.any()}
    groups = family.rule_groups(puzzles)
    return SplitAudit(
        count=family.store.count(split),
        audited=len(puzzles),
        chance=1 / choice_count,
        solvers=solvers,
        shortcuts=shortcuts,
        answers=(np.bincount(puzzles.answer, minlength=choice_count) / len(puzzles)).tolist(),
        rules={kind: {name: float(mask.mean()) for name, mask in masks.items()} for kind, masks in groups.items()},
        findings=_findings(family, split, puzzles, digests),
        repeated_choices=contents.repeated_choices,
        repeated_puzzles=contents.repeated_puzzles,
        twins=contents.twins,
    )


def _solver_accuracies(clues: Clues, view: str, probe: bool) -> dict[str, float]:
    accuracies = {name: accuracy(solver(clues), clues.answer) for name, solver in SOLVERS[view].items()}
    if probe and len(clues.answer) >= MIN_PUZZLES:
        accuracies["learned probe"] = probe_accuracy(clues, view)
    return accuracies


def _findings(family: Family, split: str, puzzles: Puzzles, digests: np.ndarray) -> dict[str, int]:
    if isinstance(family, GeneratedFamily):  # Its faults would be damage, which is for `verify` to find.
        return count_masks(family.findings(split, puzzles))
    flaws = examine(family, split, puzzles, digests)
    counts = count_masks(flaws.faults | flaws.findings)
    del counts[TWIN]  # `twins` has it, for the whole split.
    return counts
