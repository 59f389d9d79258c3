"""Encoder networks take pixels (N, C, H, W) in 0..1 to features (N, F). Each is built from a `DataShape`."""

import math
from itertools import accumulate, pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from daren.batch import DataShape, as_pixels
from daren.precision import in_float32
from daren.slices import in_slices
from rpmgen.errors import UserError
from rpmgen.plugins import look_up

# Table II of the DAReN paper: four halvings, then one hidden layer.
DAREN_CHANNELS = (32, 32, 64, 64)
DAREN_STRIDE = 16
DAREN_HIDDEN = 256
# Appendix A of the VAE-WReN paper: four unpadded convolutions, which leave one pixel of 31.
PGM_CHANNELS = 32
PGM_LAYERS = 4
PGM_MIN_SIDE = 31


def sixteenths(shape: DataShape) -> tuple[int, int]:
    """The map that four halvings leave of a panel, once it is padded to a multiple of 16."""
    height, width, _ = shape.panel_shape
    return math.ceil(height / DAREN_STRIDE), math.ceil(width / DAREN_STRIDE)


def padded(pixels: Tensor) -> Tensor:
    below, right = (-side % DAREN_STRIDE for side in pixels.shape[2:])
    return F.pad(pixels, (0, right, 0, below)) if below or right else pixels


def pgm_sides(shape: DataShape) -> list[tuple[int, int]]:
    """A panel's height and width before and after each of the unpadded convolutions."""
    height, width, _ = shape.panel_shape
    if min(height, width) < PGM_MIN_SIDE:
        raise UserError(
            f"The 'pgm' networks need panels of at least {PGM_MIN_SIDE} pixels a side, and these are "
            f"{height} x {width}. Set encoder=daren and decoder=daren."
        )
    sides = [(height, width)]
    for _ in range(PGM_LAYERS):
        height, width = (height - 1) // 2, (width - 1) // 2
        sides.append((height, width))
    return sides


class DarenEncoder(nn.Sequential):
    """Table II of the DAReN paper."""

    def __init__(self, shape: DataShape) -> None:
        rows, columns = sixteenths(shape)
        layers: list[nn.Module] = []
        for inputs, outputs in pairwise((shape.panel_shape[2], *DAREN_CHANNELS)):
            layers += [nn.Conv2d(inputs, outputs, 4, stride=2, padding=1), nn.ReLU(inplace=True)]
        hidden = nn.Linear(DAREN_CHANNELS[-1] * rows * columns, DAREN_HIDDEN)
        super().__init__(*layers, nn.Flatten(), hidden, nn.ReLU(inplace=True))

    def forward(self, pixels: Tensor) -> Tensor:
        return super().forward(padded(pixels))


class PgmEncoder(nn.Sequential):
    """The CNN of both WReN papers: 512 features at 80 x 80."""

    def __init__(self, shape: DataShape) -> None:
        pgm_sides(shape)
        layers: list[nn.Module] = []
        for inputs, outputs in pairwise((shape.panel_shape[2], *[PGM_CHANNELS] * PGM_LAYERS)):
            layers += [nn.Conv2d(inputs, outputs, 3, stride=2), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
        super().__init__(*layers, nn.Flatten())


class TrueFactors(nn.Module):
    """Reads a store's `factors` in place of its pixels, and scales each one's kept values to -1..1."""

    reads = "factors"
    tied_to_store = ("table", "offsets")
    table: Tensor
    """A row for each value of each factor, which is zero outside that factor's columns."""
    offsets: Tensor
    """Each factor's first row."""

    def __init__(self, shape: DataShape) -> None:
        super().__init__()
        if not shape.factors:
            raise UserError("True factors are known only for a store built over a factor grid. Choose another recipe.")
        blocks = []
        for factor in shape.factors:
            kept = self.columns(len(factor.keep))
            block = torch.zeros(factor.size, kept.shape[1])
            block[list(factor.keep)] = kept
            blocks.append(block)
        first_rows = accumulate((len(block) for block in blocks[:-1]), initial=0)
        self.register_buffer("table", torch.block_diag(*blocks))
        self.register_buffer("offsets", torch.tensor(list(first_rows)))

    def columns(self, kept: int) -> Tensor:
        return torch.linspace(-1, 1, kept)[:, None]

    def forward(self, values: Tensor) -> Tensor:
        return self.table[values + self.offsets].sum(dim=1)


class OneHotFactors(TrueFactors):
    def columns(self, kept: int) -> Tensor:
        return torch.eye(kept)


ENCODERS = {"daren": DarenEncoder, "pgm": PgmEncoder, "factors": TrueFactors, "one-hot-factors": OneHotFactors}


class Encoder(nn.Module):
    """One of those networks, from uint8 panels to features, then to a posterior if `latents` is given."""

    def __init__(
        self, name: str, shape: DataShape, latents: int | None, contrast: float = 1.0, dims_background: bool = False
    ) -> None:
        super().__init__()
        self.contrast = contrast
        self.dims_background = dims_background
        self.network = look_up("encoder", name, ENCODERS, nn.Module)(shape)
        self.reads = getattr(self.network, "reads", "panels")
        self.latents = latents
        self.feature_count = self._count_features(shape)
        self.head = nn.Linear(self.feature_count, 2 * latents) if latents else nn.Identity()

    def forward(self, panels: Tensor) -> Tensor:
        features = in_slices(self.network, self._features, panels)
        with in_float32(features):
            return self.head(features.float())

    def _features(self, panels: Tensor) -> Tensor:
        if self.reads != "panels":
            return self.network(panels)
        pixels = as_pixels(panels)
        if self.contrast != 1:
            mean_colour = pixels.mean(dim=(2, 3), keepdim=True)
            background = mean_colour / self.contrast if self.dims_background else mean_colour - 0.5
            pixels = self.contrast * (pixels - mean_colour) + background
        return self.network(pixels)

    @torch.no_grad()
    def _count_features(self, shape: DataShape) -> int:
        """Found by running the network, in evaluation mode so that its batch norm does not move."""
        row_shape = shape.panel_shape if self.reads == "panels" else (len(shape.factors),)
        return self.eval()._features(torch.zeros(2, *row_shape, dtype=torch.uint8)).shape[1]
