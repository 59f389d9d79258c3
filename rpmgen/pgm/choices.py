"""The eight choices, drawn before the answer is. Any of them could be it, so they give nothing away."""

import numpy as np

from rpmgen.draws import Draws
from rpmgen.pgm.lines import domain, tables_of
from rpmgen.pgm.triples import ATTRIBUTES, CHOICES, MAX_TRIPLES

# For each number of triples: which of its drawn values each triple gives each choice. Every value occurs equally often.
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


def draw_choices(draws: Draws, rules: np.ndarray, stand_ins: np.ndarray, graded: tuple[int, ...]) -> np.ndarray:
    """(N, 8, 7) sets, 0 for the attributes without a rule. No two choices agree on all the others."""
    count = len(rules)
    rule_counts = np.count_nonzero(rules, axis=1)
    roles = (np.cumsum(rules > 0, axis=1) + draws.below(rule_counts, count)[:, None]) % rule_counts[:, None]
    order = draws.distinct(CHOICES, CHOICES, count).T
    picks = DESIGNS[rule_counts[:, None, None] - 1, roles[:, None, :], order[:, :, None]]

    choices = np.zeros((count, CHOICES, len(ATTRIBUTES)), np.uint16)
    for rows, attribute, table in tables_of(stand_ins, graded):
        # Only a lone triple needs eight values, and then its table has them.
        needed = CHOICES if len(table.endings) >= CHOICES else MAX_TRIPLES
        values = table.endings[draws.distinct(len(table.endings), needed, len(rows)).T]
        narrow = rules[rows, attribute] != stand_ins[rows, attribute]
        if narrow.any():
            values[narrow] = _singles_then_sets(draws, domain(attribute, graded), table.endings, int(narrow.sum()))
        choices[rows, :, attribute] = np.take_along_axis(values, picks[rows, :, attribute], axis=1)
    return choices


def _singles_then_sets(draws: Draws, values: tuple[int, ...], endings: np.ndarray, count: int) -> np.ndarray:
    sets = endings[np.bitwise_count(endings) > 1]
    fillers = sets[draws.distinct(len(sets), CHOICES - len(values), count).T]
    return np.column_stack([np.tile(1 << np.array(values), (count, 1)), fillers])
