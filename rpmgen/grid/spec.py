"""What a user asks of a build over a factor grid."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

from rpmgen.errors import UserError, require_between, unknown
from rpmgen.spec import Spec

CHOICE_KINDS = ("hard", "easy", "fair")
MAX_CHOICES = 32


@dataclass(frozen=True)
class _OfDataset:
    """A base class only so that `dataset` comes before the fields of `Spec`."""

    dataset: str


@dataclass(frozen=True)
class GridSpec(Spec, _OfDataset):
    """Puzzles over a dataset's factors. With the dataset's pixels, this decides all of a store's content."""

    family = "grid"
    max_puzzles = 1_000_000_000

    train: int = 1_000_000
    val: int = 10_000
    test: int = 10_000
    _: KW_ONLY
    choices: str = "hard"
    choice_count: int = 6
    relations: tuple[str, ...] = ("constant",)
    rule_counts: tuple[int, ...] | None = None
    """By default, those of one to three that the grid allows."""
    rule_factors: tuple[str, ...] | None = None
    """The factors that may carry a rule; by default all that the catalog allows. The rest remain distractors."""
    distinct_constants: bool = False
    regime: str = "neutral"
    hold_out: tuple[str, ...] | None = None
    """What the regime holds out, in place of its default."""
    grid: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.choices not in CHOICE_KINDS:
            raise unknown("kind of choices", self.choices, CHOICE_KINDS)
        require_between("choice_count", self.choice_count, 2, MAX_CHOICES)
        for field in ("relations", "rule_counts", "rule_factors", "hold_out"):
            self.require_list(field)
        if self.rule_counts and min(self.rule_counts) < 1:
            raise UserError("`rule_counts=` must be at least 1.")

    @classmethod
    def from_options(cls, name: str, options: Mapping[str, Any]) -> Self:
        return super().from_options(name, {**options, "dataset": name})
