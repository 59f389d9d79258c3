"""Composes puzzles for given rule sets, with keys in place of pictures.

1. Pick a relation for each rule factor, and draw every factor's matrix.
2. Draw the choices.
3. For `fair`, only now pick the answer, and redraw the complete lines for its rule set.
4. Redraw the complete lines, and only those, until the top rows belong to the split.
5. Shuffle the choices.

Where the pool is restricted, the distractors of a panel that it lacks are redrawn. A puzzle can then meet a dead end.

Shapes: K rule-eligible factors, A choices, N puzzles. Puzzles are on the last axis, which keeps NumPy's loops long.
Values are positions among those that the split uses.
"""

from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from itertools import cycle

import numpy as np

from rpmgen.draws import Draws
from rpmgen.factors import FactorSpace
from rpmgen.grid import choices as wrong_answers
from rpmgen.grid.matrices import FactorSampler
from rpmgen.grid.partition import TOP_PANELS, belongs_to
from rpmgen.grid.plan import SplitPlan
from rpmgen.grid.pools import Pool
from rpmgen.grid.relations import load_relations, relation_codes
from rpmgen.grid.retry import MAX_ROUNDS, Attempt, first_good, retry, several_tries
from rpmgen.puzzles import CONTEXT_PANELS, DIRECTIONS, TRANSPOSED_CONTEXT, Puzzles

# A dead end is given up early, since starting again is cheaper.
MAX_RESTRICTED_ROUNDS = 96
MAX_DISTRACTOR_ROUNDS = 12
COMPLETE_LINES = slice(0, 2)
LAST_LINE = slice(2, 3)


@dataclass
class _Draft:
    codes: np.ndarray
    """(K, N) relation codes; 0 is a distractor."""
    parameters: np.ndarray
    """(K, N)"""
    matrices: np.ndarray
    """(K, 3, 3, N): factor, line, place in the line, puzzle."""
    along_columns: np.ndarray
    """(N,)"""
    failed: np.ndarray
    """(N,): met a dead end."""

    @property
    def last_cell(self) -> np.ndarray:
        return self.matrices[:, -1, -1]


