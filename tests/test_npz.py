"""The npz reader gives what NumPy gives, or refuses."""

import io
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from rpmgen.npz import Malformed, read_arrays

SAVERS = [np.savez, np.savez_compressed]
MIB = 2**20


def saved(save=np.savez, **named):
    file = io.BytesIO()
    save(file, **named)
    return file


@settings(max_examples=60, derandomize=True)
@given(arrays.arrays(arrays.scalar_dtypes(), arrays.array_shapes(min_dims=0, min_side=0)), st.sampled_from(SAVERS))
def test_it_agrees_with_numpy(values, save):
    read = read_arrays(saved(save, a=values, b=values.T), ["a", "b", "absent"], MIB)
    assert list(read) == ["a", "b"]
    np.testing.assert_array_equal(read["a"], values, strict=True)
    np.testing.assert_array_equal(read["b"], values.T, strict=True)


@pytest.mark.parametrize("save", SAVERS)
def test_a_changed_byte_never_gives_other_values(save):
    original = {"image": np.arange(60).reshape(3, 20), "target": np.array(3)}
    whole = saved(save, **original).getvalue()
    refused = 0
    for position in range(len(whole)):
        changed = bytearray(whole)
        changed[position] ^= 0x55
        try:
            read = read_arrays(io.BytesIO(changed), original, MIB)
        except Malformed:
            refused += 1
        else:
            assert all(np.array_equal(values, original[name]) for name, values in read.items())
    assert refused > len(whole) / 2


def test_pickles_and_large_arrays_are_refused_only_when_asked_for():
    file = saved(np.savez_compressed, objects=np.array([{}]), large=np.zeros(MIB), small=np.arange(3))
    assert read_arrays(file, ["small"], MIB)["small"].tolist() == [0, 1, 2]
    with pytest.raises(Malformed, match="'objects' is a pickle"):
        read_arrays(file, ["objects"], MIB)
    with pytest.raises(Malformed, match="more than 1 MiB"):
        read_arrays(file, ["large"], MIB)


def test_a_declared_shape_is_not_believed():
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "|u1", "fortran_order": False, "shape": (10**12,)})
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("a.npy", header.getvalue() + bytes(100))
    with pytest.raises(Malformed, match="more than the file holds"):
        read_arrays(file, ["a"], MIB)
