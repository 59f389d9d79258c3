"""Checks the arrays that users hand in."""

import numpy as np
from numpy.typing import ArrayLike

from rpmgen.errors import UserError

MAX_LATENTS = 1024
MAX_FACTORS = 64
# The classifiers fit one model per value.
MAX_VALUES = 256
# Squares of larger numbers overflow float32.
MAX_MAGNITUDE = 1e18


def as_array(array: ArrayLike) -> np.ndarray:
    """Like `np.asarray`, but it takes a torch tensor on any device, with or without a gradient."""
    if hasattr(array, "detach"):
        tensor = array.detach().cpu()
        # NumPy has no bfloat16.
        array = tensor.float() if str(tensor.dtype) == "torch.bfloat16" else tensor
    return np.asarray(array)


def checked_codes(codes: ArrayLike) -> np.ndarray:
    """Codes (N, D), in their own type."""
    matrix = _finite_matrix("codes", codes, "latents", MAX_LATENTS)
    largest = max(float(matrix.max()), -float(matrix.min()))
    if largest > MAX_MAGNITUDE:
        raise UserError(f"The codes reach {largest:.3g}; the limit is {MAX_MAGNITUDE:g}. Did the training diverge?")
    return matrix


def checked_rows(codes: ArrayLike, factors: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Codes (N, D) and value indices (N, K)."""
    codes = checked_codes(codes)
    values = checked_values(factors)
    if len(codes) != len(values):
        raise UserError(
            f"The codes have shape {codes.shape} and the factors {values.shape}. Give both one row per image."
        )
    return codes, values


def checked_values(factors: ArrayLike) -> np.ndarray:
    """Value indices (N, K). A column's distinct numbers, ascending, are its values."""
    labels = _finite_matrix("factors", factors, "factors", MAX_FACTORS)
    values = np.stack([np.searchsorted(np.unique(column), column) for column in labels.T], axis=1)
    check_value_counts(value_counts(values))
    return values


def value_counts(values: np.ndarray) -> tuple[int, ...]:
    """The size of each factor, from value indices (N, K)."""
    return tuple((values.max(axis=0) + 1).tolist())


def check_value_counts(sizes: tuple[int, ...]) -> None:
    for column, size in enumerate(sizes):
        if size > MAX_VALUES:
            raise UserError(
                f"Factor column {column} has {size:,} distinct values; the limit is {MAX_VALUES}. "
                "The metrics treat values as classes: bin a continuous factor first, for example with np.digitize."
            )


def _finite_matrix(name: str, array: ArrayLike, columns: str, max_columns: int) -> np.ndarray:
    try:
        matrix = as_array(array)
    except ValueError:
        raise UserError(f"The rows of the {name} differ in length. Give one array (rows, {columns}).") from None
    if matrix.dtype.kind not in "biuf":
        raise UserError(f"The {name} must be real numbers, not {matrix.dtype}. Convert them first.")
    if matrix.ndim != 2 or matrix.size == 0:
        raise UserError(f"The {name} have shape {matrix.shape}. Give a non-empty array (rows, {columns}).")
    if matrix.shape[1] > max_columns:
        raise UserError(
            f"The {name} have shape {matrix.shape}, read as (rows, {columns}); the limit is {max_columns} {columns}. "
            "Transpose the array or keep fewer columns."
        )
    finite = np.isfinite(matrix)
    if not finite.all():
        row, column = np.argwhere(~finite)[0]
        raise UserError(
            f"The {name} hold NaN or infinity, first at row {row}, column {column}. "
            "Fix what produced them, or drop those rows."
        )
    return matrix
