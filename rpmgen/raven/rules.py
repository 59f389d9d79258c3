"""RAVEN's rules, in the encoding of its `meta_matrix`, which generated and imported stores share.

A puzzle's `rules` has four rows for each component: on number or position, on type, on size and on colour. A row has a
1 in the column of its relation, and in that of each attribute that it governs.
"""

from dataclasses import dataclass

import numpy as np

from rpmgen.raven.layouts import MAX_COMPONENTS, Component

RELATIONS = ("constant", "progression", "arithmetic", "distribute-three")
ATTRIBUTES = ("number", "position", "type", "size", "colour")
CONSTANT, PROGRESSION, ARITHMETIC, DISTRIBUTE_THREE = range(len(RELATIONS))
NUMBER, POSITION, TYPE, SIZE, COLOUR = range(len(ATTRIBUTES))
META_COLUMNS = (*RELATIONS, *ATTRIBUTES)
TRACKS = (POSITION, TYPE, SIZE, COLOUR)
"""What a component's rules govern, in order. `POSITION` stands for the arrangement, which includes the number."""
RULES_PER_COMPONENT = len(TRACKS)
MAX_RULES = MAX_COMPONENTS * RULES_PER_COMPONENT


@dataclass(frozen=True)
class Rule:
    relation: int
    attribute: int
    """A constant arrangement counts as one on position, which fixes the number too."""
    step: int = 0
    """A progression's step. For arithmetic, 1 is a sum or a union, and -1 a difference."""

    @property
    def meta_row(self) -> np.ndarray:
        row = np.zeros(len(META_COLUMNS), np.uint8)
        row[self.relation] = 1
        row[len(RELATIONS) + self.attribute] = 1
        if (self.relation, self.attribute) == (CONSTANT, POSITION):
            row[len(RELATIONS) + NUMBER] = 1
        return row

    @property
    def replaces_objects(self) -> bool:
        """Whether each panel of a row gets new objects, as it must where their number changes."""
        return self.attribute == NUMBER or (self.relation, self.attribute) == (ARITHMETIC, POSITION)


def rule_masks(rules: np.ndarray) -> np.ndarray:
    """Rows of `rules` (..., 9) to bool (..., relation, attribute)."""
    relations, attributes = np.split(rules > 0, [len(RELATIONS)], axis=-1)
    return relations[..., :, None] & attributes[..., None, :]


def can_vary(component: Component, attribute: int) -> bool:
    """Whether the attribute has more than one value, without which its only rule is constant."""
    if attribute in (NUMBER, POSITION):
        return component.slot_count > 1
    return len(component.levels[attribute - TYPE]) > 1
