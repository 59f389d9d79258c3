"""What a panel shows, in 33 bytes.

Nine slots in reading order give their shape's size, then nine its colour, then nine its type; six more give the colour
of each type of line. A byte is 0 where there is nothing, and otherwise the value's number plus one.
"""

import numpy as np

from rpmgen.pgm.triples import ATTRIBUTES, COLOUR, LINE_COLOUR, LINE_TYPE, NUMBER, POSITION, SIZE, TYPE

VALUES = 10
"""How many sizes, colours and types of shape there are."""
SLOTS = 9
LINES = 6
FIELDS = {SIZE: slice(0, 9), COLOUR: slice(9, 18), TYPE: slice(18, 27), LINE_COLOUR: slice(27, 33)}
SCENE_BYTES = 33


def attribute_sets(scenes: np.ndarray) -> np.ndarray:
    """(..., 33) scenes to (..., 7) uint16, with bit v set where the panel shows value v of the attribute."""
    sets = np.zeros((len(ATTRIBUTES), *scenes.shape[:-1]), np.uint16)
    fields = np.moveaxis(scenes, -1, 0).astype(np.uint16, order="C")
    for attribute, field in FIELDS.items():
        sets[attribute] = np.bitwise_or.reduce(1 << fields[field]) >> 1
    for attribute, field in ((POSITION, FIELDS[TYPE]), (LINE_TYPE, FIELDS[LINE_COLOUR])):
        for place, values in enumerate(fields[field]):
            sets[attribute] |= np.minimum(values, 1) << place
    sets[NUMBER] = np.uint16(1) << np.bitwise_count(sets[POSITION])
    return np.moveaxis(sets, 0, -1)


def is_well_formed(scenes: np.ndarray) -> np.ndarray:
    """Whether every value exists, and every shape has a size, a colour and a type: bool (...)."""
    sized, coloured, typed = (scenes[..., FIELDS[attribute]] > 0 for attribute in (SIZE, COLOUR, TYPE))
    return (scenes <= VALUES).all(-1) & ((sized == typed) & (coloured == typed)).all(-1)
