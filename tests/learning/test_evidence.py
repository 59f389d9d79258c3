from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from daren.batch import DataShape
from daren.evaluation.evaluate import evaluate
from daren.evaluation.representation import disentanglement
from daren.evidence.augmentation import random_moves, warp
from daren.evidence.checks import checked_hypotheses
from daren.evidence.discovery.selection import select
from daren.evidence.hypotheses import line_table, load_hypotheses
from daren.evidence.likelihood import Likelihood
from daren.evidence.mixture import smooth
from daren.evidence.options import Options
from daren.evidence.reasoner import EvidenceReasoner
from daren.evidence.scoring import weigh
from daren.evidence.slots import Slots
from daren.training.train import train
from rpmgen.errors import UserError
from rpmgen.grid.plan import make_plan
from rpmgen.grid.relations import BUILT_IN, Relation
from rpmgen.grid.sampler import Sampler
from rpmgen.grid.spec import GridSpec
from tests.toy import space_of

ALL = tuple(BUILT_IN)


class Mirror(Relation):
    def line(self, draws, size, parameter):
        end, middle = draws.distinct(size, 2, len(parameter))
        return np.stack([end, middle, end])

    def fits(self, lines):
        return ((lines[:, 0] == lines[:, 2]) & (lines[:, 0] != lines[:, 1])).all(axis=0)


class Staircase(BUILT_IN["constant"]):
    """Each line is one above the line before, so the order of the lines matters."""

    def fits(self, lines):
        return super().fits(lines) & (np.diff(lines[:, 0], axis=0) == 1).all(axis=0)


@pytest.mark.parametrize("relation", [*BUILT_IN.values(), Mirror])
def test_the_likelihood_is_a_sum_over_every_matrix_that_the_relation_accepts(relation):
    size = 4
    torch.manual_seed(0)
    every_matrix = np.indices((size,) * 9, np.int8).reshape(3, 3, -1)
    ways = relation().fits(every_matrix)
    matrices = every_matrix.reshape(9, -1).T[ways > 0].astype(int)
    ways = torch.from_numpy(ways[ways > 0].astype(np.float32))
    likelihood = Likelihood(relation(), size)
    prior = torch.full((1, size), 1 / size)
    scales = []
    for ratios in torch.rand(3, 1, 3, 3, 1, size):
        by_cell = (likelihood.to_every_cell(ratios, prior) * ratios).sum(dim=-1).flatten()
        ninth = (likelihood.to_last_cell(ratios, prior) * ratios[:, 2, 2]).sum()
        torch.testing.assert_close(by_cell, ninth.expand(9))
        scales.append(float(ninth / (ways * ratios.view(9, size)[range(9), matrices].prod(dim=1)).sum()))
    assert scales == pytest.approx([scales[0]] * 3, rel=1e-4)
    assert line_table(relation, size).chance(np.full(size, 1 / size)) == pytest.approx(float(ways.sum()) / size**9)


def accuracy_from_true_values(spec, sizes, options=Options(), reverse=False):  # noqa: B008
    """On `test`, with a perfect encoder for `train`. A factor that has no rule there has no slot."""
    space = space_of(*sizes)
    plans = make_plan(spec, space).splits
    puzzles = Sampler(space, plans["test"]).puzzles(0, 0, 300)
    values = torch.from_numpy(space.values(puzzles.panels))
    ruled = [name for name in space.names if any(name in rule_set for rule_set in plans["train"].rule_sets)]
    if reverse:
        values[..., -1] = sizes[-1] - 1 - values[..., -1]

    slots = Slots(0, len(ruled), 12)
    kept = [plans["train"].values[name] for name in ruled]
    slots.counts.copy_(torch.tensor([len(each) for each in kept]))
    positions = values[..., : len(ruled)] / torch.tensor([each[1] - each[0] for each in kept])
    nearest = positions.round().long().minimum(slots.counts - 1)
    posteriors = smooth(F.one_hot(nearest, 12).float(), slots.used(), options.label_smoothing)
    latents = torch.cat([slots.anchors(positions), values[..., len(ruled) :]], dim=2)

    hypotheses = load_hypotheses(spec.relations, spec.directions)
    reasoner = EvidenceReasoner(hypotheses, len(ruled), 12)
    reasoner.prior.copy_(slots.used() / slots.counts[:, None])
    followed = [[each.name in plans["train"].carried[name] for name in ruled] for each in hypotheses]
    reasoner.restart_odds(torch.tensor(followed))
    with torch.no_grad():
        scores = weigh(reasoner, slots, options, posteriors, latents).by_latent().sum(dim=2)
    return (scores.argmax(dim=1).numpy() == puzzles.answer).mean()


@pytest.mark.parametrize("direction", ["rows", "columns"])
def test_true_values_solve_every_relation(direction):
    spec = GridSpec("made-up", relations=ALL, directions=(direction,))
    assert accuracy_from_true_values(spec, (3, 4, 5)) > 0.99


