"""Corrects a slot's labels by belief propagation, with each message rounded to its likeliest value.

Shapes: P panels, N matrices, V values. `matrices` (3, 3, N) holds panel numbers.
"""

from itertools import product

import numpy as np

from daren.evidence.discovery.candidates import Candidate


def propagate(slot: Candidate, matrices: np.ndarray) -> np.ndarray:
    """New labels (P,). Wherever a matrix's other eight cells fit a rule, they vote for the value that completes it."""
    panel_count = len(slot.labels)
    votes = np.zeros((slot.size, panel_count))
    # A panel keeps its label unless the votes say otherwise.
    votes[slot.labels, np.arange(panel_count)] = 1
    values = slot.labels.take(matrices)
    for rule, line in product(slot.rules, range(3)):
        hypothesis = rule.hypothesis
        fits = hypothesis.relation.fits
        voters = np.flatnonzero(fits(np.delete(hypothesis.as_rows(values), line, axis=0)))
        lines = hypothesis.as_rows(values).take(voters, axis=2)
        for place in range(3):
            panels = hypothesis.as_rows(matrices)[line, place].take(voters)
            trial = lines.copy()
            for value in range(slot.size):
                trial[line, place] = value
                votes[value] += rule.log_odds * np.bincount(panels[fits(trial) > 0], minlength=panel_count)
    return votes.argmax(axis=0)
