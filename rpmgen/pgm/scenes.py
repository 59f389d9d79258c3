"""What a panel shows, in 33 bytes.

Nine slots in reading order give their shape's size, then nine its colour, then nine its type; six more give the colour
of each type of line. A byte is 0 where there is nothing, and otherwise the value's number plus one. Sizes count from
the smallest, and colours from the darkest. A published panel that could not be read has `UNKNOWN` in every byte.

Rules speak of sets of values, such as the sizes that a panel shows. A set is a bitmask, with bit v for value v.
"""

import numpy as np

from rpmgen.importers.published import UNKNOWN
from rpmgen.pgm.triples import ATTRIBUTES, COLOUR, LINE_COLOUR, LINE_TYPE, NUMBER, POSITION, SIZE, TYPE

SHAPE_NAMES = (
    "circle",
    "triangle-up",
    "triangle-right",
    "triangle-left",
    "triangle-down",
    "square",
    "pentagon",
    "hexagon",
    "octagon",
    "star",
)
"""In the order that a progression follows."""
LINE_NAMES = ("falling", "rising", "vertical", "horizontal", "diamond", "circle")

SIZES = 9
COLOURS = 10
TYPES = len(SHAPE_NAMES)
SLOTS = 9
LINES = len(LINE_NAMES)
VALUE_COUNTS = {SIZE: SIZES, COLOUR: COLOURS, TYPE: TYPES, POSITION: SLOTS, LINE_COLOUR: COLOURS, LINE_TYPE: LINES}
APPEARANCE = {POSITION: [SIZE, COLOUR, TYPE], LINE_TYPE: [LINE_COLOUR]}
"""For the two attributes that say which objects are there: the attributes that each of those objects shows."""

FIELDS = {SIZE: slice(0, 9), COLOUR: slice(9, 18), TYPE: slice(18, 27), LINE_COLOUR: slice(27, 33)}
SCENE_BYTES = 33


def attribute_sets(scenes: np.ndarray) -> np.ndarray:
    """(..., 33) scenes to their (..., 7) uint16 sets. An unknown panel counts as empty."""
    sets = np.zeros((len(ATTRIBUTES), *scenes.shape[:-1]), np.uint16)
    fields = np.moveaxis(scenes, -1, 0).astype(np.uint16, order="C")
    fields *= fields != UNKNOWN
    for attribute, field in FIELDS.items():
        # The shift drops bit 0, which stands for "nothing here".
        sets[attribute] = np.bitwise_or.reduce(1 << fields[field]) >> 1
    for attribute, field in ((POSITION, FIELDS[TYPE]), (LINE_TYPE, FIELDS[LINE_COLOUR])):
        for place, values in enumerate(fields[field]):
            sets[attribute] |= np.minimum(values, 1) << place
    sets[NUMBER] = np.uint16(1) << np.bitwise_count(sets[POSITION])
    return np.moveaxis(sets, 0, -1)


def is_unknown(scenes: np.ndarray) -> np.ndarray:
    """bool (...)"""
    return scenes[..., 0] == UNKNOWN


def is_well_formed(scenes: np.ndarray) -> np.ndarray:
    """Whether every value exists, and every shape has a size, a colour and a type: bool (...)."""
    sizes, colours, types = (scenes[..., FIELDS[attribute]] for attribute in (SIZE, COLOUR, TYPE))
    values_exist = (sizes <= SIZES) & (colours <= COLOURS) & (types <= TYPES)
    shapes_are_whole = ((sizes > 0) == (types > 0)) & ((colours > 0) == (types > 0))
    lines_exist = scenes[..., FIELDS[LINE_COLOUR]] <= COLOURS
    return (values_exist & shapes_are_whole).all(axis=-1) & lines_exist.all(axis=-1)
