"""Reads and checks a store that was imported from PGM. A flaw in a published puzzle is a finding, not damage."""

import numpy as np

from rpmgen.family import Family, Masks
from rpmgen.flaws import readable
from rpmgen.importers.published import ImportedFamily
from rpmgen.pgm.published import PgmFormat
from rpmgen.pgm.scenes import attribute_sets, is_unknown
from rpmgen.pgm.solver import solve
from rpmgen.pgm.symbolic import SceneFamily
from rpmgen.pgm.triples import ATTRIBUTES, CHOICES, COLUMNS, RELATIONS, ROWS, TRIPLES, meta_columns
from rpmgen.puzzles import CONTEXT_PANELS, Puzzles
from rpmgen.scenes import has_repeat, in_batches, map_scenes
from rpmgen.store.reader import Store


class PgmFamily(ImportedFamily):
    """An import that has pixels, answers and perhaps rules."""

    published_format = PgmFormat()

    @classmethod
    def of(cls, store: Store) -> Family:
        return ReadPgmFamily(store) if "scenes" in store else PgmFamily(store)

    def rules(self, puzzles: Puzzles) -> dict[tuple[str, str], np.ndarray]:
        if "rules" not in puzzles.labels:
            return {}
        recorded = _recorded_triples(puzzles)
        return {(RELATIONS[code], ATTRIBUTES[attribute]): recorded[:, code, attribute] for code, attribute in TRIPLES}


class ReadPgmFamily(PgmFamily, SceneFamily):
    """An import whose panels were read back into scenes."""

    @property
    def skipped_checks(self) -> tuple[str, ...]:
        split = next(iter(self.store.manifest.splits))
        if f"splits/{split}/rules" in self.store:
            return ()
        return ("checking the recorded rules: the files had none",)

    def known(self, panels: np.ndarray) -> np.ndarray:
        return ~map_scenes(is_unknown, self.store, panels)

    def directions(self, puzzles: Puzzles) -> dict[str, np.ndarray]:
        """PGM records none, so they are solved for. A rule counts as along rows unless only columns fit it."""
        return in_batches(self._directions, puzzles) if len(puzzles) else {}

    def describe_rules(self, puzzles: Puzzles) -> list[list[str]]:
        """With directions only where every panel is known."""
        with_directions = super().describe_rules(puzzles)
        without = PgmFamily(self.store).describe_rules(puzzles)
        is_known = readable(self, puzzles)
        return [with_directions[index] if known else without[index] for index, known in enumerate(is_known)]

    def faults(self, split: str, puzzles: Puzzles) -> Masks:
        return in_batches(self._faults, puzzles) if "rules" in puzzles.labels else {}

    def findings(self, split: str, puzzles: Puzzles) -> Masks:
        return in_batches(self._findings, puzzles)

    def _directions(self, puzzles: Puzzles) -> dict[str, np.ndarray]:
        solution = solve(self.attributes(puzzles.panels), quirks=True)
        accepts_answer = solution.accepts[np.arange(len(puzzles)), ..., puzzles.answer]
        fits = (solution.holds & accepts_answer & _recorded_triples(puzzles)[:, None]).any(axis=2)
        directions = np.where(fits[:, COLUMNS] & ~fits[:, ROWS], COLUMNS, ROWS)
        return dict(zip(ATTRIBUTES, directions.T, strict=True))

    def _faults(self, puzzles: Puzzles) -> Masks:
        solution = solve(self.attributes(puzzles.panels), quirks=True)
        recorded = _recorded_triples(puzzles)
        rules_hold = (solution.holds.any(axis=1) | ~recorded).all(axis=(1, 2))
        fitting = solution.fitting_under(recorded)
        is_answer = _is_answer(puzzles)
        filled_rows = np.count_nonzero(puzzles.labels["rules"].any(axis=2), axis=1)
        return {
            "it records a rule that is none of the 29 triples": filled_rows != recorded.sum(axis=(1, 2)),
            "a recorded rule does not fit its context": ~rules_hold,
            "its answer breaks a recorded rule": rules_hold & ~fitting[is_answer],
            "a wrong choice also fits its recorded rules": (fitting & ~is_answer).any(axis=1),
        }

    def _findings(self, puzzles: Puzzles) -> Masks:
        scenes = self.store.take("scenes", puzzles.panels)
        sets = attribute_sets(scenes)
        is_answer = _is_answer(puzzles)
        strict = solve(sets)
        findings = {}
        if "rules" in puzzles.labels:
            recorded = _recorded_triples(puzzles)
            fitting = solve(sets, quirks=True).fitting_under(recorded)
            needs_quirk = fitting[is_answer] & ~strict.fitting_under(recorded)[is_answer]
            findings = {
                "its recorded rules leave exactly its answer": (fitting == is_answer).all(axis=1),
                "a union repeats a value, or has more greys than lines": needs_quirk,
                "a relation fits by accident": (strict.readings & ~recorded[:, None]).any(axis=(1, 2, 3)),
            }
        return findings | {
            "obeying every relation that fits leaves exactly its answer": (strict.fitting == is_answer).all(axis=1),
            "two choices show the same scene": has_repeat(scenes[:, CONTEXT_PANELS:]),
        }


def _recorded_triples(puzzles: Puzzles) -> np.ndarray:
    """bool (N, 6, 7), by relation and attribute. Each row of the stored `rules` sets the three columns of a triple."""
    recorded = np.zeros((len(puzzles), len(RELATIONS), len(ATTRIBUTES)), bool)
    if "rules" in puzzles.labels:
        for relation, attribute in TRIPLES:
            matching_rows = puzzles.labels["rules"][:, :, meta_columns(relation, attribute)].all(axis=2)
            recorded[:, relation, attribute] = np.any(matching_rows, axis=1)
    return recorded


def _is_answer(puzzles: Puzzles) -> np.ndarray:
    """bool (N, 8)"""
    return puzzles.answer[:, None] == np.arange(CHOICES)
