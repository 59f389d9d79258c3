"""Finds the slots, from puzzles and their answers, with no factor or rule label.

1. Give each panel features: a spectral embedding of the panels that occur together, or the encoder's own.
2. Take those that belong to one factor, and cluster the panels on them in many ways. Held-out puzzles pick the best.
3. Correct it by belief propagation, and refine it on the matrices in which it follows a rule.
4. Remove what the slots explain from the features, and go on with the puzzles that they leave unsolved.

Shapes: P panels, N matrices, D features. `matrices` (3, 3, N) holds panel numbers.
"""

import logging
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from sklearn.metrics.cluster import contingency_matrix

from daren.evidence.discovery.candidates import Candidate, is_unsolved, score
from daren.evidence.discovery.config import DiscoveryConfig
from daren.evidence.discovery.embedding import Graph, graphs, residuals
from daren.evidence.discovery.ordering import order_by_rules
from daren.evidence.discovery.propagation import propagate
from daren.evidence.discovery.proposals import proposals
from daren.evidence.discovery.sample import Sample, matrices_of
from daren.evidence.discovery.selection import joint_labels, overlaps, renumber, select, total_gain
from daren.evidence.hypotheses import Hypothesis

log = logging.getLogger(__name__)

MIN_MATRICES = 200
# Where a rule is known to hold, more matrices than this add only time.
AMPLE_MATRICES_PER_PANEL = 32
MIN_AMPLE_MATRICES = 8192
ORDERING_MATRICES = 8192
# Subspace iteration converges faster with a few more vectors than it needs.
SPARE_FEATURES = 4
# Shares of the puzzles.
FEW_UNSOLVED = 0.1
ALWAYS = 0.98


