from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from daren.evaluation.evaluate import evaluate
from daren.evidence import survey
from daren.evidence.likelihood import LINES, Likelihood
from daren.evidence.network import posteriors
from daren.evidence.reasoner import EvidenceReasoner
from daren.training.train import train
from rpmgen.grid.relations import BUILT_IN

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


def true_posteriors(store, panels):
    values = torch.from_numpy(store.take("factors", panels)[..., store.manifest.space.rule_axes]).long()
    merge = torch.stack([torch.eye(5)[torch.arange(5).clamp(max=size - 1)] for size in (3, 3, 4, 4)])
    return F.one_hot(values, 5).float(), merge


@pytest.mark.parametrize("directions", [("rows",), ("columns",)])
def test_true_values_solve_every_relation(build_toy, shape, directions):
    store = build_toy(relations=ALL, directions=directions, train=0, val=0, test=500)
    puzzles = store.puzzles("test")
    outputs, merge = true_posteriors(store, puzzles.panels)
    values = posteriors(outputs.flatten(0, 1), merge)
    reasoner = EvidenceReasoner(replace(shape, relations=ALL, directions=directions), 4, 5)
    reasoner.prior.copy_(values.mean(dim=0))
    reasoner.allowed.fill_(True)
    scores = reasoner(values.unflatten(0, (500, 14))).sum(dim=2).log1p().sum(dim=2)
    assert (scores.argmax(dim=1).numpy() == puzzles.answer).mean() > 0.99


def test_sums_tell_which_end_of_a_slot_is_zero(build_toy, shape):
    store = build_toy(relations=("constant", "arithmetic"), val=0, test=0, train=600)
    puzzles = store.puzzles("train")
    outputs, merge = true_posteriors(
        store, np.column_stack([puzzles.context, puzzles.choices[range(600), puzzles.answer]])
    )
    flipped = merge.clone()
    flipped[2, :, :4] = merge[2, :, :4].flip(1)
    reasoner = EvidenceReasoner(replace(shape, relations=("constant", "arithmetic")), 4, 5)
    assert torch.equal(survey.best_direction(reasoner, outputs.flatten(0, 1), flipped)[2:], merge[2:])


@given(count=st.integers(2, 6), seed=st.integers(0, 99))
def test_the_survey_merges_equivalent_outputs_and_drops_duplicate_slots(count, seed):
    torch.manual_seed(seed)
    first, second = torch.randint(count, (2, 900))
    owners = torch.arange(8) % count
    logits = torch.stack([12.0 * (values[:, None] == owners) for values in (first, first, second)], dim=1)
    outputs = (logits + 0.3 * torch.randn_like(logits)).softmax(dim=2)
    merge = survey.merged_values(outputs)
    assert torch.equal(merge[0] @ merge[0].T, (owners[:, None] == owners).float())
    assert survey.distinct_slots(posteriors(outputs, merge), torch.tensor([0.5, 0.6, 0.4])).tolist() == [
        False,
        True,
        True,
    ]


def test_it_finds_the_factors_and_solves_the_puzzles(daren, build_toy, tmp_path):
    run = train(
        build_toy(train=10_000),
        tmp_path,
        recipe="evidence",
        steps=500,
        settings={"options.survey_puzzles": 512},
        device="cpu",
    )
    assert evaluate(run)["splits"]["test_fair"]["accuracy"] >= 0.99
    model = run.model()
    assert sorted(model.encoder.merge.amax(dim=1).sum(dim=1)[model.open_slots].tolist()) == [3, 3, 4, 4]
    store = run.store()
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
    assert "its own objective" in refusal(store.path, "--set", "objective=factor-vae")
    assert "Raise options.slots" in refusal(store.path, "--set", "options.slots=3")
