"""Reads a store that was imported from RAVEN's published files."""

import numpy as np

from rpmgen.family import Family, Masks
from rpmgen.importers.published import UNKNOWN, ImportedFamily
from rpmgen.puzzles import Puzzles
from rpmgen.raven.published import RavenFormat
from rpmgen.raven.readers import MISDRAWN, RuleReader, SceneReader, rule_rows, solving_faults
from rpmgen.scenes import map_scenes
from rpmgen.store.reader import Store

MAX_DRAWING_ERROR = 1
"""In grey levels, on average over a panel."""


class RavenFamily(RuleReader, ImportedFamily):
    published_format = RavenFormat()

    @classmethod
    def of(cls, store: Store) -> Family:
        return AnnotatedRavenFamily(store) if "scenes" in store else cls(store)

    def file_numbers(self, split: str, start: int, puzzles: Puzzles) -> np.ndarray:
        return puzzles.labels["source_id"]


class AnnotatedRavenFamily(SceneReader, RavenFamily):
    """For files that came with their XML."""

    distinct_sizes = False

    def known(self, panels: np.ndarray) -> np.ndarray:
        return map_scenes(lambda scenes: scenes[:, 0] != UNKNOWN, self.store, panels)

    def scene_faults(self, split: str, puzzles: Puzzles, scenes: np.ndarray) -> Masks:
        misdrawn = self.drawing_errors(puzzles, scenes, distinct_sizes=False).max(axis=1) > MAX_DRAWING_ERROR
        if misdrawn.any():  # The files may be an export of RAVEN-style puzzles.
            errors = self.drawing_errors(puzzles[misdrawn], scenes[misdrawn], distinct_sizes=True)
            misdrawn[misdrawn] = errors.max(axis=1) > MAX_DRAWING_ERROR
        return {MISDRAWN: misdrawn, **solving_faults(scenes, puzzles.answer, rule_rows(puzzles))}
