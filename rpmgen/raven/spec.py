"""Everything that decides a RAVEN-style store's content."""

from dataclasses import dataclass
from typing import Any

from rpmgen.errors import UserError, unknown
from rpmgen.puzzles import is_test_split
from rpmgen.raven.choices import KINDS
from rpmgen.raven.layouts import LAYOUTS, Component, Layout
from rpmgen.raven.rules import ATTRIBUTES, CONSTANT, NUMBER, POSITION, RELATIONS, TRACKS, can_vary
from rpmgen.spec import Spec
from rpmgen.store.layout import check_size

REGIMES = {"neutral": None} | {f"held-out-{ATTRIBUTES[attribute]}": attribute for attribute in TRACKS}
"""Each with the attribute that is only ever constant in training, and never in test, as in A-I-RAVEN."""


@dataclass(frozen=True, kw_only=True)
class RavenSpec(Spec):
    """Puzzles in the layouts and under the rules of RAVEN (Zhang et al., 2019). The layouts share each split evenly."""

    family = "raven-style"
    possible_directions = ("rows",)

    train: int = 42_000
    val: int = 14_000
    test: int = 14_000
    """`test_fair` gets as many."""
    layouts: tuple[str, ...] | None = None
    """By the names of RAVEN's folders; by default all that suit the regime."""
    choices: str = "i-raven"
    """`i-raven` or `fair`."""
    regime: str = "neutral"
    """Or `held-out-` and one of `position` (with number), `type`, `size` and `colour`."""
    size: int = 80

    def __post_init__(self) -> None:
        super().__post_init__()
        check_size(self.size)
        if self.choices not in KINDS:
            raise unknown("kind of RAVEN-style choices", self.choices, KINDS)
        if self.regime not in REGIMES:
            raise unknown("RAVEN-style regime", self.regime, REGIMES)
        self.require_names("layouts", "layout", tuple(LAYOUTS))
        for name in self.layouts or ():
            if not self._suits_regime(LAYOUTS[name]):
                suitable = ", ".join(layout.name for layout in LAYOUTS.values() if self._suits_regime(layout))
                raise UserError(f"{name} has no rule that {self.regime} could test. Choose `layouts=` from {suitable}.")

    @property
    def counts(self) -> dict[str, int]:
        return super().counts | ({"test_fair": self.test} if self.test else {})

    @property
    def used_layouts(self) -> list[Layout]:
        """In the order in which the puzzles take turns, whatever the order of `layouts`."""
        named = [layout for name, layout in LAYOUTS.items() if name in (self.layouts or LAYOUTS)]
        return [layout for layout in named if self._suits_regime(layout)]

    @property
    def held_out(self) -> dict[str, Any]:
        """What the regime holds out, for the manifest."""
        attribute = REGIMES[self.regime]
        if attribute is None:
            return {}
        attributes = (NUMBER, POSITION) if attribute == POSITION else (attribute,)
        return {"varying_attributes": [ATTRIBUTES[attribute] for attribute in attributes]}

    def choices_of(self, split: str) -> str:
        return "fair" if split == "test_fair" else self.choices

    def relations(self, split: str, component: Component, attribute: int) -> tuple[int, ...]:
        """Those that a rule on this attribute may have."""
        every = tuple(range(len(RELATIONS)))
        if attribute != REGIMES[self.regime] or not can_vary(component, attribute):
            return every
        return tuple(relation for relation in every if (relation != CONSTANT) == is_test_split(split))

    def _suits_regime(self, layout: Layout) -> bool:
        attribute = REGIMES[self.regime]
        return attribute is None or any(can_vary(component, attribute) for component in layout.components)
