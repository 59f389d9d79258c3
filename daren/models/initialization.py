"""He et al.'s initialization for a VAE, under which a signal keeps its size through the ReLU layers.

Under torch's default it shrinks at every layer, and the biases drown the differences between pictures.
"""

import math

import torch
from torch import nn

from daren.models.encoders import Encoder

# The last layers start small, so that the first codes and logits are near zero.
OUTPUT_SCALE = 0.1
# Narrow posteriors give the decoder something to read from the first step.
FIRST_LOG_VARIANCE = -3.0


@torch.no_grad()
def initialize_vae(encoder: Encoder, decoder: nn.Module | None) -> None:
    _initialize(encoder, is_output=encoder.latents is not None)
    if isinstance(encoder.head, nn.Linear):
        encoder.head.bias[encoder.latents :] = FIRST_LOG_VARIANCE
    if decoder is not None:
        _initialize(decoder, is_output=True)


def _initialize(network: nn.Module, is_output: bool) -> None:
    """Frozen layers keep their weights, which may be pretrained."""
    kinds = (nn.Linear, nn.Conv2d, nn.ConvTranspose2d)
    layers = [layer for layer in network.modules() if isinstance(layer, kinds) and layer.weight.requires_grad]
    for layer in layers:
        layer.weight.normal_(std=math.sqrt(2 / _fan_in(layer)))
        if layer.bias is not None:
            layer.bias.zero_()
    if is_output and layers:
        layers[-1].weight.mul_(OUTPUT_SCALE)


def _fan_in(layer: nn.Linear | nn.Conv2d | nn.ConvTranspose2d) -> float:
    """How many inputs add up to one output."""
    if isinstance(layer, nn.ConvTranspose2d):
        return layer.in_channels * math.prod(layer.kernel_size) / math.prod(layer.stride)
    return layer.weight[0].numel()
