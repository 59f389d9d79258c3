"""`rpmgen build` on a folder of JPEGs, against a loop that only reads them as torchvision's ImageFolder does.

    python -m benchmarks.photos FOLDER [--count 200000] [--workers 2] [--shape 218 178]

The JPEGs are written first, unless FOLDER has them: 8 kB each at the default shape, which is CelebA's.
"""

import argparse
import itertools
import os
import tempfile
from pathlib import Path

import numpy as np
import simplejpeg
from PIL import Image

from benchmarks.measure import report, run_command

SIZES = (5, 5, 4, 4)
SIDE = 64
TEXTURE_SIDE = 2048
QUALITY = 75
CATALOG = f"""
[photos]
file = "photos"
pattern = '(?P<a>\\d)-(?P<b>\\d)-(?P<c>\\d)-(?P<d>\\d)/'
resize = {SIDE}
factors = {{ {", ".join(f"{name}.size = {size}" for name, size in zip("abcd", SIZES, strict=True))} }}
"""
# Batches go from worker processes to the parent, as in a DataLoader. Nothing is written.
PLAIN_LOOP = f"""
import multiprocessing, os, sys, numpy
from PIL import Image

def load(path):
    with open(path, "rb") as file:
        return numpy.asarray(Image.open(file).convert("RGB").resize(({SIDE}, {SIDE}), Image.BILINEAR))

def load_batch(paths):
    return numpy.stack([load(path) for path in paths])

paths = [os.path.join(root, name) for root, _, names in sorted(os.walk(sys.argv[1])) for name in sorted(names)]
with multiprocessing.get_context("fork").Pool(int(sys.argv[2])) as pool:
    for batch in pool.imap(load_batch, [paths[start : start + 256] for start in range(0, len(paths), 256)]):
        pass
    pool.close()
    pool.join()
"""


def texture(random: np.random.Generator) -> np.ndarray:
    """Noise at several scales, which compresses about as well as a photo."""
    pixels = np.full((TEXTURE_SIDE, TEXTURE_SIDE, 3), 128.0)
    for side, channels, strength in ((32, 3, 40), (128, 1, 25), (512, 1, 10), (1024, 1, 4)):
        for channel, noise in enumerate(random.normal(0, strength, (channels, side, side)).astype(np.float32)):
            layer = np.asarray(Image.fromarray(noise).resize((TEXTURE_SIDE, TEXTURE_SIDE), Image.Resampling.BICUBIC))
            pixels[..., slice(None) if channels == 1 else slice(channel, channel + 1)] += layer[..., None]
    return pixels.clip(0, 255).astype(np.uint8)


def write_photos(folder: Path, count: int, height: int, width: int) -> Path:
    """Different crops of one texture. Returns the catalog."""
    catalog = folder / "catalog.toml"
    if catalog.exists():
        return catalog
    random = np.random.default_rng(0)
    pixels = texture(random)
    classes = [folder / "photos" / "-".join(map(str, values)) for values in np.ndindex(SIZES)]
    for path in classes:
        path.mkdir(parents=True, exist_ok=True)
    room = (TEXTURE_SIDE - height, TEXTURE_SIDE - width)
    corners = zip(*np.unravel_index(random.choice(room[0] * room[1], count, replace=False), room), strict=True)
    for number, (path, (top, left)) in enumerate(zip(itertools.cycle(classes), corners)):
        crop = np.ascontiguousarray(pixels[top : top + height, left : left + width])
        (path / f"{number}.jpg").write_bytes(simplejpeg.encode_jpeg(crop, QUALITY, colorsubsampling="420"))
    catalog.write_text(CATALOG)
    return catalog


def measure(title: str, *command: object) -> tuple[float, float]:
    """Seconds on the clock, and of processor time."""
    before = os.times()
    cost = run_command(*command)
    after = os.times()
    processor = after.children_user + after.children_system - before.children_user - before.children_system
    report(title, cost.seconds, "s")
    report("  processor time", processor, "s")
    report("  peak memory", cost.peak_mb, "MB")
    return cost.seconds, processor


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=200_000)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--shape", type=int, nargs=2, default=(218, 178), metavar=("HEIGHT", "WIDTH"))
    given = parser.parse_args()
    folder = given.folder / "{}-of-{}x{}".format(given.count, *given.shape)
    catalog = write_photos(folder, given.count, *given.shape)
    plain = measure("Pillow loop", "python", "-c", PLAIN_LOOP, folder / "photos", given.workers)
    with tempfile.TemporaryDirectory(dir=folder) as work:
        options = ("--catalog", catalog, "--workers", given.workers, "--out", Path(work, "photos.zarr"))
        build = measure(
            "rpmgen build, 1M puzzles and the grid (target: under 1,000 MB)", "rpmgen", "build", "photos", *options
        )
    report("Speed against the loop (target: 2)", plain[0] / build[0], "x")
    report("  by processor time", plain[1] / build[1], "x")


if __name__ == "__main__":
    main()
