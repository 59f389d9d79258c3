"""Turns a spec into what each split may draw, and refuses an impossible request before any work starts."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

from rpmgen.errors import UserError, unknown
from rpmgen.factors import Factor, FactorSpace
from rpmgen.grid.partition import TOP_PANELS, UNSEEN_SHARE
from rpmgen.grid.regimes import Carried, HeldOut, hold_out
from rpmgen.grid.relations import BUILT_IN, Relation, check_relation, load_relations, relation_codes
from rpmgen.grid.spec import GridSpec
from rpmgen.puzzles import DIRECTIONS, SPLITS, is_test_split

DEFAULT_RULE_COUNTS = (1, 2, 3)
MAX_RULE_SETS = 20_000
MAX_KEPT_VALUES = 4096
# With fewer top rows to choose from, a split's sixteenth of them could be empty.
MIN_TOP_ROWS = 256
# Along columns, only this many panels of the top rows lie in the complete lines, which are all that is redrawn.
TOP_PANELS_IN_TWO_COLUMNS = 4

RuleSet = tuple[str, ...]


@dataclass(frozen=True)
class SplitPlan:
    """One split's own spec, as the manifest records it."""

    name: str
    choices: str
    choice_count: int
    relations: tuple[str, ...]
    directions: tuple[str, ...]
    distinct_constants: bool
    values: dict[str, tuple[int, ...]]
    """The values in use for each rule-eligible factor. Relations count positions in these lists."""
    carried: Carried
    rule_sets: tuple[RuleSet, ...]
    """Ordered by size."""
    unseen_panels: bool | None
    """Whether all panels are of the held-out quarter, or none is; None where any will do."""


@dataclass(frozen=True)
class Plan:
    splits: dict[str, SplitPlan]
    counts: dict[str, int]
    held_out: HeldOut
    notes: tuple[str, ...]


def make_plan(spec: GridSpec, space: FactorSpace, narrow: Callable[[SplitPlan], SplitPlan] = lambda s: s) -> Plan:
    """`narrow` takes from a split's plan what the pictures cannot serve, or refuses it."""
    planner = _Planner(spec, space)
    # Training is planned even when it is left out, so that a test set always has a training set that goes with it.
    planned = {name: planner.split(name, spec.choices) for name in SPLITS}
    counts = dict(spec.counts)
    splits = {name: narrow(planned[name]) for name in counts}
    notes = []
    if spec.test:
        try:
            splits["test_fair"] = narrow(planner.split("test_fair", "fair"))
            counts["test_fair"] = spec.test
        except UserError as refusal:
            notes.append(f"There is no test_fair split. {refusal}")
    for name, split in splits.items():
        possible = sorted({len(rule_set) for rule_set in split.rule_sets})
        if missing := sorted(set(planner.rule_counts) - set(possible)):
            if spec.rule_counts and name != "test_fair" and planner.held_out.regime == "neutral":
                raise UserError(f"No {spec.choices} puzzle on this grid can have {missing[0]} rules. {planner.limits}")
            notes.append(f"Rule counts in {name}: only {', '.join(map(str, possible))}.")
        if name in planned and (lost := _ruled_factors(planned[name]) - _ruled_factors(split)):
            notes.append(f"For want of pictures, {name} has no rule on: {', '.join(sorted(lost))}.")
    return Plan(splits, counts, planner.held_out, tuple(notes))


