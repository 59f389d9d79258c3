"""Finds the slots, from puzzles and their answers, with no factor or rule label.

1. Give each panel features: a spectral embedding of the panels that occur together, or the encoder's own.
2. Take those that belong to one factor, and cluster the panels on them in many ways. Held-out puzzles pick the best.
3. Correct it by belief propagation, and refine it on the matrices in which it follows a rule.
4. Remove what the slots explain from the features, and go on with the puzzles that they leave unsolved.

Shapes: P panels, N matrices, D features. `matrices` (3, 3, N) holds panel numbers.
"""

import logging
from collections.abc import Iterator, Sequence

import numpy as np

from daren.evidence.discovery.candidates import Candidate, ties
from daren.evidence.discovery.config import DiscoveryConfig
from daren.evidence.discovery.embedding import MIN_MATRICES, Graph, graphs, residuals
from daren.evidence.discovery.refinement import Refiner, SharedFeatures
from daren.evidence.discovery.sample import ANSWER, Sample, matrices_of
from daren.evidence.discovery.selection import joint_labels, select, total_gain
from daren.evidence.hypotheses import Hypothesis

log = logging.getLogger(__name__)

# Shares of the puzzles.
FEW_UNSOLVED = 0.1
ALWAYS = 0.98
# As a share of the greatest.
TRUSTED_COVERAGE = 0.8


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
        self._hypotheses = hypotheses
        self._refiner = Refiner(sample, hypotheses, max_values, config, random)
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
        self._add(self._refiner.correct(self._refiner.candidate(labels)))

    def by_cooccurrence(self) -> None:
        """Searches spectral embeddings of more and more puzzles, until they are solved or none are left."""
        self._search(self._embedding)
        while not self.solved:
            before = self.gain
            more_puzzles = self._sample.grow()
            self._revisit(self._embedding)
            if not self.solved:
                self._search(self._embedding)
            if not self.solved and self.slots:
                self._search_without_doubtful_slots()
            if not (more_puzzles or self._gained_since(before)):
                break
        self._adopt([self._refiner.without_strays(slot) for slot in self.slots])

    def by_features(self, features: np.ndarray) -> bool:
        """Searches the panels' own features (P, D), for where each panel occurs too seldom. Whether that helped."""

        def shared(graph: Graph, known: np.ndarray, width: int) -> np.ndarray:
            return graph.embedding_from(features, known, width)

        before = self.gain
        self._revisit(shared)
        self._search(shared)
        return self._gained_since(before)

    def _search(self, shared: SharedFeatures) -> None:
        """Goes on for as long as some graph gives a better slot."""
        improving = True
        while self.unsolved and improving:
            improving = any(self._extract(graph, shared) for graph in self._graphs())

    def _graphs(self) -> Iterator[Graph]:
        """First of the unsolved puzzles, since each has a rule that no slot has yet. If they are few, then of all."""
        puzzles = self._sample.puzzles
        matrices = matrices_of(puzzles)
        tied = ties(self.slots, puzzles)
        unsolved = tied.any(axis=0)
        if unsolved.sum() >= MIN_MATRICES:
            if self.slots:
                # Whatever the relation, an answer and a choice that ties with it differ in a factor that has no slot.
                choices, numbers = tied.nonzero()
                pairs = np.column_stack([puzzles[ANSWER, numbers], puzzles[ANSWER + 1 + choices, numbers]])
                yield Graph(pairs, self._sample.panel_count)
            yield from graphs(matrices.compress(unsolved, axis=2), self._hypotheses, self._sample.panel_count)
        if unsolved.mean() < FEW_UNSOLVED:
            yield from graphs(matrices, self._hypotheses, self._sample.panel_count)

    def _extract(self, graph: Graph, shared: SharedFeatures) -> bool:
        """Takes one slot after another out of the graph's features. Whether there were any."""
        features = shared(graph, self._known(), self._config.embedding_width)
        start = self.gain
        while self.unsolved:
            before = self.gain
            if candidate := self._refiner.propose(residuals(features, self._known()), graph):
                self._add(self._refiner.refine(candidate, self.slots, shared))
            if not self._gained_since(before):
                break
        return self._gained_since(start)

    def _revisit(self, shared: SharedFeatures) -> None:
        """Refines each slot again, and tries to split it in two."""
        for slot in self.slots:
            refined = self._refiner.refine(slot, self.slots, shared)
            self._add(refined)
            for part in self._refiner.split(refined):
                self._add(self._refiner.refine(part, self.slots, shared))

    def _search_without_doubtful_slots(self) -> None:
        """A wrong slot hides the factors that it draws on. It usually follows a rule less often than the right ones."""
        candidates = self._candidates
        slots = self.slots
        enough = TRUSTED_COVERAGE * max(slot.coverage for slot in self.slots)
        self._candidates = [slot for slot in slots[:-1] if slot.coverage >= enough]
        self._adopt(self._candidates)
        self._search(self._embedding)
        self._candidates = list(dict.fromkeys(candidates + self._candidates))
        self._adopt(max(slots, self.slots, select(self._candidates), key=total_gain))

    def _embedding(self, graph: Graph, known: np.ndarray, width: int) -> np.ndarray:
        return graph.embedding(known, width, self._random)

    def _known(self) -> np.ndarray:
        return joint_labels(self.slots, self._sample.panel_count)

    def _add(self, candidate: Candidate) -> None:
        if candidate.gain > self._config.min_gain and candidate.rules:
            self._candidates = [*self._candidates, candidate]
            # Selection is greedy, so a new candidate can lead it astray. The search ends because the gain never falls.
            self._adopt(max(select(self._candidates), self.slots, key=total_gain))

    def _adopt(self, slots: list[Candidate]) -> None:
        self.slots = slots
        self.unsolved = float(ties(self.slots, self._sample.held_out).any(axis=0).mean())
        log.debug(f"Slots of {[slot.size for slot in self.slots]} values leave {self.unsolved:.1%} unsolved.")

    def _gained_since(self, before: float) -> bool:
        return self.gain > before + self._config.min_gain
