"""Looks at a few images for faults that would otherwise spoil every puzzle in silence."""

import math
from itertools import combinations

import numpy as np

from rpmgen.draws import Draws
from rpmgen.errors import UserError
from rpmgen.factors import Factor
from rpmgen.sources.array_source import ArraySource
from rpmgen.sources.pixels import TOLERANCE
from rpmgen.store.hashes import panel_digests

CONTEXTS = 256
# Data with two bits fewer than its type, such as 14 bits in 16, stays below this share of white.
MIN_BRIGHTNESS = 1 / 4


def check_brightness(source: ArraySource) -> None:
    """Refuse images that are all dark on the assumed scale. Reading stops at the first that is not."""
    if source.images.dtype.kind == "b":
        return
    white = source.pixels.white
    low = math.inf
    high = -math.inf
    # The first image alone settles most files, and in some layouts it is much quicker to read than the first many.
    for rows in (np.arange(1), np.arange(source.images.shape[0])):
        for images in source.images.read(rows):
            low = min(low, float(images.min()))
            high = max(high, float(images.max()))
            if not high < MIN_BRIGHTNESS * white:
                return
    if low == high:
        raise UserError(f"Every pixel in {source.images.path} is {high:g}, so the pictures are all blank.")
    if abs(high - 1) <= TOLERANCE:
        likely_white = "1"
    elif source.images.dtype.kind == "f":
        likely_white = f"{high:.4g}"
    else:
        likely_white = str(2 ** int(high).bit_length() - 1)
    raise UserError(
        f"The pixels in {source.images.path} run from {low:.4g} to {high:.5g}, but white is taken to be {white:g}, so "
        f"they would all look dark. Add `pixel_max = {likely_white}` to its catalog entry, or whatever white is; "
        f"`pixel_max = {white:g}` keeps them as they are."
    )


def check_values_differ(source: ArraySource) -> None:
    """Refuse a full grid in which two values of a rule factor always look the same.

    Only the first kept cell and its neighbours along each axis are read, unless they raise a doubt.
    """
    space = source.space
    corner = np.array([[factor.keep[0] for factor in space.factors]])
    lines = {axis: _along(source, corner, axis, space.factors[axis].keep)[0] for axis in space.rule_axes}
    digests = _digests(source, np.concatenate([space.cells(corner), *lines.values()]))
    for axis, line in lines.items():
        alike: dict[int, list[int]] = {}
        for value, cell in zip(space.factors[axis].keep, line, strict=True):
            alike.setdefault(digests[cell], []).append(value)
        for values in alike.values():
            if len(values) > 1:
                _compare_elsewhere(source, axis, tuple(values))


def _compare_elsewhere(source: ArraySource, axis: int, values: tuple[int, ...]) -> None:
    """A symmetric shape looks the same at two angles while other shapes do not, so try other contexts."""
    factor = source.space.factors[axis]
    cells = _along(source, _contexts(source), axis, values)
    digests = _digests(source, cells.ravel())
    looks = [[digests[cell] for cell in column] for column in cells.T]
    for first, second in combinations(range(len(values)), 2):
        if looks[first] == looks[second]:
            examples = " and ".join(source.picture_name(cell) for cell in cells[0, [first, second]])
            raise UserError(
                f"In '{source.provenance.name}', values {_named(factor, values[first])} and "
                f"{_named(factor, values[second])} of '{factor.name}' give identical pictures, such as {examples}, so "
                "a rule on it could not be seen. In the catalog, leave one out with `keep`, or set `rule = false`."
            )


def _named(factor: Factor, value: int) -> str:
    return f"{value} ({factor.value_names[value]})" if factor.value_names else str(value)


def _contexts(source: ArraySource) -> np.ndarray:
    """Seeded kept values: (CONTEXTS, K)."""
    draws = Draws("probe")
    columns = [np.take(factor.keep, draws.below(len(factor.keep), CONTEXTS)) for factor in source.space.factors]
    return np.stack(columns, axis=1)


def _along(source: ArraySource, contexts: np.ndarray, axis: int, values: tuple[int, ...]) -> np.ndarray:
    """The cells that each context gives with each of `values` on one axis: (contexts, values)."""
    steps = np.array(values) - contexts[:, axis, None]
    return source.space.cells(contexts)[:, None] + steps * source.space.strides[axis]


def _digests(source: ArraySource, cells: np.ndarray) -> dict[int, int]:
    """A hash of each cell's panel."""
    cells = np.unique(cells)
    digests = np.concatenate([panel_digests(panels) for panels in source.read(cells)])
    return dict(zip(cells.tolist(), digests.tolist(), strict=True))
