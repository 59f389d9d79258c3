"""Draws a block of puzzles as scenes.

1. Triples, and which kinds of object appear.
2. The values that the eight choices give the rules' attributes.
3. Only now, the answer.
4. A context that leads to it, with the unruled attributes, redrawn until it has one reading and belongs to the split.
5. Each panel's sets of values are dealt to its objects, and a puzzle along columns is transposed.
"""

import numpy as np

from rpmgen.draws import Draws
from rpmgen.pgm.choices import draw_choices
from rpmgen.pgm.distractors import draw_presence, fill_unruled
from rpmgen.pgm.lines import OPERATIONS, PAINTS, tables_of
from rpmgen.pgm.regimes import REGIMES, belongs
from rpmgen.pgm.scenes import FIELDS, SCENE_BYTES, VALUES
from rpmgen.pgm.spec import PgmSpec
from rpmgen.pgm.triples import CARRIES, CHOICES, DIRECTIONS, NONE, PROGRESSION, RELATIONS, UNION, meta_targets
from rpmgen.puzzles import CONTEXT_PANELS, TRANSPOSED_CONTEXT

BLOCK = 1024
MAX_ROUNDS = 1000
# A round costs about as much for this many tries as for one, so the last few puzzles get many tries each.
TRIES_A_ROUND = 512

_BITS = np.arange(2**VALUES)[:, None] >> np.arange(VALUES) & 1
_NTH_VALUE = np.argsort(1 - _BITS, axis=1, kind="stable").astype(np.uint8)
_CARRIED = np.array([sum(1 << relation for relation in relations) for relations in CARRIES], np.uint8)


def sample_block(spec: PgmSpec, split: str, block: int) -> dict[str, np.ndarray]:
    """`scenes` (1024, 16, 33), `answer`, `rules`, `direction` and `meta_target`, all uint8."""
    draws = Draws(spec.seed, "pgm-style", split, block)
    rules, stand_ins = spec.structures(split).draw(draws, BLOCK)
    presence = draw_presence(draws, rules, spec.distractors)
    choices = draw_choices(draws, rules, stand_ins, REGIMES[spec.regime].values(split))

    answer = draws.below(CHOICES, BLOCK)
    rules = np.where(np.bitwise_count(choices[np.arange(BLOCK), answer]) > 1, stand_ins, rules)
    sets = _draw_panels(draws, spec, split, rules, stand_ins, presence, choices, answer)

    directions = np.array([code for code, name in enumerate(DIRECTIONS) if name in spec.directions], np.uint8)
    direction = directions[draws.below(len(directions), BLOCK)]
    sets[direction == 1, :CONTEXT_PANELS] = sets[direction == 1][:, TRANSPOSED_CONTEXT]
    return {
        "scenes": _deal(draws, sets.reshape(-1, sets.shape[-1])).reshape(BLOCK, -1, SCENE_BYTES),
        "answer": answer.astype(np.uint8),
        "rules": rules,
        "direction": direction,
        "meta_target": meta_targets(rules),
    }


def _draw_panels(
    draws: Draws,
    spec: PgmSpec,
    split: str,
    rules: np.ndarray,
    stand_ins: np.ndarray,
    presence: np.ndarray,
    choices: np.ndarray,
    answer: np.ndarray,
) -> np.ndarray:
    """(N, 16, 7) sets, with the rules along rows. The answer and the choices' ruled values are never redrawn."""
    graded = REGIMES[spec.regime].values(split)
    sets = np.concatenate([np.zeros_like(choices), choices], axis=1)
    answers = choices[np.arange(len(answer)), answer]
    waiting = np.arange(len(rules))
    for _ in range(MAX_ROUNDS):
        owners = np.repeat(waiting, -(-TRIES_A_ROUND // len(waiting)))
        tries = sets[owners]
        for rows, attribute, table in tables_of(rules[owners], graded):
            tries[rows, :CONTEXT_PANELS, attribute] = table.draw_context(draws, answers[owners[rows], attribute])
        # By the stand-ins, which unlike the rules do not depend on the answer.
        fill_unruled(draws, tries, stand_ins[owners], presence[owners], graded, spec.distractors)
        good = np.flatnonzero(belongs(split, tries[:, :6]))
        good = good[_has_one_reading(tries[good, :CONTEXT_PANELS], rules[owners[good]])]
        done, first = np.unique(owners[good], return_index=True)
        sets[done] = tries[good[first]]
        waiting = np.setdiff1d(waiting, done, assume_unique=True)
        if not len(waiting):
            return sets
    raise RuntimeError(f"No {split} context was found for the rules {[RELATIONS[code] for code in rules[waiting[0]]]}.")


def _has_one_reading(context: np.ndarray, rules: np.ndarray) -> np.ndarray:
    """Whether the rows fit the rules and nothing else, and the columns fit nothing."""
    panels = np.ascontiguousarray(context.swapaxes(0, 1))
    varies = (panels != panels[0]).any(axis=0)
    along, across = (_fitting(*panels[list(order)]) * varies for order in (range(6), TRANSPOSED_CONTEXT[:6]))
    return ((along == np.where(rules == NONE, 0, 1 << rules)) & (across == 0)).all(axis=1)


def _fitting(*panels: np.ndarray) -> np.ndarray:
    """For two lines of (N, 7) sets, a bit for each relation that both fit."""
    a, b, c, d, e, f = panels
    fits = {code: (operation(a, b) == c) & (operation(d, e) == f) for code, operation in OPERATIONS.items()}
    singles = (np.bitwise_count(panels) == 1).all(axis=0)
    fits[UNION] = singles & (a | b | c == d | e | f) & (np.bitwise_count(a | b | c) == 3)
    # Single values are powers of two, so equal steps are equal ratios.
    a, b, c, d, e, f = (panel.astype(np.uint32) for panel in panels)
    fits[PROGRESSION] = singles & (a != b) & (a * c == b * b) & (d * f == e * e) & (a * e == b * d)
    return sum(fit.view(np.uint8) << code for code, fit in fits.items()) & _CARRIED


def _deal(draws: Draws, sets: np.ndarray) -> np.ndarray:
    """(P, 7) sets to (P, 33) scenes: each value goes to at least one object, and the other objects repeat some."""
    scenes = np.zeros((len(sets), SCENE_BYTES), np.uint8)
    for places, paints in PAINTS.items():
        rows = np.flatnonzero(sets[:, places])
        width = scenes[:, FIELDS[paints[0]]].shape[1]
        occupied = _BITS[:, :width].astype(bool)[sets[rows, places]]
        for paint in paints:
            values = sets[rows, paint, None]
            counts = np.bitwise_count(values)
            # Sorting puts the occupied places first, in random order; the low bits remember which they are.
            keys = np.where(occupied, draws.words(occupied.shape) >> 5, 2**27) << 4 | np.arange(width, dtype=np.uint32)
            turns = np.arange(width)
            nth = np.where(turns < counts, turns, draws.below(counts, occupied.shape))
            dealt = np.empty(occupied.shape, np.uint8)
            np.put_along_axis(dealt, np.sort(keys, axis=1) & 15, _NTH_VALUE[values, nth] + 1, axis=1)
            scenes[rows, FIELDS[paint]] = dealt * occupied
    return scenes
