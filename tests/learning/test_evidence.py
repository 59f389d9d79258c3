from itertools import product

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st

from daren.batch import DataShape
from daren.evaluation.evaluate import evaluate
from daren.evaluation.representation import disentanglement
from daren.evidence.census import Census
from daren.evidence.likelihood import LINES, Likelihood
from daren.evidence.network import moved
from daren.evidence.order import ordered_by_looks, ordered_by_rules, thumbnails
from daren.evidence.reasoner import EvidenceReasoner, doubted
from daren.evidence.survey import survey
from daren.training.train import train
from rpmgen.build import build_store
from rpmgen.grid.relations import BUILT_IN
from rpmgen.grid.spec import GridSpec

ALL = tuple(BUILT_IN)


@pytest.mark.parametrize("relation", ALL)
def test_the_likelihood_is_a_sum_over_the_matrices_that_rpmgen_accepts(relation):
    size = 4
    torch.manual_seed(0)
    lines = np.array(
        [line for line in product(range(size), repeat=3) if any(line in group for group in LINES[relation](size))]
    )
    matrices = lines[np.array(list(product(range(len(lines)), repeat=3)))]
    ways = torch.from_numpy(BUILT_IN[relation]().fits(matrices.transpose(1, 2, 0)).astype(np.float32))
    likelihood, prior, totals = Likelihood(relation, size), torch.full((1, size), 1 / size), []
    for ratios in torch.rand(3, 1, 3, 3, 1, size):
        by_cell = (likelihood(ratios, prior, every_cell=True) * ratios).sum(dim=-1).flatten()
        ninth = (likelihood(ratios, prior, every_cell=False) * ratios[:, 2, 2]).sum()
        torch.testing.assert_close(by_cell, ninth.expand(9))
        totals.append(ninth / (ways * ratios.view(9, size)[range(9), matrices.reshape(-1, 9)].prod(dim=1)).sum())
    assert [total.item() for total in totals] == pytest.approx([totals[0].item()] * 3, rel=1e-4)


def true_values(store):
    """Of every panel: (P, factors that carry rules)."""
    return torch.from_numpy(store.read("factors")[:, store.manifest.space.rule_axes].astype(np.int64))


def completed(store):
    return torch.from_numpy(store.puzzles("train").completed.astype(np.int64))


def census_of(store, names, seed=0):
    """With each panel under another name, since a store numbers its panels by their factors."""
    trials, matrices = names[completed(store)].tensor_split([500])
    random = torch.Generator().manual_seed(seed)
    return Census(DataShape.of(store), matrices.view(-1, 3, 3), trials, len(names), 12, 12, random)


def partitions(slots):
    return sorted((values[:, None] == values).flatten().tolist() for values in slots)


@pytest.mark.parametrize("directions", [("rows",), ("columns",)])
def test_true_values_solve_every_relation(build_toy, directions):
    store = build_toy(relations=ALL, directions=directions, train=0, val=0, test=500)
    puzzles, each = store.puzzles("test"), F.one_hot(true_values(store)).float()
    posteriors = doubted(each, each.amax(dim=0))
    reasoner = EvidenceReasoner(DataShape.of(store), 4, 4)
    reasoner.prior.copy_(posteriors.mean(dim=0))
    scores = reasoner(posteriors[puzzles.panels.astype(int)]).sum(dim=2).log1p().sum(dim=2)
    assert (scores.argmax(dim=1).numpy() == puzzles.answer).mean() > 0.99


@pytest.fixture(scope="module", params=[("rows",), ("rows", "columns")], ids="-".join)
def ample_store(request, build_toy):
    return build_toy(train=20_000, val=0, test=0, directions=request.param)


@settings(max_examples=5)
@given(seed=st.integers(0, 99))
@torch.no_grad()
def test_company_alone_gives_each_factor_one_slot_whatever_the_panels_are_called(ample_store, seed):
    truth = true_values(ample_store)
    names = torch.randperm(len(truth), generator=torch.Generator().manual_seed(seed))
    found = census_of(ample_store, names, seed).by_company()
    assert partitions(values[names] for values in found) == partitions(truth.T)


@pytest.mark.parametrize(
    "relations",
    [
        ALL,
        ("distribute-three",),
        ("distribute-two", "progression"),
        ("constant", "progression"),
        ("constant", "arithmetic"),
    ],
    ids="+".join,
)
@pytest.mark.parametrize("by_company", [True, False])
@torch.no_grad()
def test_a_survey_gives_each_factor_one_slot_under_any_relations(build_toy, relations, by_company):
    store = build_toy(relations=relations, train=20_000, val=0, test=0)
    found = survey(store, 12, 12, 0, lambda panels: panels.flatten(1).float(), by_company)
    assert partitions(found.values.T) == partitions(true_values(store).T)


