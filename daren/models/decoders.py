"""Decoders take codes (N, D) to the logits of pixels (N, C, H, W)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from daren.batch import DataShape
from daren.models.encoders import pgm_sides, sixteenths


class ShuffledUpconv(nn.ConvTranspose2d):
    """A stride-2 transposed convolution of size 3 or 4, computed as a 2x2 convolution and a shuffle.

    The result is the same. A CPU's own forward kernels are much slower for size 3, and for very few channels.
    """

    def forward(self, maps: Tensor, output_size: list[int] | None = None) -> Tensor:
        assert self.bias is not None
        size, crop = self.kernel_size[0], int(self.padding[0])
        taps = F.pad(self.weight, (0, 4 - size) * 2).reshape(self.in_channels, self.out_channels, 2, 2, 2, 2).flip(2, 4)
        kernel = taps.permute(1, 3, 5, 0, 2, 4).reshape(-1, self.in_channels, 2, 2)
        phases = F.conv2d(maps, kernel, self.bias[:, None].expand(-1, 4).flatten(), padding=1)
        bottom, right = (
            2 * side + size - 2 + extra - crop for side, extra in zip(maps.shape[2:], self.output_padding, strict=True)
        )
        return F.pixel_shuffle(phases, 2)[..., crop:bottom, crop:right]


class ToMaps(nn.Unflatten):
    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features).contiguous(memory_format=torch.channels_last)


class DarenDecoder(nn.Sequential):
    """Table II of the DAReN paper."""

    def __init__(self, shape: DataShape, inputs: int, widths: tuple[int, ...] = (64, 64, 32, 32)) -> None:
        rows, columns = sixteenths(shape)
        super().__init__(
            nn.Linear(inputs, 256),
            nn.ReLU(True),
            nn.Linear(256, widths[0] * rows * columns),
            nn.ReLU(True),
            ToMaps(1, (widths[0], rows, columns)),
            *(m for i in range(3) for m in (nn.ConvTranspose2d(widths[i], widths[i + 1], 4, 2, 1), nn.ReLU(True))),
            ShuffledUpconv(widths[3], shape.panel_shape[2], 4, 2, 1),
        )
        self.height, self.width, _ = shape.panel_shape

    def forward(self, codes: Tensor) -> Tensor:
        return super().forward(codes)[..., : self.height, : self.width]


class PgmDecoder(nn.Sequential):
    """The mirror image of the `pgm` encoder."""

    def __init__(self, shape: DataShape, inputs: int) -> None:
        *sides, (rows, columns) = pgm_sides(shape)
        layers: list[nn.Module] = [nn.Linear(inputs, 32 * rows * columns), ToMaps(1, (32, rows, columns))]
        for (height, width), outputs in zip(reversed(sides), (32, 32, 32, shape.panel_shape[2]), strict=True):
            upconv = ShuffledUpconv(32, outputs, 3, 2, output_padding=(1 - height % 2, 1 - width % 2))
            layers += [nn.BatchNorm2d(32), nn.ReLU(True), upconv]
        super().__init__(*layers)


DECODERS = {"daren": DarenDecoder, "pgm": PgmDecoder}
