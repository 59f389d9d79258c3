"""What generated and imported RAVEN stores share: their rules, their scenes and the solver's checks."""

from abc import abstractmethod
from itertools import compress, product
from typing import Any

import numpy as np

from rpmgen.family import Family, Masks, RavenRecord, SymbolicFamily
from rpmgen.puzzles import CONTEXT_PANELS, Puzzles
from rpmgen.raven.annotations import write_xml
from rpmgen.raven.layouts import LAYOUT_BY_CODE, LAYOUT_NAMES, MAX_COMPONENTS
from rpmgen.raven.published import structure_arrays
from rpmgen.raven.render import render
from rpmgen.raven.rules import ATTRIBUTES, MAX_RULES, META_COLUMNS, RELATIONS, RULES_PER_COMPONENT, rule_masks
from rpmgen.raven.scenes import COMPONENT_ATTRIBUTES, scene_attributes
from rpmgen.raven.solver import solve
from rpmgen.raven.texts import LEGEND, scene_text, scene_values
from rpmgen.scenes import has_repeat, in_batches, map_scenes
from rpmgen.store.layout import SIZES

MISDRAWN = "has a panel that does not show its scene"


class RuleReader(Family):
    """Reads the labels. Some published files come without rules."""

    @property
    def enabled_relations(self) -> tuple[str, ...]:
        return RELATIONS

    @property
    def enabled_directions(self) -> tuple[str, ...]:
        return ("rows",)

    def rules(self, puzzles: Puzzles) -> dict[tuple[str, str], np.ndarray]:
        if "rules" not in puzzles.labels:
            return {}
        masks = rule_masks(puzzles.labels["rules"]).any(axis=1).reshape(len(puzzles), len(RELATIONS) * len(ATTRIBUTES))
        return dict(zip(product(RELATIONS, ATTRIBUTES), masks.T, strict=True))

    def rule_counts(self, puzzles: Puzzles) -> np.ndarray:
        return np.count_nonzero(rule_rows(puzzles).any(axis=2), axis=1)

    def own_groups(self, puzzles: Puzzles) -> dict[str, Masks]:
        return {"layout": {name: puzzles.labels["layout"] == code for code, name in enumerate(LAYOUT_NAMES)}}

    def describe_rules(self, puzzles: Puzzles) -> list[list[str]]:
        return list(map(_describe_rules, puzzles.labels["layout"], rule_rows(puzzles)))

    def raven_records(self, split: str, start: int, puzzles: Puzzles) -> list[RavenRecord]:
        records = []
        numbers = self.file_numbers(split, start, puzzles).tolist()
        for index, code in enumerate(puzzles.labels["layout"]):
            arrays: dict[str, Any] = {"predict": np.int64(puzzles.answer[index])}
            for label, key in (("rules", "meta_matrix"), ("meta_target", "meta_target")):
                if label in puzzles.labels:
                    arrays[key] = puzzles.labels[label][index]
            if code in LAYOUT_BY_CODE:
                arrays |= structure_arrays(LAYOUT_BY_CODE[code])
            records.append(RavenRecord(LAYOUT_NAMES[code], arrays, number=numbers[index]))
        return records

    @abstractmethod
    def file_numbers(self, split: str, start: int, puzzles: Puzzles) -> np.ndarray:
        """The K of each puzzle's `RAVEN_K_SPLIT.npz`."""


