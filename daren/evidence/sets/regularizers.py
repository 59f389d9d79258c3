"""Terms that help the encoder to find attributes. Each is about the objects of one batch, and reads no label.

Shapes: S slots, N panels, K bits.
"""

import torch
from torch import Tensor

from daren.evidence.sets.encoder import Objects

TINY = 1e-8
PRESENCE_TEMPERATURE = 0.4
"""At first an idle slot then settles at a presence of 1 / (1 + e^(1 / 0.4)), which is 0.08."""
# Of `OBJECT_ATTRIBUTES`, size and type. The colours start out spread over the greys, and need no help.
FROM_NETWORK = slice(None, None, 2)


def overlap(objects: Objects) -> Tensor:
    """The mutual information of each pair of attributes. Without it, all three learn the easiest one."""
    _, attributes, bits, _ = objects.values.shape
    values = objects.values.flatten(1, 2)
    together = ((values * _weights(objects)[:, None]) @ values.mT).sum(dim=0) + TINY
    joint = together.view(attributes, bits, attributes, bits).transpose(1, 2)
    independent = joint.sum(dim=2, keepdim=True) * joint.sum(dim=3, keepdim=True)
    return (joint * (joint / independent).log()).sum(dim=(2, 3)).triu(1).sum()


def disuse(objects: Objects) -> Tensor:
    """Zero when all bits are used alike, and unbounded as one dies.

    Two values that share a bit are a local minimum. This keeps the spare bits alive, so that one can take a value over.
    """
    shares = (objects.values[:, FROM_NETWORK] * _weights(objects)[:, None, None]).sum(dim=(0, 3))
    return -(shares.shape[1] * shares + TINY).log().mean(dim=1).sum()


def entropy(objects: Objects) -> Tensor:
    """Of an object's values. Rewarding it delays their hardening."""
    values = objects.values[:, FROM_NETWORK]
    return -torch.sum((values * (values + TINY).log()).sum(dim=(1, 2)) * _weights(objects))


def presence(objects: Objects, exploring: Tensor) -> Tensor:
    """The share of slots that hold an object. While `exploring` is above 0, no slot is pushed to be wholly empty.

    An empty slot gets no gradient, so an object that is faint, such as RAVEN's outer one, could be lost for good.
    """
    present = objects.present
    uncertainty = -(present * (present + TINY).log() + (1 - present) * (1 - present + TINY).log())
    return (present - PRESENCE_TEMPERATURE * exploring * uncertainty).mean()


def _weights(objects: Objects) -> Tensor:
    """(S, N), adding up to 1: empty slots do not count."""
    present = objects.present.detach()
    return present / (present.sum() + TINY)
