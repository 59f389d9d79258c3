"""The eight choices, drawn before the answer is. Any of them could be it, so they give nothing away."""

from dataclasses import replace

import numpy as np

from rpmgen.draws import Draws
from rpmgen.pgm.rows import RowTable, group_by_rule, row_table
from rpmgen.pgm.triples import ATTRIBUTES, CHOICES

_A, _B, _C = (np.arange(CHOICES) >> bit & 1 for bit in range(3))
_UNUSED = 0 * _A
DESIGNS = np.array(
    [
        [_A + 2 * _B + 4 * _C, _UNUSED, _UNUSED, _UNUSED],
        [_A + 2 * _B, _C, _UNUSED, _UNUSED],
        [_A, _B, _C, _UNUSED],
        [_A, _B, _C, _A ^ _B ^ _C],
    ]
)
"""(triples - 1, role, choice): which of its drawn values the triple in each role gives to each choice.

These are factorial designs: each of a triple's values occurs equally often, and no two choices agree on every triple.
"""
VALUES_NEEDED = DESIGNS.max(axis=2) + 1


def draw_choices(draws: Draws, rules: np.ndarray, fallbacks: np.ndarray, graded: tuple[int, ...]) -> np.ndarray:
    """(N, 8, 7) sets, which are 0 for the attributes without a rule. `Structures` explains `fallbacks`."""
    count = len(rules)
    rule_counts = np.count_nonzero(rules, axis=1)[:, None]
    roles = (np.cumsum(rules > 0, axis=1) + draws.below(rule_counts, (count, 1))) % rule_counts
    shuffled = draws.distinct(CHOICES, CHOICES, count).T
    picks = DESIGNS[rule_counts[:, None] - 1, roles[:, None, :], shuffled[:, :, None]]
    needed = VALUES_NEEDED[rule_counts - 1, roles]

    choices = np.zeros((count, CHOICES, len(ATTRIBUTES)), np.uint16)
    for rule, with_rule in group_by_rule(rules, graded):
        attribute = rule.attribute
        for fallback in np.unique(fallbacks[with_rule, attribute]).tolist():
            puzzles = with_rule[fallbacks[with_rule, attribute] == fallback]
            fallback_table = row_table(replace(rule, relation=fallback))
            values = _different_endings(draws, row_table(rule), fallback_table, needed[puzzles, attribute])
            choices[puzzles, :, attribute] = np.take_along_axis(values, picks[puzzles, :, attribute], axis=1)
    return choices


def rules_for(answers: np.ndarray, rules: np.ndarray, fallbacks: np.ndarray, graded: tuple[int, ...]) -> np.ndarray:
    """The `rules`, with its fallback in place of each one that cannot lead to the (N, 7) sets of the answer."""
    chosen = rules.copy()
    for rule, puzzles in group_by_rule(rules, graded):
        out_of_reach = puzzles[~np.isin(answers[puzzles, rule.attribute], row_table(rule).endings)]
        chosen[out_of_reach, rule.attribute] = fallbacks[out_of_reach, rule.attribute]
    return chosen


def _different_endings(draws: Draws, table: RowTable, fallback: RowTable, needed: np.ndarray) -> np.ndarray:
    """(N, 8) sets, of which each puzzle's first `needed` differ. The fallback supplies those that the table lacks."""
    places = np.arange(CHOICES)
    is_own = places < len(table.endings)
    is_earlier = places < places[:, None]
    is_needed = places < needed[:, None]
    values = np.zeros(is_needed.shape, np.uint16)
    to_draw = is_needed
    while to_draw.any():
        for source, its_places in ((table, to_draw & is_own), (fallback, to_draw & ~is_own)):
            if its_places.any():
                values[its_places] = source.draw_endings(draws, int(its_places.sum()))
        repeats = (values[:, :, None] == values[:, None]) & is_earlier
        to_draw = repeats.any(axis=2) & is_needed
    return values
