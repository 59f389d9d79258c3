from dataclasses import replace

import numpy as np

from rpmgen.grid.checks import Checker


def complaints(space, plan, split, puzzles):
    """What the checker finds wrong with puzzles that have cells in place of panel rows."""
    cells, rows = np.unique(puzzles.panels, return_inverse=True)
    puzzles = replace(puzzles, context=rows[:, :8], choices=rows[:, 8:])
    checker = Checker(space, plan.splits[split], plan.held_out, space.values(cells))
    return {complaint for complaint, mask in checker.faults(puzzles).items() if mask.any()}
