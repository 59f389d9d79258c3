"""Everything that the model is told about a family of puzzles: where objects may lie, and what relations there are."""

from dataclasses import dataclass
from itertools import product

from rpmgen.raven.layouts import LAYOUTS

OBJECT_ATTRIBUTES = ("size", "colour", "type")
NUMBER = "number"
POSITION = "position"
LINE_ATTRIBUTES = ("colour", "type")

SAME = "same"
SAME_BAG = "same bag"
LEARNED = "learned"


@dataclass(frozen=True)
class Component:
    """Slots whose objects are taken together, as one set."""

    name: str
    centres: tuple[tuple[float, float], ...]
    """Each slot's (down, across), as shares of the panel's side."""
    side: float


@dataclass(frozen=True)
class Relation:
    form: str
    """A key of `relations.FORMS`, or `LEARNED`."""
    label: str
    """The published relation that it is a case of."""


@dataclass(frozen=True)
class Group:
    """The bits that one attribute gets."""

    component: Component | None
    """None for the lines, which lie in no slot."""
    attribute: str
    """What rule labels teach it. Without them, size and type may swap places."""


@dataclass(frozen=True)
class FamilyPrior:
    stores: tuple[str, ...]
    """The families of store that it serves."""
    components: tuple[Component, ...]
    objects_turn: bool
    """Whether an object's angle is noise."""
    has_lines: bool
    relations: tuple[Relation, ...]
    """The learned ones come last."""
    constant_is_rule: bool
    """If not, an attribute that stays fixed still teaches the encoder, but has no say in the answer."""
    directions: tuple[str, ...]
    teams: tuple[tuple[str, ...], ...]
    """Attributes that must pick a line's end without the others' help."""

    @property
    def groups(self) -> list[Group]:
        """In the order of the encoder's output."""
        groups = []
        for component in self.components:
            arrangement = (NUMBER, POSITION) if len(component.centres) > 1 else ()
            groups += [Group(component, attribute) for attribute in (*OBJECT_ATTRIBUTES, *arrangement)]
        if self.has_lines:
            groups += [Group(None, attribute) for attribute in LINE_ATTRIBUTES]
        return groups


# Without labels, a lone table would be spent on what a whole puzzle shares.
PGM_TABLES = 3
PGM_LATTICE = (0.25, 0.5, 0.75)

PGM = FamilyPrior(
    stores=("pgm-style", "pgm"),
    components=(Component("shape", tuple(product(PGM_LATTICE, PGM_LATTICE)), 0.25),),
    objects_turn=False,
    has_lines=True,
    relations=(
        Relation(SAME, "constant"),
        Relation("xor", "XOR"),
        Relation("or", "OR"),
        Relation("and", "AND"),
        Relation(SAME_BAG, "consistent-union"),
        *[Relation(LEARNED, "progression")] * PGM_TABLES,
    ),
    constant_is_rule=False,
    directions=("rows", "columns"),
    teams=(("size", "type"), ("colour",), (NUMBER,), (POSITION,)),
)

# By their names in the published files. The outer object lies in the same slot as a lone one.
RAVEN_COMPONENTS = {
    "Center_Single": "centre",
    "Out_Center_Single": "centre",
    "Distribute_Four": "2x2",
    "Distribute_Nine": "3x3",
    "Left_Center_Single": "left",
    "Right_Center_Single": "right",
    "Up_Center_Single": "upper",
    "Down_Center_Single": "lower",
    "In_Center_Single": "inner",
    "In_Distribute_Four": "inner 2x2",
}
PROGRESSION_STEPS = 4
ARITHMETIC_SIGNS = 2

RAVEN = FamilyPrior(
    stores=("raven-style", "raven"),
    # The model is not told a puzzle's layout, so it looks in the slots of all seven.
    components=tuple(
        dict.fromkeys(
            Component(RAVEN_COMPONENTS[component.arrangement], component.centres, component.side)
            for layout in LAYOUTS.values()
            for component in layout.components
        )
    ),
    objects_turn=True,
    has_lines=False,
    relations=(
        Relation(SAME, "constant"),
        Relation("or", "arithmetic"),
        Relation("difference", "arithmetic"),
        Relation(SAME_BAG, "distribute-three"),
        *[Relation(LEARNED, "progression")] * PROGRESSION_STEPS,
        *[Relation(LEARNED, "arithmetic")] * ARITHMETIC_SIGNS,
    ),
    constant_is_rule=True,
    directions=("rows",),
    teams=(("size",), ("type",), ("colour",), (NUMBER,), (POSITION,)),
)

FAMILY_PRIORS = {"pgm": PGM, "raven": RAVEN}
