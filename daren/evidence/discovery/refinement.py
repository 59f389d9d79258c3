"""Makes candidates for a slot, and improves one until it holds one whole factor.

Shapes: P panels, N matrices, D features. `matrices` (3, 3, N) holds panel numbers.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from sklearn.metrics.cluster import contingency_matrix

from daren.evidence.discovery.candidates import Candidate, score
from daren.evidence.discovery.config import DiscoveryConfig
from daren.evidence.discovery.embedding import MIN_MATRICES, Graph, graphs
from daren.evidence.discovery.ordering import order_by_rules
from daren.evidence.discovery.propagation import propagate
from daren.evidence.discovery.proposals import proposals
from daren.evidence.discovery.sample import Sample, matrices_of
from daren.evidence.discovery.selection import joint_labels, overlaps, renumber
from daren.evidence.hypotheses import Hypothesis

# Once a candidate shows where a rule holds, more matrices than this add only time.
AMPLE_MATRICES_PER_PANEL = 32
MIN_AMPLE_MATRICES = 8192
ORDERING_MATRICES = 8192
# Subspace iteration converges faster with a few more vectors than it needs.
SPARE_FEATURES = 4

# Up to some number of features (P, D) that a graph's neighbours share, apart from what known labels (P,) predict.
SharedFeatures = Callable[[Graph, np.ndarray, int], np.ndarray]


class Refiner:
    def __init__(
        self,
        sample: Sample,
        hypotheses: Sequence[Hypothesis],
        max_values: int,
        config: DiscoveryConfig,
        random: np.random.Generator,
    ) -> None:
        self._sample = sample
        self._hypotheses = list({hypothesis.meaning: hypothesis for hypothesis in hypotheses}.values())
        self._max_values = max_values
        self._config = config
        self._random = random

    def candidate(self, labels: np.ndarray) -> Candidate:
        """Labels (P,), put in order and scored."""
        matrices = matrices_of(self._sample.puzzles)[..., :ORDERING_MATRICES]
        return self._score(order_by_rules(renumber(labels), matrices, self._hypotheses, self._random))

    def propose(self, features: np.ndarray, graph: Graph) -> Candidate | None:
        """The best clustering of the features (P, D) of one factor, if any follows a rule."""
        labelings = proposals(features, graph, self._max_values, self._random)
        return self._best([self.candidate(labels) for labels in labelings])

    def correct(self, candidate: Candidate) -> Candidate:
        """Rounds of belief propagation, for as long as they help."""
        matrices = self._ample(matrices_of(self._sample.puzzles))
        while True:
            corrected = self.candidate(propagate(candidate, matrices))
            if corrected.gain <= candidate.gain:
                return candidate
            if corrected.gain < candidate.gain + self._config.min_gain:
                return corrected
            candidate = corrected

    def refine(self, candidate: Candidate, slots: Sequence[Candidate], shared: SharedFeatures) -> Candidate:
        """Corrects the candidate and finds the values that it merges. `slots` are those that are known so far."""
        candidate = self.correct(candidate)
        while rival := self._best(list(self._rivals(candidate, slots, shared))):
            rival = self.correct(rival)
            if rival.gain < candidate.gain + self._config.min_gain or self._best([candidate, rival]) is candidate:
                break
            candidate = rival
        return candidate

    def split(self, slot: Candidate) -> list[Candidate]:
        """The two factors that the slot mixes, or nothing if it holds only one."""
        part = self._best(self._merges(slot, keep_apart=slot))
        if part is None or part is slot:
            return []
        return [part, self._merges(slot, keep_apart=part)[-1]]

    def without_strays(self, slot: Candidate) -> Candidate:
        """The slot with its rarest value merged into another, if that is likelier.

        A few panels that fill lines together can keep a value of their own, since they vote for each other.
        """
        rarest = np.bincount(slot.labels).argmin()
        others = [value for value in range(slot.size) if value != rarest]
        merged = [self.candidate(np.where(slot.labels == rarest, other, slot.labels)) for other in others]
        return max([slot, *merged], key=lambda candidate: candidate.gain)

    def _rivals(self, candidate: Candidate, slots: Sequence[Candidate], shared: SharedFeatures) -> Iterator[Candidate]:
        """In the matrices where a candidate follows one rule, all its factor's features are the strongest by far."""
        if not candidate.rules:
            return
        # A candidate that tells only some values apart still sees `constant` for what it is.
        rule = max(candidate.rules, key=lambda rule: (rule.hypothesis.name == "constant", rule.share))
        matrices = matrices_of(self._sample.puzzles)
        values = candidate.labels.take(matrices)
        # Nine equal labels could hide any rule among the values that they merge.
        varied = (values != values[0, 0]).any(axis=(0, 1))
        ruled = self._ample(matrices.compress(rule.hypothesis.fits(values) & varied, axis=2))
        if ruled.shape[2] < MIN_MATRICES:
            return
        # A weaker slot may be another piece of the same factor, so only the stronger ones are taken out.
        others = [slot for slot in slots if slot.gain > candidate.gain and not overlaps(slot, candidate)]
        known = joint_labels(others, self._sample.panel_count)
        for graph in graphs(ruled, [rule.hypothesis], self._sample.panel_count):
            features = shared(graph, known, self._max_values + SPARE_FEATURES)
            if rival := self.propose(features, graph):
                yield rival

    def _merges(self, slot: Candidate, keep_apart: Candidate) -> list[Candidate]:
        """The slot, then with two values merged at a time so that it follows a rule most often.

        Two values that share a value of `keep_apart` are never merged.
        """
        path = [slot]
        while path[-1].size > 2:
            labels = path[-1].labels
            occurs = contingency_matrix(labels, keep_apart.labels) > 0
            pairs = np.argwhere(np.triu(~(occurs @ occurs.T)))
            if not len(pairs):
                break
            merged = (self._score(renumber(np.where(labels == one, other, labels))) for one, other in pairs)
            path.append(max(merged, key=lambda candidate: candidate.coverage))
        return path

    def _best(self, candidates: Sequence[Candidate]) -> Candidate | None:
        """The likeliest candidate that does not mix two factors. A mix follows a rule only when both factors do."""
        enough = (1 - self._config.coverage_slack) * max((each.coverage for each in candidates), default=0)
        unmixed = [candidate for candidate in candidates if candidate.rules and candidate.coverage >= enough]
        return max(unmixed, key=lambda candidate: candidate.gain, default=None)

    def _score(self, labels: np.ndarray) -> Candidate:
        return score(labels.astype(np.int16), matrices_of(self._sample.held_out), self._hypotheses)

    def _ample(self, matrices: np.ndarray) -> np.ndarray:
        return matrices[..., : max(AMPLE_MATRICES_PER_PANEL * self._sample.panel_count, MIN_AMPLE_MATRICES)]
