"""The settings of slot discovery. None of them depends on how often each factor carries a rule."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

from msgspec import Meta

from daren.settings import Positive, Share, Size

PuzzleCount = Annotated[int, Meta(ge=1000, le=10**8)]


@dataclass(frozen=True)
class DiscoveryConfig:
    prefix: ClassVar[str] = "options."

    puzzles_per_panel: Size = 12
    """The first try reads this many training puzzles for each panel. More are read only if it falls short."""
    max_puzzles: PuzzleCount = 2_000_000
    held_out_puzzles: PuzzleCount = 4096
    """Candidates are compared on these, which have no part in making them."""
    embedding_width: Size = 48
    """It should exceed the number of values in all the factors together."""
    min_gain: Positive = 0.02
    """Nats a puzzle that a slot must add. A two-valued factor that is constant in a fifth of the puzzles adds 0.3."""
    coverage_slack: Share = 0.05
    """A candidate that follows a rule less often than a rival, by over this share, is taken for a mix of factors."""
    max_unsolved: Share = 0.002
    """The slots count as exact if they leave no more than this share of the held-out puzzles unsolved."""
