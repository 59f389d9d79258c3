"""Encoders take pixels (N, C, H, W) in 0..1 to features (N, F). Each is built from a `DataShape`."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from daren.batch import DataShape
from rpmgen.errors import UserError

PGM_MIN_SIDE = 31


def sixteenths(shape: DataShape) -> tuple[int, int]:
    """The map that four halvings leave of a panel, once it is padded to a multiple of 16."""
    height, width, _ = shape.panel_shape
    return -(-height // 16), -(-width // 16)


def padded(pixels: Tensor) -> Tensor:
    height, width = pixels.shape[2:]
    return F.pad(pixels, (0, -width % 16, 0, -height % 16)) if height % 16 or width % 16 else pixels


def pgm_sides(shape: DataShape) -> list[tuple[int, int]]:
    """A panel's height and width before and after each of the four unpadded convolutions."""
    sides = [shape.panel_shape[:2]]
    if min(sides[0]) < PGM_MIN_SIDE:
        raise UserError(
            f"The 'pgm' networks need panels of at least {PGM_MIN_SIDE} pixels a side, and these are "
            f"{sides[0][0]} x {sides[0][1]}. Add --set encoder=daren --set decoder=daren."
        )
    for _ in range(4):
        sides.append(((sides[-1][0] - 1) // 2, (sides[-1][1] - 1) // 2))
    return sides


class DarenEncoder(nn.Sequential):
    """Table II of the DAReN paper."""

    def __init__(self, shape: DataShape) -> None:
        widths, (rows, columns) = (shape.panel_shape[2], 32, 32, 64, 64), sixteenths(shape)
        convolutions = [m for i in range(4) for m in (nn.Conv2d(widths[i], widths[i + 1], 4, 2, 1), nn.ReLU(True))]
        super().__init__(*convolutions, nn.Flatten(), nn.Linear(64 * rows * columns, 256), nn.ReLU(True))

    def forward(self, pixels: Tensor) -> Tensor:
        return super().forward(padded(pixels))


class PgmEncoder(nn.Sequential):
    """The CNN of both WReN papers: 512 features at 80 x 80."""

    def __init__(self, shape: DataShape) -> None:
        pgm_sides(shape)
        widths = (shape.panel_shape[2], 32, 32, 32)
        blocks = [m for width in widths for m in (nn.Conv2d(width, 32, 3, 2), nn.BatchNorm2d(32), nn.ReLU(True))]
        super().__init__(*blocks, nn.Flatten())


class TrueFactors(nn.Module):
    """Reads a store's `factors` in place of its pixels, and scales each one's kept values to -1..1."""

    table: Tensor
    offsets: Tensor

    def __init__(self, shape: DataShape) -> None:
        super().__init__()
        if not shape.factors:
            raise UserError("True factors are known only for a store built over a factor grid. Choose another recipe.")
        blocks = []
        for factor in shape.factors:
            block = torch.zeros(factor.size, self.columns(len(factor.keep)).shape[1])
            block[list(factor.keep)] = self.columns(len(factor.keep))
            blocks.append(block)
        self.register_buffer("table", torch.block_diag(*blocks))
        self.register_buffer("offsets", torch.from_numpy(np.cumsum([0, *(len(block) for block in blocks[:-1])])))

    def columns(self, kept: int) -> Tensor:
        return torch.linspace(-1, 1, kept)[:, None]

    def forward(self, values: Tensor) -> Tensor:
        return self.table[values + self.offsets].sum(dim=1)


class OneHotFactors(TrueFactors):
    def columns(self, kept: int) -> Tensor:
        return torch.eye(kept)


ENCODERS = {"daren": DarenEncoder, "pgm": PgmEncoder, "factors": TrueFactors, "one-hot-factors": OneHotFactors}