@pytest.mark.parametrize(
    ("regime", "switch"),
    [
        ("interpolation", {"new_values": False}),
        ("extrapolation", {"new_values": False}),
        ("held-out-relations", {"unseen_rule_weight": 0}),
        ("held-out-factors", {"unseen_rule_weight": 0}),
    ],
)
def test_true_latents_solve_what_training_never_showed(regime, switch):
    spec = GridSpec("made-up", relations=("constant", "progression"), regime=regime)
    assert accuracy_from_true_values(spec, (3, 8, 8)) > 0.97
    assert accuracy_from_true_values(spec, (3, 8, 8), Options(**switch)) < 0.9


def test_an_unseen_sum_is_found_whichever_end_a_slot_counts_from():
    spec = GridSpec("made-up", relations=("constant", "arithmetic"), regime="held-out-relations")
    assert accuracy_from_true_values(spec, (3, 8, 8), reverse=True) > 0.97


@given(right=st.integers(-3, 3), down=st.integers(-3, 3))
def test_a_move_is_in_halves_of_the_picture(right, down):
    picture = torch.zeros(1, 1, 16, 32)
    picture[..., 6:9, 12:17] = 1
    shifted = warp(picture, torch.tensor([[right / 16, down / 8, 0]]), "nearest")
    assert torch.equal(shifted, picture.roll((down, right), (2, 3)))


def test_only_an_object_with_room_around_it_is_moved_far():
    torch.manual_seed(0)
    small = torch.zeros(200, 32, 32, 1, dtype=torch.uint8)
    small[:, 14:18, 14:18] = 255
    moves = random_moves(small, max_shift=1, max_zoom=0.4)
    assert moves[:, :2].abs().max() > 0.7
    assert warp(small.movedim(3, 1), moves, "nearest").flatten(1).any(dim=1).all()
    busy = torch.randint(256, small.shape, dtype=torch.uint8)
    assert random_moves(busy, max_shift=1, max_zoom=0.4).abs().max() <= 0.28
    assert not random_moves(small, max_shift=0, max_zoom=0).any()


@pytest.fixture(scope="module")
def run(build_toy, tmp_path_factory):
    store = build_toy(train=10_000, relations=("constant", f"{__name__}:Mirror"))
    return train(store, tmp_path_factory.mktemp("evidence"), recipe="evidence", steps=100, device="cpu")


def test_it_finds_the_factors_and_solves_puzzles_with_a_relation_of_your_own(run):
    store = run.store()
    assert evaluate(run)["splits"]["test_fair"]["accuracy"] >= 0.99
    model = run.model()
    assert sorted(model.slots.counts[model.slots.open()].tolist()) == [3, 3, 4, 4]
    # Counted as constant latents, the eight closed slots would hold this to 6/14.
    assert disentanglement(model, store, torch.device("cpu"), ["modularity"]).modularity > 0.6
    puzzle = store.puzzles("test", 0, 1)
    with torch.no_grad():
        explanation = model.explain(model.encode(torch.from_numpy(store.take("panels", puzzle.panels[0]))))
    assert sum("in rows" in row for row in explanation.rows[:4]) == np.count_nonzero(puzzle.labels["rules"])
    assert explanation.values.sum(dim=0).argmax() == puzzle.answer[0]


@pytest.fixture(scope="module")
def ample_store(build_toy):
    return build_toy(train=10_000, val=0, test=0)


def test_training_further_labels_the_new_stores_panels_and_keeps_the_slots(run, ample_store, tmp_path):
    further = train(ample_store, tmp_path, init=run, steps=1, seed=1, device="cpu").model()
    assert further.reasoner.allowed.sum() == 4
    assert torch.equal(further.slots.table, run.model().slots.table)


def test_it_warns_of_slots_that_are_not_exact(ample_store, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr("daren.evidence.discovery.search.select", lambda candidates: select(candidates)[:3])
    run = train(ample_store, tmp_path, recipe="evidence", steps=1, device="cpu")
    assert run.model().slots.open().sum() == 3
    assert "not exact" in caplog.text


def test_it_says_which_stores_it_cannot_serve(daren, store, ample_store, tmp_path):
    def refusal(path, *flags):
        return daren.fails("train", path, "--recipe", "evidence", "--out", tmp_path / "run", *flags)

    assert "larger --train" in refusal(store.path)
    assert "reads objective" in refusal(store.path, "--set", "objective=factor-vae")
    assert "answers alone" in refusal(ample_store.path, "--set", "rule_labels=true")
    assert "Raise options.slots" in refusal(store.path, "--set", "options.slots=3")


def test_it_says_which_relations_it_cannot_use(store):
    def hypotheses_for(relation):
        return checked_hypotheses(replace(DataShape.of(store), relations=(relation,)), 12)

    with pytest.raises(UserError, match="cannot sum over"):
        hypotheses_for(f"{__name__}:Staircase")
    with pytest.raises(UserError, match="--allow never_imported"):
        hypotheses_for("never_imported:Mirror")


def test_a_diverged_run_ends_in_a_message(daren, ample_store, tmp_path):
    flags = ("--recipe", "evidence", "--steps", 30, "--set", "learning_rate=1e6", "--device", "cpu")
    assert "no longer finite" in daren.fails("train", ample_store.path, "--out", tmp_path, *flags)
