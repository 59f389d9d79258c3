"""Puzzles written by hand. Each has three rows, whose last entry lists the choices."""

import numpy as np
import pytest

from rpmgen.raven.rules import ATTRIBUTES, RELATIONS
from rpmgen.raven.solver import solve
from tests.raven.helpers import scene


def solved(layout, panels, objects_of):
    """The choices that fit, and the rules that hold with the first of them."""
    *context, choices = panels
    solution = solve(np.array([[scene(layout, objects_of(panel)) for panel in (*context, *choices)]]))
    fitting = np.flatnonzero(solution.fitting[0])
    holding = np.argwhere(solution.holds[0, fitting[0], 0]) if len(fitting) else []
    return [choices[index] for index in fitting], {(RELATIONS[row], ATTRIBUTES[column]) for row, column in holding}


@pytest.mark.parametrize(
    ("attribute", "context", "answers", "relation"),
    [
        ("type", [1, 1, 1, 3, 3, 3, 0, 0], [0], "constant"),
        ("type", [4, 3, 2, 2, 1, 0, 3, 2], [1], "progression"),
        ("type", [0, 3, 1, 1, 0, 3, 3, 1], [0], "distribute-three"),
        ("type", [0, 0, 1, 0, 2, 3, 1, 1], [], None),  # Types do not add up.
        ("size", [0, 0, 1, 0, 2, 3, 1, 1], [3], "arithmetic"),
        ("colour", [1, 1, 2, 0, 3, 3, 1, 2], [3], "arithmetic"),
        ("colour", [9, 2, 7, 5, 5, 0, 6, 2], [4], "arithmetic"),
        ("colour", [1, 1, 2, 5, 2, 3, 2, 1], [], None),  # A sum, then a difference.
        ("colour", [1, 2, 3, 4, 6, 8, 2, 3], [], None),  # Two different steps.
        ("size", [1, 3, 5, 1, 3, 5, 0, 2], [3, 4], "arithmetic"),  # It is a progression too.
    ],
)
def test_rules_on_levels(attribute, context, answers, relation):
    def objects_of(level):
        return {0: [level if name == attribute else 2 for name in ("type", "size", "colour", "angle")]}

    fitting, rules = solved("center_single", [*context, range(5)], objects_of)
    assert fitting == answers
    assert relation is None or (relation, attribute) in rules


@pytest.mark.parametrize(
    ("context", "answers", "rule"),
    [
        ("01 01 01 4 4 4 38 38", ["38"], ("constant", "position")),
        ("01 12 23 7 8 0 16 27", ["38"], ("progression", "position")),
        ("01 12 012 4 5 45 0 14", ["014"], ("arithmetic", "position")),
        ("0123 1 023 45 56 4 138 12", ["38"], ("arithmetic", "position")),
        ("38 04 25 04 25 38 25 38", ["04"], ("distribute-three", "position")),
        ("0123 456 08 145 26 7 0258 137", ["38", "04"], ("progression", "number")),
        ("0 1 45 23 45 0168 6 78", ["014"], ("arithmetic", "number")),
        ("0123 4 56 7 08 1358 26 0124", ["5"], ("distribute-three", "number")),
    ],
)
def test_rules_on_arrangements(context, answers, rule):
    panels = [*context.split(), ["38", "04", "014", "5"]]
    fitting, rules = solved("distribute_nine", panels, lambda slots: {int(slot): (0, 0, 0, 0) for slot in slots})
    assert fitting == answers
    assert rule in rules


def colours(panel):
    """A colour level for each slot, or a dot."""
    return {slot: (0, 0, int(level), 0) for slot, level in enumerate(panel) if level != "."}


@pytest.mark.parametrize(
    ("context", "choices", "answers"),
    [
        ("12.. 12.. 12.. 3.4. 3.4. 3.4. 556. 556.", "556. 566. 565.", ["556."]),  # They stay in place.
        ("12.. .12. ..12 3... .3.. ..3. 556. .556", "6.55 6.56 6.5.", ["6.55"]),  # They move.
        ("1... 27.. 304. 5... 66.. 189. 2... 45..", "123. 777. 12..", ["123.", "777."]),  # They are replaced.
        ("1... 11.. 111. 5... 55.. 555. 7... 77..", "123. 777. 222.", ["777."]),  # They are copies.
    ],
)
def test_constant_holds_object_by_object(context, choices, answers):
    assert solved("distribute_four", [*context.split(), choices.split()], colours)[0] == answers
