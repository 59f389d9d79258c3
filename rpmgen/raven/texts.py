"""Scenes in words, for tables and for solvers that read text."""

from typing import Any

import numpy as np

from rpmgen.raven.layouts import ANGLES, LAYOUT_BY_CODE, TYPES, Component
from rpmgen.raven.scenes import FIELDS, listed_objects

LEGEND = (
    "A panel has one or two components, and each follows its own rules along the rows: one on the number or the "
    "position of its objects, and one each on their type, size and colour. "
    f"Types are in the order {', '.join(TYPES)}. "
    "Sizes run from 1 (smallest) to 6, and colours from 0 (white) to 9 (black). "
    "The slots of a grid are numbered in reading order from 1."
)
COLUMNS = ("component", "slot", *FIELDS)


def scene_values(scene: np.ndarray) -> dict[str, Any]:
    """The layout, and a list for each column with an entry for each object. Numbers count from 0, but for degrees."""
    layout = LAYOUT_BY_CODE.get(scene[0])
    components = listed_objects(layout, scene) if layout else []
    rows = [
        (index, slot, TYPES[kind], size, colour, ANGLES[angle])
        for index, objects in enumerate(components)
        for slot, (kind, size, colour, angle) in objects.items()
    ]
    columns = {name: [row[column] for row in rows] for column, name in enumerate(COLUMNS)}
    return {"layout": layout.name if layout else "unknown", **columns}


def scene_text(scene: np.ndarray) -> str:
    """One line. Angles are left out, since no rule reads them."""
    layout = LAYOUT_BY_CODE.get(scene[0])
    if layout is None:
        return "unknown"
    return " | ".join(map(_component_text, layout.components, listed_objects(layout, scene)))


def _component_text(component: Component, objects: dict[int, tuple[int, ...]]) -> str:
    place = "centre" if component.name == "Grid" else component.name.lower()
    texts = {
        slot: f"{TYPES[kind]}, size {size + 1}, colour {colour}" for slot, (kind, size, colour, _) in objects.items()
    }
    if component.slot_count == 1:
        return f"{place}: {texts[0]}"
    slots = "; ".join(f"slot {slot + 1}: {text}" for slot, text in texts.items())
    return f"{place}, {len(objects)} of {component.slot_count} slots: {slots}"
