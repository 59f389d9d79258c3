"""Scores a way to label the panels by its likelihood on held-out puzzles.

Shapes: P panels, N matrices, A choices, V values, H hypotheses. `matrices` (3, 3, N) holds panel numbers.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import rel_entr

from daren.evidence.discovery.sample import ANSWER, matrices_of
from daren.evidence.hypotheses import Hypothesis, line_table

# A hypothesis counts for a slot if it makes the held-out puzzles, all together, e^10 times as likely.
MIN_LOG_LIKELIHOOD_RATIO = 10
# One rule can make another fit: three constant rows are three equal columns. The other is then left with no share.
MIN_SHARE = 0.002
# Labels that put nearly all panels together are constant in most matrices, which says nothing of a factor.
MAX_CHANCE = 0.5
EM_ROUNDS = 5


@dataclass(frozen=True)
class Rule:
    hypothesis: Hypothesis
    share: float
    """Of the puzzles, in which the slot follows the hypothesis other than by chance."""
    chance: float
    """The probability that nine independent values fit."""

    @property
    def log_odds(self) -> float:
        """How much likelier a matrix becomes by fitting."""
        return float(np.log1p(self.share / self.chance))


@dataclass(frozen=True, eq=False)
class Candidate:
    labels: np.ndarray
    """int16 (P,): each panel's value."""
    rules: tuple[Rule, ...]
    gain: float
    """The log likelihood that it adds to a held-out puzzle, in nats."""

    @property
    def size(self) -> int:
        return int(self.labels.max()) + 1

    @property
    def coverage(self) -> float:
        """The share of puzzles in which it follows a rule."""
        return sum(rule.share for rule in self.rules)

    @property
    def is_ordered(self) -> bool:
        """Whether a rule that it follows has settled the order of its values."""
        return any(rule.hypothesis.relation.needs_order for rule in self.rules)

    def follows(self, hypothesis: Hypothesis) -> bool:
        return any(rule.hypothesis.meaning == hypothesis.meaning for rule in self.rules)

    def follows_a_rule(self, matrices: np.ndarray) -> np.ndarray:
        values = self.labels.take(matrices)
        return np.any([rule.hypothesis.fits(values) for rule in self.rules], axis=0)


def score(labels: np.ndarray, held_out: np.ndarray, hypotheses: Sequence[Hypothesis]) -> Candidate:
    """gain = the mean of log(share_none + sum over h of share_h fits_h / chance_h), at the likeliest shares."""
    values = labels.take(held_out)
    count = held_out.shape[2]
    frequencies = np.bincount(values.ravel(), minlength=labels.max() + 1) / values.size
    chances = {}
    ratios = [np.ones(count)]
    excesses = []
    for hypothesis in hypotheses:
        if len(frequencies) < hypothesis.relation.least_values:
            continue
        fits = hypothesis.fits(values)
        chance = line_table(type(hypothesis.relation), len(frequencies)).chance(frequencies)
        if _is_significant(fits.mean(), chance, count):
            chances[hypothesis] = chance
            ratios.append(fits / chance)
            excesses.append((fits.mean() - chance) / (1 - chance))
    # Alone, a hypothesis's likeliest share is its excess over chance.
    start = np.array([max(1 - sum(excesses), MIN_SHARE), *excesses])
    shares, gain = _fit_mixture(np.stack(ratios), start)
    rules = [Rule(each, float(share), chances[each]) for each, share in zip(chances, shares[1:], strict=True)]
    return Candidate(labels, tuple(rule for rule in rules if rule.share > MIN_SHARE), gain)


def ties(slots: Sequence[Candidate], puzzles: np.ndarray) -> np.ndarray:
    """For puzzles (8 + A, N): which wrong choices (A - 1, N) have the answer's value in every slot that has a rule.

    Exact slots leave no tie. A missing factor, or two merged values, leaves some puzzles unsolved.
    """
    answers = puzzles[ANSWER]
    wrong_choices = puzzles[ANSWER + 1 :]
    tied = np.ones(wrong_choices.shape, bool)
    for slot in slots:
        differs = slot.labels.take(wrong_choices) != slot.labels.take(answers)
        tied &= ~(differs & slot.follows_a_rule(matrices_of(puzzles)))
    return tied


def _is_significant(observed: float, chance: float, count: int) -> bool:
    if not 0 < chance < min(observed, MAX_CHANCE):
        return False
    divergence = rel_entr(observed, chance) + rel_entr(1 - observed, 1 - chance)
    return bool(count * divergence > MIN_LOG_LIKELIHOOD_RATIO)


def _fit_mixture(ratios: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, float]:
    """Expectation-maximization: the likeliest shares (H,) for likelihood ratios (H, N), and the mean log likelihood."""
    for _ in range(EM_ROUNDS):
        shares = shares * (ratios @ (1 / (shares @ ratios))) / ratios.shape[1]
    return shares, float(np.log(shares @ ratios).mean())
