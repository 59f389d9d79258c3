"""Slot discovery alone, with no network."""

from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from benchmarks.discovery import discover, partition, random_grid
from daren.evidence.discovery import pseudo_labels
from daren.evidence.discovery.candidates import score, ties
from daren.evidence.discovery.config import DiscoveryConfig
from daren.evidence.discovery.ordering import order_by_appearance, order_by_rules, thumbnails
from daren.evidence.discovery.refinement import Refiner
from daren.evidence.discovery.sample import Sample, matrices_of
from daren.evidence.discovery.search import Search
from daren.evidence.discovery.selection import select
from daren.evidence.hypotheses import load_hypotheses
from rpmgen.grid.plan import make_plan
from rpmgen.grid.sampler import Sampler
from rpmgen.grid.spec import GridSpec
from tests.toy import space_of

CONFIG = DiscoveryConfig()


class Case:
    """Puzzles over a grid of these sizes, and each panel's true values (K, P)."""

    def __init__(self, *sizes, nuisance=0, count=8192, **options):
        space = space_of(*sizes, nuisance=nuisance)
        spec = GridSpec("made-up", **options)
        sampler = Sampler(space, make_plan(spec, space).splits["train"])
        self.sample = Sample(partial(sampler.puzzles, 0), count, space.cell_count, CONFIG)
        self.hypotheses = load_hypotheses(spec.relations, spec.directions)
        self.truth = space.values(self.sample.rows).T[: len(sizes)]

    def search(self):
        return Search(self.sample, self.hypotheses, 12, CONFIG, np.random.default_rng(0))

    def scored(self, labels):
        return score(labels.astype(np.int16), matrices_of(self.sample.held_out), self.hypotheses)


def partitions(labelings):
    return sorted(map(partition, labelings))


@pytest.fixture(scope="module")
def three_factors():
    return Case(10, 4, 3)


@pytest.mark.parametrize("seed", range(6))
def test_random_grids_get_exactly_their_factors(seed):
    outcome = discover(random_grid(seed, max_cells=100))
    assert outcome.exact
    assert outcome.claims_exact


def test_three_factors_that_are_often_constant_together_get_a_slot_each(three_factors):
    search = three_factors.search()
    search.by_cooccurrence()
    assert partitions(slot.labels for slot in search.slots) == partitions(three_factors.truth)


def test_a_few_panels_with_a_value_of_their_own_rejoin_their_factor(three_factors):
    _, four, _ = three_factors.truth
    with_strays = four.copy()
    with_strays[np.flatnonzero(four == 2)[:2]] = 4
    refiner = Refiner(three_factors.sample, three_factors.hypotheses, 12, CONFIG, np.random.default_rng(0))
    for labels in (with_strays, four):
        assert partition(refiner.without_strays(three_factors.scored(labels)).labels) == partition(four)


def test_two_small_slots_are_likelier_than_their_product(three_factors):
    _, four, three = three_factors.truth
    candidates = [three_factors.scored(labels) for labels in (3 * four + three, four, three)]
    assert candidates[0].gain > candidates[1].gain
    assert select(candidates) == candidates[1:]


def test_a_slot_that_mixes_two_factors_is_split(three_factors):
    ten, four, three = three_factors.truth
    search = three_factors.search()
    search.add(ten)
    search.add(3 * four + three)
    assert not search.solved
    search.by_cooccurrence()
    assert partitions(slot.labels for slot in search.slots) == partitions(three_factors.truth)


def test_a_missing_factor_or_two_merged_values_leave_puzzles_unsolved(three_factors):
    ten, *others = three_factors.truth

    def unsolved(labelings):
        return ties(list(map(three_factors.scored, labelings)), three_factors.sample.held_out).any(axis=0).mean()

    assert unsolved([ten, *others]) == 0
    assert unsolved(others) > CONFIG.max_unsolved
    assert unsolved([ten.clip(max=8), *others]) > CONFIG.max_unsolved


def test_factors_that_are_always_constant_together_are_called_ambiguous():
    case = Case(5, 4, 3, rule_counts=(3,))
    search = case.search()
    for labels in case.truth:
        search.add(labels)
    assert search.solved
    assert search.ambiguous


def test_features_serve_where_panels_hardly_recur():
    case = Case(4, 3, 3, nuisance=2000, count=3000)
    random = np.random.default_rng(0)
    one_hots = np.hstack([np.eye(4)[labels] for labels in case.truth])
    features = one_hots @ random.standard_normal((12, 20)) + 0.05 * random.standard_normal((len(one_hots), 20))
    search = case.search()
    search.by_features(features.astype(np.float32))
    assert len(search.slots) == len(case.truth)
    for labels in case.truth:
        assert max(adjusted_rand_score(labels, slot.labels) for slot in search.slots) > 0.99


def test_features_part_two_merged_values_where_panels_hardly_recur():
    case = Case(4, 3, 3, nuisance=2000, count=3000)
    first, *others = case.truth
    search = case.search()
    for labels in (first.clip(max=2), *others):
        search.add(labels)
    search.by_features(np.eye(4, dtype=np.float32)[first])
    assert max(adjusted_rand_score(first, slot.labels) for slot in search.slots) > 0.99


def test_slots_that_the_encoder_knows_keep_their_place_and_numbers(build_toy):
    store = build_toy(train=4000, val=0, test=0)
    x = torch.from_numpy(store.read("factors")[:, 3].astype(np.int64))
    known = torch.zeros(len(x), 6, dtype=torch.long)
    known[:, 5] = torch.tensor([2, 0, 3, 1])[x]
    reader = pseudo_labels.Reader(lambda panels: panels.flatten(1).float(), lambda features: known)
    found = pseudo_labels.discover(store, load_hypotheses(["constant"], ["rows"]), 6, 12, reader, CONFIG, seed=0)
    assert found.unsolved == 0
    assert found.labels[:, 5].tolist() == known[:, 5].tolist()
    assert sorted(found.labels.max(axis=0) + 1) == [1, 1, 3, 3, 4, 4]


@given(numbering=st.permutations(range(5)))
def test_values_are_ordered_by_their_pictures(numbering):
    places = np.tile(np.arange(5), 4)
    bars = 255 * (abs(np.arange(32) - 4 * places[:, None] - 8) < 4).astype(np.uint8)
    pictures = thumbnails(torch.from_numpy(bars)[:, None, :, None].expand(-1, 32, -1, 1)).numpy()
    (ordered,) = order_by_appearance([np.array(numbering)[places]], np.arange(20), pictures)
    assert ordered.tolist() in (places.tolist(), (4 - places).tolist())


@pytest.fixture(scope="module")
def with_sums():
    return Case(6, 4, relations=("constant", "arithmetic"), directions=("rows", "columns"), rule_counts=(1,))


@given(numbering=st.permutations(range(6)))
def test_sums_put_a_slots_values_in_order(with_sums, numbering):
    values = with_sums.truth[0]
    matrices = matrices_of(with_sums.sample.puzzles)
    ordered = order_by_rules(np.array(numbering)[values], matrices, with_sums.hypotheses, np.random.default_rng(0))
    assert ordered.tolist() == values.tolist()
