"""Stand-ins for the published files: the same arrays, types and layout, with each image's factors drawn in it.

    python -m benchmarks.standins FOLDER [--small] [NAME ...]

writes the files and `FOLDER/catalog.toml`. At full size they take 15 GB.
"""

import argparse
import itertools
import json
import math
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

import h5py
import numpy as np
from numpy.lib import format as npy

from rpmgen.files import replacing
from rpmgen.sources.catalog import load_catalog

Sizes = tuple[int, ...]

SIDE = 64
# A prime, and long enough that the noise never repeats within deflate's window.
NOISE_FRAMES = 4099
# Leaves the Shapes3D stand-in about as large as the published file.
NOISY_SHARE = 0.011
FILES = {
    "dsprites": "dsprites.npz",
    "shapes3d": "3dshapes.h5",
    "mpi3d-toy": "mpi3d_deflated.npz",
    "mpi3d-real": "mpi3d_stored.npz",
}
SMALL = {
    "dsprites": (3, 3, 2, 4, 4),
    "shapes3d": (3, 3, 2, 4, 2, 4),
    "mpi3d-toy": (2, 3, 2, 2, 2, 4, 4),
    "mpi3d-real": (2, 3, 2, 2, 2, 4, 4),
}


def draw(cells: np.ndarray, sizes: Sizes, channels: int) -> np.ndarray:
    """One bar for each factor, as long as its value. One channel gives 0 and 1; three add colour and faint noise."""
    images = np.zeros((len(cells), SIDE, SIDE, channels), np.uint8)
    height = SIDE // len(sizes)
    for axis, values in enumerate(np.unravel_index(cells, sizes)):
        steps = np.arange(1, sizes[axis] + 1)[:, None, None]
        lit = np.arange(SIDE)[:, None] < steps * (SIDE // sizes[axis])
        colours = 1 if channels == 1 else np.dstack([255 + 0 * steps, 255 * steps // sizes[axis], 30 * axis + steps])
        images[:, axis * height : (axis + 1) * height] = (lit * colours).astype(np.uint8)[values, None]
    if channels == 3:
        images ^= _noise()[cells % NOISE_FRAMES]
    return images


def decode(panels: np.ndarray, sizes: Sizes) -> np.ndarray:
    """The factor values (n, K) that panels show, with white at 255."""
    height = SIDE // len(sizes)
    lengths = (panels[:, : height * len(sizes) : height, :, 0] >= 128).sum(axis=2)
    return lengths // (SIDE // np.array(sizes)) - 1


def write_dsprites(path: Path, sizes: Sizes) -> None:
    classes = np.insert(_classes(sizes), 0, 0, axis=1)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        with archive.open("metadata.npy", "w") as member:
            # In place of the Python 2 pickle: bytes that fail if anything tries to load them.
            npy.write_array_header_1_0(member, {"descr": "|O", "fortran_order": False, "shape": ()})
            member.write(b"not to be unpickled")
        _write_member(archive, "imgs", (len(classes), SIDE, SIDE), _pieces(sizes, 1))
        for name, labels in (("latents_classes", classes), ("latents_values", 1 + classes / 7)):
            _write_member(archive, name, labels.shape, [labels])


def write_shapes3d(path: Path, sizes: Sizes) -> None:
    count = math.prod(sizes)
    slab = min(15_000, count // 3 + 1)
    with h5py.File(path, "w") as file:
        file["labels"] = (_classes(sizes) - 1) * 0.3
        shape = (count, SIDE, SIDE, 3)
        images = file.create_dataset("images", shape, "u1", chunks=(slab, 4, 4, 1), compression="gzip")
        for start in range(0, count, slab):
            # Each word is the four pixels of one row of a chunk.
            words = np.zeros((3, SIDE // 4, SIDE // 4, slab, 4), np.uint32)
            for first in range(0, min(slab, count - start), 250):
                piece = draw(np.arange(start + first, min(start + first + 250, start + slab, count)), sizes, 3)
                planes = np.ascontiguousarray(np.moveaxis(piece, 3, 0)).view(np.uint32)
                tiles = planes.reshape(3, len(piece), SIDE // 4, 4, SIDE // 4)
                words[:, :, :, first : first + len(piece)] = tiles.transpose(0, 2, 4, 1, 3)
            for channel, y, x in np.ndindex(words.shape[:3]):
                chunk = zlib.compress(words[channel, y, x].data, 4)
                images.id.write_direct_chunk((start, 4 * y, 4 * x, channel), chunk)


def write_mpi3d(path: Path, sizes: Sizes, deflated: bool) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED if deflated else zipfile.ZIP_STORED, compresslevel=1) as file:
        _write_member(file, "images", (math.prod(sizes), SIDE, SIDE, 3), _pieces(sizes, 3))


def write_standins(folder: Path, names: Iterable[str] = FILES, *, small: bool = False) -> Path:
    """Write those of `names` that are missing, and return a catalog that puts them in the published files' place."""
    entries, lines = load_catalog(), []
    for name, file in FILES.items():
        entry = entries[name]
        sizes = SMALL[name] if small else entry.space.sizes
        if name in names and not (folder / file).exists():
            with replacing(folder / file) as path:
                if name == "dsprites":
                    write_dsprites(path, sizes)
                elif name == "shapes3d":
                    write_shapes3d(path, sizes)
                else:
                    write_mpi3d(path, sizes, deflated="deflated" in file)
        keys = {"file": file, "images": entry.images, "labels": entry.labels, "pixel_max": entry.pixel_max}
        lines += [f"[{name}]", *(f"{key} = {json.dumps(value)}" for key, value in keys.items() if value)]
        for (factor, fields), size in zip(entry.factors.items(), sizes, strict=True):
            levels, flags = min(len(fields.kept), size), f"rule = {fields.rule}, ordered = {fields.ordered}".lower()
            lines.append(f"factors.{factor} = {{ size = {size}, levels = {levels}, {flags} }}")
        lines.append("")
    (folder / "catalog.toml").write_text("\n".join(lines))
    return folder / "catalog.toml"


@cache
def _noise() -> np.ndarray:
    random, noise = np.random.default_rng(0), np.zeros((NOISE_FRAMES, SIDE, SIDE, 3), np.uint8)
    count = int(noise.size * NOISY_SHARE)
    noise.flat[random.integers(noise.size, size=count)] = random.integers(1, 16, count)
    return noise


def _classes(sizes: Sizes) -> np.ndarray:
    return np.indices(sizes, np.int64).reshape(len(sizes), -1).T.copy()


def _pieces(sizes: Sizes, channels: int) -> Iterator[np.ndarray]:
    count = math.prod(sizes)
    return (draw(np.arange(start, min(start + 256, count)), sizes, channels) for start in range(0, count, 256))


def _write_member(archive: zipfile.ZipFile, name: str, shape: Sizes, pieces: Iterable[np.ndarray]) -> None:
    pieces = iter(pieces)
    first = next(pieces)
    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
        npy.write_array_header_1_0(member, {"descr": first.dtype.str, "fortran_order": False, "shape": shape})
        for piece in itertools.chain([first], pieces):
            member.write(piece.tobytes())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=list(FILES), help=f"any of {', '.join(FILES)}")
    parser.add_argument("--small", action="store_true")
    arguments = parser.parse_intermixed_args()
    print(write_standins(arguments.folder, arguments.names, small=arguments.small))