class Composer:
    def __init__(self, space: FactorSpace, plan: SplitPlan, pool: Pool) -> None:
        self._space = space
        self._plan = plan
        self._pool = pool
        self._max_rounds = MAX_RESTRICTED_ROUNDS if pool.restricted else MAX_ROUNDS
        relations = load_relations(plan.relations, plan.distinct_constants)
        codes = relation_codes(plan.relations)
        key_type = np.int32 if space.cell_count <= np.iinfo(np.int32).max else np.int64
        self._key_parts = []
        self._factors = []
        self._carried_codes = []
        for axis in space.rule_axes:
            name = space.names[axis]
            values = plan.values[name]
            carried = plan.carried.get(name, ["none"])
            self._key_parts.append(np.array(values, key_type) * space.strides[axis])
            self._factors.append(FactorSampler(len(values), relations, both_directions=len(plan.directions) > 1))
            self._carried_codes.append(np.array([codes.index(relation) for relation in carried], np.uint8))
        self._sizes = np.array([[factor.size] for factor in self._factors], np.int16)

    def compose(self, draws: Draws, rule_sets: np.ndarray) -> tuple[Puzzles, np.ndarray]:
        """Puzzles for rule sets (K, 1 or A, N), and which of them met a dead end."""
        count = rule_sets.shape[-1]
        choice_count = self._plan.choice_count
        draft = self._draft(draws, ruled=rule_sets.max(axis=1))
        order = draws.distinct(choice_count, choice_count, count)
        if self._plan.choices != "fair":
            choices = self._answer_and_wrong_choices(draws, draft)
            right = np.zeros(count, np.int32)
            self._enter_split(draws, draft)
        elif self._pool.restricted:
            choices = self._fair_choices(draws, draft, rule_sets)
            right = self._pick_answer_last(draws, draft, rule_sets)
        else:
            choices = self._fair_choices(draws, draft, rule_sets)
            right = draws.below(choice_count, count)
            self._keep_only(draws, draft, ruled=np.take_along_axis(rule_sets, right[None, None], axis=1)[:, 0])
            self._enter_split(draws, draft)

        context = self._keys(draft.matrices).reshape(-1, count)[:CONTEXT_PANELS]
        if draft.along_columns.any():
            context = np.where(draft.along_columns, context.take(TRANSPOSED_CONTEXT, axis=0), context)
        shuffled = np.take_along_axis(choices, order, axis=0)
        answer = (order == right).argmax(axis=0).astype(np.uint8)
        labels = {
            "rules": self._by_source_factor(draft.codes),
            "parameters": self._by_source_factor(draft.parameters),
            "direction": draft.along_columns.astype(np.uint8),
        }
        return Puzzles(context.T.copy(), shuffled.T.copy(), answer, labels), draft.failed

    def _draft(self, draws: Draws, ruled: np.ndarray) -> _Draft:
        count = ruled.shape[-1]
        codes = ruled * np.stack([carried.take(draws.below(len(carried), count)) for carried in self._carried_codes])
        matrices = np.empty((len(self._factors), 3, 3, count), np.int16)
        parameters = np.empty(codes.shape, np.int16)
        for axis, factor in enumerate(self._factors):
            matrices[axis], parameters[axis] = factor.draw(draws, codes[axis])
        directions = np.array([DIRECTIONS.index(direction) for direction in self._plan.directions], bool)
        along_columns = directions[draws.below(len(directions), count)]
        failed = ~self._make_showable(draws, matrices[:, LAST_LINE], codes)
        return _Draft(codes, parameters, matrices, along_columns, failed)

    def _answer_and_wrong_choices(self, draws: Draws, draft: _Draft) -> np.ndarray:
        """Keys (A, N), with the answer first."""
        ruled = draft.codes > 0
        keys = np.tile(self._keys(draft.last_cell), (self._plan.choice_count, 1))
        draw_wrong = wrong_answers.hard if self._plan.choices == "hard" else wrong_answers.easy

        def attempt(choice: int, rows: np.ndarray) -> np.ndarray:
            answer = draft.last_cell.take(rows, axis=1)
            has_rule = ruled.take(rows, axis=1)
            drawn = draw_wrong(draws, self._sizes, answer, has_rule)
            key = self._keys(drawn)
            keys[choice, rows] = key
            is_new = (keys[:choice].take(rows, axis=1) != key).all(axis=0)
            breaks_a_rule = (has_rule & (drawn != answer)).any(axis=0)
            return is_new & breaks_a_rule & self._pool.may_show(key)

        for choice in range(1, len(keys)):
            self._retry(draft, ~draft.failed, partial(attempt, choice))
        return keys

    def _fair_choices(self, draws: Draws, draft: _Draft, rule_sets: np.ndarray) -> np.ndarray:
        """Keys (A, N), of which any may become the answer."""
        keys = self._keys(wrong_answers.fair(draws, self._sizes, draft.last_cell, rule_sets))

        def all_showable(choices: np.ndarray) -> np.ndarray:
            return np.asarray(self._pool.may_show(choices).all(axis=0))

        def attempt(rows: np.ndarray) -> np.ndarray:
            fresh = self._keys(wrong_answers.fair(draws, self._sizes, draft.last_cell[:, rows], rule_sets[..., rows]))
            keys[:, rows] = np.where(self._pool.may_show(keys[:, rows]), keys[:, rows], fresh)
            return all_showable(keys[:, rows])

        self._retry(draft, ~all_showable(keys), attempt)
        return keys

    def _pick_answer_last(self, draws: Draws, draft: _Draft, rule_sets: np.ndarray) -> np.ndarray:
        """Completes the matrix for every choice, and only then picks one, so that dead ends say nothing about it."""
        candidates = []
        for choice in range(self._plan.choice_count):
            candidate = deepcopy(draft)
            self._keep_only(draws, candidate, ruled=rule_sets[:, choice])
            self._enter_split(draws, candidate)
            draft.failed |= candidate.failed
            candidates.append(candidate)
        right = draws.below(len(candidates), len(draft.failed))
        for choice, candidate in enumerate(candidates):
            np.copyto(draft.codes, candidate.codes, where=right == choice)
            np.copyto(draft.parameters, candidate.parameters, where=right == choice)
            np.copyto(draft.matrices, candidate.matrices, where=right == choice)
        return right

    def _keep_only(self, draws: Draws, draft: _Draft, ruled: np.ndarray) -> None:
        """Turn the factors of the other choices' rule sets into distractors."""
        dropped = (draft.codes > 0) & ~ruled
        draft.codes *= ruled
        draft.parameters *= ruled
        for axis in range(len(self._factors)):
            rows = np.flatnonzero(dropped[axis])
            draft.matrices[axis][..., rows] = self._with_new_complete_lines(draws, draft, axis, rows)

    def _enter_split(self, draws: Draws, draft: _Draft) -> None:
        # One factor is enough to give the top rows a new hash, so the factors take turns.
        turns = cycle(range(len(self._factors)))

        def attempt(rows: np.ndarray) -> np.ndarray:
            axis = next(turns)
            tries = several_tries(rows)
            matrices = draft.matrices.take(tries, axis=-1)
            matrices[axis] = self._with_new_complete_lines(draws, draft, axis, tries)
            good, first = first_good(self._suit_split(draws, draft, matrices, tries), len(rows))
            changed = slice(None) if self._pool.restricted else slice(axis, axis + 1)
            draft.matrices[changed][..., rows] = matrices[changed].take(first, axis=-1)
            return good

        everyone = np.arange(len(draft.failed))
        self._retry(draft, ~self._suit_split(draws, draft, draft.matrices, everyone), attempt)

    def _suit_split(self, draws: Draws, draft: _Draft, matrices: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Whether the split may have these matrices for these rows of the draft. Distractors may change in place."""
        good = np.ones(len(rows), bool)
        if self._pool.restricted:
            codes = draft.codes.take(rows, axis=1)
            good = self._make_showable(draws, matrices[:, COMPLETE_LINES], codes)
            for factor, matrix, code in zip(self._factors, matrices, codes, strict=True):
                good &= factor.reads_as(matrix, code)
        top_rows = self._keys(matrices[:, COMPLETE_LINES])
        if "columns" in self._plan.directions:
            transposed = self._keys(matrices.swapaxes(1, 2)[:, COMPLETE_LINES])
            top_rows = np.where(draft.along_columns[rows], transposed, top_rows)
        return good & belongs_to(self._plan.name, self._space, top_rows.reshape(TOP_PANELS, -1))

    def _with_new_complete_lines(self, draws: Draws, draft: _Draft, axis: int, rows: np.ndarray) -> np.ndarray:
        last_line = draft.matrices[axis, -1].take(rows, axis=1)
        return self._factors[axis].redraw_before(
            draws, draft.codes[axis, rows], draft.parameters[axis, rows], last_line
        )

    def _make_showable(self, draws: Draws, lines: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Redraw, in place, the distractors of those panels (K, L, 3, N) that the pool lacks. True on success (N,)."""
        count = lines.shape[-1]
        good = np.ones(count, bool)
        if not self._pool.restricted:
            return good

        def attempt(panels: np.ndarray) -> np.ndarray:
            line, place, row = np.unravel_index(panels, lines.shape[1:])
            old = lines[:, line, place, row]
            new = np.where(codes[:, row], old, draws.below(self._sizes, old.shape))
            lines[:, line, place, row] = new
            return self._pool.may_show(self._keys(new))

        lacking = np.flatnonzero(~self._pool.may_show(self._keys(lines)))
        still_lacking = retry(lacking, attempt, MAX_DISTRACTOR_ROUNDS)
        good[still_lacking % count] = False
        return good

    def _retry(self, draft: _Draft, needed: np.ndarray, attempt: Attempt) -> None:
        """Make `attempt` for the puzzles that need it, and mark those for which it never succeeds."""
        draft.failed[retry(np.flatnonzero(needed & ~draft.failed), attempt, self._max_rounds)] = True

    def _keys(self, values: np.ndarray) -> np.ndarray:
        """(K, ...) to (...)."""
        keys = self._key_parts[0].take(values[0])
        for parts, factor_values in zip(self._key_parts[1:], values[1:], strict=True):
            keys += parts.take(factor_values)
        return keys

    def _by_source_factor(self, labels: np.ndarray) -> np.ndarray:
        """(K, N) to a column for every factor of the source."""
        table = np.zeros((labels.shape[1], len(self._space.factors)), labels.dtype)
        table[:, self._space.rule_axes] = labels.T
        return table
