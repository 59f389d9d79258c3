"""Draws a block of puzzles at once.

1. Pick a rule set, or for `fair` one for each choice, and a relation for each factor in any of them.
2. Draw each factor's matrix, then the choices.
3. For `fair`, only now pick the answer, and redraw the complete lines for its rule set.
4. Redraw the complete lines, and only those, until the top rows belong to the split.
5. Shuffle the choices, and draw the factors that never carry a rule.

Shapes: K rule-eligible factors, A choices, N puzzles. Puzzles are on the last axis, which keeps NumPy's loops long.
"""

from dataclasses import dataclass
from itertools import cycle

import numpy as np

from rpmgen.draws import Draws
from rpmgen.factors import FactorSpace
from rpmgen.grid import choices as wrong_answers
from rpmgen.grid.matrices import FactorSampler
from rpmgen.grid.partition import belongs_to, is_unseen
from rpmgen.grid.plan import SplitPlan
from rpmgen.grid.relations import load_relations, relation_codes
from rpmgen.grid.retry import PATIENCE, first_good, insist, retry, several_tries
from rpmgen.grid.spec import DIRECTIONS
from rpmgen.puzzles import TRANSPOSED_CONTEXT, Puzzles

# Part of what a seed means: changing it changes every store's content.
BLOCK = 8192
# With held-out panels some last lines are dead ends, so give up on one early and start that puzzle again.
HELD_OUT_PATIENCE, STEERING_ROUNDS = 96, 12


@dataclass
class _Draft:
    codes: np.ndarray  # (K, N)
    parameters: np.ndarray  # (K, N)
    matrices: np.ndarray  # (K, 3, 3, N)
    along_columns: np.ndarray  # (N,)


