"""A learned solver that is denied the complete lines: boosted trees that score each choice."""

import numpy as np

from rpmgen.audit.shortcuts import CHOICES_ONLY, LAST_LINE, RULE_KNOWN, SOLVERS, Clues, accuracy

MIN_PUZZLES = 200
MAX_TRAINING_PUZZLES = 20_000
TREES = 30
LEARNING_RATE = 0.25


def probe_accuracy(clues: Clues, view: str) -> float:
    """Each half of the puzzles is solved by a model fitted to the other half."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    features = _features(clues, view)
    count, choice_count, width = features.shape
    is_answer = np.arange(choice_count) == clues.answer[:, None]
    scores = np.empty((count, choice_count))
    halves = slice(0, count // 2), slice(count // 2, count)
    for fitted, tested in (halves, halves[::-1]):
        model = HistGradientBoostingClassifier(
            max_iter=TREES, learning_rate=LEARNING_RATE, early_stopping=False, random_state=0
        )
        model.fit(
            features[fitted][:MAX_TRAINING_PUZZLES].reshape(-1, width),
            is_answer[fitted][:MAX_TRAINING_PUZZLES].ravel(),
        )
        scores[tested] = model.decision_function(features[tested].reshape(-1, width)).reshape(-1, choice_count)
    return accuracy(scores, clues.answer)


def _features(clues: Clues, view: str) -> np.ndarray:
    """(N, A, F). Trees see one choice at a time, so the fixed solvers' scores are given relative to the others'."""
    choices = clues.choices
    first, second = clues.first, clues.second
    columns = [choices, clues.popularity, np.arange(choices.shape[1])[:, None]]
    if view == LAST_LINE:
        agreement = _as_bits(choices == first, choices == second, first == second)
        arithmetic = _as_bits(choices - second == second - first, abs(choices - first) == second)
        columns += [agreement, arithmetic]
    if view == RULE_KNOWN:
        columns += [clues.popularity * clues.ruled]
    for solver in (SOLVERS[CHOICES_ONLY] | SOLVERS[view]).values():
        scores = solver(clues)[..., None]
        behind = scores.max(axis=1, keepdims=True) - scores
        columns += [scores, behind, (behind == 0).sum(axis=1, keepdims=True)]
    shape = choices.shape[:2]
    columns = [np.broadcast_to(column, (*shape, column.shape[-1])) for column in columns]
    return np.concatenate(columns, axis=2, dtype=np.float32)


def _as_bits(*facts: np.ndarray) -> np.ndarray:
    """Several yes-or-no facts as one feature, so that a shallow tree can ask about their combination."""
    return np.asarray(sum(fact * 2**bit for bit, fact in enumerate(facts)))
