"""The headers of NumPy's files, for readers that must see an array's size before they load it."""

import struct
from typing import IO

import numpy as np
from numpy.lib import format as npy

# A zip member's local header ends with the lengths of the two fields that come before its data.
LOCAL_HEADER = struct.Struct("<26xHH")


def read_header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    """An npy file's shape, whether it is in Fortran order, and its type."""
    return (npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0)(stream)