class Sampler:
    def __init__(self, space: FactorSpace, plan: SplitPlan) -> None:
        self._space, self._plan = space, plan
        names = [space.names[axis] for axis in space.rule_axes]
        relations = load_relations(plan.relations, plan.distinct_constants)
        codes = relation_codes(plan.relations)
        self._offsets = [np.array(plan.values[space.names[axis]]) * space.strides[axis] for axis in space.rule_axes]
        self._sizes = np.array([[len(offsets)] for offsets in self._offsets], np.int16)
        self._factors = [FactorSampler(len(offsets), relations, len(plan.directions) > 1) for offsets in self._offsets]
        self._carried = [
            np.array([codes.index(r) for r in plan.carried.get(name, ["none"])], np.uint8) for name in names
        ]
        self._rule_sets = np.array([[name in rule_set for rule_set in plan.rule_sets] for name in names])
        _, self._first_sets, self._set_counts = np.unique(self._rule_sets.sum(0), return_index=True, return_counts=True)
        self._patience = PATIENCE if plan.unseen_panels is None else HELD_OUT_PATIENCE

    def puzzles(self, seed: int, start: int, stop: int) -> Puzzles:
        """Puzzles `start` to `stop` of the split, with cells of the source's grid in place of panel rows."""
        blocks = [self._block(Draws(seed, self._plan.name, b)) for b in range(start // BLOCK, -(-stop // BLOCK))]
        return Puzzles.join(blocks)[start % BLOCK : start % BLOCK + stop - start]

    def _block(self, draws: Draws) -> Puzzles:
        plan, space = self._plan, self._space
        size = draws.below(len(self._set_counts), BLOCK)
        picks = draws.distinct(self._set_counts[size], plan.choice_count if plan.choices == "fair" else 1, BLOCK)
        rule_sets = self._rule_sets.take(self._first_sets[size] + picks, axis=1)
        puzzles, failed = self._attempt(draws, rule_sets)

        def start_again(rows: np.ndarray) -> np.ndarray:
            fresh, failed = self._attempt(draws, rule_sets.take(rows, axis=-1))
            for name, array in puzzles.arrays.items():
                array[rows] = fresh.arrays[name]
            return ~failed

        # Starting again would depend on the answer, so only the regime that rules out `fair` may.
        insist(np.flatnonzero(failed), start_again, 0 if plan.unseen_panels is None else 10 * HELD_OUT_PATIENCE)
        for factor, stride in zip(space.factors, space.strides, strict=True):
            for panels in () if factor.rule else (puzzles.context, puzzles.choices):
                panels += (np.array(factor.keep) * stride).take(draws.below(len(factor.keep), panels.shape))
        return puzzles

    def _attempt(self, draws: Draws, rule_sets: np.ndarray) -> tuple[Puzzles, np.ndarray]:
        """Puzzles for rule sets (K, 1 or A, N), and which of them could not be completed."""
        count, choice_count = rule_sets.shape[-1], self._plan.choice_count
        draft = self._draft(draws, rule_sets.max(axis=1))
        failed = ~self._steer(draws, draft.matrices[:, 2:], draft.codes)
        order = draws.distinct(choice_count, choice_count, count)
        if self._plan.choices == "fair":
            keys = self._keys(wrong_answers.fair(draws, self._sizes, draft.matrices[:, 2, 2], rule_sets))
            right = draws.below(choice_count, count)
            self._keep_rules(draws, draft, np.take_along_axis(rule_sets, right[None, None], axis=1)[:, 0])
        else:
            keys, right = self._choices(draws, draft, failed), np.zeros(count, np.int32)
        self._enter_split(draws, draft, failed)

        context = self._keys(draft.matrices).reshape(9, count)[:8]
        if draft.along_columns.any():
            context = np.where(draft.along_columns, context.take(TRANSPOSED_CONTEXT, axis=0), context)
        labels = {
            "rules": self._by_source_factor(draft.codes),
            "parameters": self._by_source_factor(draft.parameters),
            "direction": draft.along_columns.astype(np.uint8),
        }
        answer = (order == right).argmax(axis=0).astype(np.uint8)
        return Puzzles(context.T.copy(), np.take_along_axis(keys, order, axis=0).T.copy(), answer, labels), failed

    def _draft(self, draws: Draws, ruled: np.ndarray) -> _Draft:
        count = ruled.shape[-1]
        codes = ruled * np.stack([options.take(draws.below(len(options), count)) for options in self._carried])
        matrices, parameters = zip(*(f.draw(draws, c) for f, c in zip(self._factors, codes, strict=True)), strict=True)
        directions = np.array([DIRECTIONS.index(direction) for direction in self._plan.directions], bool)
        return _Draft(codes, np.stack(parameters), np.stack(matrices), directions[draws.below(len(directions), count)])

    def _keep_rules(self, draws: Draws, draft: _Draft, ruled: np.ndarray) -> None:
        """Turn the factors of the other choices' rule sets into distractors."""
        dropped = (draft.codes > 0) & ~ruled
        draft.codes *= ruled
        draft.parameters *= ruled
        for axis in range(len(self._factors)):
            rows = np.flatnonzero(dropped[axis])
            draft.matrices[axis][..., rows] = self._redrawn(draws, draft, axis, rows)

    def _choices(self, draws: Draws, draft: _Draft, failed: np.ndarray) -> np.ndarray:
        """Keys (A, N), with the right answer first."""
        right, ruled = draft.matrices[:, 2, 2], draft.codes > 0
        keys = np.tile(self._keys(right), (self._plan.choice_count, 1))
        draw = wrong_answers.hard if self._plan.choices == "hard" else wrong_answers.easy

        for choice in range(1, len(keys)):

            def attempt(rows: np.ndarray, choice: int = choice) -> np.ndarray:
                values, rules = right.take(rows, axis=1), ruled.take(rows, axis=1)
                drawn = draw(draws, self._sizes, values, rules)
                keys[choice, rows] = key = self._keys(drawn)
                new = (keys[:choice].take(rows, axis=1) != key).all(axis=0)
                return new & (rules & (drawn != values)).any(axis=0) & self._may_show(key)

            failed[retry(np.flatnonzero(~failed), attempt, self._patience)] = True
        return keys

    def _enter_split(self, draws: Draws, draft: _Draft, failed: np.ndarray) -> None:
        def accept(matrices: np.ndarray, rows: np.ndarray) -> np.ndarray:
            codes = draft.codes.take(rows, axis=1)
            good = self._steer(draws, matrices[:, :2], codes)
            if self._plan.unseen_panels is not None:
                for factor, matrix, code in zip(self._factors, matrices, codes, strict=True):
                    good &= factor.reads_as(matrix, code)
            top_rows = self._keys(matrices[:, :2])
            if "columns" in self._plan.directions:
                top_rows = np.where(draft.along_columns[rows], self._keys(matrices.swapaxes(1, 2)[:, :2]), top_rows)
            return good & belongs_to(self._plan.name, top_rows.reshape(6, -1))

        def attempt(rows: np.ndarray) -> np.ndarray:
            # One factor is enough to give the top rows a new hash, so the factors take turns.
            tries, axis = several_tries(rows), next(turns)
            matrices = draft.matrices.take(tries, axis=-1)
            matrices[axis] = self._redrawn(draws, draft, axis, tries)
            good, first = first_good(accept(matrices, tries), len(rows))
            changed = slice(axis, axis + 1) if self._plan.unseen_panels is None else slice(None)
            draft.matrices[changed][..., rows] = matrices[changed].take(first, axis=-1)
            return good

        turns = cycle(range(len(self._factors)))
        outside = ~accept(draft.matrices, np.arange(len(failed)))
        failed[retry(np.flatnonzero(outside & ~failed), attempt, self._patience)] = True

    def _redrawn(self, draws: Draws, draft: _Draft, axis: int, rows: np.ndarray) -> np.ndarray:
        last = draft.matrices[axis, 2].take(rows, axis=1)
        return self._factors[axis].redraw_before(draws, draft.codes[axis, rows], draft.parameters[axis, rows], last)

    def _steer(self, draws: Draws, lines: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Redraw, in place, the distractors of panels (K, L, 3, N) that the split may not show. True on success."""
        good = np.ones(lines.shape[-1], bool)
        if self._plan.unseen_panels is None:
            return good

        def attempt(panels: np.ndarray) -> np.ndarray:
            line, place, row = np.unravel_index(panels, lines.shape[1:])
            old = lines[:, line, place, row]
            lines[:, line, place, row] = new = np.where(codes[:, row], old, draws.below(self._sizes, old.shape))
            return self._may_show(self._keys(new))

        good[retry(np.flatnonzero(~self._may_show(self._keys(lines))), attempt, STEERING_ROUNDS) % len(good)] = False
        return good

    def _may_show(self, keys: np.ndarray) -> np.ndarray:
        unseen = self._plan.unseen_panels
        return np.ones(keys.shape, bool) if unseen is None else is_unseen(keys) == unseen

    def _keys(self, positions: np.ndarray) -> np.ndarray:
        keys = self._offsets[0].take(positions[0])
        for offsets, values in zip(self._offsets[1:], positions[1:], strict=True):
            keys += offsets.take(values)
        return keys

    def _by_source_factor(self, values: np.ndarray) -> np.ndarray:
        """(K, N) to a column for every factor of the source."""
        table = np.zeros((values.shape[1], len(self._space.factors)), values.dtype)
        table[:, self._space.rule_axes] = values.T
        return table
