"""How far a store's puzzles can be solved without reasoning, and how balanced and distinct they are."""

import os
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from rpmgen.audit.probe import MIN_PUZZLES, probe_accuracy
from rpmgen.audit.shortcuts import SOLVERS, Glimpse, accuracy
from rpmgen.draws import scramble
from rpmgen.errors import UserError
from rpmgen.family import Family, family_of
from rpmgen.progress import tracked
from rpmgen.store.hashes import HASHED_RUN, panel_digests
from rpmgen.store.reader import Store, as_store

AUDITED_PUZZLES = 200_000


@dataclass(frozen=True)
class SplitAudit:
    count: int
    audited: int
    """Solvers and balance use this many puzzles from the split's start; repeats and overlap use all."""
    chance: float
    solvers: dict[str, dict[str, float]]
    """Accuracy by what is seen, then by solver. Empty for an imported store."""
    answers: list[float]
    rules: dict[str, dict[str, float]]
    repeated_choices: int
    repeated_puzzles: int


@dataclass(frozen=True)
class Overlap:
    splits: tuple[str, str]
    top_rows: int
    """Different top rows that occur in both."""
    panels: int


@dataclass(frozen=True)
class Audit:
    splits: dict[str, SplitAudit]
    overlaps: list[Overlap]


@dataclass(frozen=True)
class _Census:
    top_rows: np.ndarray
    panels: np.ndarray
    repeated_choices: int
    repeated_puzzles: int


def audit_store(store: Store | str | os.PathLike[str], *, limit: int = AUDITED_PUZZLES, probe: bool = True) -> Audit:
    if limit < 1:
        raise UserError(f"--limit must be at least 1, not {limit}.")
    store = as_store(store)
    family, names = family_of(store), list(store.manifest.splits)
    identities = _panel_identities(family)
    censuses, splits = {}, {}
    for name in tracked(names, "Auditing", len(names), " splits"):
        censuses[name] = _census(store, name, identities)
        splits[name] = _audit_split(family, name, limit, probe, censuses[name])
    overlaps = [
        Overlap(
            (a, b),
            len(np.intersect1d(censuses[a].top_rows, censuses[b].top_rows, assume_unique=True)),
            len(np.intersect1d(censuses[a].panels, censuses[b].panels, assume_unique=True)),
        )
        for a, b in combinations(names, 2)
    ]
    return Audit(splits, overlaps)


def _audit_split(family: Family, split: str, limit: int, probe: bool, census: _Census) -> SplitAudit:
    puzzles = family.store.puzzles(split, 0, limit)
    choice_count = puzzles.choices.shape[1]
    solvers = {}
    if family.symbolic:
        glimpse = Glimpse.of(family, puzzles)
        for view, fixed in SOLVERS.items():
            solvers[view] = {name: accuracy(solver(glimpse), glimpse.answer) for name, solver in fixed.items()}
            if probe and len(puzzles) >= MIN_PUZZLES:
                solvers[view]["learned probe"] = probe_accuracy(glimpse, view)
    groups = family.rule_groups(puzzles)
    return SplitAudit(
        family.store.count(split),
        len(puzzles),
        1 / choice_count,
        solvers,
        (np.bincount(puzzles.answer, minlength=choice_count) / len(puzzles)).tolist(),
        {kind: {name: float(mask.mean()) for name, mask in masks.items()} for kind, masks in groups.items()},
        census.repeated_choices,
        census.repeated_puzzles,
    )


def _panel_identities(family: Family) -> np.ndarray:
    """A hash for each panel: of the attributes that can carry a rule where those are known, else of its pixels."""
    record = family.store.record("panels")
    if not family.symbolic:
        shards = tracked(family.store.shards("panels"), "Hashing panels", len(record.shards), " shards")
        return np.concatenate([panel_digests(shard) for shard in shards])
    runs = np.array_split(np.arange(record.shape[0]), -(-record.shape[0] // 2**20))
    return np.concatenate([_fingerprint(family.attributes(rows)) for rows in runs])


def _census(store: Store, split: str, identities: np.ndarray) -> _Census:
    used = np.zeros(len(identities), bool)
    top_rows, wholes, repeated_choices = [], [], 0
    for start in range(0, store.count(split), HASHED_RUN):
        puzzles = store.puzzles(split, start, start + HASHED_RUN)
        used[puzzles.panels] = True
        context, choices = identities.take(puzzles.context), np.sort(identities.take(puzzles.choices), axis=1)
        top_rows.append(_fingerprint(context[:, :6]))
        wholes.append(_fingerprint(np.concatenate([context, choices], axis=1)))
        repeated_choices += int((choices[:, 1:] == choices[:, :-1]).any(axis=1).sum())
    repeated_puzzles = store.count(split) - len(_distinct(np.concatenate(wholes)))
    return _Census(_distinct(np.concatenate(top_rows)), _distinct(identities[used]), repeated_choices, repeated_puzzles)


def _fingerprint(rows: np.ndarray) -> np.ndarray:
    return scramble(rows.astype(np.uint64) @ (scramble(np.arange(rows.shape[1])) | np.uint64(1)))


def _distinct(hashes: np.ndarray) -> np.ndarray:
    """`np.unique` is many times slower on millions of different numbers."""
    ordered = np.sort(hashes)
    return ordered[np.r_[True, ordered[1:] != ordered[:-1]]]
