"""The `evidence` encoder and decoder. Shapes: N pictures, S slots, V values in a slot, D latents."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from daren.batch import DataShape, as_pixels
from daren.evidence.augmentation import outlines, pixel_centres, resample, warp
from daren.models.decoders import DarenDecoder
from daren.models.encoders import padded
from daren.precision import in_float32
from daren.slices import in_slices

HIDDEN = 256
CHANNELS = 64
LAYOUT_CHANNELS = 4
GLIMPSE_SIDE = 32
SKETCH_SIDE = 32

# These bring the encoder's inputs and features to about one scale. Saved weights depend on them.
OUTLINE_GAIN = 2
MEAN_GAIN = 4
LAYOUT_GAIN = 0.5
CENTRE_GAIN = 8
# The sketch starts out bright and grey, and both its colour and the decoder's moves change slowly.
START_BRIGHTNESS = 2
COLOUR_GAIN = 0.1
MOVE_GAIN = 0.25


def _block(inputs: int, outputs: int, kernel: int, stride: int) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, kernel, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(True)]


class Trunk(nn.Module):
    """Features of a picture with one object, in this order:

    - convolutions of its pixels and outlines, pooled over the picture, which do not depend on the object's place;
    - a few channels of the same maps, not pooled;
    - an MLP of a *glimpse*, a crop of the outlines around their centre of mass;
    - that centre.
    """

    def __init__(self, shape: DataShape) -> None:
        super().__init__()
        self.maps = nn.Sequential(
            *_block(shape.panel_shape[2] + 1, 16, kernel=4, stride=2),
            *_block(16, 32, kernel=4, stride=2),
            *_block(32, CHANNELS, kernel=4, stride=2),
            *_block(CHANNELS, CHANNELS, kernel=3, stride=1),
        )
        self.where = nn.Conv2d(CHANNELS, LAYOUT_CHANNELS, 1)
        self.glimpse = nn.Sequential(nn.Linear(GLIMPSE_SIDE**2, HIDDEN), nn.BatchNorm1d(HIDDEN), nn.ReLU(True))

    def forward(self, panels: Tensor) -> Tensor:
        edges = outlines(panels)
        pixels = torch.cat([panels * (1 / 255) - 0.5, OUTLINE_GAIN * edges[..., None]], dim=3).permute(0, 3, 1, 2)
        maps = self.maps(padded(pixels))
        whole = (maps.shape[2], maps.shape[3])
        centres, glimpses = _glimpses(edges)
        parts = (
            F.max_pool2d(maps, whole),
            MEAN_GAIN * F.avg_pool2d(maps, whole),
            LAYOUT_GAIN * self.where(maps),
            self.glimpse(glimpses),
            CENTRE_GAIN * centres,
        )
        return torch.cat([part.flatten(1).float() for part in parts], dim=1)


def _glimpses(edges: Tensor) -> tuple[Tensor, Tensor]:
    """Each outline's centre of mass (N, 2), and the half of the picture's width and height around it."""
    with in_float32(edges):
        # A picture with any outline has a mass of 1 or more.
        mass = edges.sum(dim=(1, 2)).clamp(min=1)
        across = edges.sum(dim=1) @ pixel_centres(edges.shape[2], edges.device) / mass
        down = edges.sum(dim=2) @ pixel_centres(edges.shape[1], edges.device) / mass
        window = pixel_centres(GLIMPSE_SIDE, edges.device) / 2
        glimpses = resample(edges[:, None], across[:, None] + window, down[:, None] + window, "bilinear")
        return torch.stack([across, down], dim=1), glimpses.flatten(1)


class SlotEncoder(nn.Module):
    def __init__(self, shape: DataShape, slots: int, values: int, latents: int, trunk: nn.Module | None) -> None:
        """`trunk` is any encoder of pixels; by default `Trunk`, which also finds the object's centre."""
        super().__init__()
        self.finds_centre = trunk is None
        self.trunk = trunk or Trunk(shape)
        with torch.no_grad():
            width = self.eval()._trunk_features(torch.zeros(2, *shape.panel_shape, dtype=torch.uint8)).shape[1]
        self.hidden = nn.Sequential(nn.Linear(width, HIDDEN), nn.BatchNorm1d(HIDDEN), nn.ReLU())
        self.logits = nn.Linear(HIDDEN, slots * values)
        self.gaussians = nn.Linear(HIDDEN + 2 * self.finds_centre, 2 * latents)

    def forward(self, panels: Tensor) -> Tensor:
        """The hidden features, then the centre, from which a latent can read a position linearly."""
        features = in_slices(self.trunk, self._trunk_features, panels).float()
        with in_float32(features):
            hidden = self.hidden(features)
            return torch.cat([hidden, features[:, -2:]], dim=1) if self.finds_centre else hidden

    def discovery_features(self, panels: Tensor) -> Tensor:
        """The hidden features, then the pooled ones, which keep what the others have no use for yet."""
        features = in_slices(self.trunk, self._trunk_features, panels).float()
        with in_float32(features):
            return torch.cat([self.hidden(features), features[:, : 2 * CHANNELS]], dim=1)

    def _trunk_features(self, panels: Tensor) -> Tensor:
        return self.trunk(panels if self.finds_centre else as_pixels(panels))


class MovingDecoder(nn.Module):
    """Draws a picture, then shifts and zooms it by the slots' latents, so an object is learned once for all places.

    The picture is DAReN's decoder's plus a one-colour sketch from an MLP, which learns an object's form sooner.
    """

    def __init__(self, shape: DataShape, slots: int, latents: int) -> None:
        super().__init__()
        self.draw = DarenDecoder(shape, latents, widths=(32, 32, 16, 16))
        self.plan = nn.Sequential(nn.Linear(latents, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, HIDDEN), nn.ReLU())
        self.form = nn.Linear(HIDDEN, SKETCH_SIDE**2)
        self.colour = nn.Linear(HIDDEN, shape.panel_shape[2])
        self.moves = nn.Parameter(torch.zeros(slots, 3))

    def forward(self, latents: Tensor) -> Tensor:
        drawn = self.draw(latents)
        plan = self.plan(latents)
        form = self.form(plan).float().view(-1, 1, SKETCH_SIDE, SKETCH_SIDE)
        colour = START_BRIGHTNESS + COLOUR_GAIN * self.colour(plan).float()
        with in_float32(latents):
            sketch = F.interpolate(form, drawn.shape[2:], mode="bilinear") * colour[:, :, None, None]
            moves = MOVE_GAIN * latents[:, : len(self.moves)] @ self.moves
            return warp(drawn + sketch, moves, "bilinear")
