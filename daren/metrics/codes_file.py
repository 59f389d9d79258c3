"""Reads the file that `daren score` takes."""

import os
from pathlib import Path

import numpy as np

from rpmgen.errors import UserError
from rpmgen.npz import Malformed, list_arrays, read_arrays

ARRAYS = ("codes", "factors")
MAX_ARRAY_BYTES = 2**33
HOW_TO_WRITE = 'Write it with np.savez("codes.npz", codes=codes, factors=factors), from plain numeric arrays.'


def read_codes(path: str | os.PathLike[str]) -> tuple[np.ndarray, np.ndarray]:
    """The arrays `codes` and `factors` of an npz file. Other members are never read, and nothing is unpickled."""
    with Path(path).open("rb") as file:
        try:
            held = list_arrays(file)
            for name in ARRAYS:
                if name not in held:
                    raise Malformed(f"it has no array '{name}'; it holds: {', '.join(held) or 'nothing'}")
            arrays = read_arrays(file, ARRAYS, MAX_ARRAY_BYTES)
        except Malformed as fault:
            raise UserError(f"Cannot read {path}: {fault}. {HOW_TO_WRITE}") from None
    return arrays["codes"], arrays["factors"]
