"""The settings of `evidence` that `--set` takes as options.NAME. Those of discovery are in `discovery.config`."""

from dataclasses import dataclass
from typing import ClassVar

from daren.settings import Positive, Share, Size, Weight


@dataclass(frozen=True)
class Options:
    prefix: ClassVar[str] = "options."

    slots: Size = 12
    values: Size = 12
    """The most that a slot can have."""

    census_weight: Weight = 1.0
    """Of the cross-entropy with the pseudo-labels."""
    anchor_weight: Weight = 3.0
    reconstruction_weight: Weight = 2.0
    slot_kl_share: Weight = 0.1
    """Slots' latents pay this share of `beta`, so that what a slot can say is not said by a nuisance latent."""
    start_beta_share: Weight = 0.1
    """`beta` rises from this share over the last stage. In full it would silence latents that have no use yet."""
    slot_gradient_share: Weight = 0.1
    """Of the decoder's gradient, in slots' latents. In full it would bend scale into area, which is easier to draw."""
    scalar_rate_factor: Positive = 7.0
    """The odds and slopes are few and have far to go, so they learn this much faster."""

    max_shift: Weight = 1.0
    """Of the augmentation, as a share of the picture's side."""
    max_zoom: Weight = 0.4
    """Of the augmentation, as a natural logarithm."""

    label_smoothing: Share = 0.01
    new_values: bool = True
    """Where a puzzle's latents lie off their anchors, reason on the latents in place of the slot's values."""
    bin_blur: Positive = 0.8
    """The noise that this assumes in a latent, in bins."""
    unseen_rule_weight: Weight = 0.3
    """Of evidence for rules that training never showed: a slot with another relation, or a nuisance latent with any."""
