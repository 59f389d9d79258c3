"""Turns the values of a component's tracks into its objects, and adds the two kinds of noise: angle and uniformity."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from rpmgen.draws import Draws
from rpmgen.raven.layouts import ANGLES, Component
from rpmgen.raven.rules import CONSTANT, NUMBER
from rpmgen.raven.tracks import Track

UNIFORM_ONE_IN = 4


@dataclass(frozen=True)
class Noise:
    """How a component's objects differ from each other, in N puzzles."""

    mixed: np.ndarray
    """bool (field, N): whether each object has a level of its own."""
    replaced: np.ndarray
    """bool (N,): whether each panel has new objects, and not those of the first in its row."""

    @classmethod
    def of(cls, tracks: list[Track], rules: np.ndarray, uniform: np.ndarray) -> "Noise":
        """Unless the objects are `uniform`, they differ in angle and in whatever is only held constant."""
        arrangement, *others = tracks
        is_constant = [track.relation[rule] == CONSTANT for track, rule in zip(others, rules[1:], strict=True)]
        may_differ = ~uniform & (arrangement.slots > 1)
        return cls(np.stack([*is_constant, may_differ]) & may_differ, arrangement.replaces_objects[rules[0]])

    @property
    def unruled(self) -> np.ndarray:
        """bool (track, N): constant holds object by object, so it says nothing of objects that are replaced."""
        return np.stack([np.zeros_like(self.replaced), *(self.mixed[:-1] & self.replaced)])


def draw_uniform(draws: Draws, shape: tuple[int, ...]) -> np.ndarray:
    return draws.below(UNIFORM_ONE_IN, shape) == 0


def draw_positions(draws: Draws, arrangement: Track, rules: np.ndarray, values: np.ndarray) -> np.ndarray:
    """An arrangement's values (..., N) as bitmasks of slots. Under a rule on number, the slots are drawn here."""
    is_count = arrangement.attribute[rules] == NUMBER
    if not is_count.any():
        return values
    masks, firsts, lengths = _masks_by_count(arrangement.slots)
    counts = values * is_count
    return np.where(is_count, masks[firsts[counts] + draws.below(lengths[counts], values.shape)], values)


def draw_objects(draws: Draws, component: Component, noise: Noise, values: np.ndarray) -> np.ndarray:
    """The objects (field, slot, panel, row, N) for some rows' values (track, panel, row, N).

    The first track holds bitmasks. Panels past the third are further choices, and share its noise.
    """
    positions, *levels = values
    angles = np.broadcast_to(draws.below(len(ANGLES), positions.shape[1:]), positions.shape)
    shared = np.stack([*levels, angles]).astype(np.uint8)[:, None]
    if component.slot_count == 1:
        return shared + 1

    along_fields = (-1, 1, 1, 1, 1)
    lowest = np.array([levels.start for levels in component.levels], np.uint8).reshape(along_fields)
    counts = np.array([len(levels) for levels in component.levels], np.uint8).reshape(along_fields)
    offsets = draws.below(counts, (len(counts), component.slot_count, 3, *positions.shape[1:])).astype(np.uint8)
    offsets *= noise.mixed[:, None, None, None]
    offsets = np.where(noise.replaced, offsets, offsets[:, :, :1])
    offsets = offsets[:, :, np.minimum(np.arange(len(positions)), 2)]

    # The objects fill the used slots in reading order.
    slot_bits = (1 << np.arange(component.slot_count, dtype=np.int16))[:, None, None, None]
    ranks = np.bitwise_count(positions & (slot_bits - 1))
    own = (shared - lowest + np.take_along_axis(offsets, ranks[None], axis=1)) % counts + lowest
    return (own + 1) * (positions & slot_bits > 0)


@cache
def _masks_by_count(slots: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """All bitmasks in order of their counts; and for each count, where its masks begin and how many there are."""
    counts = np.bitwise_count(np.arange(2**slots))
    lengths = np.bincount(counts)
    return np.argsort(counts, kind="stable").astype(np.int16), np.cumsum(lengths) - lengths, lengths
