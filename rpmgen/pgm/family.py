"""Reads and checks the puzzles of a PGM-style store."""

from pathlib import Path

import msgspec
import numpy as np

from rpmgen.family import GeneratedFamily
from rpmgen.pgm.build import build_pgm_style
from rpmgen.pgm.regimes import belongs
from rpmgen.pgm.render import render
from rpmgen.pgm.scenes import attribute_sets, is_well_formed
from rpmgen.pgm.solver import solve
from rpmgen.pgm.spec import PgmSpec
from rpmgen.pgm.triples import ATTRIBUTES, DIRECTIONS, NUMBER, POSITION, RELATIONS, TRIPLES, meta_targets
from rpmgen.puzzles import TRANSPOSED_CONTEXT, Puzzles
from rpmgen.spec import BuildOptions
from rpmgen.store.reader import Store

# Bounds the memory that checking takes.
CHECKED_AT_ONCE = 8192


class PgmStyleFamily(GeneratedFamily):
    spec_type = PgmSpec
    description = "Shapes and lines under the rules of PGM"
    citation = "After Barrett, Hill, Santoro, Morcos and Lillicrap (2018)"

    @classmethod
    def build(cls, spec: PgmSpec, out: Path, options: BuildOptions) -> Store:
        return build_pgm_style(
            spec,
            out,
            workers=options.workers,
            scheduler=options.scheduler,
            overwrite=options.overwrite,
            original=options.original,
        )

    def rules(self, puzzles: Puzzles) -> dict[tuple[str, str], np.ndarray]:
        codes = puzzles.labels["rules"]
        return {(RELATIONS[code], ATTRIBUTES[attribute]): codes[:, attribute] == code for code, attribute in TRIPLES}

    @property
    def attribute_names(self) -> tuple[str, ...]:
        return ATTRIBUTES

    def attributes(self, panels: np.ndarray) -> np.ndarray:
        """A bitmask of the values that the panel shows."""
        sets = np.empty((panels.size, len(ATTRIBUTES)), np.uint16)
        for positions, scenes in self.store.pieces("scenes", panels.ravel().astype(np.int64)):
            sets[positions] = attribute_sets(scenes)
        return sets.reshape(*panels.shape, len(ATTRIBUTES))

    def faults(self, split: str, puzzles: Puzzles) -> dict[str, np.ndarray]:
        parts = [
            self._faults(split, puzzles[start : start + CHECKED_AT_ONCE])
            for start in range(0, len(puzzles), CHECKED_AT_ONCE)
        ]
        return {complaint: np.concatenate([part[complaint] for part in parts]) for complaint in parts[0]}

    def _faults(self, split: str, puzzles: Puzzles) -> dict[str, np.ndarray]:
        scenes = self.store.take("scenes", puzzles.panels)
        sets = attribute_sets(scenes)
        along_columns = puzzles.labels["direction"][:, None, None] == 1
        complete_lines = np.where(along_columns, sets[:, TRANSPOSED_CONTEXT[:6]], sets[:, :6])
        return {
            "has a panel that does not show its scene": self._misdrawn(puzzles.panels, scenes),
            **_solving_faults(puzzles, sets),
            **_spec_faults(msgspec.convert(self.store.manifest.spec, PgmSpec), puzzles, sets),
            "breaks the regime": self._breaks_regime(split, puzzles, sets),
            "belongs to another split": ~belongs(split, complete_lines),
        }

    def _misdrawn(self, panels: np.ndarray, scenes: np.ndarray) -> np.ndarray:
        scenes = scenes.reshape(panels.size, -1)
        right = is_well_formed(scenes)
        for positions, pixels in self.store.pieces("panels", panels.ravel().astype(np.int64)):
            drawn = render(scenes[positions] * right[positions, None], pixels.shape[1])
            drawn ^= pixels
            right[positions] &= drawn.reshape(len(drawn), -1).max(axis=1) == 0
        return np.count_nonzero(~right.reshape(panels.shape), axis=1) > 0

    def _breaks_regime(self, split: str, puzzles: Puzzles, sets: np.ndarray) -> np.ndarray:
        """Judged by the manifest's own words, not by the tables that the sampler read."""
        held_out, testing = self.store.manifest.held_out, split == "test"
        broken = np.zeros(len(puzzles), bool)
        for name, values in held_out.get("values", {}).items():
            reserved = np.uint16(sum(1 << value for value in values))
            broken |= (sets[..., ATTRIBUTES.index(name)] & (~reserved if testing else reserved)).any(axis=1)
        if "rules" in held_out:
            has = {" ".join(rule): puzzles_with for rule, puzzles_with in self.rules(puzzles).items()}
            has |= dict(zip(ATTRIBUTES, puzzles.labels["rules"].T > 0, strict=True))
            found = [np.all([has[term] for term in terms.split(" + ")], axis=0) for terms in held_out["rules"]]
            broken |= np.any(found, axis=0) != testing
        return broken


def _solving_faults(puzzles: Puzzles, sets: np.ndarray) -> dict[str, np.ndarray]:
    solution, rules = solve(sets), puzzles.labels["rules"]
    recorded = (rules[:, None, :] == np.arange(len(RELATIONS))[:, None]) & (rules[:, None, :] > 0)
    recorded = recorded[:, None] & (puzzles.labels["direction"][:, None] == np.arange(2))[..., None, None]
    choices = np.sort(np.ascontiguousarray(sets[:, 8:]).view(f"S{sets[0, 0].nbytes}")[..., 0], axis=1)
    return {
        "does not show exactly its recorded rules": (solution.readings != recorded).any(axis=(1, 2, 3)),
        "has a wrong or ambiguous answer": (solution.fitting != (puzzles.answer[:, None] == np.arange(8))).any(axis=1),
        "repeats a choice": (choices[:, 1:] == choices[:, :-1]).any(axis=1),
        "has a meta-target that differs from its rules": (meta_targets(rules) != puzzles.labels["meta_target"]).any(1),
    }


def _spec_faults(spec: PgmSpec, puzzles: Puzzles, sets: np.ndarray) -> dict[str, np.ndarray]:
    rules = puzzles.labels["rules"]
    allowed = (
        np.isin(rules, [0, *map(RELATIONS.index, spec.allowed_relations)]).all(axis=1)
        & np.isin(np.count_nonzero(rules, axis=1), spec.allowed_counts)
        & np.isin(puzzles.labels["direction"], [DIRECTIONS.index(name) for name in spec.directions])
        & ~rules[:, [NUMBER, POSITION]].all(axis=1)
    )
    ruled = rules > 0
    ruled[:, [NUMBER, POSITION]] = ruled[:, [NUMBER, POSITION]].any(axis=1, keepdims=True)
    distracted = ((sets != sets[:, :1]).any(axis=1) & ~ruled).any(axis=1)
    return {
        "has rules that the spec does not allow": ~allowed,
        "has distractors that the spec does not allow": distracted & (not spec.distractors),
    }
