"""How often slot discovery finds exactly the factors that carry rules, on random grids and with no pictures.

python -m benchmarks.discovery [FIRST_SEED] [GRIDS]
"""

import math
import sys
import time
from dataclasses import dataclass

import numpy as np

from daren.evidence.discovery.config import DiscoveryConfig
from daren.evidence.discovery.sample import Sample
from daren.evidence.discovery.search import Search
from daren.evidence.hypotheses import load_hypotheses
from rpmgen.errors import UserError
from rpmgen.factors import Factor, FactorSpace
from rpmgen.grid.plan import SplitPlan, make_plan
from rpmgen.grid.regimes import REGIMES
from rpmgen.grid.relations import BUILT_IN
from rpmgen.grid.sampler import Sampler
from rpmgen.grid.spec import CHOICE_KINDS, GridSpec
from rpmgen.puzzles import DIRECTIONS, Puzzles

MAX_FACTORS = 8
MAX_VALUES = 12
MAX_CELLS = 1000


@dataclass(frozen=True)
class Grid:
    space: FactorSpace
    spec: GridSpec
    plan: SplitPlan


@dataclass(frozen=True)
class Outcome:
    exact: bool
    """Whether the slots divide the panels just as the factors do."""
    claims_exact: bool
    sizes: list[int]


def random_grid(seed: int, max_cells: int = MAX_CELLS) -> Grid:
    """Draws factors, relations, directions, rule counts, choices and a regime, until rpmgen accepts them."""
    random = np.random.default_rng(seed)

    def some_of(options: list) -> tuple:
        return tuple(random.permutation(options)[: random.integers(1, len(options) + 1)].tolist())

    factor_count = random.integers(2, min(MAX_FACTORS, int(math.log2(max_cells))) + 1)
    while True:
        sizes = random.integers(2, MAX_VALUES + 1, factor_count).tolist()
        while math.prod(sizes) > max_cells:
            shrunk = random.integers(factor_count)
            sizes[shrunk] = max(2, sizes[shrunk] - 1)
        factors = [Factor(f"f{k}", n, tuple(range(n)), ordered=random.random() < 0.5) for k, n in enumerate(sizes)]
        space = FactorSpace(tuple(factors))
        spec = GridSpec(
            "random",
            seed=seed,
            relations=some_of(list(BUILT_IN)),
            directions=some_of(list(DIRECTIONS)),
            rule_counts=some_of(list(range(1, factor_count + 1))),
            choices=str(random.choice(CHOICE_KINDS)),
            regime=str(random.choice(list(REGIMES))),
        )
        try:
            grid = Grid(space, spec, make_plan(spec, space).splits["train"])
            Sampler(space, grid.plan).puzzles(seed, 0, 1)
        except UserError:
            continue
        return grid


def discover(grid: Grid) -> Outcome:
    """Panels get random names, since a cell's number would give its factors away."""
    sampler = Sampler(grid.space, grid.plan)
    random = np.random.default_rng(grid.spec.seed)
    names = random.permutation(grid.space.cell_count)

    def read(start: int, stop: int) -> Puzzles:
        puzzles = sampler.puzzles(grid.spec.seed, start, stop)
        return Puzzles(names[puzzles.context], names[puzzles.choices], puzzles.answer, {})

    hypotheses = load_hypotheses(grid.spec.relations, grid.spec.directions)
    sample = Sample(read, grid.spec.train, len(names), DiscoveryConfig())
    search = Search(sample, hypotheses, MAX_VALUES, DiscoveryConfig(), random)
    search.by_cooccurrence()
    ruled = {grid.space.names.index(name) for rule_set in grid.plan.rule_sets for name in rule_set}
    truth = grid.space.values(names.argsort()[sample.rows])
    found = sorted(partition(slot.labels) for slot in search.slots)
    exact = found == sorted(partition(truth[:, axis]) for axis in ruled)
    return Outcome(exact, search.solved and not search.ambiguous, [slot.size for slot in search.slots])


def partition(labels: np.ndarray) -> list[int]:
    """The same for any numbering of the labels: each panel gets the first panel that has its label."""
    _, firsts, places = np.unique(labels, return_index=True, return_inverse=True)
    return firsts[places].tolist()


def main(first_seed: int = 0, count: int = 200) -> None:
    outcomes = []
    for seed in range(first_seed, first_seed + count):
        grid = random_grid(seed)
        start = time.process_time()
        outcome = discover(grid)
        outcomes.append(outcome)
        spec = grid.spec
        asked = f"{grid.space.sizes} {spec.relations} {spec.directions} {spec.rule_counts} {spec.choices} {spec.regime}"
        print(f"{seed}: {time.process_time() - start:.1f} s, {outcome}, {asked}", file=sys.stderr)
    wrong = [outcome for outcome in outcomes if not outcome.exact]
    print(f"Exact on {count - len(wrong)} of {count} grids")
    print(f"Said so on {sum(not outcome.claims_exact for outcome in wrong)} of the other {len(wrong)}")
    print(f"False alarms: {sum(outcome.exact and not outcome.claims_exact for outcome in outcomes)}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
