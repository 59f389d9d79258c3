from itertools import combinations

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from rpmgen.audit.shortcuts import CHOICES_ONLY, LAST_LINE, SOLVERS, Clues, accuracy
from rpmgen.draws import Draws
from rpmgen.errors import UserError
from rpmgen.grid.plan import make_plan
from rpmgen.grid.regimes import REGIMES
from rpmgen.grid.relations import BUILT_IN
from rpmgen.grid.sampler import BLOCK, Sampler
from rpmgen.grid.spec import GridSpec
from rpmgen.sources import dataset_space
from tests.grid.helpers import complaints
from tests.toy import space_of

ALL = tuple(BUILT_IN)
BOTH = ("rows", "columns")


def draw(space, split="train", count=BLOCK, **options):
    spec = GridSpec("any", **options)
    plan = make_plan(spec, space)
    return plan, Sampler(space, plan.splits[split]).puzzles(spec.seed, 0, count)


def subsets(items):
    return st.lists(st.sampled_from(items), min_size=1, unique=True).map(tuple)


@settings(max_examples=40)
@given(
    sizes=st.lists(st.integers(2, 7), min_size=2, max_size=6),
    nuisance=st.sampled_from([0, 3]),
    split=st.sampled_from(["train", "train", "test"]),
    options=st.fixed_dictionaries(
        {
            "relations": subsets(ALL),
            "directions": subsets(BOTH),
            "choices": st.sampled_from(["hard", "easy", "fair"]),
            "choice_count": st.sampled_from([2, 4, 6, 8]),
            "distinct_constants": st.booleans(),
            "seed": st.integers(0, 99),
        }
    ),
)
def test_every_puzzle_is_valid_on_any_grid_that_is_accepted(sizes, nuisance, split, options):
    space = space_of(*sizes, nuisance=nuisance)
    try:
        make_plan(GridSpec("any", **options), space)
    except UserError:
        assume(False)
    plan, puzzles = draw(space, split, **options)
    assert complaints(space, plan, split, puzzles) == set()


def plain_readings(first, second):
    """The five relations from their definitions, one puzzle at a time: name -> the test of a last row."""
    readings = {}
    step = first[1] - first[0]
    for name, fits in {
        "constant": lambda row: len(set(row)) == 1,
        "progression": lambda row: step != 0 and row[1] - row[0] == row[2] - row[1] == step,
        "arithmetic": lambda row: row[0] + row[1] == row[2],
        "arithmetic ": lambda row: row[0] - row[1] == row[2],
    }.items():
        if fits(first) and fits(second):
            readings[name] = fits
    if sorted(first) == sorted(second) and first != second:
        name = {3: "distribute-three", 2: "distribute-two"}[len(set(first))]
        readings[name] = lambda row: sorted(row) == sorted(first) and row not in (first, second)
    return readings


@pytest.mark.parametrize("choices", ["hard", "easy", "fair"])
def test_a_plain_reading_of_the_definitions_agrees(choices):
    space = space_of(2, 3, 4, 5, 6)
    _, puzzles = draw(space, count=500, relations=ALL, choices=choices)
    assert set(np.unique(puzzles.labels["rules"])) == {0, 1, 2, 3, 4, 5}
    for panels, answer, rules in zip(
        space.values(puzzles.panels), puzzles.answer, puzzles.labels["rules"], strict=True
    ):
        fitting = set(range(6))
        for values, code in zip(panels.T.tolist(), rules, strict=True):
            readings = plain_readings(values[:3], values[3:6])
            assert [name.strip() for name in readings] == ([ALL[code - 1]] if code else [])
            for fits in readings.values():
                fitting &= {choice for choice in range(6) if fits([*values[6:8], values[8 + choice]])}
        assert fitting == {answer}


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda p: np.copyto(p.answer, (p.answer + 1) % 6), "its answer is not the one choice that fits"),
        (lambda p: np.copyto(p.choices[:, 0], p.choices[:, 1]), "two of its choices are the same"),
        (lambda p: p.labels["rules"].fill(1), "its rules are not the recorded ones"),
        (lambda p: p.labels["parameters"].fill(0), "its rules are not the recorded ones"),
        (lambda p: p.labels["direction"].fill(1), "its rules do not follow the recorded direction"),
        (lambda p: p.context.fill(0), "its complete lines can be read in two ways"),
        (
            lambda p: np.copyto(p.context[:, :6], p.context[:, [3, 4, 5, 0, 1, 2]]),
            "its top rows belong to another split",
        ),
    ],
)
def test_the_checker_notices(damage, complaint):
    space = space_of(3, 3, 4, 4)
    plan, puzzles = draw(space, count=300, relations=ALL)
    damage(puzzles)
    assert complaint in complaints(space, plan, "train", puzzles)


