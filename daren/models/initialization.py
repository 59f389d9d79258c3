"""A start for a VAE under which a signal keeps its size through the ReLU layers, and a flat picture stays flat.

Under torch's default the signal shrinks at every layer, and the biases drown the differences between pictures. He et
al.'s scale mends that. But a transposed convolution with independent taps still draws a checkerboard, which takes
thousands of steps to unlearn, so with `smooth` each kernel starts as a blur and two edge filters.
"""

import math

import torch
from torch import Tensor, nn

from daren.models.encoders import Encoder

Convolution = nn.Conv2d | nn.ConvTranspose2d

# The last layers start small, so that the first codes and logits are near zero.
OUTPUT_SCALE = 0.1
# Narrow posteriors give the decoder something to read from the first step.
FIRST_LOG_VARIANCE = -3.0
# The weight of a kernel's edge filters, beside its blur's 1.
EDGE_WEIGHT = 2.0


@torch.no_grad()
def initialize_vae(encoder: Encoder, decoder: nn.Module | None, smooth: bool) -> None:
    _initialize(encoder, smooth, is_output=encoder.latents is not None)
    if isinstance(encoder.head, nn.Linear):
        encoder.head.bias[encoder.latents :] = FIRST_LOG_VARIANCE
    if decoder is not None:
        _initialize(decoder, smooth, is_output=True)


def _initialize(network: nn.Module, smooth: bool, is_output: bool) -> None:
    """Frozen layers keep their weights, which may be pretrained."""
    kinds = (nn.Linear, nn.Conv2d, nn.ConvTranspose2d)
    layers = [layer for layer in network.modules() if isinstance(layer, kinds) and layer.weight.requires_grad]
    for layer in layers:
        if isinstance(layer, nn.Linear) or not smooth:
            layer.weight.normal_(std=math.sqrt(2 / _fan_in(layer)))
        else:
            layer.weight.copy_(_smooth_kernels(layer) * math.sqrt(2 * layer.groups / layer.in_channels))
        if layer.bias is not None:
            layer.bias.zero_()
    if is_output and layers:
        layers[-1].weight.mul_(OUTPUT_SCALE)


def _fan_in(layer: nn.Linear | Convolution) -> float:
    """How many inputs add up to one output."""
    if isinstance(layer, nn.ConvTranspose2d):
        return layer.in_channels * math.prod(layer.kernel_size) / math.prod(layer.stride)
    return layer.weight[0].numel()


def _smooth_kernels(layer: Convolution) -> Tensor:
    """For each pair of channels, a blur times a random plane: its level scales the blur, and its slopes find edges."""
    height, width = layer.kernel_size
    blur = torch.outer(_binomial(height), _binomial(width))
    if isinstance(layer, nn.ConvTranspose2d):
        # Each output pixel meets only one tap in every `stride`.
        blur *= math.prod(layer.stride)
    level, down, across = torch.randn(3, *layer.weight.shape[:2], 1, 1)
    slopes = down * torch.linspace(-1, 1, height)[:, None] + across * torch.linspace(-1, 1, width)
    return blur * (level + EDGE_WEIGHT * slopes)


def _binomial(size: int) -> Tensor:
    """A row of Pascal's triangle, scaled to add up to 1."""
    return torch.tensor([math.comb(size - 1, tap) for tap in range(size)]) / 2 ** (size - 1)
