"""The `evidence` encoder. Shapes: N pictures, S slots, V values in a slot, H hidden features."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from daren.batch import DataShape, as_pixels
from daren.hardware import in_float32, in_slices
from daren.models.encoders import padded

HIDDEN = 256
START_LOG_SHARPNESS = 0.3
# Keeps one misread panel from vetoing a rule outright.
DOUBT = 0.01


def outlines(panels: Tensor) -> Tensor:
    """uint8 (N, H, W, C) to edge strengths (N, H, W), scaled to 0..1 in each picture, so that colour drops out."""
    planes = panels.permute(3, 0, 1, 2).contiguous().to(torch.int16)
    falling, rising = planes[..., 1:, 1:] - planes[..., :-1, :-1], planes[..., 1:, :-1] - planes[..., :-1, 1:]
    edges = F.pad((falling.abs() + rising.abs()).sum(dim=0, dtype=torch.int16).float(), (0, 1, 0, 1))
    return edges / edges.amax(dim=(1, 2), keepdim=True).clamp(min=1)


class Trunk(nn.Module):
    """Pixels and outlines to features. Pooled ones say what is there, wherever it is; a thin map says where."""

    def __init__(self, shape: DataShape) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, outputs, kernel, stride in (
            (shape.panel_shape[2] + 1, 16, 4, 2),
            (16, 32, 4, 2),
            (32, 64, 4, 2),
            (64, 64, 3, 1),
        ):
            layers += [
                nn.Conv2d(inputs, outputs, kernel, stride, 1, bias=False),
                nn.BatchNorm2d(outputs),
                nn.ReLU(True),
            ]
        self.maps, self.where = nn.Sequential(*layers), nn.Conv2d(64, 4, 1)

    def forward(self, pixels: Tensor) -> Tensor:
        maps = self.maps(padded(pixels))
        whole = (maps.shape[2], maps.shape[3])
        parts = (F.max_pool2d(maps, whole), 4 * F.avg_pool2d(maps, whole), 0.5 * self.where(maps))
        return torch.cat([part.flatten(1) for part in parts], dim=1)


class SlotEncoder(nn.Module):
    merge: Tensor
    """(S, V, V), 0 or 1: the value, if any, that each of a slot's outputs counts towards."""

    def __init__(self, shape: DataShape, slots: int, values: int, latents: int, trunk: nn.Module | None) -> None:
        super().__init__()
        self.adds_outlines = trunk is None
        self.trunk = trunk or Trunk(shape)
        with torch.no_grad():
            width = self.eval()._features(torch.zeros(2, *shape.panel_shape, dtype=torch.uint8)).shape[1]
        self.hidden = nn.Sequential(nn.Linear(width, HIDDEN), nn.BatchNorm1d(HIDDEN), nn.ReLU())
        self.logits = nn.Linear(HIDDEN, slots * values, bias=False)
        self.standardize = nn.BatchNorm1d(slots * values, affine=False)
        self.log_sharpness = nn.Parameter(torch.full((slots, 1), START_LOG_SHARPNESS))
        self.gaussians = nn.Linear(HIDDEN, 2 * latents)
        self.register_buffer("merge", torch.eye(values).repeat(slots, 1, 1))

    def forward(self, panels: Tensor) -> Tensor:
        """Hidden features (N, H)."""
        features = in_slices(self.trunk, self._features, panels)
        with in_float32(features):
            return self.hidden(features.float())

    def outputs(self, hidden: Tensor) -> Tensor:
        """Each slot's softmax (N, S, V), before its outputs are merged into values."""
        return (
            self.standardize(self.logits(hidden)).unflatten(1, self.merge.shape[:2]) * self.log_sharpness.exp()
        ).softmax(dim=2)

    def _features(self, panels: Tensor) -> Tensor:
        if not self.adds_outlines:
            return self.trunk(as_pixels(panels))
        pixels = torch.cat([panels * (1 / 255) - 0.5, 2 * outlines(panels)[..., None]], dim=3)
        return self.trunk(pixels.permute(0, 3, 1, 2))


def posteriors(outputs: Tensor, merge: Tensor) -> Tensor:
    """(N, S, V) over the values in use."""
    used = merge.amax(dim=1)
    return (1 - DOUBT) * torch.einsum("nso,sov->nsv", outputs, merge) + DOUBT * used / used.sum(dim=1, keepdim=True)


def value_counts(merge: Tensor) -> Tensor:
    return merge.amax(dim=1).sum(dim=1)