class Search:
    """Keeps every candidate that it finds, so later tries with more puzzles or better features add to earlier ones."""

    def __init__(
        self,
        sample: Sample,
        hypotheses: Sequence[Hypothesis],
        max_values: int,
        config: DiscoveryConfig,
        random: np.random.Generator,
    ) -> None:
        self._sample = sample
        self._panel_count = len(sample.rows)
        self._hypotheses = list({hypothesis.meaning: hypothesis for hypothesis in hypotheses}.values())
        self._all_hypotheses = hypotheses
        self._max_values = max_values
        self._config = config
        self._random = random
        self._candidates: list[Candidate] = []
        self.slots: list[Candidate] = []
        self.unsolved = 1.0
        """The share of the held-out puzzles that the slots do not solve."""

    @property
    def solved(self) -> bool:
        return self.unsolved <= self._config.max_unsolved

    @property
    def ambiguous(self) -> bool:
        """If a factor is constant in every puzzle, any mix of it with another is constant as often as that other."""
        only_constant = all(rule.hypothesis.name == "constant" for slot in self.slots for rule in slot.rules)
        return len(self.slots) > 1 and only_constant and any(slot.coverage > ALWAYS for slot in self.slots)

    @property
    def gain(self) -> float:
        return total_gain(self.slots)

    def add(self, labels: np.ndarray) -> None:
        """Considers labels (P,) that were found before."""
        self._add(self._correct(self._score(labels)))

    def by_cooccurrence(self) -> None:
        """Searches spectral embeddings of more and more puzzles, until they are solved or none are left."""
        width = self._config.embedding_width
        while True:
            self._search(lambda graph: graph.embedding(self._joint(self.slots), width, self._random))
            if self.solved:
                return
            before = self.gain
            more_puzzles = self._sample.grow()
            self._revisit()
            if not (more_puzzles or self._gained_since(before)):
                return

    def by_features(self, features: np.ndarray) -> bool:
        """Searches the panels' own features (P, D), for where each panel occurs too seldom. Whether that helped."""
        before = self.gain
        width = self._config.embedding_width
        self._search(lambda graph: graph.shared_features(residuals(features, self._joint(self.slots)))[0][:, :width])
        return self._gained_since(before)

    def _search(self, features_for: Callable[[Graph], np.ndarray]) -> None:
        """Goes on for as long as some graph gives a better slot."""
        while self.unsolved and any(self._extract(features_for(graph), graph) for graph in self._graphs()):
            pass

    def _graphs(self) -> Iterator[Graph]:
        """First of the unsolved puzzles, since each has a rule that no slot has yet. If they are few, then of all."""
        matrices = matrices_of(self._sample.puzzles)
        unsolved = is_unsolved(self.slots, self._sample.puzzles)
        if unsolved.sum() >= MIN_MATRICES:
            yield from graphs(matrices.compress(unsolved, axis=2), self._all_hypotheses, self._panel_count)
        if unsolved.mean() < FEW_UNSOLVED:
            yield from graphs(matrices, self._all_hypotheses, self._panel_count)

    def _extract(self, features: np.ndarray, graph: Graph) -> bool:
        """Takes one slot after another out of the features. Whether there were any."""
        start = self.gain
        while self.unsolved:
            before = self.gain
            if candidate := self._best(self._proposals(residuals(features, self._joint(self.slots)), graph)):
                self._add(self._refine(candidate))
            if not self._gained_since(before):
                break
        return self._gained_since(start)

    def _revisit(self) -> None:
        """Refines each slot again, and tries to split it in two."""
        for slot in self.slots:
            refined = self._refine(slot)
            self._add(refined)
            part = self._best(self._merges(refined))
            if part and part is not refined:
                self._add(self._refine(part))
                self._add(self._refine(self._merges(refined, across=part)[-1]))

    def _merges(self, slot: Candidate, across: Candidate | None = None) -> list[Candidate]:
        """The slot with ever more values merged, so that it follows a rule most often. That undoes a mix of factors.

        Given one of those factors, only values that differ in it are merged, which leaves the other.
        """
        path = [slot]
        while path[-1].size > 2:
            labels = path[-1].labels
            occurs = contingency_matrix(labels, across.labels if across else labels) > 0
            pairs = np.argwhere(np.triu(~(occurs @ occurs.T)))
            if not len(pairs):
                break
            merged = (self._score(np.where(labels == one, other, labels), reorder=False) for one, other in pairs)
            path.append(max(merged, key=lambda candidate: candidate.coverage))
        return path

    def _refine(self, candidate: Candidate) -> Candidate:
        """In the matrices where a candidate follows one rule, all its factor's features are the strongest by far."""
        candidate = self._correct(candidate)
        while candidate.rules:
            rival = self._best(list(self._rivals(candidate)))
            if not rival:
                break
            rival = self._correct(rival)
            if rival.gain < candidate.gain + self._config.min_gain or self._best([candidate, rival]) is candidate:
                break
            candidate = rival
        return candidate

    def _rivals(self, candidate: Candidate) -> Iterator[Candidate]:
        # A candidate that tells only some values apart still sees `constant` for what it is.
        rule = max(candidate.rules, key=lambda rule: (rule.hypothesis.name == "constant", rule.share))
        matrices = matrices_of(self._sample.puzzles)
        values = candidate.labels.take(matrices)
        # Nine equal labels could hide any rule among the values that they merge.
        varied = (values != values[0, 0]).any(axis=(0, 1))
        ruled = self._ample(matrices.compress(rule.hypothesis.fits(values) & varied, axis=2))
        if ruled.shape[2] < MIN_MATRICES:
            return
        # A weaker slot may be another piece of the same factor.
        known = self._joint(
            [slot for slot in self.slots if slot.gain > candidate.gain and not overlaps(slot, candidate)]
        )
        for graph in graphs(ruled, [rule.hypothesis], self._panel_count):
            features = graph.embedding(known, self._max_values + SPARE_FEATURES, self._random)
            yield from self._proposals(features, graph)

    def _correct(self, candidate: Candidate) -> Candidate:
        while True:
            corrected = self._score(propagate(candidate, self._ample(matrices_of(self._sample.puzzles))))
            if corrected.gain <= candidate.gain or not corrected.rules:
                return candidate
            if corrected.gain < candidate.gain + self._config.min_gain:
                return corrected
            candidate = corrected

    def _proposals(self, features: np.ndarray, graph: Graph) -> list[Candidate]:
        labelings = proposals(features, graph, self._max_values, self._random)
        return [candidate for candidate in map(self._score, labelings) if candidate.rules]

    def _best(self, candidates: Sequence[Candidate]) -> Candidate | None:
        """The likeliest candidate that does not mix two factors. A mix follows a rule only when both factors do."""
        enough = (1 - self._config.coverage_slack) * max((each.coverage for each in candidates), default=0)
        unmixed = [candidate for candidate in candidates if candidate.coverage >= enough]
        return max(unmixed, key=lambda candidate: candidate.gain, default=None)

    def _ample(self, matrices: np.ndarray) -> np.ndarray:
        return matrices[..., : max(AMPLE_MATRICES_PER_PANEL * self._panel_count, MIN_AMPLE_MATRICES)]

    def _joint(self, slots: Sequence[Candidate]) -> np.ndarray:
        return joint_labels([np.zeros(self._panel_count, int), *(slot.labels for slot in slots)])

    def _score(self, labels: np.ndarray, reorder: bool = True) -> Candidate:
        labels = renumber(labels).astype(np.int16)
        if reorder:
            matrices = matrices_of(self._sample.puzzles)[..., :ORDERING_MATRICES]
            labels = order_by_rules(labels, matrices, self._hypotheses, self._random)
        return score(labels, matrices_of(self._sample.held_out), self._hypotheses)

    def _add(self, candidate: Candidate) -> None:
        if candidate.gain > self._config.min_gain and candidate.rules:
            self._candidates.append(candidate)
            self.slots = select(self._candidates)
            self.unsolved = float(is_unsolved(self.slots, self._sample.held_out).mean())
            log.debug(f"Slots of {[slot.size for slot in self.slots]} values leave {self.unsolved:.1%} unsolved.")

    def _gained_since(self, before: float) -> bool:
        return self.gain > before + self._config.min_gain
