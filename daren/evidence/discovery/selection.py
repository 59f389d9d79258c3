"""Chooses slots among candidates: the independent set that makes the held-out puzzles likeliest.

Shapes: P panels. A labeling is (P,).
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
    entropies = _entropy(one.labels), _entropy(other.labels)
    return sum(entropies) - _entropy(one.labels, other.labels) > MAX_SHARED_ENTROPY * min(entropies)


def renumber(labels: np.ndarray) -> np.ndarray:
    """From 0, with no number unused."""
    return (np.cumsum(np.bincount(labels) > 0) - 1)[labels]


def joint_labels(labelings: Sequence[np.ndarray]) -> np.ndarray:
    """One label (P,) for each combination that occurs."""
    joint = labelings[0].astype(np.int64)
    for labels in labelings[1:]:
        joint = renumber(joint * (int(labels.max()) + 1) + labels)
    return joint


def _is_implied(candidate: Candidate, slots: Sequence[Candidate]) -> bool:
    """Whether the slots together leave little of its entropy, as two bits do of their exclusive or."""
    if not slots:
        return False
    known = joint_labels([slot.labels for slot in slots])
    return _entropy(known, candidate.labels) - _entropy(known) < MAX_SHARED_ENTROPY * _entropy(candidate.labels)


def _entropy(*labelings: np.ndarray) -> float:
    return float(entr(np.bincount(joint_labels(labelings)) / len(labelings[0])).sum())
