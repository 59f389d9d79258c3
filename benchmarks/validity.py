"""Solves a million puzzles for every workable relation, kind of choices and published grid, then audits `fair`.

python -m benchmarks.validity
"""

import tempfile
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.measure import report
from rpmgen.audit.report import audit_store
from rpmgen.audit.shortcuts import CHOICES_ONLY, LAST_LINE
from rpmgen.build import build_store
from rpmgen.errors import UserError
from rpmgen.grid.checks import Checker
from rpmgen.grid.plan import make_plan
from rpmgen.grid.relations import BUILT_IN
from rpmgen.grid.sampler import Sampler
from rpmgen.grid.spec import CHOICE_KINDS, GridSpec
from rpmgen.puzzles import Puzzles
from rpmgen.sources import dataset_space
from rpmgen.store.hashes import HASHED_RUN
from rpmgen.workers import start_workers

GRIDS = ("dsprites", "modified-dsprites", "shapes3d", "mpi3d-real")
RELATIONS = [*((name,) for name in BUILT_IN), tuple(BUILT_IN)]
PUZZLES, AUDITED = 1_000_000, 200_000


def invalid_puzzles(spec: GridSpec) -> int | None:
    """None where the request is refused."""
    space = dataset_space(spec.dataset)
    try:
        plan = make_plan(spec, space)
    except UserError:
        return None
    bank = np.ravel_multi_index(np.ix_(*(factor.keep for factor in space.factors)), space.sizes).ravel()
    rows = np.zeros(space.cell_count, np.uint32)
    rows[bank] = np.arange(len(bank))
    sampler = Sampler(space, plan.splits["train"])
    checker, invalid = Checker(space, plan.splits["train"], plan.held_out, space.values(bank)), 0
    for start in range(0, PUZZLES, HASHED_RUN):
        drawn = sampler.puzzles(spec.seed, start, min(start + HASHED_RUN, PUZZLES))
        faults = checker.faults(Puzzles(rows[drawn.context], rows[drawn.choices], drawn.answer, drawn.labels))
        invalid += int(np.any(list(faults.values()), axis=0).sum())
    return invalid


def main() -> None:
    specs = [GridSpec(grid, relations=r, choices=kind) for grid, r, kind in product(GRIDS, RELATIONS, CHOICE_KINDS)]
    with start_workers() as workers:
        counts = list(workers.map(invalid_puzzles, specs))
    for spec in (spec for spec, count in zip(specs, counts, strict=True) if count is None):
        print(f"refused: {spec.dataset}, {spec.relations[0]}, {spec.choices}")
    worked = [count for count in counts if count is not None]
    report(f"Invalid puzzles in {len(worked)} combinations of 1M each", sum(worked))
    for dataset, relations in product(("sprites", "modified-sprites"), (RELATIONS[0], RELATIONS[-1])):
        with tempfile.TemporaryDirectory() as work:
            store = build_store(GridSpec(dataset, 0, 0, AUDITED, relations=relations, grid=False), Path(work, "store"))
            splits = audit_store(store).splits
        title = f"{dataset}, {len(relations)} relations"
        blind = [score for view in (CHOICES_ONLY, LAST_LINE) for score in splits["test_fair"].solvers[view].values()]
        report(
            f"{title}: fair, furthest blind solver from chance",
            100 * max(abs(score - 1 / 6) for score in blind),
            "points",
        )
        for view, solvers in splits["test"].solvers.items():
            report(f"  hard, the probe on {view}", 100 * solvers["learned probe"], "%")
        report(
            "  fair, the best solver that knows the rule",
            100 * max(splits["test_fair"].solvers["rule_known"].values()),
            "%",
        )


if __name__ == "__main__":
    main()
