"""Scores a puzzle's choices, also where it has values or rules that training never showed.

Shapes: B puzzles, A choices, H hypotheses, S slots, V values, D latents (the slots', then the nuisance latents).
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from daren.evidence.mixture import slot_scores, smooth
from daren.evidence.options import Options
from daren.evidence.reasoner import EvidenceReasoner
from daren.evidence.slots import Slots
from rpmgen.puzzles import CONTEXT_PANELS

# Latents that ignored the anchors would be this many steps from the nearest, on the median. Noisy ones are nearer.
MAX_ANCHOR_DISTANCE = 0.25
# Latents have a variance of about 1. Nine equal ones must not be spread over the bins by their noise.
MIN_SPAN = 2.5


@dataclass(frozen=True)
class Evidence:
    """Odds times likelihood ratios, (B, A, H, D) each."""

    seen: Tensor
    """For the rules that each slot followed in training."""
    unseen: Tensor
    unseen_weight: float

    def by_latent(self) -> Tensor:
        """Each latent's share of each choice's score (B, A, D)."""
        # An unseen rule can also fit by chance, so it must not outweigh a seen one.
        return slot_scores(self.seen) + self.unseen_weight * slot_scores(self.unseen)


def weigh(reasoner: EvidenceReasoner, slots: Slots, options: Options, posteriors: Tensor, latents: Tensor) -> Evidence:
    """From the posteriors (B, 8 + A, S, V) and the latents (B, 8 + A, D) of the context and the choices."""
    nuisance_count = latents.shape[2] - len(slots)

    def with_nuisance(per_slot: Tensor, value: float = 0) -> Tensor:
        return F.pad(per_slot, (0, nuisance_count), value=value)

    ratios = with_nuisance(_ratios(reasoner, posteriors, reasoner.prior, reasoner.allowed.any(dim=0)))

    binned = with_nuisance(_off_anchors(slots, latents) & options.new_values, options.unseen_rule_weight > 0)
    ratios = torch.where(binned[:, None, None], _binned_ratios(reasoner, latents, binned.any(dim=0), options), ratios)

    never_followed = ~reasoner.allowed & (slots.counts >= reasoner.min_values[:, None])
    # With no sum to go by, a slot's values may have been numbered from the wrong end.
    may_be_reversed = never_followed & reasoner.needs_order[:, None]
    backwards = (slots.counts[:, None] - 1 - slots.numbers()) % slots.max_values
    reversed_posteriors = posteriors.take_along_dim(backwards[None, None], dim=3)
    reversed_prior = reasoner.prior.take_along_dim(backwards, dim=1)
    reversed_ratios = _ratios(reasoner, reversed_posteriors, reversed_prior, may_be_reversed.any(dim=0))
    unseen = ratios * with_nuisance(never_followed, True) + with_nuisance(reversed_ratios * may_be_reversed)

    return Evidence(ratios * with_nuisance(reasoner.odds()), unseen * reasoner.start_odds, options.unseen_rule_weight)


def _ratios(reasoner: EvidenceReasoner, posteriors: Tensor, prior: Tensor, wanted: Tensor) -> Tensor:
    """Likelihood ratios (B, A, H, S), worked out only for the `wanted` slots (S,). The others get chance's, 1."""
    found = reasoner(posteriors[:, :, wanted], prior[wanted])
    ratios = found.new_ones(*found.shape[:3], len(wanted))
    ratios[..., wanted] = found
    return ratios


def _off_anchors(slots: Slots, latents: Tensor) -> Tensor:
    """(B, S): whether a puzzle's context shows values that lie between or beyond a slot's own."""
    values = slots.values_at(latents[:, :CONTEXT_PANELS, : len(slots)])
    nearest = values.round().clamp(min=0).minimum(slots.counts - 1)
    return ((values - nearest).abs().median(dim=1).values > MAX_ANCHOR_DISTANCE) & slots.open()


def _binned_ratios(reasoner: EvidenceReasoner, latents: Tensor, wanted: Tensor, options: Options) -> Tensor:
    """Like `_ratios`, with soft bins in place of values. The bins start at each completed matrix's least latent."""
    bins = torch.arange(options.values, device=latents.device)
    uniform = latents.new_full((latents.shape[2], len(bins)), 1 / len(bins))
    context, choices = latents.tensor_split([CONTEXT_PANELS], dim=1)
    by_choice = []
    for choice in choices.split(1, dim=1):
        matrices = torch.cat([context, choice], dim=1)
        low, high = matrices.aminmax(dim=1, keepdim=True)
        places = (len(bins) - 1) * (matrices - low) / (high - low).clamp(min=MIN_SPAN)
        posteriors = (-0.5 * ((places[..., None] - bins) / options.bin_blur) ** 2).softmax(dim=-1)
        smoothed = smooth(posteriors, torch.ones_like(bins), options.label_smoothing)
        by_choice.append(_ratios(reasoner, smoothed, uniform, wanted))
    return torch.cat(by_choice, dim=1)