class _Planner:
    def __init__(self, spec: GridSpec, space: FactorSpace) -> None:
        self.spec = spec
        self.factors = {factor.name: factor for factor in space.factors if factor.rule}
        names = relation_codes(spec.relations)
        by_code = load_relations(spec.relations, spec.distinct_constants)
        self.relations = {names[code]: relation for code, relation in by_code.items()}
        self.rule_counts = sorted(set(spec.rule_counts or DEFAULT_RULE_COUNTS))
        self.limits = (
            f"A set of rules needs {spec.choice_count - 1} different wrong choices, {MIN_TOP_ROWS} different top "
            "rows so that splits stay apart, and factors that can carry it. Keep more factors or values, or lower "
            "`choice_count=` or `rule_counts=`."
        )
        for name in spec.rule_factors or ():
            if name not in self.factors:
                raise unknown("rule factor", name, self.factors)
        for factor in self.factors.values():
            if not 2 <= len(factor.keep) <= MAX_KEPT_VALUES:
                raise UserError(
                    f"The factor '{factor.name}' keeps {len(factor.keep)} values; one that may carry a rule needs 2 "
                    f"to {MAX_KEPT_VALUES}. Change its kept values, or set `rule = false`."
                )
        kept = {name: factor.keep for name, factor in self.factors.items()}
        self.held_out = hold_out(spec.regime, spec.hold_out, space, self._carried(kept))

    def split(self, name: str, choices: str) -> SplitPlan:
        held = self.held_out
        testing = is_test_split(name)
        halved = held.test_values if testing else held.train_values
        values = {factor.name: halved.get(factor.name, factor.keep) for factor in self.factors.values()}
        carried = {}
        for factor, relations in self._carried(values).items():
            if allowed := tuple(relation for relation in relations if held.allows_relation(relation, factor, testing)):
                carried[factor] = allowed
        sizes = {factor: len(kept) for factor, kept in values.items()}
        rule_sets = [
            each for each in self._rule_sets(carried, testing) if self._is_workable(each, sizes, carried, choices)
        ]
        if choices == "fair":
            rule_sets = self._fair(rule_sets, len(carried))
        if not rule_sets:
            raise UserError(f"The grid is too small for these puzzles. {self.limits}")
        return SplitPlan(
            name,
            choices,
            self.spec.choice_count,
            relations=tuple(self.relations),
            directions=tuple(direction for direction in DIRECTIONS if direction in self.spec.directions),
            distinct_constants=self.spec.distinct_constants,
            values=values,
            carried=carried,
            rule_sets=tuple(rule_sets),
            unseen_panels=testing if held.panels else None,
        )

    def _rule_sets(self, carried: Carried, testing: bool) -> list[RuleSet]:
        """All that the regime allows."""
        counts = [count for count in self.rule_counts if count <= len(carried)]
        if sum(math.comb(len(carried), count) for count in counts) > MAX_RULE_SETS:
            raise UserError(f"More than {MAX_RULE_SETS:,} sets of rules. Narrow `rule_factors=` or `rule_counts=`.")
        rule_sets = [rule_set for count in counts for rule_set in combinations(carried, count)]
        rule_sets = [rule_set for rule_set in rule_sets if self.held_out.allows_rule_set(rule_set, testing)]
        if not rule_sets and self.held_out.regime != "neutral":
            raise UserError(
                f"The regime '{self.held_out.regime}' leaves nothing to {'test' if testing else 'train'} on. "
                "Change `hold_out=`, `rule_factors=` or `rule_counts=`."
            )
        return rule_sets

    def _carried(self, values: dict[str, tuple[int, ...]]) -> Carried:
        allowed = [factor for name, factor in self.factors.items() if name in (self.spec.rule_factors or self.factors)]
        carried: Carried = dict.fromkeys((factor.name for factor in allowed), ())
        for name, relation in self.relations.items():
            carriers = [factor for factor in allowed if _can_carry(factor, len(values[factor.name]), relation)]
            if not carriers:
                order = " and `ordered = true` in the catalog" if relation.needs_order else ""
                sizes = ", ".join(f"{factor.name} has {len(values[factor.name])}" for factor in allowed)
                raise UserError(
                    f"No factor can carry '{name}': it needs {relation.least_values} values in use{order} "
                    f"({sizes or 'every factor has rule = false'})."
                )
            for factor in carriers:
                carried[factor.name] += (name,)
                if name not in BUILT_IN:
                    check_relation(name, relation, len(values[factor.name]))
        return {factor: relations for factor, relations in carried.items() if relations}

    def _is_workable(self, rule_set: RuleSet, sizes: dict[str, int], carried: Carried, choices: str) -> bool:
        if self._top_rows(rule_set, sizes, carried) < MIN_TOP_ROWS:
            return False
        return choices == "fair" or self._wrong_choices(rule_set, sizes, choices) >= self.spec.choice_count - 1

    def _top_rows(self, rule_set: RuleSet, sizes: dict[str, int], carried: Carried) -> int:
        """A lower bound on how many different ones go with a last line."""
        redrawn_panels = TOP_PANELS_IN_TWO_COLUMNS if "columns" in self.spec.directions else TOP_PANELS
        count = 1
        for factor, size in sizes.items():
            if factor in rule_set:
                count *= min(self.relations[relation].variety(size) for relation in carried[factor])
            else:
                count *= size**redrawn_panels // 2  # Up to half of a distractor's draws fit a relation.
        return count

    def _wrong_choices(self, rule_set: RuleSet, sizes: dict[str, int], choices: str) -> float:
        """How many different ones a puzzle can count on."""
        rule_sizes = [sizes[factor] for factor in rule_set]
        ways_to_break = sum(size - 1 for size in rule_sizes) if choices == "hard" else math.prod(rule_sizes) - 1
        distractor_values = math.prod(size for factor, size in sizes.items() if factor not in rule_set)
        if not self.held_out.panels:
            return ways_to_break * distractor_values
        # The distractors must have room to move every panel into the held-out share. Chance may leave half as many.
        if distractor_values * UNSEEN_SHARE < 2:
            return 0
        return ways_to_break * distractor_values * UNSEEN_SHARE / 2

    def _fair(self, rule_sets: list[RuleSet], factor_count: int) -> list[RuleSet]:
        held = self.held_out
        if held.factor_sets or held.relations or held.panels:
            raise UserError(
                f"Fair choices cannot be had under '{held.regime}': they must be drawn with no regard to the "
                "answer, and this regime constrains it."
            )
        needed = self.spec.choice_count
        available = Counter(map(len, rule_sets))
        if all(count < needed for count in available.values()):
            raise UserError(
                f"Fair choices need {needed} different rule sets of one size, one for each choice. The "
                f"{factor_count} factors that can carry a rule give at most {max(available.values(), default=0)}."
            )
        return [rule_set for rule_set in rule_sets if available[len(rule_set)] >= needed]


def _can_carry(factor: Factor, size: int, relation: Relation) -> bool:
    return size >= relation.least_values and (factor.ordered or not relation.needs_order)


def _ruled_factors(split: SplitPlan) -> set[str]:
    return {factor for rule_set in split.rule_sets for factor in rule_set}