@torch.no_grad()
def test_a_survey_finds_whole_factors_under_every_relation_in_both_directions(tmp_path):
    spec = GridSpec("sprites", relations=ALL, directions=("rows", "columns"), val=0, test=0, grid=False)
    store = build_store(spec, tmp_path / "sprites.zarr", workers=1)
    found = survey(store, 12, 12, 0, lambda panels: F.avg_pool2d(panels.movedim(3, 1).float(), 4).flatten(1), True)
    assert sorted((found.values.amax(dim=0) + 1).tolist()) == [3, 3, 4, 4]


@torch.no_grad()
def test_company_completes_what_looks_only_hint_at(ample_store):
    truth = true_values(ample_store)
    found = census_of(ample_store, torch.arange(len(truth))).by_looks((truth[:, 2:3] < 2).float())
    assert partitions(found) == partitions([truth[:, 2]])


@given(numbering=st.permutations(range(5)))
def test_values_are_ordered_by_their_looks(numbering):
    places = torch.arange(5).repeat(4)
    panels = 255 * ((torch.arange(32) - 4 * places[:, None] - 8).abs() < 4).byte()[:, None, :, None].expand(
        -1, 32, -1, 1
    )
    (ordered,) = ordered_by_looks([torch.tensor(numbering)[places]], torch.arange(20), thumbnails(panels))
    assert torch.equal(ordered, places) or torch.equal(ordered, 4 - places)


def test_sums_put_a_slots_values_in_order(build_toy):
    store = build_toy(relations=("constant", "arithmetic"), val=0, test=0, train=600)
    x = true_values(store)[:, 2]
    for values in (x, 3 - x, torch.tensor([1, 0, 2, 3])[x], torch.tensor([0, 3, 2, 1])[x]):
        assert torch.equal(ordered_by_rules(values, completed(store), DataShape.of(store)), x)


@given(right=st.integers(-3, 3), down=st.integers(-3, 3))
def test_a_move_is_in_halves_of_the_picture(right, down):
    picture = torch.zeros(1, 1, 16, 32)
    picture[..., 6:9, 12:17] = 1
    shifted = moved(picture, torch.tensor([[right / 16, down / 8, 0]]), "nearest")
    assert torch.equal(shifted, picture.roll((down, right), (2, 3)))


def test_it_finds_the_factors_and_solves_the_puzzles(daren, build_toy, tmp_path):
    run = train(build_toy(train=10_000), tmp_path, recipe="evidence", steps=150, device="cpu")
    assert evaluate(run)["splits"]["test_fair"]["accuracy"] >= 0.99
    model = run.model()
    assert sorted(model.slots.counts[model.slots.open()].tolist()) == [3, 3, 4, 4]
    store = run.store()
    # Counted as constant latents, the eight closed slots would hold this to 6/14.
    assert disentanglement(model, store, torch.device("cpu"), ["modularity"]).modularity > 0.6
    puzzle = store.puzzles("test", 0, 1)
    with torch.no_grad():
        explanation = model.explain(model.encode(torch.from_numpy(store.take("panels", puzzle.panels[0]))))
    assert sum("constant in rows" in row for row in explanation.rows) == puzzle.labels["rules"].sum()
    assert explanation.values.sum(dim=0).argmax() == puzzle.answer[0]


def test_it_says_which_stores_it_cannot_serve(daren, store, build_toy, pgm_store, tmp_path):
    def refusal(path, *flags):
        return daren.fails("train", path, "--recipe", "evidence", "--out", tmp_path / "run", *flags)

    assert "cnn-wren" in refusal(pgm_store.path)
    assert "must also have constant" in refusal(build_toy(relations=("progression",)).path)
    assert "larger --train" in refusal(build_toy(train=9999).path)
    assert "its own objective" in refusal(store.path, "--set", "objective=factor-vae")
    assert "Raise options.slots" in refusal(store.path, "--set", "options.slots=3")


def test_a_diverged_run_ends_in_a_message(daren, ample_store, tmp_path):
    flags = ("--recipe", "evidence", "--steps", 30, "--set", "learning_rate=1e6", "--device", "cpu")
    assert "no longer finite" in daren.fails("train", ample_store.path, "--out", tmp_path, *flags)
