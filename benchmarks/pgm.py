"""`rpmgen build pgm-style` against a PNG-encoding loop, and `rpmgen import pgm` against an `np.load` loop."""

import argparse
import io
import tarfile
import tempfile
import time
import zipfile
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.measure import report, run_command
from rpmgen.pgm.render import render
from rpmgen.pgm.sampler import BLOCK, sample_block
from rpmgen.pgm.spec import PgmSpec
from rpmgen.pgm.triples import ATTRIBUTES, RELATIONS, meta_columns
from rpmgen.store.reader import Store

LOOPED_PUZZLES = 1000


def pgm_arrays(count: int) -> list[dict[str, np.ndarray]]:
    """Up to 1,024 PGM-style puzzles under the keys of a PGM file. `image` is still uint8, to save memory."""
    block = sample_block(PgmSpec(), "train", 0)
    puzzles = []
    for row in range(count):
        triples = [(code, attribute) for attribute, code in enumerate(block["rules"][row]) if code]
        words = [
            [*ATTRIBUTES[attribute].replace("colour", "color").split("-"), RELATIONS[code].replace("-", "_")]
            for code, attribute in triples
        ]
        encoded = np.zeros((4, 12), np.int64)
        for line, triple in enumerate(triples):
            encoded[line, meta_columns(*triple)] = 1
        puzzles.append(
            {
                "image": render(block["scenes"][row], 160).reshape(160, 160, 16),
                "target": np.array(block["answer"][row], np.int64),
                "relation_structure": np.array(words, "S"),
                "relation_structure_encoded": encoded,
                "meta_target": encoded.max(axis=0),
            }
        )
    return puzzles


def pgm_file(arrays: dict[str, np.ndarray]) -> bytes:
    """An npz as the NumPy of 2018 wrote it: deflated, with an int64 image and headers padded to 16 bytes."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, values in (arrays | {"image": arrays["image"].astype(np.int64)}).items():
            header = f"{{'descr': '{values.dtype.str}', 'fortran_order': False, 'shape': {values.shape}, }}"
            header += " " * (-(len(header) + 11) % 16) + "\n"
            prefix = b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little")
            archive.writestr(f"{name}.npy", prefix + header.encode() + values.tobytes())
    return content.getvalue()


def write_pgm_files(folder: Path, count: int, split: str = "train", distinct: int = 256) -> list[Path]:
    """`count` files in PGM's layout. They repeat after `distinct` puzzles, since deflating one is slow."""
    contents = [pgm_file(arrays) for arrays in pgm_arrays(min(count, distinct, BLOCK))]
    folder.mkdir(parents=True, exist_ok=True)
    files = [folder / f"PGM_neutral_{split}_{number}.npz" for number in range(count)]
    for number, file in enumerate(files):
        file.write_bytes(contents[number % len(contents)])
    return files


def measure_build(work: Path, count: int) -> None:
    cost = run_command("rpmgen", "build", "pgm-style", "--train", count, "--out", work / "built")
    store = Store(work / "built")
    panels = store.read("panels", 0, 16 * LOOPED_PUZZLES)[..., 0]
    start = time.perf_counter()
    for panel in panels:
        Image.fromarray(panel).save(io.BytesIO(), "PNG")
    loop_rate = len(panels) / 16 / (time.perf_counter() - start)
    rate = sum(map(store.count, store.manifest.splits)) / cost.seconds
    report("A loop that PNG-encodes the panels", loop_rate, "puzzles/s")
    report("rpmgen build pgm-style", rate, "puzzles/s")
    report("  ratio (target: 7)", rate / loop_rate, "x")
    report("  peak memory", cost.peak_mb, "MB")


def measure_import(work: Path, count: int) -> None:
    files = write_pgm_files(work / "neutral", count)
    with tarfile.open(work / "neutral.tar.gz", "w:gz", compresslevel=6) as archive:
        archive.add(work / "neutral", "neutral")
    start = time.perf_counter()
    for file in files[:LOOPED_PUZZLES]:
        with np.load(file) as arrays:
            arrays["image"].reshape(16, 80, 2, 80, 2).mean(axis=(2, 4)).astype(np.uint8)
    loop_rate = len(files[:LOOPED_PUZZLES]) / (time.perf_counter() - start)
    report("A loop of np.load, reshape and average", loop_rate, "puzzles/s")
    for source in ("neutral.tar.gz", "neutral"):
        cost = run_command("rpmgen", "import", "pgm", work / source, "--out", work / "imported", "--overwrite")
        report(f"rpmgen import pgm {source}", count / cost.seconds, "puzzles/s")
        report("  ratio (target: 5)", count / cost.seconds / loop_rate, "x")
        report("  peak memory (target: under 2,000)", cost.peak_mb, "MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--built", type=int, default=100_000, help="training puzzles to build")
    parser.add_argument("--imported", type=int, default=20_000, help="files to import")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        measure_build(Path(work), options.built)
        measure_import(Path(work), options.imported)


if __name__ == "__main__":
    main()
