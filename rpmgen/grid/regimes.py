"""Generalization regimes: what training never sees and every test puzzle has. `val` follows training."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from rpmgen.errors import UserError, unknown
from rpmgen.factors import FactorSpace
from rpmgen.grid.partition import is_unseen

MIN_VALUES_TO_HALVE = 4

Carried = dict[str, tuple[str, ...]]
"""For each factor that may carry a rule, the relations that it can carry."""


@dataclass(frozen=True)
class HeldOut:
    regime: str = "neutral"
    factor_sets: tuple[tuple[str, ...], ...] = ()
    """Factors that never carry rules all at once in training."""
    relations: tuple[tuple[str, str], ...] = ()
    """(relation, factor) pairs."""
    train_values: dict[str, tuple[int, ...]] = field(default_factory=dict)
    test_values: dict[str, tuple[int, ...]] = field(default_factory=dict)
    panels: bool = False

    @property
    def restricts_panels(self) -> bool:
        return self.panels or bool(self.train_values)

    def allows_rule_set(self, factors: tuple[str, ...], testing: bool) -> bool:
        if self.factor_sets:
            return any(set(held) <= set(factors) for held in self.factor_sets) == testing
        return not (self.relations and testing) or any(factor in factors for _, factor in self.relations)

    def allows_relation(self, relation: str, factor: str, testing: bool) -> bool:
        if all(factor != held for _, held in self.relations):
            return True
        return ((relation, factor) in self.relations) == testing

    def trainable(self, space: FactorSpace, values: np.ndarray) -> np.ndarray:
        """Which pictures, given by their values (N, K), training may see."""
        allowed = np.ones(len(values), bool)
        for name, kept in self.train_values.items():
            allowed &= np.isin(values[:, space.names.index(name)], kept)
        if self.panels:
            # A picture one step from a test panel is as good as that panel, so it goes with its nearest kept values.
            nearest = np.zeros_like(values)
            for axis in space.rule_axes:
                factor = space.factors[axis]
                distances = abs(np.arange(factor.size)[:, None] - np.array(factor.keep))
                nearest[:, axis] = np.take(factor.keep, distances.argmin(axis=1))[values[:, axis]]
            allowed &= ~is_unseen(space, space.cells(nearest))
        return allowed


def hold_out(regime: str, names: tuple[str, ...] | None, space: FactorSpace, carried: Carried) -> HeldOut:
    """Resolve a regime. Its defaults do not depend on the seed, so that stores agree on what is held out."""
    if regime not in REGIMES:
        raise unknown("regime", regime, REGIMES)
    if names and regime in ("neutral", "held-out-panels"):
        raise UserError(f"`hold_out=` means nothing under the regime '{regime}'. Choose another `regime=`.")
    return REGIMES[regime](names, space, carried)


def _factors(names: tuple[str, ...] | None, space: FactorSpace, carried: Carried) -> HeldOut:
    names = names or (list(carried)[-1],)
    return HeldOut("held-out-factors", factor_sets=tuple((_known(name, carried),) for name in names))


def _factor_pairs(names: tuple[str, ...] | None, space: FactorSpace, carried: Carried) -> HeldOut:
    candidates = list(carried)
    pairs = [_pair(name, "+", "x+y") for name in names] if names else [(candidates[0], candidates[-1])]
    if any(first == second for first, second in pairs):
        raise UserError("The regime 'held-out-factor-pairs' needs two different factors that can carry a rule.")
    return HeldOut(
        "held-out-factor-pairs", factor_sets=tuple((_known(a, carried), _known(b, carried)) for a, b in pairs)
    )


def _relations(names: tuple[str, ...] | None, space: FactorSpace, carried: Carried) -> HeldOut:
    # By default, a pair whose relation and factor each still occur in training.
    defaults = [
        (relation, factor)
        for factor, relations in carried.items()
        for relation in relations
        if len(relations) > 1 and sum(relation in others for others in carried.values()) > 1
    ]
    pairs = [_pair(name, "@", "progression@x") for name in names] if names else defaults[-1:]
    if not pairs:
        raise UserError(
            "The regime 'held-out-relations' needs a factor that can carry two relations. Enable more `relations=`."
        )
    for relation, factor in pairs:
        if relation not in carried[_known(factor, carried)]:
            raise UserError(f"Cannot hold out {relation}@{factor}: {factor} carries only {', '.join(carried[factor])}.")
    return HeldOut("held-out-relations", relations=tuple(pairs))


def _halving(regime: str, halve: Callable[[tuple[int, ...]], tuple[tuple[int, ...], tuple[int, ...]]]) -> "Regime":
    def resolve(names: tuple[str, ...] | None, space: FactorSpace, carried: Carried) -> HeldOut:
        ordered = [factor for factor in space.factors if factor.rule and factor.ordered]
        able = {factor.name: factor.keep for factor in ordered if len(factor.keep) >= MIN_VALUES_TO_HALVE}
        if not able or not set(names or ()) <= set(able):
            raise UserError(
                f"The regime '{regime}' needs factors with `ordered = true` and at least {MIN_VALUES_TO_HALVE} "
                f"kept values. This dataset has {', '.join(able) or 'none'}."
            )
        halves = {name: halve(able[name]) for name in names or able}
        return HeldOut(
            regime,
            train_values={name: train for name, (train, _) in halves.items()},
            test_values={name: test for name, (_, test) in halves.items()},
        )

    return resolve


def _known(factor: str, carried: Carried) -> str:
    if factor not in carried:
        raise unknown("rule factor", factor, carried)
    return factor


def _pair(text: str, separator: str, example: str) -> tuple[str, str]:
    first, found, second = text.partition(separator)
    if not found:
        raise UserError(f"Under this regime `hold_out=` takes pairs such as {example}, not '{text}'.")
    return first.strip(), second.strip()


Regime = Callable[[tuple[str, ...] | None, FactorSpace, Carried], HeldOut]
REGIMES: dict[str, Regime] = {
    "neutral": lambda *_: HeldOut(),
    "held-out-factors": _factors,
    "held-out-factor-pairs": _factor_pairs,
    "held-out-relations": _relations,
    "interpolation": _halving("interpolation", lambda kept: (kept[::2], kept[1::2])),
    "extrapolation": _halving("extrapolation", lambda kept: (kept[: len(kept) // 2], kept[len(kept) // 2 :])),
    "held-out-panels": lambda *_: HeldOut("held-out-panels", panels=True),
}
