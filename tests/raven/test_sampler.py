from functools import cache

import numpy as np
import pytest
import xxhash
from hypothesis import given, settings
from hypothesis import strategies as st

from rpmgen import RavenSpec, UserError
from rpmgen.audit.shortcuts import accuracy
from rpmgen.raven.family import generated_faults
from rpmgen.raven.layouts import LAYOUTS
from rpmgen.raven.readers import component_rules
from rpmgen.raven.rules import COLOUR, CONSTANT, NUMBER, POSITION, SIZE, TYPE
from rpmgen.raven.sampler import sample_block
from rpmgen.raven.scenes import is_well_formed, scene_attributes, to_objects
from rpmgen.raven.spec import REGIMES
from rpmgen.raven.splits import SPLIT_NAMES

GRIDS = ("distribute_four", "distribute_nine")


@cache
def block_of(split, **options):
    return sample_block(RavenSpec(**options), split, 0)


def complaints(spec, split, block):
    faults = generated_faults(spec, split, block["scenes"], block["answer"], block)
    return {complaint for complaint, mask in faults.items() if mask.any()}


@pytest.mark.parametrize("regime", REGIMES)
@settings(max_examples=2)
@given(st.integers(0, 2**63 - 1), st.sampled_from(["i-raven", "fair"]))
def test_every_puzzle_is_valid(regime, seed, choices):
    spec = RavenSpec(regime=regime, seed=seed, choices=choices)
    split = "test" if seed else "train"  # The first example has the seed 0.
    block = sample_block(spec, split, 0)
    assert is_well_formed(np.concatenate(block["scenes"])).all()
    assert complaints(spec, split, block) == set()


def test_the_checks_notice_a_wrong_answer_split_or_regime():
    block = block_of("train")
    wrong = generated_faults(RavenSpec(), "train", block["scenes"], (block["answer"] + 1) % 8, block)
    assert wrong["has an answer that does not fit"].all()
    assert wrong["has a wrong choice that fits"].all()
    for split in SPLIT_NAMES[1:]:
        faults = generated_faults(RavenSpec(), split, block["scenes"], block["answer"], block)
        assert faults["belongs to another split"].all()
    assert complaints(RavenSpec(regime="held-out-size"), "train", block) == {"breaks the regime"}


def test_the_same_spec_always_gives_the_same_puzzles():
    """If this must change, raise `RavenSpec.revision`."""
    blocks = (block_of("train"), block_of("test_fair"))
    digest = xxhash.xxh3_64_hexdigest(b"".join(values.tobytes() for block in blocks for values in block.values()))
    assert digest == "b927b3e0d96f6ada"


def test_rules_are_drawn_evenly_among_those_that_a_layout_can_hold():
    block = block_of("train", layouts=("distribute_nine",))
    shares = component_rules(block["rules"])[:, 0].mean(axis=0)
    assert shares[:, [NUMBER, POSITION]] == pytest.approx(np.full((4, 2), 1 / 7), abs=0.03)
    assert shares[:, TYPE] == pytest.approx([1 / 3, 1 / 3, 0, 1 / 3], abs=0.03)
    assert shares[:, [SIZE, COLOUR]] == pytest.approx(np.full((4, 2), 1 / 4), abs=0.03)

    angles = to_objects(block["scenes"][:, :8])[3]
    are_copies = ((angles == angles.max(axis=0)) | (angles == 0)).all(axis=(0, 2))
    assert are_copies.mean() == pytest.approx(1 / 4, abs=0.03)
    assert len(np.unique(angles)) == 1 + 8


@pytest.mark.parametrize("split", ["train", "test_fair"])
def test_no_value_has_a_majority_among_the_choices(split):
    block = block_of(split)
    singles = np.isin(block["layout"], [layout.code for layout in LAYOUTS.values() if layout.slot_count <= 2])
    choices = scene_attributes(block["scenes"][singles, 8:])
    popularity = (choices[:, :, None] == choices[:, None]).sum(axis=2)
    assert (popularity == popularity[:, :1]).all()
    assert np.bincount(block["answer"]) / len(block["answer"]) == pytest.approx(np.full(8, 1 / 8), abs=0.02)


def test_the_last_row_gives_away_i_raven_answers_and_no_fair_ones():
    def completing_by_habit(split):
        """Learns on half of the puzzles which values end which rows."""
        block = block_of(split, layouts=("center_single",))
        values = scene_attributes(block["scenes"])[..., TYPE : COLOUR + 1]
        rows = (np.arange(3), values[:, 6:7], values[:, 7:8], values[:, 8:])
        is_answer = np.broadcast_to((np.arange(8) == block["answer"][:, None])[..., None], rows[3].shape)
        keys = np.ravel_multi_index(rows, (3, 10, 10, 10))
        rates = np.bincount(keys[::2].ravel(), is_answer[::2].ravel(), 3000)
        rates /= np.bincount(keys[::2].ravel(), minlength=3000) + 1
        return accuracy(rates[keys[1::2]].sum(axis=2), block["answer"][1::2])

    assert completing_by_habit("test") > 0.5
    assert completing_by_habit("test_fair") == pytest.approx(1 / 8, abs=0.025)


def test_a_held_out_attribute_is_constant_only_in_training():
    options = {"regime": "held-out-colour", "layouts": ("distribute_four",)}
    assert component_rules(block_of("val", **options)["rules"])[:, 0, CONSTANT, COLOUR].all()
    assert not component_rules(block_of("test_fair", **options)["rules"])[:, 0, CONSTANT, COLOUR].any()
    assert [layout.name for layout in RavenSpec(regime="held-out-position").used_layouts][:2] == list(GRIDS)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layouts": ("centre_single",)}, "Did you mean 'center_single'"),
        ({"layouts": ()}, "at least one"),
        ({"choices": "hard"}, "i-raven, fair"),
        ({"regime": "held-out-color"}, "Did you mean 'held-out-colour'"),
        ({"regime": "held-out-position", "layouts": ("center_single",)}, "center_single has no rule"),
        ({"directions": ("columns",)}, "Choose from: rows"),
        ({"size": 64}, "80 or 160"),
    ],
)
def test_a_bad_spec_is_refused(options, message):
    with pytest.raises(UserError, match=message):
        RavenSpec(**options)
