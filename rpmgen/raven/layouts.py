"""RAVEN's seven layouts. A layout has one or two components, and a component has slots that each hold one object."""

from dataclasses import dataclass
from itertools import product

TYPES = ("triangle", "square", "pentagon", "hexagon", "circle")
SIZES = (0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
"""An object's circumradius, as a share of half its slot's side."""
GREYS = (255, 224, 196, 168, 140, 112, 84, 56, 28, 0)
ANGLES = (-135, -90, -45, 0, 45, 90, 135, 180)
"""In degrees, anticlockwise."""


@dataclass(frozen=True)
class Component:
    name: str
    arrangement: str
    """Both names are spelled as in the published files."""
    centres: tuple[tuple[float, float], ...]
    """Each slot's (down, across), in reading order, as shares of the panel's side."""
    side: float
    """Of a slot, as a share of the panel's side."""
    sizes: range = range(len(SIZES))
    colours: range = range(len(GREYS))

    @property
    def slot_count(self) -> int:
        return len(self.centres)

    @property
    def levels(self) -> tuple[range, range, range, range]:
        """What an object's type, size, colour and angle may be."""
        return range(len(TYPES)), self.sizes, self.colours, range(len(ANGLES))


@dataclass(frozen=True)
class Layout:
    name: str
    """Its folder in the published datasets."""
    structure: str
    components: tuple[Component, ...]

    @property
    def code(self) -> int:
        """Its number in a store."""
        return LAYOUT_NAMES.index(self.name)

    @property
    def slot_count(self) -> int:
        return sum(component.slot_count for component in self.components)

    def slots(self, component: int) -> slice:
        """Where a component's slots lie among those of a scene."""
        first = sum(earlier.slot_count for earlier in self.components[:component])
        return slice(first, first + self.components[component].slot_count)


def _grid(*positions: float) -> tuple[tuple[float, float], ...]:
    return tuple(product(positions, positions))


_OUTER = Component("Out", "Out_Center_Single", _grid(0.5), 1, sizes=range(3, 6), colours=range(1))

LAYOUTS = {
    layout.name: layout
    for layout in (
        Layout("center_single", "Singleton", (Component("Grid", "Center_Single", _grid(0.5), 1),)),
        Layout("distribute_four", "Singleton", (Component("Grid", "Distribute_Four", _grid(0.25, 0.75), 0.5),)),
        Layout("distribute_nine", "Singleton", (Component("Grid", "Distribute_Nine", _grid(0.16, 0.5, 0.83), 0.33),)),
        Layout(
            "left_center_single_right_center_single",
            "Left_Right",
            (
                Component("Left", "Left_Center_Single", ((0.5, 0.25),), 0.5),
                Component("Right", "Right_Center_Single", ((0.5, 0.75),), 0.5),
            ),
        ),
        Layout(
            "up_center_single_down_center_single",
            "Up_Down",
            (
                Component("Up", "Up_Center_Single", ((0.25, 0.5),), 0.5),
                Component("Down", "Down_Center_Single", ((0.75, 0.5),), 0.5),
            ),
        ),
        Layout(
            "in_center_single_out_center_single",
            "Out_In",
            (_OUTER, Component("In", "In_Center_Single", _grid(0.5), 0.33)),
        ),
        Layout(
            "in_distribute_four_out_center_single",
            "Out_In",
            (_OUTER, Component("In", "In_Distribute_Four", _grid(0.42, 0.58), 0.15, sizes=range(2, 6))),
        ),
    )
}
LAYOUT_NAMES = ("unknown", *LAYOUTS)
"""By their numbers in a store."""
LAYOUT_BY_CODE = {layout.code: layout for layout in LAYOUTS.values()}
MAX_COMPONENTS = 2
MAX_SLOTS = 9
PANEL = 160
"""The side of a published panel, in pixels."""
