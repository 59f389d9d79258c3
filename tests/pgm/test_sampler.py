from functools import cache
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st
from sklearn.ensemble import HistGradientBoostingClassifier

from benchmarks.pgm_statistics import Sample, statistics
from rpmgen.errors import UserError
from rpmgen.pgm.regimes import REGIMES
from rpmgen.pgm.sampler import sample_block
from rpmgen.pgm.scenes import attribute_sets, is_well_formed
from rpmgen.pgm.solver import solve
from rpmgen.pgm.spec import PgmSpec
from rpmgen.pgm.triples import (
    ATTRIBUTES,
    COLOUR,
    LINE_COLOUR,
    LINE_TYPE,
    NUMBER,
    OR,
    POSITION,
    RELATIONS,
    SIZE,
    TRIPLES,
)
from rpmgen.puzzles import SPLITS


@cache
def sample(spec, split="train", blocks=1):
    parts = [sample_block(spec, split, block) for block in range(blocks)]
    arrays = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return arrays | {"sets": attribute_sets(arrays["scenes"])}


def triples_of(rules):
    return [(int(code), attribute) for attribute, code in enumerate(rules) if code]


def some_of(values):
    return st.lists(st.sampled_from(values), min_size=1, unique=True).map(tuple)


@settings(max_examples=15)
@given(
    st.sampled_from(SPLITS),
    st.fixed_dictionaries(
        {
            "seed": st.integers(0, 2**63 - 1),
            "regime": st.sampled_from(list(REGIMES)),
            "relations": st.none() | some_of(RELATIONS[1:]),
            "rule_factors": st.none() | some_of(ATTRIBUTES),
            "rule_counts": st.none() | some_of([1, 2, 3, 4]),
            "directions": some_of(["rows", "columns"]),
            "distractors": st.booleans(),
        }
    ),
)
def test_the_solver_finds_the_recorded_rules_and_only_the_recorded_answer(split, options):
    try:
        spec = PgmSpec(**options)
    except UserError:
        reject()
    puzzles = sample(spec, split)
    solution = solve(puzzles["sets"])
    assert is_well_formed(puzzles["scenes"]).all()
    assert np.array_equal(solution.fitting, puzzles["answer"][:, None] == np.arange(8))
    assert np.array_equal(solution.readings.any(axis=1).argmax(axis=1), puzzles["rules"])
    assert np.array_equal(solution.readings.any(axis=2).argmax(axis=1), puzzles["direction"])
    assert np.array_equal(solution.readings.sum(axis=(1, 2, 3)), np.count_nonzero(puzzles["rules"], axis=1))
    assert {RELATIONS[code] for code in np.unique(puzzles["rules"])} <= {"none", *spec.allowed_relations}


@pytest.mark.parametrize("regime", ["neutral", "interpolation"])
def test_each_of_the_29_triples_occurs_alone_in_both_directions(regime):
    puzzles = sample(PgmSpec(regime=regime, rule_counts=(1,)), "train", 2)
    directions = puzzles["direction"].max(axis=1)
    seen = {(*triples_of(rules), way) for rules, way in zip(puzzles["rules"], directions, strict=True)}
    assert len(TRIPLES) == 29
    assert seen == {(triple, way) for triple in TRIPLES for way in (0, 1)}


def test_the_statistics_are_those_measured_on_300_published_puzzles():
    puzzles = sample(PgmSpec(), "train", 12)
    found = statistics(Sample(*(puzzles[name] for name in ("sets", "answer", "rules", "direction"))))
    published = {
        "Puzzles with several rules whose directions differ (%)": (49, 6),
        "Values in a set under XOR, OR or AND: size, colour and type": (2.9, 0.1),
        "The largest such set": (8, 0),
        "The same mean for position": (2.7, 0.1),
        "The same mean for line type": (2.4, 0.1),
        "Shapes are drawn with no rule on them (%)": (96, 2),
        "Lines are drawn with no rule on them (%)": (100, 0),
        "Fixed over the context, with no rule: size, colour and type (%)": (41, 2),
        "The same for number (%)": (32, 2),
        "The same for position (%)": (0, 0),
        "The same for line colour (%)": (50, 2),
        "The same for line type (%)": (23, 2),
        "Progressions with a step of +1 (%)": (100, 0),
    }
    for name, (value, tolerance) in published.items():
        assert found[name] == pytest.approx(value, abs=tolerance), name


def test_a_solver_that_allows_the_published_quirks_finds_no_accidental_relation_either():
    puzzles = sample(PgmSpec(), "train", 12)
    readings = solve(puzzles["sets"], quirks=True).readings
    assert np.array_equal(readings[..., NUMBER], solve(puzzles["sets"]).readings[..., NUMBER])
    free_lines = ~readings[..., LINE_TYPE].any(axis=(1, 2))
    found = readings[free_lines, :, OR, LINE_COLOUR].sum(axis=1)
    assert np.array_equal(found, puzzles["rules"][free_lines, LINE_COLOUR] == OR)


@pytest.mark.parametrize("attribute", ["shape-size", "shape-number"])
def test_a_progression_with_seven_answers_and_no_other_relation_falls_to_reach_the_eighth(attribute):
    puzzles = sample(PgmSpec(relations=("progression",), rule_factors=(attribute,), directions=("rows",)))
    sets = puzzles["sets"][..., ATTRIBUTES.index(attribute)]
    assert np.array_equal(solve(puzzles["sets"]).fitting, puzzles["answer"][:, None] == np.arange(8))
    assert (sets[:, 1] < sets[:, 0]).mean() == pytest.approx(1 / 8, abs=0.03)


