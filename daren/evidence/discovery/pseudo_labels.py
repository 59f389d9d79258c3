"""Runs discovery on a store's training puzzles. Shapes: P panels, H hypotheses, S slots."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from sklearn.metrics.cluster import contingency_matrix
from torch import Tensor

from daren.data.bank import read_rows
from daren.evidence.discovery.candidates import Candidate
from daren.evidence.discovery.config import DiscoveryConfig
from daren.evidence.discovery.ordering import order_by_appearance, thumbnails
from daren.evidence.discovery.sample import Sample
from daren.evidence.discovery.search import Search
from daren.evidence.hypotheses import Hypothesis
from rpmgen.store.reader import Store

CPU = torch.device("cpu")
ORDERING_PANELS = 4096
# A slot is the one that the encoder already knows if they agree on this share of the panels.
MIN_AGREEMENT = 0.75


@dataclass(frozen=True)
class Reader:
    """What discovery may ask of the model."""

    features: Callable[[Tensor], Tensor]
    """Panels to features (N, D)."""
    labels: Callable[[Tensor], Tensor] | None
    """Those features to the likeliest value in each slot (N, S); None before the model has any slot."""


@dataclass(frozen=True)
class PseudoLabels:
    rows: np.ndarray
    """(P,): rows of the store's panels."""
    labels: np.ndarray
    """(P, S), all 0 in a slot that stays closed."""
    followed: np.ndarray
    """(H, S): the hypotheses that each slot follows."""
    gain: float
    """The log likelihood that the slots add to a held-out puzzle."""
    unsolved: float
    """The share of the held-out puzzles that they do not solve."""
    ambiguous: bool
    """Whether other slots could explain the puzzles as well."""


def discover(
    store: Store,
    hypotheses: Sequence[Hypothesis],
    slot_count: int,
    max_values: int,
    reader: Reader,
    config: DiscoveryConfig,
    seed: int,
) -> PseudoLabels:
    """Pictures are encoded only if which panels occur together is not enough, or if the model already has slots."""
    random = np.random.default_rng(seed)
    sample = Sample(partial(store.puzzles, "train"), store.count("train"), store.record("panels").shape[0], config)
    search = Search(sample, hypotheses, max_values, config, random)
    features = cache(partial(read_rows, store, "panels", sample.rows, CPU, reader.features, "Encoding panels"))

    known = reader.labels(features()).numpy() if reader.labels else np.zeros((len(sample.rows), slot_count), int)
    for labels in known.T[known.any(axis=0)]:
        search.add(labels)
    search.by_cooccurrence()
    if not search.solved and search.by_features(features().numpy()):
        search.by_cooccurrence()

    slots = search.slots[:slot_count]
    labels = np.zeros(known.shape, np.int8)
    followed = np.zeros((len(hypotheses), slot_count), bool)
    ordered = _in_order(slots, store, sample.rows, random)
    for slot, own_labels, (place, numbering) in zip(slots, ordered, _places(ordered, known), strict=True):
        labels[:, place] = own_labels if slot.is_ordered else numbering[own_labels]
        followed[:, place] = [slot.follows(hypothesis) for hypothesis in hypotheses]
    return PseudoLabels(sample.rows, labels, followed, search.gain, search.unsolved, search.ambiguous)


def _in_order(
    slots: Sequence[Candidate], store: Store, rows: np.ndarray, random: np.random.Generator
) -> list[np.ndarray]:
    if not slots:
        return []
    shown = np.sort(random.permutation(len(rows))[:ORDERING_PANELS])
    pictures = read_rows(store, "panels", rows[shown], CPU, thumbnails).numpy()
    by_appearance = order_by_appearance([slot.labels for slot in slots], shown, pictures)
    return [slot.labels if slot.is_ordered else labels for slot, labels in zip(slots, by_appearance, strict=True)]


def _places(labelings: Sequence[np.ndarray], known: np.ndarray) -> list[tuple[int, np.ndarray]]:
    """Each labeling's slot, and the number (V,) of each of its values there. What the encoder knows stays in place."""
    matches = {}
    free = list(range(known.shape[1]))
    for index, labels in enumerate(labelings):
        for place in free:
            counts = contingency_matrix(labels, known[:, place])
            values, numbering = linear_sum_assignment(counts, maximize=True)
            if counts.shape[0] == counts.shape[1] and counts[values, numbering].sum() > MIN_AGREEMENT * len(labels):
                matches[index] = place, numbering
                free.remove(place)
                break
    return [matches.get(index) or (free.pop(0), np.arange(labels.max() + 1)) for index, labels in enumerate(labelings)]
