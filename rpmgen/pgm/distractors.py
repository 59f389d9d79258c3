"""The attributes that carry no rule: random in each panel, or fixed within a puzzle."""

from functools import cache

import numpy as np

from rpmgen.draws import Draws
from rpmgen.pgm.lines import MAX_VALUES, PAINTS, Groups, domain, fewest_objects, subsets
from rpmgen.pgm.scenes import SLOTS
from rpmgen.pgm.triples import LINE_TYPE, NUMBER, POSITION


def draw_presence(draws: Draws, rules: np.ndarray, vary: bool) -> np.ndarray:
    """Whether a puzzle shows shapes, and lines: (N, 2). Those without a rule distract in half of the puzzles."""
    ruled = np.column_stack([rules[:, : POSITION + 1].any(axis=1), rules[:, POSITION + 1 :].any(axis=1)])
    return ruled | (vary & (draws.below(2, ruled.shape) == 1))


def fill_unruled(
    draws: Draws, sets: np.ndarray, rules: np.ndarray, presence: np.ndarray, graded: tuple[int, ...], vary: bool
) -> None:
    """Complete (N, panels, 7) `sets`, which hold the values of the rules."""
    panels = sets.shape[1] if vary else 1
    for (places, paints), present in zip(PAINTS.items(), presence.T, strict=True):
        rows = np.flatnonzero(present & (rules[:, places] == 0))
        fewest = fewest_objects(rules[rows], places)[:, None]
        spread = 3 if places == LINE_TYPE else SLOTS + 1 - fewest
        counts = fewest + draws.below(spread, (len(rows), panels))
        sets[rows, :, places] = _draw_sets(draws, domain(places, graded), counts)
        if places == POSITION:
            rows = np.flatnonzero(rules[:, NUMBER])
            sets[rows, :, places] = _place(draws, np.bitwise_count(sets[rows, :, NUMBER] - 1), vary)
            sets[..., NUMBER] = np.uint16(1) << np.bitwise_count(sets[..., places])
        for paint in paints:
            rows = np.flatnonzero(present & (rules[:, paint] == 0))
            most = np.minimum(np.bitwise_count(sets[rows, :, places]), MAX_VALUES) if vary else 1
            sets[rows, :, paint] = _draw_sets(draws, domain(paint, graded), 1 + draws.below(most, (len(rows), panels)))


def _place(draws: Draws, numbers: np.ndarray, vary: bool) -> np.ndarray:
    """Positions for (N, panels) numbers of shapes. Without distractors a puzzle fills its slots in one order."""
    if vary:
        return _draw_sets(draws, tuple(range(SLOTS)), numbers)
    filled = np.cumsum(1 << draws.distinct(SLOTS, SLOTS, len(numbers)).T, axis=1)
    return np.take_along_axis(filled, numbers - 1, axis=1)


def _draw_sets(draws: Draws, values: tuple[int, ...], counts: np.ndarray) -> np.ndarray:
    return subsets(values)[_by_count(values).draw(draws, counts)]


@cache
def _by_count(values: tuple[int, ...]) -> Groups:
    return Groups(np.bitwise_count(subsets(values)))
