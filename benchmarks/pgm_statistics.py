"""Statistics of real PGM and of `pgm-style`, side by side, as a Markdown table. Both are measured on `scenes`."""

import argparse
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rpmgen.build import build_store
from rpmgen.family import SymbolicFamily, family_of
from rpmgen.flaws import readable
from rpmgen.importers import import_pgm
from rpmgen.pgm.solver import solve
from rpmgen.pgm.spec import PgmSpec
from rpmgen.pgm.triples import (
    ATTRIBUTES,
    COLOUR,
    COLUMNS,
    LINE_COLOUR,
    LINE_TYPE,
    NUMBER,
    POSITION,
    PROGRESSION,
    RELATIONS,
    SIZE,
    TYPE,
    is_logic,
)
from rpmgen.puzzles import CONTEXT_PANELS, Puzzles
from rpmgen.store.reader import Store

MAX_PUZZLES_PER_SPLIT = 100_000
SHAPE_ATTRIBUTES = [SIZE, COLOUR, TYPE, NUMBER, POSITION]
LINE_ATTRIBUTES = [LINE_COLOUR, LINE_TYPE]


@dataclass(frozen=True)
class Sample:
    """N puzzles, whoever made them."""

    sets: np.ndarray
    """(N, 16, 7)"""
    answer: np.ndarray
    rules: np.ndarray
    direction: np.ndarray
    """(N, 7) each."""

    @classmethod
    def of(cls, store: Store) -> "Sample":
        family = family_of(store)
        if not isinstance(family, SymbolicFamily):
            raise SystemExit("No panel of these files could be read.")
        puzzles = Puzzles.join([store.puzzles(split, 0, MAX_PUZZLES_PER_SPLIT) for split in store.manifest.splits])
        puzzles = puzzles[readable(family, puzzles)]
        rules = np.zeros((len(puzzles), len(ATTRIBUTES)), np.uint8)
        for (relation, attribute), mask in family.rules(puzzles).items():
            rules[mask, ATTRIBUTES.index(attribute)] = RELATIONS.index(relation)
        directions = family.directions(puzzles)
        direction = np.column_stack([directions[name] for name in ATTRIBUTES])
        return cls(family.attributes(puzzles.panels), puzzles.answer, rules, direction)

    @property
    def context(self) -> np.ndarray:
        return self.sets[:, :CONTEXT_PANELS]

    def set_sizes(self, attributes: list[int]) -> np.ndarray:
        """Of every set in the completed matrix that an XOR, OR or AND on these attributes governs."""
        answers = self.sets[np.arange(len(self.answer)), CONTEXT_PANELS + self.answer]
        matrices = np.concatenate([self.context, answers[:, None]], axis=1).swapaxes(1, 2)
        return np.bitwise_count(matrices[:, attributes][is_logic(self.rules[:, attributes])])

    def drawn_without_rule(self, attributes: list[int]) -> float:
        """The last of a kind of object's `attributes` says which of those objects a panel has."""
        unruled = ~self.rules[:, attributes].any(axis=1)
        return self.context[unruled, :, attributes[-1]].any(axis=1).mean()

    def fixed_without_rule(self, attributes: list[int]) -> float:
        is_fixed = (self.context == self.context[:, :1]).all(axis=1) & self.context.any(axis=1)
        return is_fixed[:, attributes][self.rules[:, attributes] == 0].mean()

    def mixed_directions(self) -> float:
        rule_counts = np.count_nonzero(self.rules, axis=1)
        along_columns = np.count_nonzero((self.rules > 0) & (self.direction == COLUMNS), axis=1)
        return ((along_columns > 0) & (along_columns < rule_counts))[rule_counts > 1].mean()

    def rising_by_one(self) -> float:
        puzzles, attributes = np.nonzero(self.rules == PROGRESSION)
        second_cell = np.where(self.direction[puzzles, attributes] == COLUMNS, 3, 1)
        return (self.sets[puzzles, second_cell, attributes] == self.sets[puzzles, 0, attributes] << 1).mean()

    def accidental_relations(self) -> float:
        is_recorded = self.rules[:, None] == np.arange(len(RELATIONS))[:, None]
        return (solve(self.sets).readings & ~is_recorded[:, None]).any(axis=(1, 2, 3)).mean()


def statistics(sample: Sample) -> dict[str, float]:
    """A name that ends in (%) has a percentage."""
    appearance_sizes = sample.set_sizes([SIZE, COLOUR, TYPE, LINE_COLOUR])
    return {
        "Shapes in a panel": np.bitwise_count(sample.context[..., POSITION]).mean(),
        "Lines in a panel": np.bitwise_count(sample.context[..., LINE_TYPE]).mean(),
        "Puzzles with several rules whose directions differ (%)": 100 * sample.mixed_directions(),
        "Values in a set under XOR, OR or AND: size, colour and type": appearance_sizes.mean(),
        "The largest such set": appearance_sizes.max(),
        "The same mean for position": sample.set_sizes([POSITION]).mean(),
        "The same mean for line type": sample.set_sizes([LINE_TYPE]).mean(),
        "Shapes are drawn with no rule on them (%)": 100 * sample.drawn_without_rule(SHAPE_ATTRIBUTES),
        "Lines are drawn with no rule on them (%)": 100 * sample.drawn_without_rule(LINE_ATTRIBUTES),
        "Fixed over the context, with no rule: size, colour and type (%)": 100
        * sample.fixed_without_rule([SIZE, COLOUR, TYPE]),
        "The same for number (%)": 100 * sample.fixed_without_rule([NUMBER]),
        "The same for position (%)": 100 * sample.fixed_without_rule([POSITION]),
        "The same for line colour (%)": 100 * sample.fixed_without_rule([LINE_COLOUR]),
        "The same for line type (%)": 100 * sample.fixed_without_rule([LINE_TYPE]),
        "Progressions with a step of +1 (%)": 100 * sample.rising_by_one(),
        "Contexts that fit a relation by accident (%)": 100 * sample.accidental_relations(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, help="a folder or an archive of PGM files")
    parser.add_argument("--built", type=int, default=10_000, help="PGM-style puzzles to build")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        real = Sample.of(import_pgm(options.files, Path(work, "real")))
        ours = Sample.of(build_store(PgmSpec(train=options.built, val=0, test=0), Path(work, "ours")))
    print(f"| | PGM ({len(real.answer):,} puzzles) | `pgm-style` ({len(ours.answer):,}) |\n|---|---|---|")
    our_statistics = statistics(ours)
    for name, value in statistics(real).items():
        digits = 0 if name.endswith("(%)") or isinstance(value, np.integer) else 1
        print(f"| {name} | {value:.{digits}f} | {our_statistics[name]:.{digits}f} |")


if __name__ == "__main__":
    main()
