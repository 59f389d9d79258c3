"""Builds and checks a RAVEN-style store."""

from functools import cached_property, partial
from pathlib import Path

import msgspec
import numpy as np

from rpmgen.family import GeneratedFamily, Masks
from rpmgen.puzzles import Puzzles, is_test_split
from rpmgen.raven.published import RavenFormat, file_numbers
from rpmgen.raven.readers import MISDRAWN, SceneReader, component_rules, solving_faults
from rpmgen.raven.render import render
from rpmgen.raven.rules import ATTRIBUTES, CONSTANT, RELATIONS, RULES_PER_COMPONENT, can_vary
from rpmgen.raven.sampler import BLOCK, sample_block
from rpmgen.raven.scenes import SCENE_AXES, by_layout, is_well_formed, scene_attributes
from rpmgen.raven.spec import RavenSpec
from rpmgen.raven.splits import belongs
from rpmgen.spec import BuildOptions
from rpmgen.store.drawn import SceneGenerator, build_drawn
from rpmgen.store.reader import Store

NOTE = "These are RAVEN-style puzzles from rpmgen's own generator: a score on them is not a score on RAVEN or I-RAVEN."


class RavenStyleFamily(SceneReader, GeneratedFamily):
    spec_type = RavenSpec
    description = "Shapes in the seven layouts of RAVEN"
    citation = "After Zhang, Gao, Jia, Zhu and Zhu (2019), and Hu, Ma, Liu, Wei and Bai (2021)"
    distinct_sizes = True

    @classmethod
    def build(cls, spec: RavenSpec, out: Path, options: BuildOptions) -> Store:
        generator = SceneGenerator(
            sample=partial(sample_block, spec),
            block=BLOCK,
            render=partial(render, distinct_sizes=cls.distinct_sizes),
            size=spec.size,
            scene_axes=SCENE_AXES,
            label_axes=RavenFormat.label_axes,
        )
        manifest = spec.manifest(relations=RELATIONS, held_out=spec.held_out, notes=(NOTE,))
        return build_drawn(manifest, generator, out, options)

    @cached_property
    def spec(self) -> RavenSpec:
        return msgspec.convert(self.store.manifest.spec, RavenSpec)

    def file_numbers(self, split: str, start: int, puzzles: Puzzles) -> np.ndarray:
        return file_numbers(split, np.arange(start, start + len(puzzles)) // len(self.spec.used_layouts))

    def scene_faults(self, split: str, puzzles: Puzzles, scenes: np.ndarray) -> Masks:
        well_formed = is_well_formed(np.concatenate(scenes)).reshape(puzzles.panels.shape)
        in_own_layout = scenes[..., 0] == puzzles.labels["layout"][:, None]
        is_sound = (well_formed & in_own_layout).all(axis=1)
        # A scene of zeros has no layout, so it is neither drawn nor solved.
        scenes = scenes * is_sound[:, None, None]
        return {
            "has a scene that its layout cannot hold": ~is_sound,
            MISDRAWN: self.drawing_errors(puzzles, scenes, distinct_sizes=self.distinct_sizes).max(axis=1) > 0,
            **generated_faults(self.spec, split, scenes, puzzles.answer, puzzles.labels),
        }


def generated_faults(
    spec: RavenSpec, split: str, scenes: np.ndarray, answer: np.ndarray, labels: dict[str, np.ndarray]
) -> Masks:
    """Every check of generated puzzles that needs no pixels."""
    rules = labels["rules"]
    used_codes = [layout.code for layout in spec.used_layouts]
    rule_counts = np.zeros(len(rules), int)
    for layout, rows in by_layout(labels["layout"]):
        rule_counts[rows] = len(layout.components) * RULES_PER_COMPONENT
    top_rows = scene_attributes(scenes[:, :6]).reshape(len(scenes), 2, 3, -1, len(ATTRIBUTES)).transpose(3, 4, 2, 1, 0)
    return {
        **solving_faults(scenes, answer, rules),
        "does not record four rules for each component": np.count_nonzero(rules.any(axis=2), axis=1) != rule_counts,
        "has a meta-target that differs from its rules": (rules.max(axis=1) != labels["meta_target"]).any(axis=1),
        "has a layout that the spec does not allow": ~np.isin(labels["layout"], used_codes),
        "breaks the regime": _breaks_regime(spec, split, labels),
        "belongs to another split": ~belongs(split, top_rows),
    }


def _breaks_regime(spec: RavenSpec, split: str, labels: dict[str, np.ndarray]) -> np.ndarray:
    rules = component_rules(labels["rules"])
    broken = np.zeros(len(rules), bool)
    for attribute in map(ATTRIBUTES.index, spec.held_out.get("varying_attributes", ())):
        for layout, rows in by_layout(labels["layout"]):
            for index, component in enumerate(layout.components):
                must_vary = is_test_split(split) and can_vary(component, attribute)
                broken[rows] |= rules[rows, index, CONSTANT, attribute] == must_vary
    return broken
