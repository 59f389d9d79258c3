"""What is wrong with some puzzles, as `verify` and `audit` both find it."""

from dataclasses import dataclass

import numpy as np

from rpmgen.family import Family, Masks, SymbolicFamily
from rpmgen.puzzles import Puzzles

TWIN = "a wrong choice has the very pixels of its answer"
UNREAD = "it has a panel that could not be read"


@dataclass(frozen=True)
class Flaws:
    """Every mask covers all the puzzles that were examined."""

    solved: np.ndarray
    """Those that went to the family's solver."""
    faults: Masks
    findings: Masks

    @property
    def valid(self) -> np.ndarray:
        return self.solved & ~np.any(list(self.faults.values()), axis=0)


def examine(family: Family, split: str, puzzles: Puzzles, digests: np.ndarray) -> Flaws:
    """`digests` has a hash of the pixels of each of the store's panels."""
    faults = {TWIN: has_twin_of_answer(puzzles, digests)}
    findings = {}
    solved = readable(family, puzzles)
    if isinstance(family, SymbolicFamily):
        if not solved.all():
            findings[UNREAD] = ~solved
        if solved.any():
            known = puzzles if solved.all() else puzzles[solved]
            faults = _widened(family.faults(split, known), solved) | faults
            findings |= _widened(family.findings(split, known), solved)
    return Flaws(solved, faults, findings)


def readable(family: Family, puzzles: Puzzles) -> np.ndarray:
    """The mask of the puzzles for which the store knows what every panel shows."""
    if not isinstance(family, SymbolicFamily):
        return np.zeros(len(puzzles), bool)
    return np.asarray(family.known(puzzles.panels).all(axis=1))


def has_twin_of_answer(puzzles: Puzzles, digests: np.ndarray) -> np.ndarray:
    choices = digests.take(puzzles.choices)
    answers = choices[np.arange(len(puzzles)), puzzles.answer]
    return np.count_nonzero(choices == answers[:, None], axis=1) > 1


def count_masks(masks: Masks) -> dict[str, int]:
    return {name: int(np.count_nonzero(mask)) for name, mask in masks.items()}


def _widened(masks: Masks, subset: np.ndarray) -> Masks:
    """Masks over the puzzles in `subset`, as masks over all the puzzles."""
    widened = {}
    for name, mask in masks.items():
        widened[name] = np.zeros(len(subset), bool)
        widened[name][subset] = mask
    return widened
