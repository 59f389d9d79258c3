"""Draws a block of puzzles as scenes.

1. The triples, and a direction for each.
2. The values that the eight choices give the rules' attributes, and how the other attributes behave.
3. Only now, the answer.
4. A context that leads to it, redrawn until it fits no other rule and belongs to the split.
5. Each panel's sets of values are dealt to its objects.

Shapes: N puzzles, 16 panels, 7 attributes.
"""

import math
from dataclasses import dataclass

import numpy as np

from rpmgen.draws import Draws
from rpmgen.errors import UserError
from rpmgen.pgm.choices import draw_choices, rules_for
from rpmgen.pgm.dealing import deal
from rpmgen.pgm.distractors import Distractors, fill_unruled, fixed_distractors, objects_needed, varying_distractors
from rpmgen.pgm.regimes import REGIMES
from rpmgen.pgm.rows import FALLING, OPERATIONS, group_by_rule, row_table
from rpmgen.pgm.scenes import APPEARANCE, LINES, SCENE_BYTES
from rpmgen.pgm.spec import PgmSpec
from rpmgen.pgm.splits import belongs
from rpmgen.pgm.triples import (
    ATTRIBUTES,
    CARRIES,
    CHOICES,
    COLUMNS,
    LINE_COLOUR,
    NUMBER,
    OR,
    PROGRESSION,
    ROWS,
    UNION,
    meta_targets,
)
from rpmgen.puzzles import CONTEXT_PANELS, DIRECTIONS, TRANSPOSED_CONTEXT

BLOCK = 1024
MAX_ROUNDS = 1000
# A round costs about as much for this many tries as for one, so the last few puzzles get many tries each.
MIN_TRIES_PER_ROUND = 512

_CARRIED = np.array([sum(1 << relation for relation in relations) for relations in CARRIES], np.uint8)


@dataclass(frozen=True)
class _Plans:
    """The part of each puzzle that is never redrawn, so that rejecting contexts cannot favour some answers."""

    rules: np.ndarray
    directions: np.ndarray
    """(N, 7) each."""
    choices: np.ndarray
    """(N, 8, 7): the sets of the ruled attributes."""
    distractors: Distractors
    answer: np.ndarray

    def __getitem__(self, puzzles: np.ndarray) -> "_Plans":
        return _Plans(**{name: values[puzzles] for name, values in vars(self).items()})

    @property
    def recorded_rules(self) -> np.ndarray:
        return np.where(self.rules == FALLING, PROGRESSION, self.rules)


def sample_block(spec: PgmSpec, split: str, block: int) -> dict[str, np.ndarray]:
    """`scenes` (1024, 16, 33), `answer`, `rules`, `direction` and `meta_target`, all uint8."""
    draws = Draws(spec.seed, "pgm-style", split, block)
    graded = REGIMES[spec.regime].values(split)
    plans = _draw_plans(draws, spec, split, graded)
    sets = _draw_valid_sets(draws, plans, split, graded)
    scenes = deal(draws, sets.reshape(-1, len(ATTRIBUTES)))
    return {
        "scenes": scenes.reshape(BLOCK, -1, SCENE_BYTES),
        "answer": plans.answer.astype(np.uint8),
        "rules": plans.recorded_rules,
        "direction": plans.directions,
        "meta_target": meta_targets(plans.recorded_rules),
    }


def _draw_plans(draws: Draws, spec: PgmSpec, split: str, graded: tuple[int, ...]) -> _Plans:
    rules, fallbacks = spec.structures(split).draw(draws, BLOCK)
    allowed = np.array([code for code, name in enumerate(DIRECTIONS) if name in spec.directions], np.uint8)
    directions = np.where(rules > 0, allowed[draws.below(len(allowed), rules.shape)], ROWS)
    choices = draw_choices(draws, rules, fallbacks, graded)
    # By the fallbacks, which leave room for every choice whichever rule the answer then gets.
    if spec.distractors:
        distractors = varying_distractors(draws, fallbacks, choices)
    else:
        distractors = fixed_distractors(draws, fallbacks, choices, graded)

    answer = draws.below(CHOICES, BLOCK)
    rules = rules_for(choices[np.arange(BLOCK), answer], rules, fallbacks, graded)
    return _Plans(rules, directions, choices, distractors, answer)


