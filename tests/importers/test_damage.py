"""Damaged input is refused by name, or else makes no difference to what is read."""

import tarfile

import numpy as np
import pytest

from rpmgen.errors import UserError
from rpmgen.importers.containers import MAX_FILE_BYTES, Container, PuzzleFile
from rpmgen.importers.published import Identity
from rpmgen.npz import Malformed
from rpmgen.raven.published import RavenFormat
from tests.importers.files import as_folder, as_tar, as_zip, npz, raven_arrays


def mutations(content, count):
    rng = np.random.default_rng(0)
    for _ in range(count):
        start, length = int(rng.integers(len(content))), int(rng.choice([1, 1, 4, 600]))
        replacement = rng.choice([0, 1, 2])
        middle = (rng.bytes(length), bytes(length), b"")[replacement]
        yield content[:start] + (middle + content[start + length :]) * (rng.random() > 0.2)


@pytest.mark.parametrize(("name", "pack"), [("a.tar.gz", as_tar), ("a.tar", as_tar), ("a.zip", as_zip)])
def test_a_mutated_archive_never_loses_a_file_silently(tmp_path, name, pack):
    members = {f"set/{number}.npz": bytes([number + 1]) * 700 for number in range(4)}
    path, refused = pack(tmp_path / name, members), 0
    for content in mutations(path.read_bytes(), 600):
        path.write_bytes(content)
        try:
            read = {file.name: file.content for file in Container(path).files()}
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
        RavenFormat().decode(Identity("train", 0, layout="center_single"), content, None)


@pytest.mark.parametrize(("name", "pack"), [("a.tar.gz", as_tar), ("a.zip", as_zip)])
def test_an_oversized_file_is_refused(tmp_path, name, pack):
    path = pack(tmp_path / name, {"big.npz": bytes(MAX_FILE_BYTES + 1)})
    with pytest.raises(UserError, match=r"big.npz .* is over 16 MiB"):
        list(Container(path).files())


def test_links_and_giant_headers_are_refused(tmp_path):
    for kind, size, message in [(tarfile.SYMTYPE, 0, "x.npz is a link"), (tarfile.XHDTYPE, 2**32, "over 1 MiB")]:
        header = tarfile.TarInfo("x.npz")
        header.type = kind
        header.size = size
        (tmp_path / "a.tar").write_bytes(header.tobuf() + bytes(2**21))
        with pytest.raises(UserError, match=message):
            list(Container(tmp_path / "a.tar").files())


@pytest.mark.parametrize("tar_format", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_a_tar_with_folders_links_and_long_names_is_read(tmp_path, tar_format):
    folder = as_folder(tmp_path / ("é" * 110), {"a.npz": b"one", "notes": bytes(700), "z.npz": b"", "z.xml": b"side"})
    (folder / "link").symlink_to("notes")
    with tarfile.open(tmp_path / "a.tar", "w", format=tar_format, pax_headers={"comment": "as git writes"}) as archive:
        archive.add(folder, folder.name)
    assert list(Container(tmp_path / "a.tar", ".xml").files()) == [
        PuzzleFile(f"{folder.name}/a.npz", b"one"),
        PuzzleFile(f"{folder.name}/z.npz", b"", b"side"),
    ]
