"""Looks at a few images for faults that would otherwise spoil every puzzle in silence."""

from itertools import combinations

import numpy as np

from rpmgen.draws import Draws
from rpmgen.errors import UserError
from rpmgen.factors import Factor
from rpmgen.sources.pictures import Pictures
from rpmgen.store.hashes import panel_digests

CONTEXTS = 256


def probe(source: Pictures) -> str:
    """Refuse a wrong `pixel_max` and rule values that look the same. Returns a warning, or nothing.

    Only the first kept cell and its neighbours along each axis are read, unless they raise a doubt.
    """
    space = source.space
    corner = np.array([[factor.keep[0] for factor in space.factors]])
    lines = [_along(source, corner, axis, space.factors[axis].keep) for axis in space.rule_axes]
    digests, brightest = _look(source, np.concatenate([space.cells(corner), *(line[0] for line in lines)]))
    if source.pixel_max is None and source.images.dtype.kind != "b" and brightest <= 1:
        brightest = _look(source, space.cells(_contexts(source)))[1]
        if 0 < brightest <= 1:
            raise UserError(
                f"The pixels in {source.images.path} run from 0 to 1, so they would all look black. "
                "Add `pixel_max = 1` to its catalog entry."
            )
    warnings = []
    for axis, (line,) in zip(space.rule_axes, lines, strict=True):
        alike: dict[int, list[int]] = {}
        for value, cell in zip(space.factors[axis].keep, line, strict=True):
            alike.setdefault(digests[cell], []).append(value)
        warnings += [_compare(source, axis, values) for values in alike.values() if len(values) > 1]
    return " ".join(warnings[:1])


def _compare(source: Pictures, axis: int, values: list[int]) -> str:
    """A symmetric shape looks the same at two angles while other shapes do not, so try other contexts."""
    factor, cells = source.space.factors[axis], _along(source, _contexts(source), axis, tuple(values))
    digests = _look(source, cells.ravel())[0]
    pictures = {value: [digests[cell] for cell in column] for value, column in zip(values, cells.T, strict=True)}
    for first, second in combinations(values, 2):
        if pictures[first] == pictures[second]:
            raise UserError(
                f"In '{source.provenance.name}', {_pair(factor, first, second)} give identical pictures, so a rule on "
                "it could not be seen. In the catalog, leave one out with `keep`, or set `rule = false`."
            )
    return f"In some images, {_pair(factor, *values[:2])} look the same, so some puzzles may be ambiguous."


def _pair(factor: Factor, first: int, second: int) -> str:
    names = [f"{value} ({factor.value_names[value]})" if factor.value_names else value for value in (first, second)]
    return f"values {names[0]} and {names[1]} of '{factor.name}'"


def _contexts(source: Pictures) -> np.ndarray:
    """Seeded kept values: (CONTEXTS, K)."""
    draws = Draws("probe")
    return np.stack([np.take(f.keep, draws.below(len(f.keep), CONTEXTS)) for f in source.space.factors], axis=1)


def _along(source: Pictures, contexts: np.ndarray, axis: int, values: tuple[int, ...]) -> np.ndarray:
    """The cells that each context gives with each of `values` on one axis: (contexts, values)."""
    steps = np.array(values) - contexts[:, axis, None]
    return source.space.cells(contexts)[:, None] + steps * source.space.strides[axis]


def _look(source: Pictures, cells: np.ndarray) -> tuple[dict[int, int], float]:
    """A digest of each cell's panel, and the brightest stored pixel."""
    cells, digests, brightest = np.unique(cells), [], 0.0
    for images in source.stored(cells):
        digests += panel_digests(source.panels(images)).tolist()
        brightest = max(brightest, float(images.max()))
    return dict(zip(cells.tolist(), digests, strict=True)), brightest
