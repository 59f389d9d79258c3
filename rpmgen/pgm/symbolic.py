"""What generated and imported stores share: reading their `scenes`, and putting those into words."""

from typing import Any

import numpy as np

from rpmgen.family import SymbolicFamily
from rpmgen.pgm.scenes import COLOURS, FIELDS, LINE_NAMES, SHAPE_NAMES, attribute_sets
from rpmgen.pgm.triples import ATTRIBUTES, COLOUR, LINE_COLOUR, SIZE, TYPE
from rpmgen.scenes import map_scenes


class SceneFamily(SymbolicFamily):
    """A family whose stores have PGM's scenes."""

    legend = (
        "A panel has shapes in nine slots, numbered 0 to 8 in reading order, and lines. Sizes count from the smallest "
        "and colours from the darkest. A progression of types follows the types' numbers."
    )

    @property
    def shape_names(self) -> tuple[str, ...]:
        return SHAPE_NAMES

    @property
    def attribute_names(self) -> tuple[str, ...]:
        return ATTRIBUTES

    def attributes(self, panels: np.ndarray) -> np.ndarray:
        """A bitmask of the values that the panel shows."""
        return map_scenes(attribute_sets, self.store, panels)

    def panel_values(self, panels: np.ndarray) -> list[dict[str, Any]]:
        """Each panel's `shapes` and `lines`, with their values counted from 0."""
        scenes = self.store.take("scenes", panels).tolist()
        return [{"shapes": self._shapes(scene), "lines": _lines(scene)} for scene in scenes]

    def panel_texts(self, split: str, panels: np.ndarray) -> list[str]:
        shape_text = "slot {slot}: {name} (type {type}), size {size}, colour {colour}"
        line_text = "{name} line, colour {colour}"
        texts = []
        for values in self.panel_values(panels):
            shapes = [shape_text.format_map(shape) for shape in values["shapes"]]
            lines = [line_text.format_map(line) for line in values["lines"]]
            texts.append("; ".join(shapes + lines) or "empty")
        return texts

    def _shapes(self, scene: list[int]) -> list[dict[str, Any]]:
        by_slot = zip(scene[FIELDS[TYPE]], scene[FIELDS[SIZE]], scene[FIELDS[COLOUR]], strict=True)
        return [
            {"slot": slot, "name": self.shape_names[kind - 1], "type": kind - 1, "size": size - 1, "colour": colour - 1}
            for slot, (kind, size, colour) in enumerate(by_slot)
            if 0 < kind <= len(self.shape_names)
        ]


def _lines(scene: list[int]) -> list[dict[str, Any]]:
    by_line = zip(LINE_NAMES, scene[FIELDS[LINE_COLOUR]], strict=True)
    return [{"name": name, "colour": colour - 1} for name, colour in by_line if 0 < colour <= COLOURS]
