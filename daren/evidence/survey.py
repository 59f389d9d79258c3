"""Between stages: find what each slot has learned, from completed matrices alone and with no factor labels.

1. Merge a slot's outputs that rise and fall together into one value.
2. Rank the slots by how much their relations explain, and keep those that do not repeat a better one.
3. Either point the freed slots at what is still unexplained, or, before the last stage, close them and put each
   kept slot's values in order.

Shapes: B puzzles, N = 9 B panels, S slots, V values, H hidden features.
"""

import numpy as np
import torch
from scipy.cluster.hierarchy import fcluster, leaves_list, linkage
from scipy.spatial.distance import pdist
from torch import Tensor

from daren.evidence.likelihood import NEED_ORDER
from daren.evidence.network import posteriors, value_counts
from daren.evidence.reasoner import EvidenceReasoner

RARE_OUTPUT = 0.005
SAME_VALUE_CORRELATION = 0.3
LEAST_GAIN = 0.02
"""Nats a puzzle. A factor with two values that is a rule in a fifth of the puzzles gains about 0.3."""
MOST_SHARED_INFORMATION = 0.3
RULE_SHARES = (0.03, 0.1, 0.3)
PUZZLES_AT_ONCE = 128
SEEDED_DIRECTIONS = 3


def merged_values(outputs: Tensor) -> Tensor:
    """From softmaxes (N, S, V), the value (S, V, V) that each output counts towards."""
    merge = torch.zeros(outputs.shape[1], outputs.shape[2], outputs.shape[2])
    for slot, columns in zip(merge, outputs.permute(1, 2, 0).double().cpu().numpy(), strict=True):
        common = columns.mean(axis=1) > RARE_OUTPUT
        unit = columns - columns.mean(axis=1, keepdims=True)
        unit /= np.linalg.norm(unit, axis=1, keepdims=True) + 1e-12
        values = np.zeros(1, int)
        if common.sum() > 1:
            tree = linkage(pdist(unit[common], "sqeuclidean") / 2, "average")
            values = fcluster(tree, 1 - SAME_VALUE_CORRELATION, "distance") - 1
        slot[range(len(slot)), values[(unit @ unit[common].T).argmax(axis=1)]] = 1
    return merge.to(outputs.device)


def gains(reasoner: EvidenceReasoner, values: Tensor) -> Tensor:
    """(R, S): the mean log likelihood that each reading adds, at the best share of puzzles for it to hold in."""
    prior, matrices = values.mean(dim=0), values.unflatten(0, (-1, 9))
    evidence = torch.cat([reasoner.evidence(part, prior) for part in matrices.split(PUZZLES_AT_ONCE)], dim=1)
    return torch.stack([(1 - share + share * evidence).log().mean(dim=1) for share in RULE_SHARES]).amax(dim=0)


def distinct_slots(values: Tensor, gain: Tensor) -> Tensor:
    """Which slots (S,) explain something that no better slot does."""
    prior, flat = values.mean(dim=0), values.flatten(1)
    joint = (flat.T @ flat / len(flat)).view(*prior.shape, *prior.shape)
    shared = torch.xlogy(joint, joint / (prior[:, :, None, None] * prior).clamp(min=1e-12)).sum(dim=(1, 3))
    information = torch.xlogy(values, values / prior.clamp(min=1e-12)).sum(dim=2).mean(dim=0)
    kept = torch.zeros_like(gain, dtype=torch.bool)
    for slot in gain.argsort(descending=True):
        kept[slot] = gain[slot] > LEAST_GAIN and shared[slot, kept].sum() < MOST_SHARED_INFORMATION * information[slot]
    return kept


def unexplained_directions(hidden: Tensor, known: Tensor, directions: set[str]) -> Tensor:
    """Weights (H, a few) of the features that neighbours in a line share most, apart from `known` ones (N, F)."""
    hidden, known = (x.double() - x.double().mean(dim=0) for x in (hidden, known))
    spread, axes = torch.linalg.eigh(hidden.T @ hidden / len(hidden))
    whiten = axes / (spread.clamp(min=0) + 1e-3 * spread.mean() + 1e-12).sqrt()
    taken, strengths, _ = torch.linalg.svd((hidden @ whiten).T @ known / len(hidden), full_matrices=False)
    taken = taken[:, strengths > 0.05]
    whiten = whiten - whiten @ taken @ taken.T
    matrices = (hidden @ whiten).unflatten(0, (-1, 3, 3))
    neighbours = sum(matrices.roll(1, dims=2 if direction == "rows" else 1) for direction in sorted(directions))
    agreement = torch.einsum("bijh,bijk->hk", matrices, neighbours)
    strengths, vectors = torch.linalg.eigh(agreement + agreement.T)
    return (whiten @ vectors[:, strengths.abs().argsort(descending=True)[:SEEDED_DIRECTIONS]]).float()


def ordered_values(merge: Tensor, values: Tensor, pictures: Tensor) -> Tensor:
    """Renumber each slot's values (N, S, V) so that neighbours have the most alike effect on pictures (N, pixels)."""
    # One regression on all slots keeps a loud factor's chance imbalance out of a quiet one's effects.
    design = (values - values.mean(dim=0)).flatten(1)
    ridge = torch.eye(design.shape[1], device=design.device)
    effects = torch.linalg.solve(design.T @ design + ridge, design.T @ pictures).unflatten(0, values.shape[1:])
    ordered = merge.clone()
    for slot, count in enumerate(value_counts(merge).long().tolist()):
        if count > 2:
            order = leaves_list(linkage(effects[slot, :count].cpu().numpy(), "single", optimal_ordering=True))
            ordered[slot, :, :count] = merge[slot][:, order]
    return ordered


def best_direction(reasoner: EvidenceReasoner, outputs: Tensor, merge: Tensor) -> Tensor:
    """Pictures cannot say which end of a slot is 0, but sums can: reverse the slots where that explains more."""
    need_order = [relation in NEED_ORDER for relation, _ in reasoner.readings]
    if not any(need_order):
        return merge
    counts, places = (
        value_counts(merge)[:, None].long(),
        torch.arange(merge.shape[2], device=merge.device),
    )
    mirror = torch.where(places < counts, counts - 1 - places, places)
    reversed_merge = merge.gather(2, mirror[:, None].expand_as(merge))
    forward, backward = (
        gains(reasoner, posteriors(outputs, m))[need_order].sum(dim=0) for m in (merge, reversed_merge)
    )
    return torch.where((backward > forward)[:, None, None], reversed_merge, merge)
