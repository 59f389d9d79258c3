"""Everything that a valid puzzle over a grid promises, checked against what the solver finds.

Shapes: K rule-eligible factors, A choices, N puzzles, P panels in the store.
"""

from itertools import combinations

import numpy as np

from rpmgen.factors import FactorSpace
from rpmgen.grid.partition import TOP_PANELS, belongs_to, is_unseen
from rpmgen.grid.plan import SplitPlan
from rpmgen.grid.regimes import HeldOut
from rpmgen.grid.relations import BUILT_IN, relation_codes
from rpmgen.grid.solver import Solution, solve
from rpmgen.grid.stored import split_flag
from rpmgen.puzzles import CONTEXT_PANELS, DIRECTIONS, Puzzles, is_test_split


class Checker:
    """Checks one split's puzzles, given each panel's values in the source's grid and, for a collection, `shown_in`."""

    def __init__(
        self,
        space: FactorSpace,
        plan: SplitPlan,
        held_out: HeldOut,
        panel_values: np.ndarray,
        shown_in: np.ndarray | None = None,
    ) -> None:
        self._space = space
        self._plan = plan
        self._held_out = held_out
        self._testing = is_test_split(plan.name)
        self._names = [space.names[axis] for axis in space.rule_axes]
        self._keys = panel_values[:, space.rule_axes].astype(np.int64) @ np.take(space.strides, space.rule_axes)
        self._positions = np.empty((len(self._names), len(panel_values)), np.int16)
        self._forbidden = np.zeros(len(panel_values), bool)
        halved = held_out.test_values if self._testing else held_out.train_values
        for positions, axis in zip(self._positions, space.rule_axes, strict=True):
            kept = halved.get(space.names[axis], space.factors[axis].keep)
            positions[:] = np.searchsorted(kept, panel_values[:, axis])
            self._forbidden |= ~np.isin(panel_values[:, axis], kept)
        if held_out.panels:
            self._forbidden |= is_unseen(space, self._keys) != self._testing
        if shown_in is not None:
            self._forbidden |= shown_in & split_flag(plan.name) == 0

    def faults(self, puzzles: Puzzles) -> dict[str, np.ndarray]:
        plan = self._plan
        panels = np.ascontiguousarray(puzzles.panels.T, np.intp)
        positions = self._positions.take(panels, axis=1)
        keys = self._keys.take(panels)
        found = solve(positions[:, :CONTEXT_PANELS], positions[:, CONTEXT_PANELS:], plan.relations, plan.directions)
        direction = puzzles.labels["direction"]
        along_recorded = [holds & (direction == DIRECTIONS.index(name)) for name, holds in found.along.items()]
        is_answer = np.arange(len(found.broken))[:, None] == puzzles.answer
        only_answer_fits = ((found.broken == 0) == is_answer).all(axis=0) & is_answer.any(axis=0)
        repeats = [first == second for first, second in combinations(keys[CONTEXT_PANELS:], 2)]
        return {
            "its complete lines can be read in two ways": found.ambiguous,
            "its rules are not the recorded ones": self._differs_from_record(found, puzzles),
            "its rules do not follow the recorded direction": ~np.any(along_recorded, axis=0),
            "its answer is not the one choice that fits": ~only_answer_fits,
            "two of its choices are the same": np.any(repeats, axis=0),
            "a hard wrong choice breaks more than one rule": (found.broken > 1).any(axis=0) & (plan.choices == "hard"),
            "its top rows belong to another split": ~belongs_to(plan.name, self._space, keys[:TOP_PANELS]),
            "it shows a panel that the split may not": self._forbidden.take(panels).any(axis=0),
            "its rules are outside the split's spec": ~self._is_planned(found.rules),
            "its rules break the regime": self._breaks_regime(found.rules),
        }

    def _differs_from_record(self, found: Solution, puzzles: Puzzles) -> np.ndarray:
        axes = self._space.rule_axes
        recorded = np.ascontiguousarray(puzzles.labels["rules"].T)
        rules = np.zeros_like(recorded)
        rules[axes, :] = found.rules
        # The solver cannot tell the parameter of a user's relation.
        is_built_in = found.rules <= len(BUILT_IN)
        other_parameter = is_built_in & (found.parameters != puzzles.labels["parameters"].T[axes, :])
        return (rules != recorded).any(axis=0) | other_parameter.any(axis=0)

    def _is_planned(self, rules: np.ndarray) -> np.ndarray:
        # A rule set as a number, with one bit for each factor.
        bits = {name: 1 << position for position, name in enumerate(self._names)}
        planned = [sum(bits[name] for name in rule_set) for rule_set in self._plan.rule_sets]
        found = sum((codes > 0) * bit for codes, bit in zip(rules, bits.values(), strict=True))
        good = np.isin(found, planned)
        relations = relation_codes(self._plan.relations)
        for name, codes in zip(self._names, rules, strict=True):
            may_carry = np.isin(relations, ("none", *self._plan.carried.get(name, ())))
            good &= may_carry.take(codes)
        return good

    def _breaks_regime(self, rules: np.ndarray) -> np.ndarray:
        relations = relation_codes(self._plan.relations)
        codes = dict(zip(self._names, rules, strict=True))
        held = [np.all([codes[factor] > 0 for factor in factors], axis=0) for factors in self._held_out.factor_sets]
        held += [codes[factor] == relations.index(relation) for relation, factor in self._held_out.relations]
        if not held:
            return np.zeros(rules.shape[1], bool)
        return np.any(held, axis=0) != self._testing
