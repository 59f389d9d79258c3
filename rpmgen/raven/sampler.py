"""Draws RAVEN-style puzzles from the bottom up.

1. Draw each track's rule, and a last row that follows it.
2. Offer other endings of that row, to make eight choices.
3. Pick the answer. A fair one may be any of the eight, and the rules are then drawn again to suit it.
4. Draw top rows, until they belong to the split and no other rule could be read into them.

Nothing that step 2 leaves is changed or dropped later, so it says nothing about a fair answer.

Shapes: N puzzles, which come last; C components; each has 4 tracks.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace

import numpy as np

from rpmgen.draws import Draws
from rpmgen.raven.choices import draw_combinations, draw_offered, interchangeable, other_value_weights
from rpmgen.raven.layouts import Layout
from rpmgen.raven.objects import Noise, draw_objects, draw_positions, draw_uniform
from rpmgen.raven.rivals import is_misleading
from rpmgen.raven.rules import MAX_RULES, META_COLUMNS, TRACKS
from rpmgen.raven.scenes import FIELDS, SCENE_BYTES, attribute_values, to_scenes
from rpmgen.raven.spec import RavenSpec
from rpmgen.raven.splits import belongs
from rpmgen.raven.tracks import Track, cached_track, weighted_choice
from rpmgen.store.layout import CHOICES, PANELS

BLOCK = 4096
MAX_ROUNDS = 200
MIN_ATTEMPTS = 512
"""In one round of step 4. The last few puzzles get many attempts each, since every round has a fixed cost."""
SPARE_ENDINGS = 1.05


def sample_block(spec: RavenSpec, split: str, block: int) -> dict[str, np.ndarray]:
    """The arrays of a split's puzzles from `block * BLOCK` on. The layouts take turns."""
    layouts = spec.used_layouts
    turns = (block * BLOCK + np.arange(BLOCK)) % len(layouts)
    scenes = np.empty((BLOCK, PANELS, SCENE_BYTES), np.uint8)
    answer = np.empty(BLOCK, np.uint8)
    rules = np.zeros((BLOCK, MAX_RULES, len(META_COLUMNS)), np.uint8)
    for turn, layout in enumerate(layouts):
        rows = np.flatnonzero(turns == turn)
        sampler = _LayoutSampler(spec, split, layout, Draws(spec.seed, spec.family, split, block, layout.name))
        scenes[rows], answer[rows], own_rules = sampler.sample(len(rows))
        rules[rows, : own_rules.shape[1]] = own_rules
    return {
        "scenes": scenes,
        "answer": answer,
        "rules": rules,
        "meta_target": rules.max(axis=1),
        "layout": scenes[:, 0, 0].copy(),
        "direction": np.zeros(BLOCK, np.uint8),
    }


@dataclass(frozen=True)
class _Endings:
    """Puzzles without their top rows. Their 10 panels are the last row's first two, then the choices."""

    rules: np.ndarray
    """(C, track, N), as positions in each track's `rules`."""
    uniform: np.ndarray
    """(C, N)"""
    values: np.ndarray
    """(C, track, 10, N)"""
    objects: np.ndarray
    """(field, slot, 10, N)"""
    answer: np.ndarray

    def __getitem__(self, puzzles: np.ndarray) -> "_Endings":
        return _Endings(*(getattr(self, field.name).take(puzzles, axis=-1) for field in fields(self)))

    @classmethod
    def join(cls, parts: list["_Endings"]) -> "_Endings":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts], axis=-1) for field in fields(cls)))

    def last_row(self, panels: np.ndarray) -> np.ndarray:
        """(..., 10, N) to the three panels that end with the answer: (..., 3, N)."""
        answers = panels[..., 2 + self.answer, np.arange(len(self.answer))]
        return np.concatenate([panels[..., :2, :], answers[..., None, :]], axis=-2)


