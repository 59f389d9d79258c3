"""Fixed features of what lies in each slot: its pixels in polar coordinates, and a Fourier transform around each ring.

Rings are scaled to the slot, so one network can read slots of every size. Shapes: N panels, S slots, F features.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from daren.evidence.sets.families import Component

SIDE = 80
"""Of a panel, in pixels."""
WHITE = 255
RINGS = 12
SECTORS = 24
HARMONICS = 9
"""From 0, a ring's mean, to 8, an octagon's corners."""
SAMPLES_ACROSS = 3
"""A cell of the polar grid is the mean of this many pixels squared, so that it cannot miss a thin outline."""
GREY_BINS = 32
COLOUR_SHARPNESS = 6
"""In nats: how much a grey at first prefers its nearest colour to those that are two or more away."""


class Glimpses(nn.Module):
    pixels: Tensor
    """(S RINGS SECTORS, SAMPLES_ACROSS^2): the pixels of each cell."""
    waves: Tensor
    """(2, HARMONICS, SECTORS): cosines, then sines."""

    def __init__(self, components: Sequence[Component], objects_turn: bool) -> None:
        super().__init__()
        self.objects_turn = objects_turn
        self.features = GREY_BINS + RINGS + RINGS * HARMONICS * (1 if objects_turn else 2)
        cells = [_polar_cells(centre, component.side) for component in components for centre in component.centres]
        phases = torch.outer(torch.arange(HARMONICS), torch.arange(SECTORS)) * (2 * torch.pi / SECTORS)
        self.register_buffer("pixels", torch.cat(cells), persistent=False)
        self.register_buffer("waves", torch.stack([phases.cos(), phases.sin()]) / SECTORS, persistent=False)

    def forward(self, panels: Tensor) -> Tensor:
        """uint8 (N, SIDE, SIDE) to (S, F, N): the grey at the centre, the spectra, and each ring's darkest cell."""
        # With the panels last, a cell is a mean of whole rows.
        darkness = (WHITE - panels.flatten(1).T.contiguous()).float().div_(WHITE)
        cells = F.embedding_bag(self.pixels, darkness, mode="mean").unflatten(0, (-1, SECTORS))
        cosines, sines = (wave.expand(len(cells), -1, -1).bmm(cells).unflatten(0, (-1, RINGS)) for wave in self.waves)
        # Turning an object changes only the phases.
        spectra = [cosines.square().addcmul_(sines, sines).sqrt_()] if self.objects_turn else [cosines, sines]
        centre = cosines[:, 0, 0]
        greys = soft_one_hot(centre * (GREY_BINS - 1), GREY_BINS)
        # Outlines are black, so this shows how far an object reaches, whatever its type and colour.
        darkest = cells.amax(dim=1).unflatten(0, (-1, RINGS))
        return torch.cat([greys, *(spectrum.flatten(1, 2) for spectrum in spectra), darkest], dim=1)


def soft_one_hot(values: Tensor, count: int) -> Tensor:
    """(..., N) to (..., count, N). A value between two whole numbers is shared between them."""
    return (1 - (values[..., None, :] - torch.arange(count, device=values.device)[:, None]).abs()).relu()


def nearest_colours(greys: int, colours: int) -> Tensor:
    """Logits (greys, colours) that spread the colours evenly, so that no two distant greys start out on one."""
    distances = (torch.linspace(0, colours - 1, greys)[:, None] - torch.arange(colours)).abs()
    return -COLOUR_SHARPNESS * (distances / 2).clamp(max=1)


def _polar_cells(centre: tuple[float, float], side: float) -> Tensor:
    radii = _midpoints(RINGS * SAMPLES_ACROSS)[:, None] * side / 2
    angles = _midpoints(SECTORS * SAMPLES_ACROSS) * 2 * torch.pi
    rows = ((centre[0] + radii * angles.sin()) * SIDE).long().clamp(0, SIDE - 1)
    columns = ((centre[1] + radii * angles.cos()) * SIDE).long().clamp(0, SIDE - 1)
    pixels = (rows * SIDE + columns).view(RINGS, SAMPLES_ACROSS, SECTORS, SAMPLES_ACROSS)
    return pixels.transpose(1, 2).reshape(RINGS * SECTORS, -1)


def _midpoints(count: int) -> Tensor:
    return (torch.arange(count, dtype=torch.float64) + 0.5) / count
