"""Datasets with several pictures for a combination, with none, or with the same picture for two."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rpmgen import GridSpec, UserError, build_store, read_spec, verify_store
from rpmgen.audit.shortcuts import CHOICES_ONLY, LAST_LINE, SOLVERS, Clues, accuracy
from rpmgen.family import family_of
from rpmgen.grid.collection import TEST, TRAIN, VAL, Collection
from rpmgen.grid.plan import make_plan
from rpmgen.grid.relations import BUILT_IN
from rpmgen.grid.sampler import Sampler, avoiding_holes
from rpmgen.grid.stored import grid_values
from rpmgen.store.writer import ArrayWriter
from tests.grid.helpers import complaints
from tests.sources.helpers import SHARED
from tests.toy import space_of, toy_pictures, write_photos

SET_CARDS = SHARED / "set-cards" / "photos"


def build(catalog, out="store.zarr", name="photos", **options):
    spec = GridSpec(name, **({"train": 1000, "val": 0, "test": 200} | options))
    return build_store(spec, catalog.parent / out, catalog=catalog, data_dir=catalog.parent / "data", workers=1)


def shown(store, split):
    return set(map(bytes, store.take("panels", np.unique(store.puzzles(split).panels))))


def trainable(store):
    return set(map(bytes, store.read("grid/panels")[store.read("grid/trainable")]))


def edit_pictures(catalog, edit):
    arrays = dict(np.load(catalog.with_name("photos.npz")))
    edit(arrays["images"], arrays["labels"])
    np.savez(catalog.with_name("photos.npz"), **arrays)
    return catalog


def puzzles_with_twin_choices(store, split):
    choices = store.take("panels", store.puzzles(split).choices)
    return sum(len(set(map(bytes, row))) < len(row) for row in choices)


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return build(write_photos(tmp_path_factory.mktemp("photos")), val=200)


def test_each_split_has_pictures_of_its_own_and_info_says_so(rpmgen, photos):
    train, val, test, fair = (shown(photos, split) for split in ("train", "val", "test", "test_fair"))
    assert (len(train), len(val), len(test), len(train | val | test)) == (243, 81, 81, 405)
    assert fair == test
    assert trainable(photos) == train
    assert "Test pictures are never training pictures" in rpmgen("info", photos.path)
    assert verify_store(photos).valid == 1600


def test_every_picture_is_stored_with_its_factors(photos):
    for pictures, values in (("panels", photos.read("factors")), ("grid/panels", grid_values(photos))):
        assert np.array_equal(photos.read(pictures)[:, :8], toy_pictures(values)[:, :8])
        assert len(values) == 405


def test_verify_notices_a_training_picture_in_a_test_puzzle(photos):
    puzzles = photos.puzzles("test")
    values = photos.read("factors")
    lookalikes = (values == values[puzzles.context[3, 0]]).all(axis=1) & (photos.read("shown_in") == TRAIN)
    puzzles.context[3, 0] = lookalikes.argmax()
    faults = family_of(photos).faults("test", puzzles)
    assert {name: list(np.flatnonzero(mask)) for name, mask in faults.items() if mask.any()} == {
        "it shows a panel that the split may not": [3]
    }


def test_the_order_of_rows_and_the_seed_change_no_pictures_split(photos, tmp_path):
    def shuffle(images, labels):
        order = np.random.default_rng(0).permutation(len(images))
        images[:] = images[order]
        labels[:] = labels[order]

    catalog = edit_pictures(write_photos(tmp_path), shuffle)
    assert build(catalog, train=0, grid=False).manifest.splits["test"] == photos.manifest.splits["test"]
    assert trainable(build(catalog, "other.zarr", seed=5, test=0)) == trainable(photos)


@pytest.mark.parametrize(
    ("counts", "keys", "shared", "note"),
    [
        (2, "share_pictures = true", 162, "Splits share pictures, as the catalog"),
        (1, "", 81, "Splits share pictures, since each combination has one"),
        ([1, 2, 3], "", 27, "Splits share pictures in 27 of the 81 combinations"),
    ],
)
def test_where_splits_share_pictures_the_store_says_so(tmp_path, counts, keys, shared, note):
    store = build(write_photos(tmp_path, counts, keys=keys), grid=False)
    assert len(shown(store, "train") & shown(store, "test")) == shared
    assert note in " ".join(store.manifest.notes)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 30)), min_size=1, max_size=80))
def test_every_combination_serves_every_split_and_copies_stay_together(pictures):
    cells, digests = np.array(sorted(pictures)).T
    flags = Collection(space_of(2, 2), cells, digests.astype(np.uint64), None, shared=False).flags
    for cell in set(cells):
        here = cells == cell
        assert np.bitwise_or.reduce(flags[here]) == TRAIN | VAL | TEST
        assert len(set(zip(digests[here], flags[here], strict=True))) == len(set(digests[here]))
        if len(set(digests[here])) > 1:
            assert not (flags[here] & (TRAIN | TEST) == TRAIN | TEST).any()


def sample_around_holes(space, present, split, count, **options):
    cells = np.flatnonzero(present)
    collection = Collection(space, cells, cells.astype(np.uint64), None, shared=False)
    spec = GridSpec("any", **({"train": 0, "val": 0, "test": 0, split: 1} | options))
    plan = make_plan(spec, space, lambda each: avoiding_holes(space, each, collection.pool(each)))
    puzzles = Sampler(space, plan.splits[split], collection.pool(plan.splits[split])).puzzles(0, 0, count)
    return plan, replace(puzzles, context=cells[puzzles.context], choices=cells[puzzles.choices])


@settings(max_examples=8)
@given(
    missing=st.sampled_from([0.05, 0.3]),
    relations=st.sampled_from([("constant",), tuple(BUILT_IN)]),
    directions=st.sampled_from([("rows",), ("rows", "columns")]),
    options=st.sampled_from([{}, {"choices": "easy"}, {"regime": "held-out-factors"}, {"regime": "held-out-panels"}]),
)
def test_puzzles_around_missing_combinations_are_valid(missing, relations, directions, options):
    space = space_of(3, 4, 4, 5, nuisance=2)
    present = (np.random.default_rng(0).random(space.cell_count // 2) > missing).repeat(2)
    present[::6] = False
    plan, puzzles = sample_around_holes(
        space, present, "train", 2000, relations=relations, directions=directions, **options
    )
    assert complaints(space, plan, "train", puzzles) == set()


def test_fair_choices_stay_fair_where_holes_favour_some_answers():
    space = space_of(3, 3, 3, 3)
    values = space.values(np.arange(81))
    present = ~((values[:, 0] > 0) & (values[:, 1] == 0))
    plan, puzzles = sample_around_holes(
        space, present, "train", 8192, choices="fair", relations=("constant", "distribute-three")
    )
    assert complaints(space, plan, "train", puzzles) == set()
    panels = space.values(puzzles.panels)
    clues = Clues(panels[:, 8:], panels[:, 6:7], panels[:, 7:8], None, puzzles.answer)
    solvers = (SOLVERS[CHOICES_ONLY] | SOLVERS[LAST_LINE]).values()
    assert [accuracy(solver(clues), puzzles.answer) for solver in solvers] == pytest.approx([1 / 6] * 4, abs=0.015)
    # Each puzzle offers all six pairs of factors, so any pair that is the rule more often is a shortcut.
    _, rule_counts = np.unique(puzzles.labels["rules"] > 0, axis=0, return_counts=True)
    assert rule_counts / len(puzzles) == pytest.approx([1 / 6] * 6, abs=0.015)


def test_a_store_with_holes_verifies_and_is_rebuilt_from_its_manifest(tmp_path):
    counts = np.random.default_rng(0).integers(0, 4, (3, 3, 3, 3))
    catalog = write_photos(tmp_path, counts)
    store = build(catalog, test=0)
    assert verify_store(store).valid == 1000
    assert f"which puzzles avoid: {np.count_nonzero(counts == 0)}." in store.manifest.notes[0]
    spec, original = read_spec(store.path)
    again = build_store(spec, tmp_path / "again.zarr", catalog=catalog, original=original, workers=1)
    assert again.manifest == store.manifest


def test_a_set_too_sparse_to_serve_is_refused(tmp_path):
    counts = np.zeros((3, 3, 3, 3), int)
    counts[(range(3),) * 4] = 4
    with pytest.raises(UserError, match=r"too sparse.*78 of the 81 combinations"):
        build(write_photos(tmp_path, counts))
    assert not list(tmp_path.glob("store*"))


def hide_f1_where_f0_is_2(images, labels):
    images[:, -1] = 0
    images[labels[:, 0] == 2, 2:4] = 0


def blank_a_third(images, labels):
    images[np.random.default_rng(0).random(len(images)) < 1 / 3] = 0


@pytest.mark.parametrize(("counts", "edit"), [(1, hide_f1_where_f0_is_2), (1, blank_a_third), (3, blank_a_third)])
def test_no_two_choices_have_the_same_pixels(tmp_path, counts, edit):
    store = build(edit_pictures(write_photos(tmp_path, counts), edit), grid=False)
    assert [puzzles_with_twin_choices(store, split) for split in store.manifest.splits] == [0, 0, 0]
    assert verify_store(store).valid == 1400
    assert "have the very pixels of one with other values, such as image " in store.manifest.notes[-1]


def test_twins_change_no_puzzle_that_does_not_have_them(tmp_path):
    def one_pair(images, labels):
        images[1] = images[0]

    clean = build(write_photos(tmp_path / "clean", 1), test=0, grid=False)
    store = build(edit_pictures(write_photos(tmp_path, 1), one_pair), test=0, grid=False)
    before = clean.puzzles("train")
    had_both = (before.choices == 0).any(axis=1) & (before.choices == 1).any(axis=1)
    assert had_both.any()
    assert np.array_equal((store.puzzles("train").panels != before.panels).any(axis=1), had_both)


def test_a_build_that_stops_after_finding_twins_resumes(tmp_path, monkeypatch):
    catalog = edit_pictures(write_photos(tmp_path, 1), blank_a_third)
    write = ArrayWriter.write

    def stop_at_puzzles(array, shard, values):
        if array.name.startswith("splits/"):
            raise KeyboardInterrupt
        write(array, shard, values)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ArrayWriter, "write", stop_at_puzzles)
        build(catalog, train=6, test=0)
    assert build(catalog, train=6, test=0).manifest == build(catalog, "whole.zarr", train=6, test=0).manifest


def test_a_set_that_cannot_avoid_twins_is_refused_with_their_names(tmp_path):
    def blank_nearly_all(images, labels):
        images[labels[:, :2].any(axis=1) | (labels[:, 2] > 0)] = 0

    with pytest.raises(UserError, match=r"such as image 6 \(f0=0, f1=0, f2=1, f3=0\).*Hardly any puzzle"):
        build(edit_pictures(write_photos(tmp_path, 2), blank_nearly_all))


@pytest.mark.parametrize("regime", ["neutral", "held-out-panels"])
def test_the_order_of_a_catalogs_factors_does_not_mix_the_splits(tmp_path, regime):
    sizes = (3, 4, 2) if regime == "neutral" else (3, 4, 4, 4)
    catalog = write_photos(tmp_path, 1, sizes)
    first = build(catalog, train=20_000, test=0, grid=False, regime=regime)
    factors = [f"f{axis} = {{ size = {size}, column = {axis} }}" for axis, size in enumerate(sizes)]
    catalog.write_text("\n".join([catalog.read_text().partition("f0")[0], *reversed(factors)]))
    second = build(catalog, "second.zarr", train=0, test=2000, grid=False, regime=regime)

    def top_rows(store, split):
        return set(map(bytes, store.read("panels")[:, -1, -1, 0][store.puzzles(split).context[:, :6]]))

    assert top_rows(first, "train").isdisjoint(top_rows(second, "test"))
    assert shown(first, "train").isdisjoint(shown(second, "test")) == (regime == "held-out-panels")
    assert verify_store(second).valid >= 2000


@pytest.mark.skipif(not SET_CARDS.is_dir(), reason="the SET cards in ../shared are absent")
def test_the_set_cards_build_from_their_published_folders(rpmgen, request, tmp_path):
    catalog = request.config.rootpath / "docs/examples/set-cards.toml"
    sizes = ("--train", 500, "--val", 0, "--test", 100, "--workers", 1)
    rpmgen("build", "set-cards", "--catalog", catalog, "--file", SET_CARDS, *sizes, "--out", tmp_path / "cards.zarr")
    info = json.loads(rpmgen("info", tmp_path / "cards.zarr", "--json"))
    assert info["arrays"]["grid/panels"]["shape"] == [1661, 64, 64, 3]
    assert info["factors"][3]["value_names"] == ["diamond", "oval", "squiggle"]
    assert info["notes"][1].startswith("Test pictures are never training pictures: 332")