class _LayoutSampler:
    def __init__(self, spec: RavenSpec, split: str, layout: Layout, draws: Draws) -> None:
        self.split = split
        self.kind = spec.choices_of(split)
        self.layout = layout
        self.draws = draws
        self.tracks = [
            [cached_track(component, attribute, spec.relations(split, component, attribute)) for attribute in TRACKS]
            for component in layout.components
        ]

    def sample(self, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Scenes (N, 16, 37), answers (N,) and rows of rules (N, 4 C, 9)."""
        endings = self._usable_endings(count)
        if self.kind == "fair":
            endings = self._with_fair_answers(endings)
        objects = np.concatenate([self._usable_top_rows(endings), endings.objects], axis=2)
        rules = np.stack([track.meta_rows[endings.rules[place]] for place, track in self._each_track()], axis=1)
        return to_scenes(self.layout, objects).swapaxes(0, 1), endings.answer, rules

    def _usable_endings(self, count: int) -> _Endings:
        parts: list[_Endings] = []
        missing = count
        for _ in range(MAX_ROUNDS):
            endings, is_usable = self._draw_endings(math.ceil(missing * SPARE_ENDINGS) + CHOICES)
            parts.append(endings[np.flatnonzero(is_usable)[:missing]])
            missing -= len(parts[-1].answer)
            if not missing:
                return _Endings.join(parts)
        raise RuntimeError(f"No eight choices could be found for {self.layout.name}.")

    def _draw_endings(self, count: int) -> tuple[_Endings, np.ndarray]:
        """Steps 1 and 2. Also the mask of the puzzles that got eight different choices."""
        draws = self.draws
        rules = np.array([[track.draw_rules(draws, count) for track in own] for own in self.tracks])
        uniform = draw_uniform(draws, (len(self.tracks), count))
        noises = self._noises(rules, uniform)
        rows = np.empty((*rules.shape[:2], 3, count), np.int16)
        weights = {}
        for place, track in self._each_track():
            rows[place] = self._draw_row(track, rules[place])
            is_ruled = ~noises[place[0]].unruled[place[1]]
            weights[place] = other_value_weights(self.kind, track, rules[place], rows[place]) * is_ruled

        value_counts = 1 + np.array([np.count_nonzero(own, axis=0) for own in weights.values()])
        combinations, has_enough = draw_combinations(draws, value_counts)
        order = draws.distinct(CHOICES, CHOICES, count)
        combinations = np.take_along_axis(combinations * has_enough, order[None], axis=1)
        combinations = combinations.reshape(*rules.shape[:2], CHOICES, count)
        offered = np.empty(combinations.shape, np.int16)
        for place, own in weights.items():
            offered[place] = draw_offered(draws, rows[place][2], own, combinations[place].max(axis=0))

        # Slots are drawn for each offered value, so that choices with one number of objects have one position.
        unplaced = np.concatenate([rows[:, :, :2], offered], axis=2)
        panels = np.concatenate([np.indices(rows[:, :, :2].shape)[2], 2 + combinations], axis=2)
        placed = np.take_along_axis(self._placed(rules, unplaced), panels, axis=2)
        objects = self._objects(noises, placed[:, :, :, None])[:, :, :, 0]
        endings = _Endings(rules, uniform, np.take_along_axis(unplaced, panels, axis=2), objects, order.argmin(axis=0))
        return endings, has_enough & self._are_different(objects[:, :, 2:])

    def _draw_row(self, track: Track, rules: np.ndarray) -> np.ndarray:
        start = track.draw_starts(self.draws, rules)
        own_rule = np.arange(len(track.rules))[:, None] == rules
        return np.vstack([start, weighted_choice(self.draws, track.ending_weights(own_rule, start))])

    def _are_different(self, choices: np.ndarray) -> np.ndarray:
        """Changing the levels of mixed objects can give the same levels in other slots."""
        values = attribute_values(self.layout, choices).reshape(-1, *choices.shape[2:])
        equal_pairs = (values[:, :, None] == values[:, None]).all(axis=0).sum(axis=(0, 1))
        return equal_pairs == CHOICES

    def _with_fair_answers(self, endings: _Endings) -> _Endings:
        """Step 3."""
        endings = replace(endings, answer=self.draws.below(CHOICES, len(endings.answer)))
        rows = endings.last_row(endings.values)
        rules = np.empty_like(endings.rules)
        for place, track in self._each_track():
            weights = track.rule_weights(rows[place]) * interchangeable(track, endings.rules[place])
            rules[place] = weighted_choice(self.draws, weights)
        return replace(endings, rules=rules)

    def _usable_top_rows(self, endings: _Endings) -> np.ndarray:
        """Step 4. Returns objects (field, slot, 6, N)."""
        last_values = endings.last_row(endings.values)
        last_shown = attribute_values(self.layout, endings.last_row(endings.objects))
        found = np.empty((len(FIELDS), self.layout.slot_count, 3, 2, len(endings.answer)), np.uint8)
        pending = np.arange(len(endings.answer))
        for _ in range(MAX_ROUNDS):
            attempts = np.repeat(pending, math.ceil(MIN_ATTEMPTS / len(pending)))
            rules = endings.rules[..., attempts]
            uniform = endings.uniform[..., attempts]
            objects = self._draw_top_rows(rules, uniform, last_values[..., attempts])
            shown = attribute_values(self.layout, objects)
            kept = np.flatnonzero(belongs(self.split, shown))
            matrices = np.concatenate([shown[..., kept], last_shown[:, :, :, None, attempts[kept]]], axis=3)
            kept = kept[~self._are_misleading(rules[..., kept], uniform[..., kept], matrices)]
            done, firsts = np.unique(attempts[kept], return_index=True)
            found[..., done] = objects[..., kept[firsts]]
            pending = np.setdiff1d(pending, done, assume_unique=True)
            if not len(pending):
                return found.swapaxes(2, 3).reshape(*found.shape[:2], -1, found.shape[-1])
        raise RuntimeError(f"No top rows could be found for a puzzle in {self.layout.name}.")

    def _draw_top_rows(self, rules: np.ndarray, uniform: np.ndarray, last_values: np.ndarray) -> np.ndarray:
        values = np.empty((*rules.shape[:2], 3, 2, rules.shape[-1]), np.int16)
        for place, track in self._each_track():
            values[place] = track.draw_top_rows(self.draws, rules[place], last_values[place])
        return self._objects(self._noises(rules, uniform), self._placed(rules, values))

    def _are_misleading(self, rules: np.ndarray, uniform: np.ndarray, matrices: np.ndarray) -> np.ndarray:
        unruled = np.array([noise.unruled for noise in self._noises(rules, uniform)])
        by_track = [
            is_misleading(track, rules[place], unruled[place], matrices[place[0]])
            for place, track in self._each_track()
        ]
        return np.any(by_track, axis=0)

    def _placed(self, rules: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The same values (C, track, ..., N), with every arrangement as a bitmask of slots."""
        placed = values.copy()
        for index, (arrangement, *_) in enumerate(self.tracks):
            placed[index, 0] = draw_positions(self.draws, arrangement, rules[index, 0], values[index, 0])
        return placed

    def _objects(self, noises: list[Noise], placed: np.ndarray) -> np.ndarray:
        parts = zip(self.layout.components, noises, placed, strict=True)
        return np.concatenate([draw_objects(self.draws, *part) for part in parts], axis=1)

    def _noises(self, rules: np.ndarray, uniform: np.ndarray) -> list[Noise]:
        return [Noise.of(*own) for own in zip(self.tracks, rules, uniform, strict=True)]

    def _each_track(self) -> Iterator[tuple[tuple[int, int], Track]]:
        """Each track, with its place along the axes (C, track)."""
        for component, tracks in enumerate(self.tracks):
            for index, track in enumerate(tracks):
                yield (component, index), track
