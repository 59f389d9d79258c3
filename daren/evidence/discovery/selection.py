"""Chooses slots among candidates: the independent set that makes the held-out puzzles likeliest.

Shapes: P panels.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.special import entr

from daren.evidence.discovery.candidates import Candidate

# Two factors share none of their entropy on a full grid, and little where some pictures are missing.
MAX_SHARED_ENTROPY = 0.25


def total_gain(slots: Sequence[Candidate]) -> float:
    return sum(slot.gain for slot in slots)


def select(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Greedy by gain. Then a slot is split: dropped, wherever the candidates that it kept out gain more together."""
    remaining = sorted(candidates, key=lambda candidate: -candidate.gain)
    overlap = cache(overlaps)

    def greedy(options: Sequence[Candidate]) -> list[Candidate]:
        slots: list[Candidate] = []
        for candidate in options:
            if not any(overlap(slot, candidate) for slot in slots) and not _is_implied(candidate, slots):
                slots.append(candidate)
        return slots

    best = greedy(remaining)
    for slot in best:
        smaller = [each for each in remaining if each.size < slot.size or not overlap(slot, each)]
        split = greedy(smaller)
        if total_gain(split) > total_gain(best):
            best = split
            remaining = smaller
    return best


def overlaps(one: Candidate, other: Candidate) -> bool:
    """Whether their mutual information is a large share of the smaller entropy."""
    entropies = _entropy(one), _entropy(other)
    return sum(entropies) - _entropy(one, other) > MAX_SHARED_ENTROPY * min(entropies)


def renumber(labels: np.ndarray) -> np.ndarray:
    """From 0, with no number unused."""
    return (np.cumsum(np.bincount(labels) > 0) - 1)[labels]


def joint_labels(slots: Sequence[Candidate], panel_count: int) -> np.ndarray:
    """One label (P,) for each combination of the slots' values that occurs."""
    joint = np.zeros(panel_count, np.int64)
    for slot in slots:
        joint = renumber(joint * slot.size + slot.labels)
    return joint


def _is_implied(candidate: Candidate, slots: Sequence[Candidate]) -> bool:
    """Whether the slots together leave little of its entropy, as two bits do of their exclusive or."""
    return _entropy(*slots, candidate) - _entropy(*slots) < MAX_SHARED_ENTROPY * _entropy(candidate)


def _entropy(*slots: Candidate) -> float:
    if not slots:
        return 0.0
    panel_count = len(slots[0].labels)
    return float(entr(np.bincount(joint_labels(slots, panel_count)) / panel_count).sum())
