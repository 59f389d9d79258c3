import subprocess
import sys
import time
from dataclasses import replace

import msgspec
import numpy as np
import pytest
import zarr

from rpmgen.errors import UserError
from rpmgen.family import family_of
from rpmgen.pgm.build import build_pgm_style
from rpmgen.pgm.reading import read_scenes
from rpmgen.pgm.regimes import REGIMES
from rpmgen.pgm.spec import PgmSpec
from rpmgen.pgm.triples import META_COLUMNS
from rpmgen.puzzles import Puzzles

SPEC = PgmSpec(train=1100, val=30, test=40)
CONTENT_HASH = "4606243211e2b2200cc74bc65e9ffca2681a4f9a8e1c57500e9410a628e39ffd"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return build_pgm_style(SPEC, tmp_path_factory.mktemp("pgm") / "store", workers=1)


def complaints(store, split, puzzles):
    return {complaint for complaint, mask in family_of(store).faults(split, puzzles).items() if mask.any()}


def test_the_content_is_pinned(store):
    assert store.manifest.content_hash == CONTENT_HASH


def test_plain_zarr_finds_the_layout(store):
    group = zarr.open_group(store.path, mode="r")
    assert all(array.metadata.dimension_names for _, array in group.members(None) if isinstance(array, zarr.Array))
    assert group["panels"].shape == (1170 * 16, 80, 80, 1)
    assert group["scenes"].shape == (1170 * 16, 33)
    rows = np.concatenate([store.puzzles(split).panels for split in ("train", "val", "test")])
    assert np.array_equal(rows.ravel(), np.arange(1170 * 16))
    assert msgspec.convert(store.manifest.spec, PgmSpec) == SPEC


def test_meta_targets_name_the_rules(store):
    puzzles = store.puzzles("test")
    rules = family_of(store).rules(puzzles)
    for row, target in enumerate(puzzles.labels["meta_target"]):
        had = [rule for rule, mask in rules.items() if mask[row]]
        words = {word for relation, attribute in had for word in (relation, *attribute.split("-"))}
        assert {META_COLUMNS[column] for column in np.flatnonzero(target)} == words


def test_a_split_depends_on_the_seed_and_not_on_the_other_splits(store, tmp_path):
    def split_of(name, **changes):
        return build_pgm_style(replace(SPEC, **changes), tmp_path / name, workers=1).manifest.splits["test"]

    assert split_of("alone", train=0, val=0) == store.manifest.splits["test"]
    assert split_of("reseeded", train=0, val=0, seed=1) != store.manifest.splits["test"]


def test_a_killed_build_resumes_on_other_workers_to_the_same_hash(tmp_path):
    out = tmp_path / "store"
    program = (
        f"from rpmgen.pgm.build import PgmSpec, build_pgm_style\nbuild_pgm_style({SPEC!r}, {str(out)!r}, workers=1)"
    )
    shards = tmp_path / "store.partial/store/panels/c"
    with subprocess.Popen([sys.executable, "-c", program], stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not (shards / "1").exists():
            time.sleep(0.002)
        process.kill()
    assert not out.exists()
    written = (shards / "0/0/0/0").stat().st_mtime_ns
    assert build_pgm_style(SPEC, out, workers=2).manifest.content_hash == CONTENT_HASH
    assert (out / "panels/c/0/0/0/0").stat().st_mtime_ns == written


@pytest.mark.parametrize(("regime", "distractors"), list(zip(REGIMES, [True, False] * 4, strict=True)))
def test_every_regime_keeps_its_promise_and_a_breach_is_found(tmp_path, regime, distractors):
    spec = PgmSpec(20, 0, 20, regime=regime, distractors=distractors)
    store = build_pgm_style(spec, tmp_path / "store", workers=1)
    breach = {"belongs to another split"} | ({"breaks the regime"} if regime != "neutral" else set())
    for split, other in (("train", "test"), ("test", "train")):
        assert complaints(store, split, store.puzzles(split)) == set()
        assert complaints(store, other, store.puzzles(split)) == breach


def test_faults_name_what_was_tampered_with(store):
    puzzles = store.puzzles("val")

    def after(**changes):
        return complaints(store, "val", Puzzles.from_arrays(puzzles.arrays | changes))

    assert after() == set()
    assert after(answer=(puzzles.answer + 1) % 8) == {"has a wrong or ambiguous answer"}
    assert "repeats a choice" in after(choices=puzzles.choices[:, [0, 0, 2, 3, 4, 5, 6, 7]])
    assert "does not show exactly its recorded rules" in after(direction=1 - puzzles.labels["direction"])
    assert "does not show exactly its recorded rules" in after(rules=np.roll(puzzles.labels["rules"], 1, axis=0))
    assert after(meta_target=0 * puzzles.labels["meta_target"]) == {"has a meta-target that differs from its rules"}


def test_faults_compare_the_puzzles_with_the_spec_and_the_pixels(store, monkeypatch):
    stricter = store.manifest.spec | {"relations": ["XOR"], "distractors": False}
    monkeypatch.setattr(store, "manifest", replace(store.manifest, spec=stricter))
    monkeypatch.setattr("rpmgen.pgm.family.render", lambda scenes, size: np.zeros((len(scenes), size, size, 1), "u1"))
    assert complaints(store, "val", store.puzzles("val")) == {
        "has rules that the spec does not allow",
        "has distractors that the spec does not allow",
        "has a panel that does not show its scene",
    }


def test_panels_can_be_drawn_again_at_either_size(store):
    panels = store.puzzles("test", 0, 1).panels[0]
    family = family_of(store)
    assert np.array_equal(family.redraw(panels, 80), store.take("panels", panels))
    assert np.array_equal(read_scenes(family.redraw(panels, 160)[..., 0]), store.take("scenes", panels))
    assert family.redraw(panels, 64) is None


def test_the_commands_build_verify_and_rebuild_large_panels(tmp_path, rpmgen):
    out = tmp_path / "store"
    one = ("--workers", 1)
    rpmgen("build", "pgm-style", "--train", 70, "--val", 0, "--test", 0, "--size", 160, "--out", out, *one)
    assert zarr.open_group(out, mode="r")["panels"].shape == (70 * 16, 160, 160, 1)
    rpmgen("verify", out, *one)
    rpmgen("rebuild", out, "--out", tmp_path / "again", *one)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"train": -1}, "between 0 and"),
        ({"train": 0, "val": 0, "test": 0}, "Every split is empty"),
        ({"train": 10**12}, "between 0 and"),
        ({"seed": -1}, "`seed=` must be"),
        ({"size": 64}, "80 or 160"),
        ({"regime": "held-out-triple"}, "Did you mean 'held-out-triples'"),
        ({"relations": ("constant",)}, "Unknown PGM-style relation"),
        ({"relations": ()}, "at least one"),
        ({"directions": ("diagonals",)}, "Unknown direction"),
        ({"rule_counts": (5,)}, "between 1 and 4"),
        ({"regime": "held-out-triple-pairs", "rule_counts": (1,)}, "no test puzzle"),
        ({"regime": "held-out-line-type", "relations": ("progression",)}, "no test puzzle"),
    ],
)
def test_impossible_specs_are_refused(options, message):
    with pytest.raises(UserError, match=message):
        PgmSpec(**options)
