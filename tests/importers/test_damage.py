"""Damaged input is refused by name, or else makes no difference to what is read."""

import tarfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from rpmgen.errors import UserError
from rpmgen.importers.containers import MAX_FILE_BYTES, Container
from rpmgen.importers.formats import RAVEN
from rpmgen.importers.npz import Malformed, read_arrays
from tests.importers.files import as_tar, as_zip, npz, raven_arrays

SAVERS = [np.savez, np.savez_compressed]


def mutations(content, count):
    rng = np.random.default_rng(0)
    for _ in range(count):
        start, length = int(rng.integers(len(content))), int(rng.choice([1, 1, 4, 600]))
        replacement = rng.choice([0, 1, 2])
        middle = (rng.bytes(length), bytes(length), b"")[replacement]
        yield content[:start] + (middle + content[start + length :]) * (rng.random() > 0.2)


@settings(max_examples=60)
@given(arrays.arrays(arrays.integer_dtypes(), arrays.array_shapes(min_dims=0, min_side=0)), st.sampled_from(SAVERS))
def test_the_reader_agrees_with_numpy(values, save):
    read = read_arrays(npz({"a": values, "b": values.T}, save), ["a", "b", "absent"])
    assert list(read) == ["a", "b"]
    assert np.array_equal(read["a"], values)
    assert np.array_equal(read["b"], values.T)


@pytest.mark.parametrize("save", SAVERS)
def test_a_mutated_npz_never_gives_other_values(save):
    original, refused = {"image": np.arange(60).reshape(3, 20), "target": np.array(3)}, 0
    for content in mutations(npz(original, save), 1500):
        try:
            read = read_arrays(content, original)
        except Malformed:
            refused += 1
        else:
            assert all(np.array_equal(values, original[name]) for name, values in read.items())
    assert refused > 750


@pytest.mark.parametrize(("name", "pack"), [("a.tar.gz", as_tar), ("a.tar", as_tar), ("a.zip", as_zip)])
def test_a_mutated_archive_never_loses_a_file_silently(tmp_path, name, pack):
    members = {f"set/{number}.npz": bytes([number + 1]) * 700 for number in range(4)}
    path, refused = pack(tmp_path / name, members), 0
    for content in mutations(path.read_bytes(), 600):
        path.write_bytes(content)
        try:
            read = dict(Container(path).files())
        except UserError as error:
            assert name in str(error)
            refused += 1
        else:
            # The importer refuses an empty archive. A plain tar has no checksum, but each npz inside brings its own.
            assert list(read) in ([], list(members))
            assert name == "a.tar" or read.items() <= members.items()
    assert refused > 100


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"image": np.zeros((160, 160, 16), np.uint8)}, r"shape \(160, 160, 16\)"),
        ({"image": np.full((16, 160, 160), 256, np.int16)}, "outside 0 to 255"),
        ({"image": np.full((16, 160, 160), -1, np.int8)}, "outside 0 to 255"),
        ({"image": np.zeros((16, 160, 160), np.float32)}, "holds float32"),
        ({"image": np.zeros(2**22, np.uint8)}, "more than 4 MiB"),
        ({"target": np.int64(8)}, "outside 0 to 7"),
        ({"target": None}, "no 'target'"),
        ({"meta_matrix": np.full((8, 9), 2)}, "outside 0 to 1"),
    ],
)
def test_wrong_arrays_are_refused(change, message):
    content = npz({name: values for name, values in (raven_arrays(0) | change).items() if values is not None})
    with pytest.raises(Malformed, match=message):
        RAVEN.decode(content, 80)


@pytest.mark.parametrize(("name", "pack"), [("a.tar.gz", as_tar), ("a.zip", as_zip)])
def test_an_oversized_file_is_refused(tmp_path, name, pack):
    path = pack(tmp_path / name, {"big.npz": bytes(MAX_FILE_BYTES + 1)})
    with pytest.raises(UserError, match=r"big.npz .* is over 16 MiB"):
        list(Container(path).files())


@pytest.mark.parametrize(
    ("kind", "size", "message"), [(tarfile.SYMTYPE, 0, "at x.npz: it is a link"), (tarfile.XHDTYPE, 2**32, "declares")]
)
def test_links_and_giant_headers_are_refused(tmp_path, kind, size, message):
    header = tarfile.TarInfo("x.npz")
    header.type, header.size = kind, size
    (tmp_path / "a.tar").write_bytes(header.tobuf() + bytes(1024))
    with pytest.raises(UserError, match=message):
        list(Container(tmp_path / "a.tar").files())
