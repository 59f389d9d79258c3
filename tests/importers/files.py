"""Files in the published layouts."""

import io
import tarfile
import zipfile
from functools import cache

import numpy as np

from benchmarks.pgm import pgm_arrays, pgm_file

DISTINCT = 5


@cache
def pgm_puzzles():
    return [(arrays, pgm_file(arrays)) for arrays in pgm_arrays(DISTINCT)]


def pgm_members(**counts):
    """Names to bytes, in an order that mixes the splits."""
    members = [
        (f"attr.rel.pairs/PGM_attr.rel.pairs_{split}_{number}.npz", pgm_puzzles()[number % DISTINCT][1])
        for split, count in counts.items()
        for number in range(count)
    ]
    return dict(members[index] for index in np.random.default_rng(0).permutation(len(members)))


def raven_arrays(seed):
    rng = np.random.default_rng(seed)
    matrix = np.zeros((8, 9), np.uint8)
    matrix[0, [0, 4, 5]] = matrix[1, [1 + seed % 3, 6]] = 1
    return {
        "image": rng.integers(0, 256, (16, 20, 20), np.uint8).repeat(8, axis=1).repeat(8, axis=2),
        "target": np.int64(seed % 8),
        "predict": np.int64(seed % 8),
        "meta_matrix": matrix,
        "meta_target": matrix.max(axis=0),
        "meta_structure": np.zeros(21, np.uint8),
        "structure": np.array([b"Scene", b"Singleton", b"Grid", b"Center_Single", b"/"]),
    }


def npz(arrays, save=np.savez):
    content = io.BytesIO()
    save(content, **arrays)
    return content.getvalue()


def as_folder(path, members):
    for name, content in members.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(content)
    return path


def as_tar(path, members):
    options = {"mode": "w:gz", "compresslevel": 1} if path.suffix == ".gz" else {"mode": "w"}
    with tarfile.open(path, **options) as archive:
        for name, content in members.items():
            header = tarfile.TarInfo(name)
            header.size = len(content)
            archive.addfile(header, io.BytesIO(content))
    return path


def as_zip(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path
