"""Decoders take codes (N, D) to the logits of pixels (N, C, H, W)."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from daren.batch import DataShape
from daren.models.encoders import DAREN_CHANNELS, DAREN_HIDDEN, PGM_CHANNELS, PGM_LAYERS, pgm_sides, sixteenths


class ShuffledUpconv(nn.ConvTranspose2d):
    """A stride-2 transposed convolution of size 3 or 4, which a CPU computes as a 2x2 convolution and a shuffle.

    The result is the same. A CPU's own kernels are slow where there are very few output channels.
    """

    def forward(self, maps: Tensor, output_size: list[int] | None = None) -> Tensor:
        if maps.device.type != "cpu":
            return super().forward(maps, output_size)
        assert self.bias is not None
        size = self.kernel_size[0]
        # Each of the four pixels in a 2x2 block of the output sees its own 2x2 taps of a 4x4 kernel.
        taps = F.pad(self.weight, (0, 4 - size) * 2).reshape(self.in_channels, self.out_channels, 2, 2, 2, 2)
        kernel = taps.flip(2, 4).permute(1, 3, 5, 0, 2, 4).reshape(-1, self.in_channels, 2, 2)
        blocks = F.conv2d(maps, kernel, self.bias[:, None].expand(-1, 4).flatten(), padding=1)
        crop = int(self.padding[0])
        bottom = 2 * maps.shape[2] + size - 2 + self.output_padding[0] - crop
        right = 2 * maps.shape[3] + size - 2 + self.output_padding[1] - crop
        return F.pixel_shuffle(blocks, 2)[..., crop:bottom, crop:right]


class ToMaps(nn.Unflatten):
    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features).contiguous(memory_format=torch.channels_last)


class DarenDecoder(nn.Sequential):
    """Table II of the DAReN paper."""

    def __init__(self, shape: DataShape, inputs: int, widths: tuple[int, ...] = DAREN_CHANNELS[::-1]) -> None:
        rows, columns = sixteenths(shape)
        layers: list[nn.Module] = [
            nn.Linear(inputs, DAREN_HIDDEN),
            nn.ReLU(inplace=True),
            nn.Linear(DAREN_HIDDEN, widths[0] * rows * columns),
            nn.ReLU(inplace=True),
            ToMaps(1, (widths[0], rows, columns)),
        ]
        for before, after in pairwise(widths):
            layers += [nn.ConvTranspose2d(before, after, 4, stride=2, padding=1), nn.ReLU(inplace=True)]
        super().__init__(*layers, ShuffledUpconv(widths[-1], shape.panel_shape[2], 4, stride=2, padding=1))
        self.height, self.width, _ = shape.panel_shape

    def forward(self, codes: Tensor) -> Tensor:
        return super().forward(codes)[..., : self.height, : self.width]


class PgmDecoder(nn.Sequential):
    """The mirror image of the `pgm` encoder."""

    def __init__(self, shape: DataShape, inputs: int) -> None:
        *sides, (rows, columns) = pgm_sides(shape)
        layers: list[nn.Module] = [
            nn.Linear(inputs, PGM_CHANNELS * rows * columns),
            ToMaps(1, (PGM_CHANNELS, rows, columns)),
        ]
        widths = (*[PGM_CHANNELS] * (PGM_LAYERS - 1), shape.panel_shape[2])
        for (height, width), outputs in zip(reversed(sides), widths, strict=True):
            # The encoder dropped the last pixel of an even side.
            upconv = ShuffledUpconv(PGM_CHANNELS, outputs, 3, stride=2, output_padding=(1 - height % 2, 1 - width % 2))
            layers += [nn.BatchNorm2d(PGM_CHANNELS), nn.ReLU(inplace=True), upconv]
        super().__init__(*layers)


DECODERS = {"daren": DarenDecoder, "pgm": PgmDecoder}
