"""The rules that a component may have, as tables.

A *track* is what one of a component's four rules governs: its arrangement, type, size or colour. In each panel a track
has one value: a level, or for an arrangement a count or a bitmask of slots, as the rule is on number or on position.

Shapes: N puzzles, which come last; R rules; V values. Weights are whole numbers, so all machines draw alike.
"""

import math
from functools import cache

import numpy as np

from rpmgen.draws import Draws
from rpmgen.raven.layouts import Component
from rpmgen.raven.rules import (
    ARITHMETIC,
    COLOUR,
    CONSTANT,
    DISTRIBUTE_THREE,
    NUMBER,
    POSITION,
    PROGRESSION,
    SIZE,
    TYPE,
    Rule,
    can_vary,
)
from rpmgen.raven.scenes import MIXED

NONE = -1
STEPS = {CONSTANT: (0,), PROGRESSION: (-2, -1, 1, 2), ARITHMETIC: (1, -1), DISTRIBUTE_THREE: (0,)}
RELATION_WEIGHT = 2**27
"""Of each relation on each attribute, shared among its steps. A track's total stays below 2**31."""


class Track:
    """`relations` are those that may be drawn. The others stay in the tables, as readings to guard against."""

    def __init__(self, component: Component, attribute: int, relations: tuple[int, ...]) -> None:
        self.slots = component.slot_count
        self.rules = _rules(component, attribute)
        self.relation = np.array([rule.relation for rule in self.rules])
        self.attribute = np.array([rule.attribute for rule in self.rules])
        self.replaces_objects = np.array([rule.replaces_objects for rule in self.rules])
        self.meta_rows = np.array([rule.meta_row for rule in self.rules])

        self.values = np.arange(2**self.slots if attribute == POSITION else MIXED + 1, dtype=np.int16)
        self.value_weights = np.array([_value_weights(component, rule.attribute, self.values) for rule in self.rules])
        """(R, V): 0 for a value that the rule's attribute cannot have."""
        # Distribute-three on position keeps the number of objects.
        self._group = np.where(self.attribute[:, None] == POSITION, np.bitwise_count(self.values).astype(int), 0)
        self.third = np.array([self._thirds(index) for index in range(len(self.rules))])
        """(R, V, V): the value that ends a row with these first two; `NONE` if there is none, or a choice of them."""
        self._start_weights = np.array([self._starts(index, relations) for index in range(len(self.rules))])
        self._possible_starts = np.flatnonzero(self._start_weights)
        self._cumulative = np.cumsum(self._start_weights.flat[self._possible_starts])
        weight_of_rule = self._start_weights.sum(axis=(1, 2))
        self._rule_weights = weight_of_rule.astype(np.int32)
        self._weight_before = np.cumsum(weight_of_rule) - weight_of_rule

    def draw_rules(self, draws: Draws, count: int) -> np.ndarray:
        return weighted_choice(draws, np.broadcast_to(self._rule_weights[:, None], (len(self.rules), count)))

    def draw_starts(self, draws: Draws, rules: np.ndarray) -> np.ndarray:
        """The first two values of a row under each rule: (2, N)."""
        points = self._weight_before[rules] + draws.below(self._rule_weights[rules], rules.shape)
        starts = self._possible_starts[np.searchsorted(self._cumulative, points, side="right")]
        return np.array(np.unravel_index(starts, self.third.shape)[1:], np.int16)

    def draw_top_rows(self, draws: Draws, rules: np.ndarray, last_row: np.ndarray) -> np.ndarray:
        """(3 columns, 2 rows, N), to go above a last row (3, N)."""
        both_rows = np.stack([rules, rules])
        first, second = self.draw_starts(draws, both_rows)
        drawn = np.stack([first, second, self.third[both_rows, first, second]])
        rotations = np.stack([np.roll(last_row, 1, axis=0), np.roll(last_row, 2, axis=0)], axis=1)
        rotations = np.where(draws.below(2, len(rules)), rotations, rotations[:, ::-1])
        return np.where(self.relation[rules] == DISTRIBUTE_THREE, rotations, drawn)

    def ending_weights(self, among: np.ndarray, start: np.ndarray) -> np.ndarray:
        """(V, N): how likely each value is to end a row with this start (2, N), under the rules `among` (R, N)."""
        weights = np.zeros((len(self.values), start.shape[1]), np.int32)
        for index, is_among in enumerate(among):
            columns = np.flatnonzero(is_among)
            first, second = start[:, columns]
            if self.relation[index] == DISTRIBUTE_THREE:
                weights[:, columns] += self._row_weights(index, first, second, self.values[:, None])
            else:
                weights[self.third[index, first, second], columns] += self._start_weights[index, first, second]
        return weights

    def rule_weights(self, row: np.ndarray) -> np.ndarray:
        """(R, N): how likely each rule is to have made a row (3, N)."""
        return np.array([self._row_weights(index, *row) for index in range(len(self.rules))])

    def _row_weights(self, index: int, first: np.ndarray, second: np.ndarray, third: np.ndarray) -> np.ndarray:
        weights = self._start_weights[index, first, second]
        if self.relation[index] != DISTRIBUTE_THREE:
            return weights * (self.third[index, first, second] == third)
        group = np.where(self.value_weights[index] > 0, self._group[index], NONE)
        is_third = (group[third] == group[first]) & (third != first) & (third != second)
        third_counts = np.bincount(group - NONE)[group[first] - NONE] - 2
        return is_third * (weights // np.maximum(third_counts, 1)).astype(np.int32)

    def _thirds(self, index: int) -> np.ndarray:
        first, second = np.broadcast_arrays(self.values[:, None], self.values)
        third = _third(self.rules[index], first, second, self.slots)
        is_value = self.value_weights[index] > 0
        in_range = (third >= 0) & (third < len(self.values))
        fits = in_range & is_value[:, None] & is_value & is_value[third * in_range]
        return np.where(fits, third, NONE).astype(np.int16)

    def _starts(self, index: int, relations: tuple[int, ...]) -> np.ndarray:
        """(V, V): the first value is drawn among those that can begin a row, then the second among those that fit."""
        rule = self.rules[index]
        weights = self.value_weights[index]
        if rule.relation not in relations:
            return np.zeros(self.third.shape[1:], np.int32)
        if rule.relation == DISTRIBUTE_THREE:
            peers = (self._group[index][:, None] == self._group[index]) & (weights > 0)
            possible = peers & (peers.sum(axis=1) >= 3)[:, None] & (self.values[:, None] != self.values)
        else:
            possible = self.third[index] != NONE
        if rule.attribute == POSITION and (rule.relation == PROGRESSION or rule.step > 0):
            possible &= self.third[index] != self.values[:, None]  # A shift or a union must change something.
        seconds = possible * weights
        firsts = weights * possible.any(axis=1)
        share = RELATION_WEIGHT // len(STEPS[rule.relation]) * firsts // max(firsts.sum(), 1)
        return (share[:, None] * seconds // np.maximum(seconds.sum(axis=1), 1)[:, None]).astype(np.int32)


@cache
def cached_track(component: Component, attribute: int, relations: tuple[int, ...]) -> Track:
    """`attribute` is `POSITION` for the arrangement."""
    return Track(component, attribute, relations)


def weighted_choice(draws: Draws, weights: np.ndarray) -> np.ndarray:
    """For each column of (V, N) weights, the index of one row; 0 where all the weights are."""
    cumulative = np.cumsum(weights, axis=0, dtype=np.int32)
    points = draws.below(cumulative[-1], weights.shape[1])
    return (cumulative > points).argmax(axis=0)


def _rules(component: Component, attribute: int) -> list[Rule]:
    rules = [Rule(CONSTANT, attribute)]
    if can_vary(component, attribute):
        relations = (
            (PROGRESSION, DISTRIBUTE_THREE) if attribute == TYPE else (PROGRESSION, ARITHMETIC, DISTRIBUTE_THREE)
        )
        for ruled in (NUMBER, POSITION) if attribute == POSITION else (attribute,):
            rules += [Rule(relation, ruled, step) for relation in relations for step in STEPS[relation]]
    return rules


def _value_weights(component: Component, attribute: int, values: np.ndarray) -> np.ndarray:
    slots = component.slot_count
    if attribute == POSITION:
        # Every count is as likely as any other, however many sets of slots have it.
        sets_of_count = np.array([math.comb(slots, count) for count in range(slots + 1)])
        return (values > 0) * math.lcm(*sets_of_count) // sets_of_count[np.bitwise_count(values)]
    levels = {NUMBER: range(1, slots + 1), **dict(zip((TYPE, SIZE, COLOUR), component.levels, strict=False))}
    return np.isin(values, levels[attribute]).astype(np.int64)


def _third(rule: Rule, first: np.ndarray, second: np.ndarray, slots: int) -> np.ndarray:
    """What follows two values, in range or not."""
    if rule.relation == CONSTANT:
        return np.where(first == second, first, NONE)
    if rule.relation == PROGRESSION:
        return np.where(_advanced(rule, first, slots) == second, _advanced(rule, second, slots), NONE)
    if rule.relation == DISTRIBUTE_THREE:
        return np.full(first.shape, NONE)
    if rule.attribute == POSITION:
        return first | second if rule.step > 0 else first & ~second
    # Sizes are added as numbers from 1, and colours as numbers from 0.
    return first + rule.step * (second + (rule.attribute == SIZE))


def _advanced(rule: Rule, values: np.ndarray, slots: int) -> np.ndarray:
    if rule.attribute != POSITION:
        return values + rule.step
    shift = rule.step % slots
    wide = values.astype(np.int32)
    return (wide << shift | wide >> (slots - shift)) % 2**slots
