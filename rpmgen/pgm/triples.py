"""The 29 triples. A puzzle's `rules` hold one relation code for each attribute, 0 where it has no rule."""

import numpy as np

RELATIONS = ("none", "progression", "XOR", "OR", "AND", "consistent-union")
NONE, PROGRESSION, XOR, OR, AND, UNION = range(6)
LOGIC = (XOR, OR, AND)

ATTRIBUTES = ("shape-size", "shape-colour", "shape-type", "shape-number", "shape-position", "line-colour", "line-type")
SIZE, COLOUR, TYPE, NUMBER, POSITION, LINE_COLOUR, LINE_TYPE = range(7)

_ANY = (PROGRESSION, *LOGIC, UNION)
CARRIES = (_ANY, _ANY, _ANY, (PROGRESSION, UNION), LOGIC, _ANY, (*LOGIC, UNION))
"""The relations that each attribute can carry."""
TRIPLES = tuple((relation, attribute) for attribute, relations in enumerate(CARRIES) for relation in relations)

ROWS, COLUMNS = range(2)
"""Positions in `rpmgen.puzzles.DIRECTIONS`."""
MAX_TRIPLES = 4
CHOICES = 8

META_COLUMNS = ("shape", "line", "colour", "number", "position", "size", "type", *RELATIONS[1:])
"""The columns of PGM's `meta_target`."""


def meta_columns(relation: int, attribute: int) -> list[int]:
    """The three columns that a triple sets."""
    return [META_COLUMNS.index(word) for word in (*ATTRIBUTES[attribute].split("-"), RELATIONS[relation])]


def meta_targets(rules: np.ndarray) -> np.ndarray:
    """(N, 7) rules to PGM's (N, 12) meta-targets."""
    targets = np.zeros((len(rules), len(META_COLUMNS)), np.uint8)
    for relation, attribute in TRIPLES:
        targets[:, meta_columns(relation, attribute)] |= (rules[:, attribute] == relation)[:, None]
    return targets


def is_logic(relations: np.ndarray) -> np.ndarray:
    return (relations >= XOR) & (relations <= AND)
