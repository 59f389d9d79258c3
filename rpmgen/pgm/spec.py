"""Everything that decides a PGM-style store's content."""

from dataclasses import dataclass

from rpmgen.errors import UserError, unknown
from rpmgen.pgm.regimes import REGIMES
from rpmgen.pgm.structures import Structures, structures
from rpmgen.pgm.triples import ATTRIBUTES, MAX_TRIPLES, RELATIONS
from rpmgen.puzzles import DIRECTIONS
from rpmgen.spec import Spec
from rpmgen.store.layout import check_size


@dataclass(frozen=True, kw_only=True)
class PgmSpec(Spec):
    """Puzzles of shapes and lines under the rules of PGM (Barrett et al., 2018)."""

    family = "pgm-style"
    revision = 2

    regime: str = "neutral"
    relations: tuple[str, ...] | None = None
    """Some of progression, XOR, OR, AND and consistent-union; by default all."""
    rule_counts: tuple[int, ...] | None = None
    """How many triples a puzzle may have; by default one to four."""
    rule_factors: tuple[str, ...] | None = None
    """The attributes that may carry a rule, such as shape-size; by default all."""
    directions: tuple[str, ...] = DIRECTIONS
    """Each rule takes one of these, whatever the puzzle's other rules take."""
    distractors: bool = True
    """Whether the attributes without a rule may vary, or all stay fixed within a puzzle."""
    size: int = 80

    def __post_init__(self) -> None:
        super().__post_init__()
        check_size(self.size)
        if self.regime not in REGIMES:
            raise unknown("PGM-style regime", self.regime, REGIMES)
        self.require_names("relations", "PGM-style relation", RELATIONS[1:])
        self.require_names("rule_factors", "PGM-style attribute", ATTRIBUTES)
        if not self.allowed_counts or not set(self.allowed_counts) <= set(range(1, MAX_TRIPLES + 1)):
            raise UserError(f"Rule counts must be between 1 and {MAX_TRIPLES}, not {list(self.allowed_counts)}.")
        for split in self.counts:
            if not len(self.structures(split).rules):
                raise UserError(
                    f"The regime {self.regime} has no {split} puzzle with the relations "
                    f"{', '.join(self.allowed_relations)} and the rule counts {list(self.allowed_counts)}. "
                    f"Allow more of those or of `rule_factors=`, or pass `{split}=0`."
                )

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
