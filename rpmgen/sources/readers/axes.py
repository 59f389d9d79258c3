"""Finds which axes of a stored array number its images."""

from collections.abc import Sequence

from rpmgen.errors import UserError
from rpmgen.sources.readers.arrays import RowArray
from rpmgen.sources.readers.mat import MatArray

CHANNELS = (1, 3)


def images_first(array: RowArray, count: int, factor_sizes: Sequence[int] = ()) -> RowArray:
    """The array with one image to a row.

    Its `count` images are numbered by its first axis, or by an axis for each of `factor_sizes`. MATLAB's custom is to
    put those axes last. Where nothing fits, the first axis is taken, and the caller finds the count to be wrong.
    """
    shape = array.shape
    varying_sizes = tuple(size for size in factor_sizes if size > 1)
    numberings = [sizes for sizes in ((count,), tuple(factor_sizes), varying_sizes) if sizes]
    leading = [len(sizes) for sizes in numberings if shape[: len(sizes)] == sizes and is_image(shape[len(sizes) :])]
    if isinstance(array, MatArray):
        trailing = [len(s) for s in numberings if shape[-len(s) :] == s and is_image(shape[: -len(s)])]
        if leading and trailing:
            raise UserError(
                f"The images in {array.path} have the shape {shape}, so they may be numbered by its first axis or by "
                "its last. Save them as (height, width, channels, images), with that third axis even for grey."
            )
        if trailing:
            return array.rows_along(tuple(range(len(shape) - trailing[0], len(shape))))
    if leading and leading[0] > 1:
        return array.merge_first(leading[0])
    if not is_image(shape[1:]):
        by_factor = f"With an axis for each factor, the shape starts {varying_sizes}. " if factor_sizes else ""
        raise UserError(
            f"The images in {array.path} have the shape {shape}. Save them as (images, height, width) for grey or "
            f"(images, height, width, 3) for RGB. {by_factor}Or set `images` to the right array."
        )
    return array


def is_image(shape: Sequence[int]) -> bool:
    """Whether it is (H, W), (H, W, C) or (C, H, W)."""
    return len(shape) == 2 or (len(shape) == 3 and (shape[-1] in CHANNELS or shape[0] in CHANNELS))
