"""The results of a set of answers: accuracy on each split, overall and for each kind of puzzle."""

from collections.abc import Sequence
from typing import Any, NotRequired, TypedDict, cast

import numpy as np

from rpmgen.audit.shortcuts import shortcut_score
from rpmgen.family import family_of
from rpmgen.files import as_saved
from rpmgen.grading.accuracy import Accuracy, accuracy_of
from rpmgen.puzzles import Puzzles
from rpmgen.store.reader import Store

NO_ANSWER = -1
NEUTRAL = "neutral"
# What `regime` reads where the store holds something out, but the solver may have been trained on it.
NOT_HELD_OUT = "not held out in training"
TRAINING_UNKNOWN = "training unknown"


class SplitResults(Accuracy):
    """One split's accuracy. Each `by_` entry has one for each group of puzzles; a family may name further kinds."""

    chance: float
    shortcut: float | None
    """The best accuracy of the fixed solvers that never find the rule, where the store knows what its panels show."""
    content_hash: str
    by_rule_count: dict[str, Accuracy]
    by_factor: dict[str, Accuracy]
    by_relation: dict[str, Accuracy]
    by_rule: dict[str, Accuracy]
    by_layout: NotRequired[dict[str, Accuracy]]
    missing: int
    """How many puzzles had no answer. They count as wrong."""


class StoreResults(TypedDict):
    """What all results hold, whoever the solver."""

    store: str
    """The name of its file or folder."""
    store_hash: str
    dataset: str
    data: dict[str, Any]
    """The store's `family`, `dataset`, `spec`, `held_out` and `factors`."""
    regime: str
    """The store's regime, if the solver's training is known to have kept to it. Otherwise it says why not."""
    held_out: bool
    """Whether the test puzzles are of a kind that the solver is known never to have been trained on."""
    splits: dict[str, SplitResults]


def regime_of(store: Store) -> str:
    return store.manifest.spec.get("regime", NEUTRAL)


def store_results(store: Store, splits: dict[str, SplitResults], held_out: bool | None = None) -> StoreResults:
    """`held_out` is whether the solver's training held out what the store does, or None if nobody knows."""
    manifest = store.manifest
    regime = regime_of(store)
    if regime != NEUTRAL and not held_out:
        regime = TRAINING_UNKNOWN if held_out is None else NOT_HELD_OUT
    data = {
        "family": manifest.family,
        "dataset": manifest.source.name,
        "spec": manifest.spec,
        "held_out": manifest.held_out,
        "factors": manifest.factors,
    }
    return {
        "store": store.path.name,
        "store_hash": manifest.content_hash,
        "dataset": manifest.source.name,
        "data": as_saved(data),
        "regime": regime,
        "held_out": regime != NEUTRAL and bool(held_out),
        "splits": splits,
    }


def split_results(store: Store, split: str, puzzles: Puzzles, chosen: np.ndarray) -> SplitResults:
    """`chosen` (N,) is the position of the choice made in each puzzle, or NO_ANSWER."""
    right = chosen == puzzles.answer
    choice_count = puzzles.choices.shape[1]
    family = family_of(store)
    groups = family.rule_groups(puzzles)
    groups["rule"] = {" ".join(rule): members for rule, members in family.rules(puzzles).items()}
    results: dict[str, Any] = {
        **accuracy_of(right, choice_count),
        "missing": int((chosen == NO_ANSWER).sum()),
        "chance": 1 / choice_count,
        "shortcut": shortcut_score(store, split),
        "content_hash": store.manifest.splits[split].content_hash,
    }
    for kind, masks in groups.items():
        results[f"by_{kind}"] = {
            name: accuracy_of(right[members], choice_count) for name, members in masks.items() if members.any()
        }
    return cast(SplitResults, results)


def checked_splits(store: Store, splits: Sequence[str] | str) -> list[str]:
    """The names, each once. Raises for one that the store lacks."""
    names = list(dict.fromkeys([splits] if isinstance(splits, str) else splits))
    for name in names:
        store.count(name)
    return names
