"""The solver, on puzzles written out by value."""

import numpy as np
import pytest

from rpmgen.pgm.scenes import attribute_sets
from rpmgen.pgm.solver import solve
from rpmgen.pgm.triples import AND, LINE_COLOUR, LINE_TYPE, OR, PROGRESSION, SIZE, UNION, XOR
from rpmgen.puzzles import TRANSPOSED_CONTEXT
from tests.pgm.scenes import scene

CHOICES = "0 1 2 5 7 01 12 012"


def puzzle(context, attribute=SIZE):
    """Each word is a panel, and each digit a value that it shows."""
    sets = np.ones((1, 16, 7), np.uint16)
    sets[0, :, attribute] = [sum(1 << int(digit) for digit in word) for word in f"{context} {CHOICES}".split()]
    return sets


@pytest.mark.parametrize(
    ("context", "relation", "answer"),
    [
        ("0 2 4  5 7 9  1 3", PROGRESSION, "5"),
        ("3 2 1  9 8 7  2 1", PROGRESSION, "0"),
        ("34 45 35  6 7 67  01 02", XOR, "12"),
        ("34 45 345  6 7 67  01 02", OR, "012"),
        ("34 45 4  678 679 67  01 02", AND, "0"),
        ("2 7 3  7 2 3  3 2", UNION, "7"),
    ],
)
def test_it_finds_the_rule_and_the_answer_along_rows_and_columns(context, relation, answer):
    rows = puzzle(context)
    for direction, sets in enumerate([rows, rows[:, [*TRANSPOSED_CONTEXT, *range(8, 16)]]]):
        solution = solve(sets)
        assert np.argwhere(solution.readings[0]).tolist() == [[direction, relation, SIZE]]
        assert np.flatnonzero(solution.fitting[0]).tolist() == [CHOICES.split().index(answer)]


@pytest.mark.parametrize(
    ("context", "attribute"),
    [
        ("4 4 4  4 4 4  4 4", SIZE),
        ("0 1 2  3 5 7  9 8", SIZE),
        ("8 9 0  1 2 3  5 6", SIZE),
        ("1 1 2  2 1 1  5 7", SIZE),
        ("0 1 2  3 4 5  0 1", LINE_TYPE),
    ],
)
def test_it_reads_no_rule_into_near_misses(context, attribute):
    assert not solve(puzzle(context, attribute)).readings.any()


def test_it_reports_both_readings_of_an_ambiguous_context():
    solution = solve(puzzle("3 4 34  6 7 67  01 02"))
    assert np.argwhere(solution.readings[0]).tolist() == [[0, XOR, SIZE], [0, OR, SIZE]]
    assert not solution.fitting.any()


def test_part_of_a_union_of_line_colours_is_enough_only_where_six_lines_cannot_show_it():
    overfull = puzzle("0123 3456 012456  78 8 78  01 02", LINE_COLOUR)
    assert solve(overfull, quirks=True).holds[0, 0, OR, LINE_COLOUR]
    assert not solve(overfull).holds[0, 0, OR, LINE_COLOUR]
    assert np.flatnonzero(solve(overfull, quirks=True).accepts[0, 0, OR, LINE_COLOUR]).tolist() == [7]
    for near_miss in ("012 2345 01245  78 8 78  01 02", "0123 3456 012459  78 8 78  01 02"):
        assert not solve(puzzle(near_miss, LINE_COLOUR), quirks=True).holds[0, 0, OR, LINE_COLOUR]


def test_a_rule_on_line_type_can_leave_fewer_than_six_lines_for_a_union():
    sets = puzzle("012 23 13  78 8 78  01 02", LINE_COLOUR)
    sets[0, :8, LINE_TYPE] = puzzle("012 13 03  01 12 02  01 02")[0, :8, SIZE]
    assert not solve(sets, quirks=True).holds[0, 0, OR, LINE_COLOUR]
    sets[0, :8, LINE_TYPE] = puzzle("012 23 013  01 12 02  01 02")[0, :8, SIZE]
    assert solve(sets, quirks=True).holds[0, 0, OR, LINE_COLOUR]


def test_a_scene_gives_its_sets():
    shown = scene({0: (1, 3, 5), 8: (9, 3, 6)}, lines=[0, 0, 0, 0, 0, 4])
    sets = attribute_sets(shown[None])[0]
    assert sets.tolist() == [0b100000001, 0b100, 0b110000, 1 << 2, 0b100000001, 0b1000, 0b100000]
