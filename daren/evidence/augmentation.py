"""Shifts and zooms of pictures. A *move* (N, 3) is right, down and log zoom; a shift of 1 is half the picture."""

import torch
import torch.nn.functional as F
from torch import Tensor

from daren import ranks
from daren.precision import in_float32

# Any picture is moved this far. One with room around its object is moved further.
BASE_SHIFT = 0.28
BASE_ZOOM = 0.2
# As a share of the picture's strongest edge.
MIN_OUTLINE = 0.2


def outlines(panels: Tensor) -> Tensor:
    """uint8 (N, H, W, C) to edge strengths (N, H, W), scaled to 0..1 in each picture, so that colour drops out."""
    planes = panels.permute(3, 0, 1, 2).contiguous().to(torch.int16)
    # Roberts' cross: the differences along the two diagonals.
    falling = planes[..., 1:, 1:] - planes[..., :-1, :-1]
    rising = planes[..., 1:, :-1] - planes[..., :-1, 1:]
    edges = F.pad((falling.abs() + rising.abs()).sum(dim=0, dtype=torch.int16).float(), (0, 1, 0, 1))
    return edges / edges.amax(dim=(1, 2), keepdim=True).clamp(min=1)


def random_moves(panels: Tensor, max_shift: float, max_zoom: float) -> Tensor:
    """A move for each of these panels (N, H, W, C), as far as its outlines stay in the picture."""
    draws = ranks.noise(torch.rand, (len(panels), 3), panels.device)
    low, high = _bounding_boxes(panels)
    room_to_grow = (2 / (high - low).amax(dim=1).abs()).log()
    zoom = (2 * draws[:, 2] - 1) * room_to_grow.clamp(min=BASE_ZOOM).clamp(max=max_zoom)
    scale = zoom.exp()[:, None]
    backward = (1 + low * scale).clamp(min=BASE_SHIFT).clamp(max=2 * max_shift)
    forward = (1 - high * scale).clamp(min=BASE_SHIFT).clamp(max=2 * max_shift)
    return torch.column_stack([(-backward).lerp(forward, draws[:, :2]), zoom])


def warp(pixels: Tensor, moves: Tensor, mode: str) -> Tensor:
    """Pixels (N, C, H, W) zoomed about the centre and then shifted."""
    shrink = (-moves[:, 2:]).exp()
    across = (pixel_centres(pixels.shape[3], pixels.device) - moves[:, :1]) * shrink
    down = (pixel_centres(pixels.shape[2], pixels.device) - moves[:, 1:2]) * shrink
    return resample(pixels, across, down, mode)


def resample(pixels: Tensor, across: Tensor, down: Tensor, mode: str) -> Tensor:
    """Pixels (N, C, H, W) at every pair of the places `across` (N, W') and `down` (N, H')."""
    with in_float32(pixels):
        # A diverged run must reach the check for finite weights, and a CPU's backward pass crashes on NaN places.
        across, down = (places.nan_to_num().clamp(-2, 2) for places in (across, down))
        grid = torch.stack(torch.broadcast_tensors(across[:, None], down[:, :, None]), dim=3)
        return F.grid_sample(pixels.float(), grid, mode, "border", align_corners=False)


def pixel_centres(count: int, device: torch.device) -> Tensor:
    """Of `count` pixels that span -1 to 1."""
    return (2 * torch.arange(count, device=device) + 1) / count - 1


def _bounding_boxes(panels: Tensor) -> tuple[Tensor, Tensor]:
    """The left and top (N, 2) of each picture's outlines, and their right and bottom."""
    is_outline = outlines(panels) > MIN_OUTLINE
    lows, highs = [], []
    for occupied in (is_outline.any(dim=1), is_outline.any(dim=2)):
        places = pixel_centres(occupied.shape[1], panels.device)
        lows.append(torch.where(occupied, places, 1).amin(dim=1))
        highs.append(torch.where(occupied, places, -1).amax(dim=1))
    return torch.stack(lows, dim=1), torch.stack(highs, dim=1)
