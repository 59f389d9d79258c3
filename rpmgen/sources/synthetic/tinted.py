"""Modified dSprites: a black-and-white dataset in six colours on five grey backgrounds."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from rpmgen.errors import UserError
from rpmgen.factors import Factor, FactorSpace
from rpmgen.sources.readers.arrays import DirectArray, write_scratch
from rpmgen.sources.source import Source, in_pieces
from rpmgen.sources.synthetic.sprites import Sprites
from rpmgen.store.manifest import Provenance
from rpmgen.workers import Workers

BYTE_VALUES = 256
BACKGROUNDS = {"black": 0, "dark grey": 64, "grey": 128, "light grey": 191, "white": 255}
COLOURS = {
    "orange": (232, 150, 93),
    "olive": (162, 177, 92),
    "green": (96, 186, 152),
    "blue": (101, 180, 201),
    "violet": (178, 159, 229),
    "pink": (232, 141, 191),
}


def tinted_space(base: FactorSpace) -> FactorSpace:
    """Background and colour, then the base's factors. Those that carry no rule leave the stored grid."""
    tints = [
        Factor(name, len(values), tuple(range(len(values))), value_names=tuple(values))
        for name, values in (("background", BACKGROUNDS), ("colour", COLOURS))
    ]
    if any(tint.name in base.names for tint in tints):
        raise UserError("A dataset that already has a `background` or `colour` factor cannot be tinted. Rename it.")
    return FactorSpace((*tints, *(replace(factor, in_grid=factor.rule) for factor in base.factors)))


@dataclass
class Tinted(Source):
    base: Source
    provenance: Provenance
    packed: DirectArray | None = None
    """The base's panels as bits, once prepared."""

    def __post_init__(self) -> None:
        self.space = tinted_space(self.base.space)
        height, width, channels = self.base.panel_shape
        self.panel_shape = (height, width, 3)
        self.settings = self.base.settings
        if self.base.cells is not None:
            raise UserError(
                f"'{self.base.provenance.name}' cannot be tinted: that needs one image for each combination."
            )
        if channels != 1:
            raise self._not_black_and_white()

    def prepared(self, scratch: Path, workers: Workers) -> Source:
        if self.packed or isinstance(self.base, Sprites):
            return self
        count = self.base.space.cell_count
        pieces = map(self._pack, self.base.prepared(scratch, workers).read(np.arange(count)))
        return replace(self, packed=write_scratch(scratch / "masks.bin", pieces, count))

    def read(self, pictures: np.ndarray) -> Iterator[np.ndarray]:
        size = math.prod(self.panel_shape)
        palette = _palette()
        for piece in in_pieces(pictures, size):
            tints, base_cells = np.divmod(piece, self.base.space.cell_count)
            pixels = palette.take(self._masks(base_cells) + BYTE_VALUES * tints.astype(np.intp)[:, None], axis=0)
            yield pixels.reshape(len(piece), -1)[:, :size].reshape(-1, *self.panel_shape)

    def _masks(self, cells: np.ndarray) -> np.ndarray:
        if isinstance(self.base, Sprites):
            return self.base.masks(cells)
        pieces = self.packed.read(cells) if self.packed else map(self._pack, self.base.read(cells))
        return np.concatenate(list(pieces))

    def _pack(self, panels: np.ndarray) -> np.ndarray:
        if (panels + np.uint8(1)).max() > 1:  # 255 wraps to 0.
            raise self._not_black_and_white()
        return np.packbits(panels.reshape(len(panels), -1), axis=1)

    def _not_black_and_white(self) -> UserError:
        return UserError(f"'{self.base.provenance.name}' cannot be tinted: its images are not pure black and white.")


def _palette() -> np.ndarray:
    """Eight RGB pixels for each background, colour and byte of a mask."""
    bits = np.unpackbits(np.arange(BYTE_VALUES, dtype=np.uint8)).reshape(BYTE_VALUES, -1, 1)
    pixels = [np.where(bits, colour, grey) for grey in BACKGROUNDS.values() for colour in COLOURS.values()]
    return np.array(pixels, np.uint8).reshape(len(pixels) * BYTE_VALUES, -1)
