"""Everything that a valid puzzle over a grid promises, checked against what the solver finds."""

from itertools import combinations

import numpy as np

from rpmgen.factors import FactorSpace
from rpmgen.grid.partition import belongs_to, is_unseen
from rpmgen.grid.plan import SplitPlan
from rpmgen.grid.regimes import HeldOut
from rpmgen.grid.relations import BUILT_IN, relation_codes
from rpmgen.grid.solver import solve
from rpmgen.grid.spec import DIRECTIONS
from rpmgen.puzzles import CONTEXT_PANELS, Puzzles


class Checker:
    """Checks one split's puzzles, given each panel's values (P, K) in the source's grid."""

    def __init__(self, space: FactorSpace, plan: SplitPlan, held_out: HeldOut, panel_values: np.ndarray) -> None:
        self._space, self._plan, self._held_out = space, plan, held_out
        self._names = [space.names[axis] for axis in space.rule_axes]
        self._keys = panel_values[:, space.rule_axes].astype(np.int64) @ np.take(space.strides, space.rule_axes)
        self._positions = np.empty((len(self._names), len(panel_values)), np.int16)
        self._forbidden = np.zeros(len(panel_values), bool)
        self._testing = plan.name.startswith("test")
        halved = held_out.test_values if self._testing else held_out.train_values
        for positions, axis in zip(self._positions, space.rule_axes, strict=True):
            kept = halved.get(space.names[axis], space.factors[axis].keep)
            positions[:] = np.searchsorted(kept, panel_values[:, axis])
            self._forbidden |= ~np.isin(panel_values[:, axis], kept)
        if held_out.panels:
            self._forbidden |= is_unseen(self._keys) != self._testing

    def faults(self, puzzles: Puzzles) -> dict[str, np.ndarray]:
        plan, axes = self._plan, self._space.rule_axes
        panels = np.ascontiguousarray(puzzles.panels.T, np.intp)
        positions, keys = self._positions.take(panels, axis=1), self._keys.take(panels)
        found = solve(positions[:, :CONTEXT_PANELS], positions[:, CONTEXT_PANELS:], plan.relations, plan.directions)
        recorded = np.ascontiguousarray(puzzles.labels["rules"].T)
        rules = np.zeros_like(recorded)
        rules[axes, :] = found.rules
        other_parameter = (found.parameters != puzzles.labels["parameters"].T[axes, :]) & (found.rules <= len(BUILT_IN))
        along = [found.along[name] & (puzzles.labels["direction"] == DIRECTIONS.index(name)) for name in found.along]
        is_answer = np.arange(len(found.broken))[:, None] == puzzles.answer
        repeats = [first == second for first, second in combinations(keys[CONTEXT_PANELS:], 2)]
        return {
            "its complete lines can be read in two ways": found.ambiguous,
            "its rules are not the recorded ones": (rules != recorded).any(axis=0) | other_parameter.any(axis=0),
            "its rules do not follow the recorded direction": ~np.any(along, axis=0),
            "its answer is not the one choice that fits": ((found.broken == 0) != is_answer).any(0) | ~is_answer.any(0),
            "two of its choices are the same": np.any(repeats, axis=0),
            "a hard wrong choice breaks more than one rule": (found.broken > 1).any(axis=0) & (plan.choices == "hard"),
            "its top rows belong to another split": ~belongs_to(plan.name, keys[:6]),
            "it shows a panel that the split may not": self._forbidden.take(panels).any(axis=0),
            "its rules are outside the split's spec": ~self._is_planned(found.rules),
            "its rules break the regime": self._breaks_regime(found.rules),
        }

    def _is_planned(self, rules: np.ndarray) -> np.ndarray:
        codes = relation_codes(self._plan.relations)
        planned = [sum(1 << self._names.index(name) for name in rule_set) for rule_set in self._plan.rule_sets]
        good = np.isin(sum((row > 0) * (1 << bit) for bit, row in enumerate(rules)), planned)
        for name, row in zip(self._names, rules, strict=True):
            good &= np.isin(codes, ("none", *self._plan.carried.get(name, ()))).take(row)
        return good

    def _breaks_regime(self, rules: np.ndarray) -> np.ndarray:
        codes, of = relation_codes(self._plan.relations), dict(zip(self._names, rules, strict=True))
        held = [np.all([of[factor] > 0 for factor in factors], axis=0) for factors in self._held_out.factor_sets]
        held += [of[factor] == codes.index(relation) for relation, factor in self._held_out.relations]
        return np.any(held, axis=0) != self._testing if held else np.zeros(rules.shape[1], bool)
