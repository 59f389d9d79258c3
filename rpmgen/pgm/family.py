"""Builds, reads and checks PGM-style stores."""

from functools import partial
from pathlib import Path
from typing import ClassVar

import numpy as np

from rpmgen.family import GeneratedFamily, Masks
from rpmgen.pgm.build import build_pgm_style
from rpmgen.pgm.render import SIDES, render
from rpmgen.pgm.scenes import SHAPE_NAMES, attribute_sets, is_well_formed
from rpmgen.pgm.solver import solve
from rpmgen.pgm.spec import PgmSpec
from rpmgen.pgm.splits import belongs
from rpmgen.pgm.symbolic import SceneFamily
from rpmgen.pgm.triples import ATTRIBUTES, CHOICES, MAX_TRIPLES, NUMBER, POSITION, RELATIONS, TRIPLES, meta_targets
from rpmgen.puzzles import CONTEXT_PANELS, DIRECTIONS, Puzzles, is_test_split
from rpmgen.scenes import has_repeat, in_batches
from rpmgen.spec import BuildOptions
from rpmgen.store.reader import Store

FIRST_REVISION_SHAPE_NAMES = (
    *("triangle-up", "triangle-right", "triangle-down", "triangle-left"),
    *("square", "pentagon", "hexagon", "octagon", "circle", "star"),
)