def test_answers_rule_counts_and_nuisances_are_balanced():
    space = dataset_space("mpi3d-real")
    _, puzzles = draw(space, count=4 * BLOCK)
    ruled = puzzles.labels["rules"] > 0
    assert np.bincount(puzzles.answer) / len(puzzles) == pytest.approx([1 / 6] * 6, abs=0.01)
    assert np.bincount(ruled.sum(axis=1))[1:] / len(puzzles) == pytest.approx([1 / 3] * 3, abs=0.01)
    assert ruled.mean(axis=0) == pytest.approx([2 / 7] * 7, abs=0.01)
    sprites = dataset_space("sprites")
    angles = sprites.values(draw(sprites)[1].panels)[..., sprites.names.index("orientation")]
    assert np.bincount(angles.ravel()) / angles.size == pytest.approx([1 / 40] * 40, abs=0.003)


def test_splits_share_no_top_rows_even_across_seeds_and_specs():
    space = space_of(2, 2, 3, 3)
    tops = {
        split: {
            tuple(row)
            for seed in (0, 1)
            for row in draw(space, split, seed=seed, directions=BOTH[: 1 + seed])[1].context[:, :6].tolist()
        }
        for split in ("train", "val", "test")
    }
    for one, other in combinations(tops.values(), 2):
        assert one.isdisjoint(other)


@pytest.mark.parametrize("relations", [("constant",), ALL])
@pytest.mark.parametrize("dataset", ["sprites", "shapes3d"])
def test_fair_choices_leave_blind_solvers_at_chance_and_hard_ones_do_not(dataset, relations):
    space = dataset_space(dataset)
    scores = {}
    for choices in ("fair", "hard"):
        _, puzzles = draw(space, count=4 * BLOCK, relations=relations, choices=choices)
        values = space.values(puzzles.panels)[..., space.rule_axes]
        glimpse = Clues(values[:, 8:], values[:, 6:7], values[:, 7:8], None, puzzles.answer)
        solvers = (SOLVERS[CHOICES_ONLY] | SOLVERS[LAST_LINE]).values()
        scores[choices] = [accuracy(solver(glimpse), puzzles.answer) for solver in solvers]
    assert scores["fair"] == pytest.approx([1 / 6] * 4, abs=0.007)
    assert max(scores["hard"]) > 0.3


def test_distinct_constants_differ_by_row():
    space = space_of(2, 3, 4, 4)
    _, puzzles = draw(space, distinct_constants=True)
    firsts = np.sort(space.values(puzzles.context[:, [0, 3, 6]]), axis=1)
    repeats = (firsts[:, 1:] == firsts[:, :-1]).any(axis=1) & (puzzles.labels["rules"] > 0)
    assert repeats.any(axis=0).tolist() == [True, False, False, False]


def test_rule_counts_and_rule_factors_are_obeyed():
    _, puzzles = draw(space_of(3, 3, 4, 4, 5), rule_counts=(2,), rule_factors=("f0", "f2", "f4"))
    ruled = puzzles.labels["rules"] > 0
    assert set(ruled.sum(axis=1)) == {2}
    assert ruled.any(axis=0).tolist() == [True, False, True, False, True]


