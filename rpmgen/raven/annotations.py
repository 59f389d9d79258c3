"""The XML file beside each published puzzle, to and from scenes."""

import json
from functools import lru_cache
from xml.etree.ElementTree import Element, ParseError, SubElement, tostring

import numpy as np
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from rpmgen.importers.published import UNKNOWN
from rpmgen.npz import Malformed
from rpmgen.raven.layouts import ANGLES, GREYS, LAYOUTS, SIZES, TYPES, Component, Layout
from rpmgen.raven.rules import RULES_PER_COMPONENT, rule_masks
from rpmgen.raven.scenes import FIELDS, listed_objects, to_scenes
from rpmgen.store.layout import PANELS

RELATION_NAMES = np.array(["Constant", "Progression", "Arithmetic", "Distribute_Three"])
ATTRIBUTE_NAMES = np.array(["Number", "Position", "Type", "Size", "Color"])
LEVELS = {
    "Type": range(1, len(TYPES) + 1),
    "Size": range(len(SIZES)),
    "Color": range(len(GREYS)),
    "Angle": range(len(ANGLES)),
}
"""How an entity numbers each of a scene's `FIELDS`."""
UNIFORM_LEVEL = 3
"""The one of the four levels of `Uniformity` at which objects are copies."""

_BY_ARRANGEMENTS = {tuple(part.arrangement for part in layout.components): layout for layout in LAYOUTS.values()}


def read_scenes(content: bytes) -> np.ndarray | None:
    """(16, 37), with `UNKNOWN` for a panel that no scene can hold.

    None unless the file has 16 panels in one of the seven layouts. I-RAVEN-Mesh, for one, adds a component.
    """
    try:
        panels = fromstring(content, forbid_dtd=True).findall("Panels/Panel")
    except DefusedXmlException:
        raise Malformed("its XML file declares a document type or entities, which are never expanded") from None
    except (ParseError, ValueError, LookupError) as error:
        raise Malformed(f"its XML file is damaged ({error})") from None
    arrangements = [panel.findall("Struct/Component/Layout") for panel in panels]
    names = {tuple(element.get("name", "") for element in elements) for elements in arrangements}
    if len(panels) != PANELS or len(names) != 1 or not names <= _BY_ARRANGEMENTS.keys():
        return None
    layout = _BY_ARRANGEMENTS[names.pop()]
    objects = np.zeros((len(FIELDS), layout.slot_count, PANELS), np.uint8)
    is_read = np.ones(PANELS, bool)
    for panel, elements in enumerate(arrangements):
        for index, (component, element) in enumerate(zip(layout.components, elements, strict=True)):
            is_read[panel] &= _read_entities(component, element, objects[:, layout.slots(index), panel])
    return np.where(is_read[:, None], to_scenes(layout, objects), UNKNOWN) if is_read.any() else None


def _read_entities(component: Component, arrangement: Element, objects: np.ndarray) -> bool:
    """Fills `objects` (field, slot). False unless there are entities, each with known levels and a slot of its own."""
    entities = arrangement.findall("Entity")
    try:
        for entity in entities:
            # `Position` lists every slot in some releases, so only an entity's own box says where it is.
            slot = _slot(component, entity.get("bbox", ""))
            objects[:, slot] = [levels.index(int(entity.get(name, ""))) + 1 for name, levels in LEVELS.items()]
    except ValueError:
        return False
    return 0 < len(entities) == np.count_nonzero(objects[0])


@lru_cache(maxsize=256)
def _slot(component: Component, box: str) -> int:
    numbers = [round(float(number), 2) for number in box.strip("[]() ").split(",")]
    return _boxes(component).index(numbers)


def _boxes(component: Component) -> list[list[float]]:
    return [[*centre, component.side, component.side] for centre in component.centres]


def write_xml(layout: Layout, scenes: np.ndarray, rules: np.ndarray) -> bytes:
    """From one puzzle's scenes (16, 37) and its rows of `rules`, if it has any."""
    listed = [listed_objects(layout, scene) for scene in scenes]
    uniform = [
        all(len(set(objects.values())) == 1 for objects in in_every_panel)
        for in_every_panel in zip(*listed, strict=True)
    ]
    root = Element("Data")
    panels = SubElement(root, "Panels")
    for components in listed:
        structure = SubElement(SubElement(panels, "Panel"), "Struct", name=layout.structure)
        for index, (component, objects) in enumerate(zip(layout.components, components, strict=True)):
            parent = SubElement(structure, "Component", id=str(index), name=component.name)
            _write_arrangement(parent, component, objects, uniform[index])
    _write_rules(SubElement(root, "Rules"), rules[: len(layout.components) * RULES_PER_COMPONENT])
    return tostring(root)


def _write_arrangement(
    parent: Element, component: Component, objects: dict[int, tuple[int, ...]], is_uniform: bool
) -> None:
    boxes = _boxes(component)
    arrangement = SubElement(
        parent,
        "Layout",
        Number=str(len(objects) - 1),
        Position=json.dumps([boxes[slot] for slot in objects]),
        Uniformity=str(UNIFORM_LEVEL if is_uniform else 0),
        name=component.arrangement,
    )
    for slot, levels in objects.items():
        numbers = {name: str(known[level]) for (name, known), level in zip(LEVELS.items(), levels, strict=True)}
        SubElement(arrangement, "Entity", numbers, bbox=json.dumps(boxes[slot]))


def _write_rules(parent: Element, rules: np.ndarray) -> None:
    for index, start in enumerate(range(0, len(rules), RULES_PER_COMPONENT)):
        group = SubElement(parent, "Rule_Group", id=str(index))
        for mask in rule_masks(rules[start : start + RULES_PER_COMPONENT]):
            attributes = "/".join(ATTRIBUTE_NAMES[mask.any(axis=0)])
            SubElement(group, "Rule", attr=attributes, name="/".join(RELATION_NAMES[mask.any(axis=1)]))