class PgmStyleFamily(SceneFamily, GeneratedFamily):
    spec_type = PgmSpec
    description = "Shapes and lines under the rules of PGM"
    citation = "After Barrett, Hill, Santoro, Morcos and Lillicrap (2018)"
    earlier_revisions: ClassVar[dict[int, str]] = {1: "357812c"}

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

    @property
    def shape_names(self) -> tuple[str, ...]:
        return FIRST_REVISION_SHAPE_NAMES if self.store.manifest.generator_revision == 1 else SHAPE_NAMES

    @property
    def _has_our_look(self) -> bool:
        return self.store.manifest.generator_revision == PgmSpec.revision

    @property
    def skipped_checks(self) -> tuple[str, ...]:
        if self._has_our_look:
            return ()
        revision = self.store.manifest.generator_revision
        return (f"comparing the pixels with the scenes: revision {revision} of the generator drew other shapes",)

    def rules(self, puzzles: Puzzles) -> dict[tuple[str, str], np.ndarray]:
        codes = puzzles.labels["rules"]
        return {(RELATIONS[code], ATTRIBUTES[attribute]): codes[:, attribute] == code for code, attribute in TRIPLES}

    def directions(self, puzzles: Puzzles) -> dict[str, np.ndarray]:
        return dict(zip(ATTRIBUTES, _directions(puzzles).T, strict=True))

    def redraw(self, panels: np.ndarray, size: int) -> np.ndarray | None:
        return render(self.store.take("scenes", panels), size) if self._has_our_look and size in SIDES else None

    def faults(self, split: str, puzzles: Puzzles) -> Masks:
        return in_batches(partial(self._faults, split), puzzles)

    def _faults(self, split: str, puzzles: Puzzles) -> Masks:
        scenes = self.store.take("scenes", puzzles.panels)
        sets = attribute_sets(scenes)
        faults = {}
        if self._has_our_look:
            faults["has a panel that does not show its scene"] = self._misdrawn(puzzles.panels, scenes)
        return faults | {
            **_solving_faults(puzzles, sets),
            "has rules that the spec does not allow": ~self._spec_allows_rules(puzzles),
            "has distractors that the spec does not allow": self._has_unwanted_distractors(puzzles, sets),
            "breaks the regime": self._breaks_regime(split, puzzles, sets),
            "belongs to another split": ~belongs(split, sets, puzzles.labels["rules"], _directions(puzzles)),
        }

    def _misdrawn(self, panels: np.ndarray, scenes: np.ndarray) -> np.ndarray:
        scenes = scenes.reshape(panels.size, -1)
        is_right = is_well_formed(scenes)
        drawable = scenes * is_right[:, None]
        for positions, pixels in self.store.pieces("panels", panels.ravel().astype(np.int64)):
            differences = render(drawable[positions], pixels.shape[1])
            differences ^= pixels
            is_right[positions] &= differences.reshape(len(pixels), -1).max(axis=1) == 0
        return np.asarray(~is_right.reshape(panels.shape).all(axis=1))

    def _spec_allows_rules(self, puzzles: Puzzles) -> np.ndarray:
        spec = self.store.manifest.spec
        rules = puzzles.labels["rules"]
        is_allowed = (
            np.isin(rules, [RELATIONS.index(name) for name in self.enabled_relations])
            & np.isin(ATTRIBUTES, spec.get("rule_factors") or ATTRIBUTES)
            & np.isin(_directions(puzzles), [DIRECTIONS.index(name) for name in self.enabled_directions])
        )
        return (
            (is_allowed | (rules == 0)).all(axis=1)
            & np.isin(np.count_nonzero(rules, axis=1), spec["rule_counts"] or range(1, MAX_TRIPLES + 1))
            & ~rules[:, [NUMBER, POSITION]].all(axis=1)
        )

    def _has_unwanted_distractors(self, puzzles: Puzzles, sets: np.ndarray) -> np.ndarray:
        if self.store.manifest.spec["distractors"]:
            return np.zeros(len(puzzles), bool)
        may_change = puzzles.labels["rules"] > 0
        may_change[:, [NUMBER, POSITION]] = may_change[:, [NUMBER, POSITION]].any(axis=1, keepdims=True)
        changes = (sets != sets[:, :1]).any(axis=1)
        return (changes & ~may_change).any(axis=1)

    def _breaks_regime(self, split: str, puzzles: Puzzles, sets: np.ndarray) -> np.ndarray:
        """Judged by the manifest's own words, not by the tables that the sampler read."""
        held_out = self.store.manifest.held_out
        is_test = is_test_split(split)
        broken = np.zeros(len(puzzles), bool)
        for name, values in held_out.get("values", {}).items():
            reserved = np.uint16(sum(1 << value for value in values))
            forbidden = ~reserved if is_test else reserved
            broken |= (sets[..., ATTRIBUTES.index(name)] & forbidden).any(axis=1)
        if "rules" in held_out:
            has_term = {" ".join(rule): mask for rule, mask in self.rules(puzzles).items()}
            has_term |= dict(zip(ATTRIBUTES, puzzles.labels["rules"].T > 0, strict=True))
            found = [np.all([has_term[term] for term in terms.split(" + ")], axis=0) for terms in held_out["rules"]]
            broken |= np.any(found, axis=0) != is_test
        return broken


def _directions(puzzles: Puzzles) -> np.ndarray:
    """(N, 7). Revision 1 stored one direction for a whole puzzle."""
    stored = puzzles.labels["direction"].reshape(len(puzzles), -1)
    return np.broadcast_to(stored, puzzles.labels["rules"].shape)


def _solving_faults(puzzles: Puzzles, sets: np.ndarray) -> Masks:
    solution = solve(sets)
    rules = puzzles.labels["rules"]
    has_relation = (rules[:, None] == np.arange(len(RELATIONS))[:, None]) & (rules[:, None] > 0)
    has_direction = _directions(puzzles)[:, None] == np.arange(len(DIRECTIONS))[:, None]
    recorded = has_direction[:, :, None] & has_relation[:, None]
    is_answer = puzzles.answer[:, None] == np.arange(CHOICES)
    return {
        "does not show exactly its recorded rules": (solution.readings != recorded).any(axis=(1, 2, 3)),
        "has a wrong or ambiguous answer": (solution.fitting != is_answer).any(axis=1),
        "repeats a choice": has_repeat(sets[:, CONTEXT_PANELS:]),
        "has a meta-target that differs from its rules": (meta_targets(rules) != puzzles.labels["meta_target"]).any(1),
    }
