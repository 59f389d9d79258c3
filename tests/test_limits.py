"""Input that claims to be huge is refused by name, by a process that could not have held it."""

import io
import resource
import zipfile

import h5py
import numpy as np
import pytest

from tests.processes import start

MEMORY_CAP = 1_500_000_000
HUGE = (10**7, 1024, 1024)


def hollow_npz(path, **shapes):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, shape in shapes.items():
            header = io.BytesIO()
            np.lib.format.write_array_header_1_0(header, {"descr": "|u1", "fortran_order": False, "shape": shape})
            archive.writestr(f"{name}.npy", header.getvalue() + bytes(100))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    hollow_npz(folder / "images.npz", images=HUGE)
    hollow_npz(folder / "codes.npz", codes=(10**10, 10), factors=(10**10, 5))
    (folder / "pgm").mkdir()
    hollow_npz(folder / "pgm/PGM_neutral_train_0.npz", image=HUGE, target=())
    with h5py.File(folder / "images.h5", "w") as file:
        file.create_dataset("images", HUGE, "u1", chunks=(1, 64, 64))
    factors = "factors = { a.size = 100, b.size = 100, c.size = 10, d.size = 10, e.size = 10 }"
    entries = [f'[{kind}]\nfile = "images.{kind}"\n{factors}' for kind in ("npz", "h5")]
    (folder / "hollow.toml").write_text("\n".join(entries))
    (folder / "vast.toml").write_text('[vast]\nfile = "images.npz"\nfactors = { a.size = 30000, b.size = 30000 }')
    return folder


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("rpmgen build npz --catalog hollow.toml --out out", "more than the file holds"),
        ("rpmgen build h5 --catalog hollow.toml --out out", "more than the file holds"),
        ("rpmgen build vast --catalog vast.toml --out out", "the limit is 100,000,000"),
        ("rpmgen build sprites --train 1000000000000 --out out", "between 0 and 1,000,000,000"),
        ("rpmgen build pgm-style --train 1000000000000 --out out", "between 0 and 100,000,000"),
        ("rpmgen import pgm pgm --out out", "more than the file holds"),
        ("daren score codes.npz", "more than the file holds"),
    ],
)
def test_it_is_refused_under_a_memory_cap(folder, command, cause):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))

    process = start(*command.split(), cwd=folder, preexec_fn=cap)
    errors = process.communicate(timeout=120)[1]
    assert process.returncode == 1
    assert cause in errors.rpartition("Error: ")[2]
    assert not list(folder.glob("out*"))
