"""The eight choices: every combination of a few values of up to three tracks, so that no value has a majority.

| Kind | A track's other values are | The answer is |
|---|---|---|
| `i-raven` | any | the choice that was drawn with the last row |
| `fair` | those that another rule could end the last row with | picked afterwards, evenly among the eight |

Shapes: N puzzles, which come last; T tracks; R rules; V values.
"""

import numpy as np

from rpmgen.draws import Draws
from rpmgen.raven.rules import CONSTANT, POSITION
from rpmgen.raven.tracks import Track, weighted_choice
from rpmgen.store.layout import CHOICES

KINDS = ("i-raven", "fair")
DOUBLINGS = 3
"""Each doubles the values of one track, and so the number of choices."""
_RANDOM_BITS = 24


def interchangeable(track: Track, rules: np.ndarray) -> np.ndarray:
    """bool (R, N): the rules that draw their noise as these do, so that the noise cannot tell them apart."""
    traits = (track.attribute, track.relation == CONSTANT, track.replaces_objects)
    return np.all([trait[:, None] == trait[rules] for trait in traits], axis=0)


def other_value_weights(kind: str, track: Track, rules: np.ndarray, row: np.ndarray) -> np.ndarray:
    """(V, N): how likely each value is to be offered beside the one that ends the last row (3, N)."""
    if kind == "fair":
        weights = track.ending_weights(interchangeable(track, rules), row[:2])
    else:
        weights = track.value_weights[rules].T
        # Half of the wrong positions keep the number of objects.
        same_count = np.bitwise_count(track.values)[:, None] == np.bitwise_count(row[2])
        weights = np.where(same_count & (track.attribute[rules] == POSITION), weights * (track.slots - 1), weights)
    weights[row[2], np.arange(len(rules))] = 0
    return weights


def draw_combinations(draws: Draws, value_counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From how many values each track could offer (T, N): which of them each choice has (T, 8, N), in 2 x 2 x 2 if
    three tracks can vary, and else in 2 x 4 or 8. Also the mask of the puzzles that have enough values.
    """
    tracks, count = value_counts.shape
    earlier_doublings = np.arange(DOUBLINGS)[:, None, None]
    is_possible = value_counts >= 2 << earlier_doublings
    turns = np.where(is_possible, earlier_doublings, DOUBLINGS) << _RANDOM_BITS
    turns += draws.below(2**_RANDOM_BITS, turns.shape)
    taken = np.argsort(turns.reshape(-1, count), axis=0, kind="stable")[:DOUBLINGS]

    combinations = np.zeros((tracks, CHOICES, count), np.int64)
    for bit, (earlier, track) in enumerate(zip(*np.divmod(taken, tracks), strict=True)):
        has_bit = np.arange(CHOICES) >> bit & 1
        combinations[track, :, np.arange(count)] += has_bit << earlier[:, None]
    return combinations, is_possible.sum(axis=(0, 1)) >= DOUBLINGS


def draw_offered(draws: Draws, first: np.ndarray, weights: np.ndarray, needed: np.ndarray) -> np.ndarray:
    """(8, N): a track's `first` value, then `needed` different ones drawn by their weights (V, N), then filler."""
    offered = np.tile(first, (CHOICES, 1))
    columns = np.arange(len(first))
    for index in range(1, CHOICES):
        is_needed = needed[columns] >= index
        columns = columns[is_needed]
        weights = weights[:, is_needed]
        if not len(columns):
            break
        offered[index, columns] = weighted_choice(draws, weights)
        weights[offered[index, columns], np.arange(len(columns))] = 0
    return offered
