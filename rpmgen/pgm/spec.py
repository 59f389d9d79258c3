"""Everything that decides a PGM-style store's content."""

from dataclasses import dataclass

from rpmgen.errors import UserError, unknown
from rpmgen.pgm.layout import check_size
from rpmgen.pgm.regimes import REGIMES, SPLITS
from rpmgen.pgm.structures import Structures, structures
from rpmgen.pgm.triples import ATTRIBUTES, DIRECTIONS, MAX_TRIPLES, RELATIONS

MAX_PUZZLES = 100_000_000


@dataclass(frozen=True)
class PgmSpec:
    train: int = 100_000
    val: int = 1_000
    test: int = 1_000
    seed: int = 0
    regime: str = "neutral"
    relations: tuple[str, ...] | None = None
    """Some of progression, XOR, OR, AND and consistent-union; by default all."""
    rule_counts: tuple[int, ...] | None = None
    """How many triples a puzzle may have; by default one to four."""
    rule_factors: tuple[str, ...] | None = None
    """The attributes that may carry a rule, such as shape-size; by default all."""
    directions: tuple[str, ...] = DIRECTIONS
    distractors: bool = True
    """Whether the attributes without a rule vary, or stay fixed within a puzzle."""
    size: int = 80

    def __post_init__(self) -> None:
        counts = (self.train, self.val, self.test)
        if min(counts) < 0 or not 0 < sum(counts) <= MAX_PUZZLES:
            raise UserError(
                f"--train, --val and --test must not be negative, and must add up to between 1 and {MAX_PUZZLES:,}, "
                f"not {self.train:,}, {self.val:,} and {self.test:,}."
            )
        if not 0 <= self.seed < 2**63:
            raise UserError(f"The seed must be between 0 and 2**63 - 1, not {self.seed}.")
        check_size(self.size)
        if self.regime not in REGIMES:
            raise unknown("PGM-style regime", self.regime, REGIMES)
        for kind, names, known in (
            ("PGM-style relation", self.allowed_relations, RELATIONS[1:]),
            ("PGM-style attribute", self.allowed_attributes, ATTRIBUTES),
            ("direction", self.directions, DIRECTIONS),
        ):
            if not names:
                raise UserError(f"Name at least one {kind}: {', '.join(known)}.")
            for name in names:
                if name not in known:
                    raise unknown(kind, name, known)
        if not self.allowed_counts or not set(self.allowed_counts) <= set(range(1, MAX_TRIPLES + 1)):
            raise UserError(f"Rule counts must be between 1 and {MAX_TRIPLES}, not {list(self.allowed_counts)}.")
        for split in self.counts:
            if not len(self.structures(split).rules):
                raise UserError(
                    f"The regime {self.regime} has no {split} puzzle with the relations "
                    f"{', '.join(self.allowed_relations)} and the rule counts {list(self.allowed_counts)}. "
                    f"Allow more of those or of --rule-factors, or pass --{split} 0."
                )

    @property
    def counts(self) -> dict[str, int]:
        """The splits that are not left out."""
        return {split: getattr(self, split) for split in SPLITS if getattr(self, split)}

    @property
    def allowed_relations(self) -> tuple[str, ...]:
        return RELATIONS[1:] if self.relations is None else tuple(self.relations)

    @property
    def allowed_counts(self) -> tuple[int, ...]:
        return tuple(range(1, MAX_TRIPLES + 1) if self.rule_counts is None else self.rule_counts)

    @property
    def allowed_attributes(self) -> tuple[str, ...]:
        return ATTRIBUTES if self.rule_factors is None else tuple(self.rule_factors)

    def structures(self, split: str) -> Structures:
        return structures(self.regime, split, self.allowed_relations, self.allowed_counts, self.allowed_attributes)
