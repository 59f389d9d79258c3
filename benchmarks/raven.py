"""RAVEN-style puzzles: their validity, the speed and memory of a build, and their likeness to published ones."""

import argparse
import io
import itertools
import math
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.measure import report, run_command
from rpmgen import RavenSpec, Store, import_raven
from rpmgen.family import family_of
from rpmgen.raven.family import generated_faults
from rpmgen.raven.layouts import LAYOUT_BY_CODE, LAYOUTS
from rpmgen.raven.rules import ATTRIBUTES, RELATIONS, rule_masks
from rpmgen.raven.sampler import BLOCK, sample_block
from rpmgen.raven.scenes import FIELDS, is_well_formed, to_objects
from rpmgen.raven.spec import REGIMES
from rpmgen.raven.splits import SPLIT_NAMES

LOOPED_PUZZLES = 500
RESAMPLES = 2000
# raven-gen is under the GPL, so it runs in a process of its own, called as its README shows.
RAVEN_GEN_LOOP = """
import itertools, tempfile, time
import cv2
from raven_gen import Matrix, MatrixType
cv2.setNumThreads(1)
made = seconds = 0
with tempfile.TemporaryDirectory() as folder:
    for kind in itertools.islice(itertools.cycle(MatrixType), 70):
        start = time.process_time()
        try:
            Matrix.make(kind, n_alternatives=7).save(folder, "puzzle")
        except Exception:  # Its failed calls are left out of its time.
            continue
        seconds += time.process_time() - start
        made += 1
print(made / seconds)
"""


def validity(options: argparse.Namespace) -> None:
    """Solve puzzles of every regime and split, without drawing them."""
    blocks = math.ceil(options.count / BLOCK)
    settings = itertools.cycle(itertools.product(REGIMES, SPLIT_NAMES))
    faults: Counter[str] = Counter()
    for seed, (regime, split) in zip(range(blocks), settings, strict=False):
        spec = RavenSpec(regime=regime, seed=seed)
        block = sample_block(spec, split, 0)
        found = generated_faults(spec, split, block["scenes"], block["answer"], block)
        found["has a scene that its layout cannot hold"] = ~is_well_formed(np.concatenate(block["scenes"]))
        faults.update({complaint: int(mask.sum()) for complaint, mask in found.items()})
    report("Puzzles solved", blocks * BLOCK)
    for complaint, count in faults.items():
        report(f"  {complaint} (target: 0)", count)


def speed(options: argparse.Namespace) -> None:
    """The default build, start-up included, against a loop that only PNG-encodes its panels and against raven-gen."""
    with tempfile.TemporaryDirectory() as work:
        build = ("rpmgen", "build", "raven-style", "--size", options.size, "--out", Path(work, "store"))
        before = _core_seconds_of_children()
        cost = run_command(*build, "--train", options.train, "--val", options.train // 3, "--test", options.train // 3)
        core_seconds = _core_seconds_of_children() - before
        store = Store(Path(work, "store"))
        count = sum(map(store.count, store.manifest.splits))
        panels = store.read("panels", 0, 16 * LOOPED_PUZZLES)[..., 0]
    report(f"rpmgen build raven-style, {count:,} puzzles", count / cost.seconds, "puzzles/s")
    report("  for each second of one core", count / core_seconds, "puzzles")
    report("  peak memory", cost.peak_mb, "MB")

    def compare(name: str, rate: float, target: int) -> None:
        report(f"{name}, for each second of one core", rate, "puzzles")
        report(f"  ratio by the clock (target: {target})", count / cost.seconds / rate, "x")
        report("  ratio core for core", count / core_seconds / rate, "x")

    start = time.process_time()
    for panel in panels:
        Image.fromarray(panel).save(io.BytesIO(), "PNG")
    compare("A loop that PNG-encodes the panels", len(panels) / 16 / (time.process_time() - start), 7)
    if options.raven_gen:
        environment = os.environ | {"PYTHONPATH": options.raven_gen}
        output = subprocess.check_output([sys.executable, "-c", RAVEN_GEN_LOOP], env=environment)
        compare("raven-gen", float(output.split()[-1]), 200)


def _core_seconds_of_children() -> float:
    times = os.times()
    return times.children_user + times.children_system


def likeness(options: argparse.Namespace) -> None:
    """Published training puzzles with their XML, against our drawing of them and against our own puzzles."""
    with tempfile.TemporaryDirectory() as work:
        store = import_raven(options.path, Path(work, "store"), size=160, workers=1)
        puzzles = store.puzzles("train", 0, BLOCK)
        scenes = store.take("scenes", puzzles.panels)
        errors = family_of(store).drawing_errors(puzzles, scenes, distinct_sizes=False)
    report("Drawing error, mean of all panels (target: 1)", errors.mean(), "grey levels")
    report("  in the worst panel", errors.max(), "grey levels")

    ours = sample_block(RavenSpec(), "train", 0)
    # Sets of our puzzles, each in the same layouts as the published ones.
    draws = np.random.default_rng(0).integers(BLOCK // len(LAYOUTS), size=(RESAMPLES, len(puzzles)))
    sets = draws * len(LAYOUTS) + puzzles.labels["layout"] - min(LAYOUT_BY_CODE)
    published = _traits(scenes, puzzles.labels["rules"])
    print(f"\n{'Mean for a puzzle':<32}{'published':>10}{'ours':>8}   95% of our sets of {len(puzzles)}")
    for name, values in _traits(ours["scenes"], ours["rules"]).items():
        low, high = np.percentile(values[sets].mean(axis=1), [2.5, 97.5])
        mean = published[name].mean()
        verdict = "" if low <= mean <= high else "  outside"
        print(f"{name:<32}{mean:>10.2f}{values[sets].mean():>8.2f}   {low:.2f} to {high:.2f}{verdict}")


def _traits(scenes: np.ndarray, rules: np.ndarray) -> dict[str, np.ndarray]:
    counts = rule_masks(rules).sum(axis=1).reshape(len(rules), -1)
    traits = dict(zip(map("@".join, itertools.product(RELATIONS, ATTRIBUTES)), counts.T, strict=True))
    del traits["arithmetic@type"], traits["constant@number"]  # One never occurs, and one is constant@position.
    objects = to_objects(scenes)
    object_counts = np.count_nonzero(objects[0], axis=(0, 2))
    traits["objects in a panel"] = object_counts / scenes.shape[1]
    for name, levels in zip(FIELDS, objects, strict=True):
        traits[f"{name} level"] = levels.sum(axis=(0, 2)) / object_counts - 1
    return traits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    parsers = {}
    for function in (validity, speed, likeness):
        parsers[function] = commands.add_parser(function.__name__, help=function.__doc__)
        parsers[function].set_defaults(run=function)
    parsers[validity].add_argument("--count", type=int, default=1_000_000)
    parsers[speed].add_argument("--train", type=int, default=RavenSpec.train, help="other splits get a third as many")
    parsers[speed].add_argument("--size", type=int, default=80)
    parsers[speed].add_argument("--raven-gen", metavar="DIR", help="from `pip install --target DIR raven-gen`")
    parsers[likeness].add_argument("path", help="a folder or a zip of RAVEN or I-RAVEN")
    options = parser.parse_args()
    options.run(options)


if __name__ == "__main__":
    main()
