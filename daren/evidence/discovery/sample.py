"""The training puzzles that discovery has read so far. Shapes: P panels, N puzzles, A choices."""

from collections.abc import Callable

import numpy as np

from daren.evidence.discovery.config import DiscoveryConfig
from rpmgen.puzzles import CONTEXT_PANELS, Puzzles

MIN_PUZZLES = 32_768
GROWTH = 4
MAX_HELD_OUT_SHARE = 0.2
UNSEEN = -1
# The answer's place among a puzzle's panels. The wrong choices follow it.
ANSWER = CONTEXT_PANELS


class Sample:
    """Panels are numbered from 0. The numbers are only names: nothing is inferred from their order."""

    def __init__(
        self, read: Callable[[int, int], Puzzles], puzzle_count: int, panel_count: int, config: DiscoveryConfig
    ) -> None:
        """`read` gives a range of the `puzzle_count` training puzzles, whose panels are rows below `panel_count`."""
        self._read = read
        self._limit = min(puzzle_count, config.max_puzzles)
        self._count = min(self._limit, max(config.puzzles_per_panel * panel_count, MIN_PUZZLES))
        puzzles = read(0, self._count)

        seen = np.zeros(panel_count, bool)
        seen[puzzles.context] = True
        seen[puzzles.choices] = True
        self.rows = np.flatnonzero(seen)
        """(P,): each panel's row in the store."""
        self.panel_count = len(self.rows)
        self._numbers = np.where(seen, seen.cumsum() - 1, UNSEEN).astype(np.int32)

        held_out_count = min(config.held_out_puzzles, int(MAX_HELD_OUT_SHARE * self._count))
        self.held_out = self._numbered(puzzles[:held_out_count])
        """(8 + A, N): the context, the answer and then the wrong choices, of the puzzles that compare candidates."""
        self.puzzles = self._numbered(puzzles[held_out_count:])
        """Likewise, of those that make the candidates."""

    def grow(self) -> bool:
        """Reads more puzzles, if there are any."""
        if self._count == self._limit:
            return False
        stop = min(self._limit, GROWTH * self._count)
        more = self._numbered(self._read(self._count, stop))
        self.puzzles = np.hstack([self.puzzles, more.compress((more != UNSEEN).all(axis=0), axis=1)])
        self._count = stop
        return True

    def _numbered(self, puzzles: Puzzles) -> np.ndarray:
        is_wrong = np.arange(puzzles.choices.shape[1]) != puzzles.answer[:, None]
        wrong_choices = puzzles.choices[is_wrong].reshape(len(puzzles), -1)
        return self._numbers.take(np.vstack([puzzles.completed.T, wrong_choices.T]))


def matrices_of(puzzles: np.ndarray) -> np.ndarray:
    """(8 + A, N) to the completed matrices (3, 3, N)."""
    return puzzles[: ANSWER + 1].reshape(3, 3, -1)