def test_the_choices_are_balanced_and_distinct():
    puzzles = sample(PgmSpec())
    shapes = set()
    for rules, sets in zip(puzzles["rules"], puzzles["sets"], strict=True):
        ruled = sets[8:, rules > 0]
        repeats = [set(np.unique(values, return_counts=True)[1]) for values in ruled.T]
        assert len(np.unique(ruled, axis=0)) == 8
        shapes.add(tuple(sorted(count for counts in repeats for count in counts)))
    assert shapes == {(1,), (2, 4), (4, 4, 4), (4, 4, 4, 4)}


def test_without_distractors_only_the_ruled_attributes_change():
    puzzles = sample(PgmSpec(distractors=False))
    changes, ruled = (puzzles["sets"] != puzzles["sets"][:, :1]).any(axis=1), puzzles["rules"] > 0
    others = [attribute for attribute in range(7) if attribute not in (NUMBER, POSITION)]
    assert np.array_equal(changes[:, others], ruled[:, others])
    assert np.array_equal(changes[:, POSITION], ruled[:, NUMBER] | ruled[:, POSITION])


def test_splits_of_different_seeds_share_no_complete_lines_even_when_puzzles_are_few():
    options = {"relations": ("progression",), "rule_counts": (1,), "directions": ("rows",), "distractors": False}
    lines = [
        {sets[:6].tobytes() for sets in sample(PgmSpec(seed=seed, **options), split, 2)["sets"]}
        for seed, split in enumerate(SPLITS)
    ]
    assert len(lines[2]) < 2048, "puzzles repeat within a split, so they would across splits"
    assert not any(first & second for first, second in combinations(lines, 2))


@pytest.mark.parametrize(("regime", "tested"), [("interpolation", 0b1010101010), ("extrapolation", 0b1111100000)])
def test_value_regimes_divide_colours_and_sizes(regime, tested):
    for split, expected in [("train", 1023 - tested), ("val", 1023 - tested), ("test", tested)]:
        sets = sample(PgmSpec(regime=regime), split)["sets"][..., [SIZE, COLOUR, LINE_COLOUR]]
        nine_sizes = 2**9 - 1
        assert np.bitwise_or.reduce(sets, axis=(0, 1)).tolist() == [expected & nine_sizes, expected, expected]


def attributes_of(rules):
    return np.flatnonzero(rules).tolist()


@pytest.mark.parametrize(
    ("regime", "parts", "trained", "held_out"),
    [
        ("held-out-triples", triples_of, 22, 7),
        # Three of the other 315 pairs ask one line for a set of colours.
        ("held-out-triple-pairs", lambda rules: combinations(triples_of(rules), 2), 312, 35),
        ("held-out-attribute-pairs", lambda rules: combinations(attributes_of(rules), 2), 16, 4),
        ("held-out-shape-colour", attributes_of, 6, {COLOUR}),
        ("held-out-line-type", attributes_of, 6, {LINE_TYPE}),
    ],
)
def test_every_test_puzzle_has_something_that_training_never_has(regime, parts, trained, held_out):
    spec = PgmSpec(regime=regime)
    train, val, test = ([set(parts(rules)) for rules in spec.structures(split).rules] for split in SPLITS)
    seen = set().union(*train)
    new = set().union(*test) - seen
    assert len(seen) == trained
    assert val == train
    assert held_out in (new, len(new))
    assert all(puzzle & new for puzzle in test)


def choices_only_accuracy(choices, answer):
    """Boosted trees that see each choice's values, and how it compares with the other seven."""
    counts = np.bitwise_count(choices).astype(np.float32)
    shared = np.bitwise_count(choices[:, :, None] & choices[:, None]).sum(axis=2)
    equal = (choices[:, :, None] == choices[:, None]).sum(axis=2)
    rank = (choices[:, :, None] > choices[:, None]).sum(axis=2)
    place = np.broadcast_to(np.arange(8)[:, None], (len(answer), 8, 1))
    features = np.concatenate([choices, counts - counts.mean(axis=1, keepdims=True), shared, equal, rank, place], 2)
    half, right = len(answer) // 2, answer[:, None] == np.arange(8)
    model = HistGradientBoostingClassifier(max_iter=15, learning_rate=0.3, early_stopping=False, random_state=0)
    model.fit(features[:half].reshape(half * 8, -1), right[:half].ravel())
    scores = model.decision_function(features[half:].reshape(half * 8, -1)).reshape(half, 8)
    return (scores.argmax(axis=1) == answer[half:]).mean()


@pytest.mark.parametrize("spec", [PgmSpec(), PgmSpec(regime="extrapolation", distractors=False)])
def test_a_learned_probe_of_the_choices_is_at_chance_and_finds_a_planted_leak(spec):
    puzzles = sample(spec, "train", 12)
    choices, answer = puzzles["sets"][:, 8:], puzzles["answer"]
    assert abs(choices_only_accuracy(choices, answer) - 0.125) < 0.013

    # As in generators that derive the wrong choices from the right one.
    rows = np.arange(2048)
    leaky = choices[rows]
    for offset, attribute in enumerate((SIZE, LINE_COLOUR, COLOUR, LINE_TYPE), 1):
        leaky[rows, (answer[rows] + offset) % 8, attribute] = leaky[rows, answer[rows], attribute]
    assert choices_only_accuracy(leaky, answer[rows]) > 0.18
