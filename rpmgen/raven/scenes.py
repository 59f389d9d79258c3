"""A scene says what one panel shows, in 37 bytes.

| Bytes | Hold |
|---|---|
| 0 | the layout's number |
| 1 to 9, 10 to 18, 19 to 27, 28 to 36 | the type, size, colour and angle of the object in each slot |

An object's byte is its level plus one, and 0 where the slot is empty. The first component's slots come first.

The sampler and the solver hold the same bytes as *objects*: an array (field, slot, ...), whose long axes come last
because NumPy is slow along short ones.
"""

import math
from collections.abc import Iterator

import numpy as np

from rpmgen.raven.layouts import LAYOUTS, MAX_COMPONENTS, MAX_SLOTS, Layout
from rpmgen.raven.rules import ATTRIBUTES

FIELDS = ("type", "size", "colour", "angle")
RULED_FIELDS = 3
"""The angle is only ever noise."""
SCENE_BYTES = 1 + len(FIELDS) * MAX_SLOTS
SCENE_AXES = {"field": SCENE_BYTES}
COMPONENT_ATTRIBUTES = (*ATTRIBUTES, *(f"second-{name}" for name in ATTRIBUTES))
MIXED = 16
"""Where a component's objects differ in an attribute, its value is this plus a bitmask of their levels."""


def to_scenes(layout: Layout, objects: np.ndarray) -> np.ndarray:
    """Objects (field, slot, ...) to scenes (..., 37)."""
    _, slots, *shape = objects.shape
    padded = np.zeros((len(FIELDS), MAX_SLOTS, *shape), np.uint8)
    padded[:, :slots] = objects
    fields = np.concatenate([np.full((1, *shape), layout.code, np.uint8), padded.reshape(-1, *shape)])
    return np.moveaxis(fields, 0, -1)


def to_objects(scenes: np.ndarray) -> np.ndarray:
    """Scenes (..., 37) to objects (field, slot, ...)."""
    fields = np.ascontiguousarray(np.moveaxis(scenes[..., 1:], -1, 0))
    return fields.reshape(len(FIELDS), MAX_SLOTS, *scenes.shape[:-1])


def by_layout(codes: np.ndarray) -> Iterator[tuple[Layout, np.ndarray]]:
    """Each known layout among these numbers, with the indices that have it."""
    for layout in LAYOUTS.values():
        indices = np.flatnonzero(codes == layout.code)
        if len(indices):
            yield layout, indices


def attribute_values(layout: Layout, objects: np.ndarray) -> np.ndarray:
    """Objects to uint16 (component, attribute, ...): the count, a bitmask of slots, and three levels or `MIXED`."""
    values = np.zeros((MAX_COMPONENTS, len(ATTRIBUTES), *objects.shape[2:]), np.uint16)
    for index in range(len(layout.components)):
        own = objects[:RULED_FIELDS, layout.slots(index)].astype(np.uint16)
        position = sum((types > 0) * np.uint16(1 << slot) for slot, types in enumerate(own[0]))
        level_sets = np.bitwise_or.reduce(1 << own, axis=1) >> 1
        levels = np.where(np.bitwise_count(level_sets) == 1, np.bitwise_count(level_sets - 1), MIXED + level_sets)
        values[index] = [np.bitwise_count(position), position, *levels]
    return values


def scene_attributes(scenes: np.ndarray) -> np.ndarray:
    """Scenes (..., 37) to their `COMPONENT_ATTRIBUTES` (..., 10)."""
    shape = scenes.shape[:-1]
    scenes = scenes.reshape(-1, SCENE_BYTES)
    values = np.zeros((math.prod(shape), len(COMPONENT_ATTRIBUTES)), np.uint16)
    for layout, rows in by_layout(scenes[:, 0]):
        values[rows] = attribute_values(layout, to_objects(scenes[rows])).reshape(-1, len(rows)).T
    return values.reshape(*shape, len(COMPONENT_ATTRIBUTES))


def is_well_formed(scenes: np.ndarray) -> np.ndarray:
    """Scenes (P, 37) to bool (P,): each component has an object, and each object has levels that its layout allows."""
    well_formed = np.zeros(len(scenes), bool)
    for layout, rows in by_layout(scenes[:, 0]):
        objects = to_objects(scenes[rows])
        right = ~objects[:, layout.slot_count :].any(axis=(0, 1))
        for index, component in enumerate(layout.components):
            own = objects[:, layout.slots(index)]
            present = own[0] > 0
            right &= present.any(axis=0)
            for field, levels in zip(own, component.levels, strict=True):
                right &= np.where(present, (field > levels.start) & (field <= levels.stop), field == 0).all(axis=0)
        well_formed[rows] = right
    return well_formed


def listed_objects(layout: Layout, scene: np.ndarray) -> list[dict[int, tuple[int, ...]]]:
    """For each component of one scene: its used slots, each with its object's type, size, colour and angle levels."""
    slots = (scene[1:].reshape(len(FIELDS), MAX_SLOTS).T.astype(int) - 1).tolist()
    return [
        {slot: tuple(levels) for slot, levels in enumerate(slots[layout.slots(index)]) if levels[0] >= 0}
        for index in range(len(layout.components))
    ]
