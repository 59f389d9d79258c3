"""Repeats within a split and overlap between splits, counted over all their puzzles."""

from dataclasses import dataclass

import numpy as np

from rpmgen.draws import scramble
from rpmgen.family import Family, SymbolicFamily
from rpmgen.flaws import has_twin_of_answer
from rpmgen.store.hashes import HASHED_RUN
from rpmgen.store.reader import Store

TOP_ROW_PANELS = 6
PANELS_AT_ONCE = 2**20


@dataclass(frozen=True)
class Overlap:
    """What two splits have in common."""

    splits: tuple[str, str]
    top_rows: int
    """Different top rows that occur in both, judged as `panels` is."""
    panels: int
    """Different combinations of the attributes that can carry a rule; of pixels where those are unknown."""
    pictures: int
    """Different pictures, judged by their pixels."""


@dataclass(frozen=True)
class Contents:
    """One split's repeats, and the sorted hashes of the different things in it."""

    top_rows: np.ndarray
    panels: np.ndarray
    pictures: np.ndarray
    repeated_choices: int
    repeated_puzzles: int
    twins: int

    @classmethod
    def of(cls, store: Store, split: str, identities: np.ndarray, digests: np.ndarray) -> "Contents":
        """`identities` and `digests` have a hash for each panel: of its attributes, and of its pixels."""
        used = np.zeros(len(identities), bool)
        top_rows = []
        whole_puzzles = []
        repeated_choices = 0
        twins = 0
        for start in range(0, store.count(split), HASHED_RUN):
            puzzles = store.puzzles(split, start, start + HASHED_RUN)
            used[puzzles.panels] = True
            context = identities.take(puzzles.context)
            choices = np.sort(identities.take(puzzles.choices), axis=1)
            top_rows.append(fingerprint(context[:, :TOP_ROW_PANELS]))
            whole_puzzles.append(fingerprint(np.concatenate([context, choices], axis=1)))
            repeated_choices += int((choices[:, 1:] == choices[:, :-1]).any(axis=1).sum())
            twins += int(has_twin_of_answer(puzzles, digests).sum())
        return cls(
            top_rows=_distinct(np.concatenate(top_rows)),
            panels=_distinct(identities[used]),
            pictures=_distinct(digests[used]),
            repeated_choices=repeated_choices,
            repeated_puzzles=store.count(split) - len(_distinct(np.concatenate(whole_puzzles))),
            twins=twins,
        )


def overlap(contents: dict[str, Contents], first: str, second: str) -> Overlap:
    one = contents[first]
    other = contents[second]
    return Overlap(
        splits=(first, second),
        top_rows=_shared(one.top_rows, other.top_rows),
        panels=_shared(one.panels, other.panels),
        pictures=_shared(one.pictures, other.pictures),
    )


def panel_identities(family: Family, digests: np.ndarray) -> np.ndarray:
    """A hash for each panel: of the attributes that can carry a rule where those are known, else of its pixels."""
    identities = digests.copy()
    if isinstance(family, SymbolicFamily):
        for start in range(0, len(digests), PANELS_AT_ONCE):
            rows = np.arange(start, min(start + PANELS_AT_ONCE, len(digests)))
            rows = rows[family.known(rows)]
            if len(rows):
                identities[rows] = fingerprint(family.attributes(rows))
    return identities


def fingerprint(rows: np.ndarray) -> np.ndarray:
    """One hash for each row of integers."""
    odd_weights = scramble(np.arange(rows.shape[1])) | np.uint64(1)
    return scramble(rows.astype(np.uint64) @ odd_weights)


def _distinct(hashes: np.ndarray) -> np.ndarray:
    """`np.unique` is many times slower on millions of different numbers."""
    ordered = np.sort(hashes)
    return ordered[np.r_[True, ordered[1:] != ordered[:-1]]]


def _shared(one: np.ndarray, other: np.ndarray) -> int:
    return len(np.intersect1d(one, other, assume_unique=True))
