"""The `evidence` encoder and decoder. Shapes: N pictures, S slots, V values in a slot, D latents."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from daren.batch import DataShape, as_pixels
from daren.hardware import in_float32, in_slices
from daren.models.decoders import DarenDecoder
from daren.models.encoders import padded

HIDDEN, POOLED = 256, 128
GLIMPSE_SIDE, SKETCH_SIDE = 32, 32


def outlines(panels: Tensor) -> Tensor:
    """uint8 (N, H, W, C) to edge strengths (N, H, W), scaled to 0..1 in each picture, so that colour drops out."""
    planes = panels.permute(3, 0, 1, 2).contiguous().to(torch.int16)
    falling, rising = planes[..., 1:, 1:] - planes[..., :-1, :-1], planes[..., 1:, :-1] - planes[..., :-1, 1:]
    edges = F.pad((falling.abs() + rising.abs()).sum(dim=0, dtype=torch.int16).float(), (0, 1, 0, 1))
    return edges / edges.amax(dim=(1, 2), keepdim=True).clamp(min=1)


def moved(pixels: Tensor, moves: Tensor, mode: str) -> Tensor:
    """Pixels (N, C, H, W) zoomed about the centre and then shifted. `moves` (N, 3) is right, down and log zoom.

    A shift of 1 is half the picture.
    """
    across, down = ((_places(pixels.shape[3 - axis], pixels) - moves[:, axis, None]) for axis in (0, 1))
    shrink = (-moves[:, 2:]).exp()
    return _sampled(pixels, (across * shrink, down * shrink), mode)


def _places(count: int, like: Tensor) -> Tensor:
    """The centres of `count` pixels that span -1 to 1."""
    return (2 * torch.arange(count, device=like.device) + 1) / count - 1


def _sampled(pixels: Tensor, places: Sequence[Tensor], mode: str) -> Tensor:
    # A diverged run must reach the check for finite weights, and a CPU's backward pass crashes on NaN places.
    across, down = (place.nan_to_num().clamp(-2, 2) for place in places)
    with in_float32(pixels):
        grid = torch.stack(torch.broadcast_tensors(across[:, None], down[:, :, None]), dim=3)
        return F.grid_sample(pixels.float(), grid, mode, "border", align_corners=False)


def _block(inputs: int, outputs: int, kernel: int, stride: int) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, kernel, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(True)]


class Trunk(nn.Module):
    """Pixels and outlines to features. Pooled ones say what is there, a thin map says where, and a glimpse says how."""

    def __init__(self, shape: DataShape) -> None:
        super().__init__()
        blocks = ((shape.panel_shape[2] + 1, 16, 4, 2), (16, 32, 4, 2), (32, 64, 4, 2), (64, 64, 3, 1))
        self.maps, self.where = nn.Sequential(*(m for sizes in blocks for m in _block(*sizes))), nn.Conv2d(64, 4, 1)
        self.glimpse = nn.Sequential(nn.Linear(GLIMPSE_SIDE**2, HIDDEN), nn.BatchNorm1d(HIDDEN), nn.ReLU(True))

    def forward(self, panels: Tensor) -> Tensor:
        edges = outlines(panels)
        pixels = torch.cat([panels * (1 / 255) - 0.5, 2 * edges[..., None]], dim=3).permute(0, 3, 1, 2)
        maps = self.maps(padded(pixels))
        whole, (centres, glimpses) = (maps.shape[2], maps.shape[3]), _glimpses(edges)
        pooled = F.max_pool2d(maps, whole), 4 * F.avg_pool2d(maps, whole)
        parts = (*pooled, 0.5 * self.where(maps), self.glimpse(glimpses))
        return torch.cat([*(part.flatten(1).float() for part in parts), 8 * centres], dim=1)


def _glimpses(edges: Tensor) -> tuple[Tensor, Tensor]:
    """Each outline's centre of mass (N, 2), and the half of the picture's width and height around it."""
    with in_float32(edges):
        mass = edges.sum(dim=(1, 2)).clamp(min=1e-6)
        centres = torch.stack([edges.sum(dim=d) @ _places(edges.shape[3 - d], edges) / mass for d in (1, 2)], dim=1)
        window = centres[:, :, None] + _places(GLIMPSE_SIDE, edges) / 2
        return centres, _sampled(edges[:, None], window.unbind(dim=1), "bilinear").flatten(1)


class SlotEncoder(nn.Module):
    def __init__(self, shape: DataShape, slots: int, values: int, latents: int, trunk: nn.Module | None) -> None:
        super().__init__()
        self.adds_outlines = trunk is None
        self.trunk = trunk or Trunk(shape)
        with torch.no_grad():
            width = self.eval()._features(torch.zeros(2, *shape.panel_shape, dtype=torch.uint8)).shape[1]
        self.hidden = nn.Sequential(nn.Linear(width, HIDDEN), nn.BatchNorm1d(HIDDEN), nn.ReLU())
        self.logits = nn.Linear(HIDDEN, slots * values)
        self.gaussians = nn.Linear(HIDDEN + 2 * self.adds_outlines, 2 * latents)

    def forward(self, panels: Tensor) -> Tensor:
        """The hidden features, then the outline's centre if the trunk finds one."""
        features = in_slices(self.trunk, self._features, panels).float()
        with in_float32(features):
            hidden = self.hidden(features)
            return torch.cat([hidden, features[:, -2:]], dim=1) if self.adds_outlines else hidden

    def looks(self, panels: Tensor) -> Tensor:
        """For the census: the hidden features, and the pooled ones, which hold what the others have no use for yet."""
        features = in_slices(self.trunk, self._features, panels).float()
        with in_float32(features):
            return torch.cat([self.hidden(features), features[:, :POOLED]], dim=1)

    def _features(self, panels: Tensor) -> Tensor:
        return self.trunk(panels if self.adds_outlines else as_pixels(panels))


class MovingDecoder(nn.Module):
    """Draws a picture, then shifts and zooms it by the slots' latents, so an object is learned once for all places.

    The picture is DAReN's decoder's plus a one-colour sketch from an MLP, which learns an object's form sooner.
    """

    def __init__(self, shape: DataShape, slots: int, latents: int) -> None:
        super().__init__()
        self.draw = DarenDecoder(shape, latents, widths=(32, 32, 16, 16))
        self.plan = nn.Sequential(nn.Linear(latents, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, HIDDEN), nn.ReLU())
        self.form, self.colour = nn.Linear(HIDDEN, SKETCH_SIDE**2), nn.Linear(HIDDEN, shape.panel_shape[2])
        self.moves = nn.Parameter(torch.zeros(slots, 3))

    def forward(self, latents: Tensor) -> Tensor:
        drawn, plan = self.draw(latents), self.plan(latents)
        form, colour = self.form(plan).float(), 2 + 0.1 * self.colour(plan).float()
        with in_float32(latents):
            form = F.interpolate(form.view(-1, 1, SKETCH_SIDE, SKETCH_SIDE), drawn.shape[2:], mode="bilinear")
            moves = 0.25 * latents[:, : len(self.moves)] @ self.moves
            return moved(drawn + form * colour[:, :, None, None], moves, "bilinear")
