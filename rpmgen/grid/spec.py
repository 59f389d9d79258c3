"""What a user asks of a build over a factor grid."""

from dataclasses import dataclass

from rpmgen.errors import UserError, unknown

CHOICE_KINDS = ("hard", "easy", "fair")
DIRECTIONS = ("rows", "columns")
MAX_PUZZLES = 1_000_000_000
MAX_CHOICES = 32


@dataclass(frozen=True)
class GridSpec:
    """With the dataset's pixels, this decides all of a store's content."""

    dataset: str
    train: int = 1_000_000
    val: int = 10_000
    test: int = 10_000
    seed: int = 0
    choices: str = "hard"
    choice_count: int = 6
    relations: tuple[str, ...] = ("constant",)
    directions: tuple[str, ...] = ("rows",)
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
        for split, count in self.counts.items():
            if not 0 <= count <= MAX_PUZZLES:
                raise UserError(f"--{split} must be between 0 and {MAX_PUZZLES:,}, not {count:,}.")
        if not any(self.counts.values()):
            raise UserError("Every split is empty. Ask for some puzzles with --train, --val or --test.")
        if not 0 <= self.seed < 2**32:
            raise UserError(f"--seed must be between 0 and {2**32 - 1}, not {self.seed}.")
        if self.choices not in CHOICE_KINDS:
            raise unknown("kind of choices", self.choices, CHOICE_KINDS)
        if not 2 <= self.choice_count <= MAX_CHOICES:
            raise UserError(f"--choice-count must be between 2 and {MAX_CHOICES}, not {self.choice_count}.")
        for direction in self.directions:
            if direction not in DIRECTIONS:
                raise unknown("direction", direction, DIRECTIONS)
        for option in ("relations", "directions", "rule_counts", "rule_factors", "hold_out"):
            values = getattr(self, option)
            if values is not None and (isinstance(values, str) or not len(values)):
                raise UserError(f"--{option.replace('_', '-')} needs a list with at least one entry.")
        if self.rule_counts and min(self.rule_counts) < 1:
            raise UserError("--rule-counts must be at least 1.")

    @property
    def counts(self) -> dict[str, int]:
        return {"train": self.train, "val": self.val, "test": self.test}