class SceneReader(RuleReader, SymbolicFamily):
    legend = LEGEND
    distinct_sizes: bool
    """As `render` takes it."""

    @property
    def attribute_names(self) -> tuple[str, ...]:
        return COMPONENT_ATTRIBUTES

    def attributes(self, panels: np.ndarray) -> np.ndarray:
        return map_scenes(scene_attributes, self.store, panels)

    def ruled(self, puzzles: Puzzles) -> np.ndarray:
        return component_rules(rule_rows(puzzles)).any(axis=2).reshape(len(puzzles), len(COMPONENT_ATTRIBUTES))

    def panel_values(self, panels: np.ndarray) -> list[dict[str, Any]]:
        return list(map(scene_values, self.store.take("scenes", panels)))

    def panel_texts(self, split: str, panels: np.ndarray) -> list[str]:
        return list(map(scene_text, self.store.take("scenes", panels)))

    def redraw(self, panels: np.ndarray, size: int) -> np.ndarray | None:
        if size not in SIZES or size == self.store.panel_shape[0] or not self.known(panels).all():
            return None
        return render(self.store.take("scenes", panels), size, distinct_sizes=self.distinct_sizes)

    def raven_records(self, split: str, start: int, puzzles: Puzzles) -> list[RavenRecord]:
        records = super().raven_records(split, start, puzzles)
        scenes = self.store.take("scenes", puzzles.panels)
        rules = rule_rows(puzzles)
        for index in np.flatnonzero(self.known(puzzles.panels).all(axis=1)):
            own_rules = rules[index, rules[index].any(axis=1)]
            records[index].side_files[".xml"] = write_xml(LAYOUT_BY_CODE[scenes[index, 0, 0]], scenes[index], own_rules)
        return records

    def faults(self, split: str, puzzles: Puzzles) -> Masks:
        return in_batches(lambda some: self.scene_faults(split, some, self.store.take("scenes", some.panels)), puzzles)

    @abstractmethod
    def scene_faults(self, split: str, puzzles: Puzzles, scenes: np.ndarray) -> Masks:
        """As `faults`, for a few puzzles and their scenes (N, 16, 37)."""

    def drawing_errors(self, puzzles: Puzzles, scenes: np.ndarray, *, distinct_sizes: bool) -> np.ndarray:
        """(N, 16): by how many grey levels, on average, each stored panel differs from its scene drawn again."""
        scenes = np.concatenate(scenes)
        errors = np.zeros(len(scenes))
        for positions, pixels in self.store.pieces("panels", puzzles.panels.ravel().astype(np.int64)):
            drawn = render(scenes[positions], pixels.shape[1], distinct_sizes=distinct_sizes)
            if not np.array_equal(drawn, pixels):
                errors[positions] = (np.maximum(drawn, pixels) - np.minimum(drawn, pixels)).mean(axis=(1, 2, 3))
        return errors.reshape(puzzles.panels.shape)


def component_rules(rules: np.ndarray) -> np.ndarray:
    """Rows of `rules` (N, 8 or more, 9) to bool (N, component, relation, attribute)."""
    by_component = rules[:, :MAX_RULES].reshape(len(rules), MAX_COMPONENTS, RULES_PER_COMPONENT, len(META_COLUMNS))
    return rule_masks(by_component).max(axis=2)


def solving_faults(scenes: np.ndarray, answer: np.ndarray, rules: np.ndarray) -> Masks:
    """What the solver finds wrong with puzzles, from their scenes (N, 16, 37), answers and rows of `rules`."""
    solution = solve(scenes)
    puzzles = np.arange(len(scenes))
    answer_fits = solution.fitting[puzzles, answer]
    broken_rules = component_rules(rules) & ~solution.holds[puzzles, answer]
    return {
        "has an answer that does not fit": ~answer_fits,
        "has a wrong choice that fits": solution.fitting.sum(axis=1) > answer_fits,
        "breaks a recorded rule": broken_rules.any(axis=(1, 2, 3)),
        "repeats a choice": has_repeat(scenes[:, CONTEXT_PANELS:]),
    }


def rule_rows(puzzles: Puzzles) -> np.ndarray:
    """(N, 8 or more, 9), all zeros where the files had no rules."""
    if "rules" in puzzles.labels:
        return puzzles.labels["rules"]
    return np.zeros((len(puzzles), MAX_RULES, len(META_COLUMNS)), np.uint8)


def _describe_rules(layout_code: int, rules: np.ndarray) -> list[str]:
    layout = LAYOUT_BY_CODE.get(layout_code)
    names = [component.name.lower() for component in layout.components] if layout else []
    has_several = rules[RULES_PER_COMPONENT:].any()
    lines = []
    for row in np.flatnonzero(rules.any(axis=1)):
        component = row // RULES_PER_COMPONENT
        owner = names[component] if component < len(names) else f"component {component + 1}"
        relations, attributes = np.split(rules[row] > 0, [len(RELATIONS)])
        text = f"{' and '.join(compress(ATTRIBUTES, attributes))}: {' and '.join(compress(RELATIONS, relations))}"
        lines.append(f"{owner} {text}" if has_several else text)
    return lines
