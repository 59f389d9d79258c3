"""Gives each training panel a value in each slot, from completed matrices alone and with no factor labels.

Slots are found one at a time:
1. Take the features that a matrix's cells share most, apart from what earlier slots explain.
2. Find a clean split of the panels in two, and the features that depend on it. They belong to one factor.
3. Cluster the panels on those features, into the number of values that the relations explain best.
4. Let each panel's matrices correct its value.

The features come from the company that a panel keeps, or from its looks.

Shapes: P panels, N matrices, D features, V values. `matrices` (N, 3, 3) holds panel numbers, in any order.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from sklearn.cluster import KMeans
from torch import Tensor

from daren.batch import DataShape
from daren.evidence.reasoner import EvidenceReasoner, doubted
from daren.evidence.spectrum import company_features, shared_features

# Two factors are constant together in under half as many puzzles as one is.
FACTOR_BAND = 0.55
SPLIT_STARTS, SPLIT_ROUNDS = 128, 30
MIN_DEPENDENCE = 0.3
SPLIT_PANELS, CLUSTER_PANELS = 8192, 2048
MIN_MATRICES, MIN_JUDGES, MAX_JUDGES = 500, 4000, 30_000
AMPLE_MATRICES_A_PANEL = 8
SURE_EVIDENCE = 40
CORRECTIONS, SURE = 3, 0.995
CORRECTED_AT_ONCE = 8192
MIN_GAIN = 0.02
"""Nats a puzzle. A factor with two values that is a rule in a fifth of the puzzles gains about 0.3."""


@dataclass(frozen=True)
class Census:
    shape: DataShape
    matrices: Tensor
    trials: Tensor
    """(some, 9): other matrices, on which to compare the ways to make a slot."""
    panel_count: int
    slots: int
    values: int
    random: torch.Generator
    band: float = FACTOR_BAND
    """The least strength, as a share of the greatest, of the features that may join a slot."""

    def by_company(self) -> list[Tensor]:
        """Each slot's values (P,), from nothing but which panels occur together."""
        features, judges = self._company(self.matrices, self.shape.directions, self.slots * self.values // 2)
        return self._find(features, judges, completes=set(self.shape.relations) > {"constant"})

    def by_looks(self, features: Tensor) -> list[Tensor]:
        """The same from the panels' features (P, D), which serves where each panel occurs too rarely for that."""
        spreads = features.std(dim=0)
        scaled = features / (spreads + 1e-3 * spreads.mean() + 1e-12)
        return self._find(scaled, self.matrices, completes="constant" in self.shape.relations)

    def _find(self, features: Tensor, judges: Tensor, completes: bool) -> list[Tensor]:
        found: list[Tensor] = []
        groups, stuck = torch.zeros(len(features), dtype=torch.long), False
        while len(found) < self.slots and features.shape[1]:
            features, strengths = shared_features(features, judges)
            if not len(strengths):
                break
            band = features[:, strengths >= self.band * strengths[0]]
            beliefs = self._cluster(_dependent(band, self._split(band)))
            while completes and is_better(self._gain(fuller := self._completed(beliefs)), self._gain(beliefs)):
                beliefs = fuller
            if self._is_new(beliefs, groups):
                found.append(beliefs.argmax(dim=1).unique(return_inverse=True)[1])
                features = features - _group_means(features, found[-1])[found[-1]]
                groups, stuck = (groups * self.values + found[-1]).unique(return_inverse=True)[1], False
            elif stuck:
                break
            else:
                # What two earlier slots share together can outshine a factor that is seldom constant.
                features, stuck = features - _group_means(features, groups)[groups], True
        return found

    def _is_new(self, beliefs: Tensor, groups: Tensor) -> bool:
        """Whether most of a slot's gain is lost once it is reduced to what the earlier slots' `groups` say of it."""
        return self._gain(beliefs) > MIN_GAIN + 2 * self._gain(_group_means(beliefs, groups)[groups])

    def _company(self, matrices: Tensor, directions: Sequence[str], width: int) -> tuple[Tensor, Tensor]:
        """Features (P, up to `width`), and matrices to judge them by that had no part in making them."""
        spare = len(matrices) - AMPLE_MATRICES_A_PANEL * self.panel_count
        judges = min(MAX_JUDGES, len(matrices) // 2, max(spare, len(matrices) // 10, MIN_JUDGES))
        lines = [(matrices if way == "rows" else matrices.mT)[judges:].flatten(0, 1) for way in directions]
        return company_features(torch.cat(lines), self.panel_count, width, self.random), matrices[:judges]

    def _completed(self, beliefs: Tensor) -> Tensor:
        """Features may tell only some of a factor's values apart. Where those are constant, company tells the rest."""
        reasoner = self._quick_reasoner(beliefs.shape[1])
        evidence, reading = reasoner.evidence(doubted(beliefs)[self.matrices.flatten(1), None])[..., 0].max(dim=0)
        # Only the lines along the rule say anything of this factor, so each matrix is turned to have them as rows.
        turned = torch.tensor([direction == "columns" for _, direction in reasoner.readings])[reading]
        constant = torch.where(turned[:, None, None], self.matrices.mT, self.matrices)[evidence > SURE_EVIDENCE]
        if len(constant) < MIN_MATRICES:
            return beliefs
        features, strengths = shared_features(*self._company(constant, ("rows",), 2 * self.values))
        return self._cluster(features[:, strengths >= FACTOR_BAND / 2 * strengths[0]]) if len(strengths) else beliefs

    def _sample(self, features: Tensor, count: int) -> Tensor:
        return features[torch.randperm(len(features), generator=self.random)[:count]]

    def _split(self, features: Tensor) -> Tensor:
        """The half-space (P,) whose sides the whitened features tell apart best, from many starts."""
        sample = self._sample(features, SPLIT_PANELS)
        directions = torch.randn(features.shape[1], SPLIT_STARTS, generator=self.random)
        for _ in range(SPLIT_ROUNDS):
            sides = (sample @ directions).sign_()
            sides -= sides.mean(dim=0)
            directions = sample.T @ F.normalize(sides, dim=0)
        return features @ directions[:, directions.norm(dim=0).argmax()] > 0

    def _cluster(self, features: Tensor) -> Tensor:
        """Beliefs (P, V). A factor with V values fills V - 1 features, which come leading ones first."""
        sample, trials = self._sample(features, CLUSTER_PANELS).numpy(), []
        for count in range(2, min(features.shape[1] + 1, self.values) + 1):
            fit = KMeans(count, n_init=3, random_state=self.random.initial_seed() % 2**32).fit(sample[:, : count - 1])
            distances = torch.cdist(features[:, : count - 1], torch.from_numpy(fit.cluster_centers_))
            variance = max(fit.inertia_ / len(sample) / (count - 1), 1e-3)
            trials.append((-(distances**2) / (2 * variance)).softmax(dim=1))
        return self._corrected(max(trials, key=self._gain))

    def _gain(self, beliefs: Tensor) -> float:
        reasoner = EvidenceReasoner(self.shape, 1, beliefs.shape[1], ordered=False)
        return float(reasoner.gains(doubted(beliefs[self.trials, None])).clamp(min=0).sum())

    def _quick_reasoner(self, values: int) -> EvidenceReasoner:
        """For passes over every matrix. `constant` costs far less than the distribute relations."""
        relations = ("constant",) if "constant" in self.shape.relations else self.shape.relations
        return EvidenceReasoner(replace(self.shape, relations=relations), 1, values, ordered=False)

    def _corrected(self, start: Tensor) -> Tensor:
        """Multiplies each panel's beliefs (P, V) by what the other eight cells of each of its matrices ask of it."""
        reasoner, beliefs = self._quick_reasoner(start.shape[1]), start
        for _ in range(CORRECTIONS):
            if beliefs.amax(dim=1).mean() > SURE or not reasoner.readings:
                break
            given, logits = doubted(beliefs)[:, None], doubted(start).log()
            prior = given.mean(dim=0)
            for part in self.matrices.split(CORRECTED_AT_ONCE):
                asked = reasoner.asked(given[part], prior).flatten(0, -2) / prior
                logits.index_add_(0, part.flatten(), asked.log1p_())
            beliefs = logits.softmax(dim=1)
        return beliefs


def is_better(gain: float, other: float) -> bool:
    """By more than a few corrected panels would explain."""
    return gain > 1.05 * other + MIN_GAIN


def _dependent(features: Tensor, split: Tensor) -> Tensor:
    """The direction of the split, then the mixes of whitened features whose spread differs across it, most first."""
    inside, outside = features[split], features[~split]
    across = F.normalize(inside.mean(dim=0) - outside.mean(dim=0), dim=0)[:, None]
    others = torch.eye(len(across)) - across @ across.T
    change = inside.T @ inside / len(inside) - outside.T @ outside / len(outside)
    sizes, axes = torch.linalg.eigh(others @ change @ others)
    order = sizes.abs().argsort(descending=True)[: int((sizes.abs() > MIN_DEPENDENCE).sum())]
    return features @ torch.cat([across, axes[:, order]], dim=1)


def _group_means(features: Tensor, groups: Tensor) -> Tensor:
    counts = groups.bincount()
    return features.new_zeros(len(counts), features.shape[1]).index_add_(0, groups, features) / counts[:, None]
