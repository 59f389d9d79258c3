"""Takes the census of a store's training panels, by their company alone if that is enough, or else by their looks too.

Shapes: P panels, N matrices, S slots, V values.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

from daren.batch import DataShape
from daren.data.bank import as_tensor, read_rows, renumbered
from daren.evidence.census import FACTOR_BAND, Census
from daren.evidence.order import ordered_by_looks, ordered_by_rules, thumbnails
from daren.evidence.reasoner import EvidenceReasoner, doubted
from rpmgen.store.reader import Store

CPU = torch.device("cpu")
# About a hundred appearances of each panel.
PUZZLES_A_PANEL, MIN_PUZZLES, MAX_PUZZLES = 12, 50_000, 2_000_000
MAX_TRIALS = 4096
ORDERING_PANELS = 4096
# Every puzzle has a rule. A factor with no slot is the only rule of 4 to 8% of them.
MAX_UNEXPLAINED = 0.02


@dataclass(frozen=True)
class Findings:
    rows: Tensor
    """(P,): rows of the store's panels."""
    values: Tensor
    """(P, slots found)"""
    gains: Tensor
    """(R, slots found): the log likelihood that each reading adds."""
    unexplained: float
    """The share of puzzles with no rule in any slot."""


def survey(
    store: Store, slots: int, values: int, seed: int, looks: Callable[[Tensor], Tensor], by_company: bool
) -> Findings:
    """`looks` takes panels to features."""
    shape = DataShape.of(store)
    count = min(max(PUZZLES_A_PANEL * shape.panel_count, MIN_PUZZLES), MAX_PUZZLES)
    rows, members = renumbered(store.puzzles("train", 0, count).completed)
    trials, matrices = as_tensor(members).tensor_split([min(MAX_TRIALS, len(members) // 5)])
    random = torch.Generator().manual_seed(seed)
    features = cache(lambda: read_rows(store, "panels", rows, CPU, looks, "Encoding panels"))

    def settled(found: list[Tensor]) -> Findings:
        if not found:
            return Findings(as_tensor(rows), torch.zeros(len(rows), 0), torch.zeros(1, 0), 1.0)
        shown = torch.randperm(len(rows), generator=random)[:ORDERING_PANELS].sort().values
        found = ordered_by_looks(found, shown, read_rows(store, "panels", rows[shown.numpy()], CPU, thumbnails))
        table = torch.stack([ordered_by_rules(slot, trials, shape) for slot in found], dim=1)
        each = F.one_hot(table[trials]).float()
        given, reasoner = doubted(each, each.amax(dim=(0, 1))), EvidenceReasoner(shape, len(found), each.shape[3])
        unexplained = (reasoner.evidence(given).amax(dim=(0, 2)) < 1).float().mean()
        return Findings(as_tensor(rows), table, reasoner.gains(given).clamp(min=0), float(unexplained))

    tries = []
    # Several relations spread a factor's features over a wider band, which may then take in pairs of factors too.
    for band in dict.fromkeys((FACTOR_BAND / len(shape.relations), FACTOR_BAND)):
        census = Census(shape, matrices.view(-1, 3, 3), trials, len(rows), slots, values, random, band)
        for by_looks in (False, True) if by_company else (True,):
            tries.append(settled(census.by_looks(features()) if by_looks else census.by_company()))
            if tries[-1].unexplained <= MAX_UNEXPLAINED:
                return tries[-1]
    return max(tries, key=lambda findings: float(findings.gains.sum()))