@pytest.mark.parametrize("regime", list(REGIMES)[1:])
def test_regimes_hold_out_what_they_say(regime):
    space = dataset_space("modified-sprites")
    relations = ("constant", "distribute-two")
    (plan, train), (_, test) = (draw(space, split, relations=relations, regime=regime) for split in ("train", "test"))
    assert complaints(space, plan, "train", train) | complaints(space, plan, "test", test) == set()
    seen, tested = (space.values(puzzles.panels) for puzzles in (train, test))
    y = space.names.index("y")
    held = {
        "held-out-factors": lambda rules: rules[:, y] > 0,
        "held-out-factor-pairs": lambda rules: (rules[:, 0] > 0) & (rules[:, y] > 0),
        "held-out-relations": lambda rules: rules[:, y] == 5,
    }
    if regime in held:
        assert not held[regime](train.labels["rules"]).any()
        assert held[regime](test.labels["rules"]).all()
    elif regime == "held-out-panels":
        assert set(map(bytes, seen[..., space.rule_axes].reshape(-1, 6))).isdisjoint(
            map(bytes, tested[..., space.rule_axes].reshape(-1, 6))
        )
    else:
        halves = {"interpolation": ({0, 16}, {8, 24}), "extrapolation": ({0, 8}, {16, 24})}
        assert (set(seen[..., y].ravel()), set(tested[..., y].ravel())) == halves[regime]
    if plan.held_out.restricts_panels:
        assert plan.held_out.trainable(space, seen.reshape(-1, 7)).all()
        assert not plan.held_out.trainable(space, tested.reshape(-1, 7)).any()


@pytest.mark.parametrize(
    ("space", "options", "reason"),
    [
        (
            space_of(3, 3, 4, ordered=False),
            {"relations": ("constant", "progression")},
            "No factor can carry 'progression'",
        ),
        (space_of(2, 2, 2, 2), {"relations": ("distribute-three",)}, "needs 3 values"),
        (space_of(2, 2), {}, "too small"),
        (space_of(10), {}, "too small"),
        (space_of(2, 3, 3), {"choice_count": 20}, "too small"),
        (space_of(4, 4, 4), {"choices": "fair"}, "give at most 3"),
        (space_of(3, 3, 4, 4), {"choices": "fair", "rule_counts": (1, 2)}, "can have 1 rules"),
        (space_of(3, 3, 4, 4), {"choices": "fair", "regime": "held-out-factors"}, "cannot be had"),
        (space_of(3, 3, 4), {"regime": "held-out-factors", "hold_out": ("f0", "f1", "f2")}, "nothing to train"),
        (space_of(3, 3, 4), {"regime": "held-out-factor-pairs", "rule_counts": (1,)}, "nothing to test"),
        (space_of(3, 3, 4), {"regime": "held-out-relations"}, "two relations"),
        (space_of(3, 3, 3), {"regime": "interpolation"}, "at least 4"),
        (space_of(3, 3, 4), {"regime": "nuetral"}, "Did you mean 'neutral'"),
        (space_of(3, 3, 4), {"rule_factors": ("f9",)}, "Unknown rule factor"),
        (space_of(3, 1, 4), {}, "keeps 1 values"),
        (space_of(*[2] * 30), {"rule_counts": (15,)}, "sets of rules"),
        (space_of(3, 3, 4), {"train": 10**12}, "between 0 and"),
    ],
)
def test_an_impossible_request_is_refused_with_its_reason(space, options, reason):
    with pytest.raises(UserError, match=reason):
        make_plan(GridSpec("any", **options), space)


@given(bound=st.integers(1, 40), picks=st.integers(1, 40), seed=st.integers(0, 999))
def test_distinct_draws_are_distinct_and_in_range(bound, picks, seed):
    drawn = np.sort(Draws(seed).distinct(bound, min(picks, bound), 200), axis=0)
    assert drawn.min() >= 0
    assert drawn.max() < bound
    assert (drawn[1:] != drawn[:-1]).all()