def _draw_valid_sets(draws: Draws, plans: _Plans, split: str, graded: tuple[int, ...]) -> np.ndarray:
    """(N, 16, 7): for each plan, its first try that passes every test."""
    sets = np.zeros((BLOCK, CONTEXT_PANELS + CHOICES, len(ATTRIBUTES)), np.uint16)
    waiting = np.arange(BLOCK)
    for _ in range(MAX_ROUNDS):
        owners = np.repeat(waiting, math.ceil(MIN_TRIES_PER_ROUND / len(waiting)))
        tried_plans = plans[owners]
        tries = _draw_sets(draws, tried_plans, graded)
        passed = np.flatnonzero(belongs(split, tries, tried_plans.rules, tried_plans.directions))
        passed = passed[_has_enough_objects(tries[passed]) & _fits_only_its_rules(tries[passed], tried_plans[passed])]
        finished, first_passed = np.unique(owners[passed], return_index=True)
        sets[finished] = tries[passed[first_passed]]
        waiting = np.setdiff1d(waiting, finished, assume_unique=True)
        if len(waiting) == 0:
            return sets
    raise UserError(f"This spec leaves too few {split} puzzles. Allow more relations, or distractors.")


def _draw_sets(draws: Draws, plans: _Plans, graded: tuple[int, ...]) -> np.ndarray:
    """One try at each plan: (N, 16, 7)."""
    answers = plans.choices[np.arange(len(plans.answer)), plans.answer]
    context = np.zeros((len(answers), CONTEXT_PANELS, len(ATTRIBUTES)), np.uint16)
    for rule, puzzles in group_by_rule(plans.rules, graded):
        context[puzzles, :, rule.attribute] = row_table(rule).draw_context(draws, answers[puzzles, rule.attribute])
    context = np.where(plans.directions[:, None] == COLUMNS, context[:, TRANSPOSED_CONTEXT], context)
    sets = np.concatenate([context, plans.choices], axis=1)
    fill_unruled(draws, sets, plans.rules, plans.distractors, graded)
    return sets


def _has_enough_objects(sets: np.ndarray) -> np.ndarray:
    """False where a fixed number of objects cannot show one of the context's sets."""
    enough = [objects_needed(sets, places) <= np.bitwise_count(sets[..., places]) for places in APPEARANCE]
    return np.all(enough, axis=(0, 2))


def _fits_only_its_rules(sets: np.ndarray, plans: _Plans) -> np.ndarray:
    """Whether each rule fits in its own direction, and nothing else fits. An attribute that never changes fits none."""
    context = np.ascontiguousarray(sets[:, :CONTEXT_PANELS].swapaxes(0, 1))
    varies = (context != context[0]).any(axis=0)
    rule_bits = np.where(plans.rules > 0, 1 << plans.recorded_rules, 0)
    is_right = np.ones(len(sets), bool)
    for direction, panels in ((ROWS, context), (COLUMNS, context[list(TRANSPOSED_CONTEXT)])):
        found = _fitting_relations(top=panels[:3], middle=panels[3:6]) * varies
        is_right &= (found == rule_bits * (plans.directions == direction)).all(axis=1)
    return is_right


def _fitting_relations(top: np.ndarray, middle: np.ndarray) -> np.ndarray:
    """For two rows of (3, N, 7) sets: (N, 7), with a bit for each relation that both rows fit.

    That includes the two looser readings that published puzzles need, so that no solver finds them by accident.
    """
    fits = {
        relation: (operation(top[0], top[1]) == top[2]) & (operation(middle[0], middle[1]) == middle[2])
        for relation, operation in OPERATIONS.items()
    }
    fits[OR][:, LINE_COLOUR] = _shows_union(top[..., LINE_COLOUR]) & _shows_union(middle[..., LINE_COLOUR])

    are_single = (np.bitwise_count(top) == 1).all(axis=0) & (np.bitwise_count(middle) == 1).all(axis=0)
    top_values = top[0] | top[1] | top[2]
    fits[UNION] = are_single & (top_values == middle[0] | middle[1] | middle[2]) & (np.bitwise_count(top_values) == 3)
    fits[UNION][:, NUMBER] = (np.sort(top[..., NUMBER], axis=0) == np.sort(middle[..., NUMBER], axis=0)).all(axis=0)

    # The set of a single value v is 1 << v, which has v bits below its own.
    values = np.bitwise_count(np.stack([top, middle]) - 1).astype(np.int8)
    steps = np.diff(values, axis=1)
    fits[PROGRESSION] = are_single & (steps == steps[0, 0]).all(axis=(0, 1)) & (steps[0, 0] != 0)
    return sum(fit.view(np.uint8) << relation for relation, fit in fits.items()) & _CARRIED


def _shows_union(colours: np.ndarray) -> np.ndarray:
    """Whether the third of (3, N) sets of line colours is the union, or part of one that six lines cannot show."""
    union = colours[0] | colours[1]
    is_part = colours[2] | union == union
    return np.where(np.bitwise_count(union) > LINES, is_part, colours[2] == union)
