"""Draws a split's puzzles, a block at a time.

1. Pick a rule set for each puzzle, or for `fair` one for each choice.
2. Compose the puzzles, as keys (see `composer.py`). Start again with any that could not be completed.
3. Give each panel a picture.
4. Replace the puzzles in which two choices have the same pixels.

Steps 2 and 4 reject a puzzle only for reasons that have nothing to do with its answer, so `fair` stays fair.

Shapes: K rule-eligible factors, A choices, N puzzles.
"""

import math
from dataclasses import replace

import numpy as np

from rpmgen.draws import Draws
from rpmgen.errors import UserError
from rpmgen.factors import FactorSpace
from rpmgen.grid.composer import Composer
from rpmgen.grid.plan import RuleSet, SplitPlan
from rpmgen.grid.pools import CollectionPool, GridPool, Pool
from rpmgen.grid.retry import retry_or_refuse
from rpmgen.grid.twins import Twins
from rpmgen.puzzles import Puzzles

# Part of what a seed means: changing it changes every store's content.
BLOCK = 8192
MAX_RESTARTS = 960
MIN_TWINLESS_SHARE = 1 / 50
# Where combinations are missing, a rule set is kept if this share of its trial puzzles can be completed.
TRIAL_PUZZLES = 128
MIN_COMPLETED_SHARE = 1 / 16


class TooManyTwinsError(Exception):
    """Hardly any puzzle has choices that all look different."""


class Sampler:
    def __init__(
        self, space: FactorSpace, plan: SplitPlan, pool: Pool | None = None, twins: Twins | None = None
    ) -> None:
        self.pool = pool or GridPool(space, plan)
        self._plan = plan
        self._twins = twins
        self._composer = Composer(space, plan, self.pool)
        names = [space.names[axis] for axis in space.rule_axes]
        self._rule_sets = np.array([[name in rule_set for rule_set in plan.rule_sets] for name in names])
        set_sizes = self._rule_sets.sum(axis=0)
        _, self._first_of_size, self._count_of_size = np.unique(set_sizes, return_index=True, return_counts=True)

    def puzzles(self, seed: int, start: int, stop: int) -> Puzzles:
        """Puzzles `start` to `stop` of the split, with the source's pictures in place of panel rows."""
        blocks = []
        for number in range(start // BLOCK, math.ceil(stop / BLOCK)):
            block = self._block(Draws(seed, self._plan.name, number))
            if self._twins:
                self._replace_twins(block, self._twins, Draws(seed, self._plan.name, number, "spare"))
            blocks.append(block)
        offset = start % BLOCK
        return Puzzles.join(blocks)[offset : offset + stop - start]

    def workable_rule_sets(self) -> tuple[RuleSet, ...]:
        """Those whose puzzles can be completed often enough, found by a seedless trial."""
        draws = Draws("trial", self._plan.name)
        if self._plan.choices == "fair":  # A puzzle has several sets, so all of one size stand or fall together.
            sizes = np.arange(len(self._count_of_size)).repeat(TRIAL_PUZZLES)
            workable = self._completes(draws, self._pick_rule_sets(draws, sizes)).repeat(self._count_of_size)
        else:
            workable = self._completes(draws, self._rule_sets.repeat(TRIAL_PUZZLES, axis=1)[:, None])
        return tuple(rule_set for rule_set, kept in zip(self._plan.rule_sets, workable, strict=True) if kept)

    def _completes(self, draws: Draws, rule_sets: np.ndarray) -> np.ndarray:
        """For each run of `TRIAL_PUZZLES`."""
        starts = range(0, rule_sets.shape[-1], BLOCK)
        failed = np.concatenate([self._composer.compose(draws, rule_sets[..., s : s + BLOCK])[1] for s in starts])
        return (~failed).reshape(-1, TRIAL_PUZZLES).mean(axis=1) >= MIN_COMPLETED_SHARE

    def _block(self, draws: Draws) -> Puzzles:
        rule_sets = self._pick_rule_sets(draws, draws.below(len(self._count_of_size), BLOCK))
        puzzles, failed = self._composer.compose(draws, rule_sets)

        def start_again(rows: np.ndarray) -> np.ndarray:
            fresh, failed_again = self._composer.compose(draws, rule_sets.take(rows, axis=-1))
            _overwrite(puzzles, rows, fresh)
            return ~failed_again

        # In a pool with no restrictions, a fair puzzle can fail after its answer is drawn, and must not start again.
        retry_or_refuse(np.flatnonzero(failed), start_again, MAX_RESTARTS if self.pool.restricted else 0)
        context, choices = self.pool.draw(draws, puzzles.context, puzzles.choices)
        return replace(puzzles, context=context, choices=choices)

    def _pick_rule_sets(self, draws: Draws, sizes: np.ndarray) -> np.ndarray:
        """bool (K, 1 or A, N), given the position of each puzzle's size among the sizes of rule sets."""
        sets_in_a_puzzle = self._plan.choice_count if self._plan.choices == "fair" else 1
        picks = draws.distinct(self._count_of_size[sizes], sets_in_a_puzzle, len(sizes))
        return self._rule_sets.take(self._first_of_size[sizes] + picks, axis=1)

    def _replace_twins(self, block: Puzzles, twins: Twins, draws: Draws) -> None:
        """Spares have their own stream, so every other puzzle is what it would be if there were no twins."""
        rows = np.flatnonzero(twins.meet_in(block.choices))
        while len(rows):
            spares = self._block(draws)
            spares = spares[~twins.meet_in(spares.choices)]
            if len(spares) < MIN_TWINLESS_SHARE * BLOCK:
                raise TooManyTwinsError
            _overwrite(block, rows[: len(spares)], spares[: len(rows)])
            rows = rows[len(spares) :]


def avoiding_holes(space: FactorSpace, plan: SplitPlan, pool: CollectionPool) -> SplitPlan:
    """The plan without the rule sets that missing combinations rule out."""
    if not pool.has_holes:
        return plan
    is_empty = pool.missing == pool.combinations
    rule_sets = () if is_empty else Sampler(space, plan, pool).workable_rule_sets()
    if not rule_sets:
        raise UserError(
            f"The pictures are too sparse for {plan.choices} puzzles in {plan.name}: {pool.missing:,} of the "
            f"{pool.combinations:,} combinations of values have none, and too few puzzles avoid them all. Add "
            "pictures, leave rare values out with `keep`, or leave a factor out of the catalog."
        )
    return replace(plan, rule_sets=rule_sets)


def _overwrite(puzzles: Puzzles, rows: np.ndarray, fresh: Puzzles) -> None:
    for name, array in puzzles.arrays.items():
        array[rows] = fresh.arrays[name]
