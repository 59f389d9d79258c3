"""`evidence` on PGM's and RAVEN's puzzles."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from daren.batch import DataShape, PuzzleBatch
from daren.data.bank import as_tensor
from daren.evaluation.evaluate import evaluate
from daren.evidence.sets.contrasts import Contrast
from daren.evidence.sets.families import PGM, RAVEN, RAVEN_COMPONENTS
from daren.evidence.sets.labels import PgmLabels, RavenLabels
from daren.evidence.sets.reasoner import SetReasoner
from daren.inference.solving import solve
from daren.models.build import build_model
from daren.recipes import load_recipe
from daren.sweep.plan import read_sweep
from daren.training.step import Step
from daren.training.train import train
from rpmgen.build import build_store
from rpmgen.errors import UserError
from rpmgen.family import family_of
from rpmgen.pgm import triples
from rpmgen.pgm.spec import PgmSpec
from rpmgen.raven.layouts import LAYOUT_BY_CODE
from rpmgen.raven.spec import RavenSpec
from rpmgen.store.reader import Store
from tests.learning.helpers import assert_same_weights, step_input

SMALL = {"batch_size": 4, "validations": 0}
BITS = 10


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sets")
    specs = {"pgm": PgmSpec(train=48, val=0, test=4), "raven": RavenSpec(train=14, val=0, test=7)}
    return {name: build_store(spec, folder / f"{name}.zarr", workers=1) for name, spec in specs.items()}


def batch_of(store, count):
    puzzles = store.puzzles("train", 0, count)
    labels = {name: as_tensor(values) for name, values in puzzles.labels.items()}
    return PuzzleBatch(as_tensor(store.take("panels", puzzles.panels)), as_tensor(puzzles.answer).long(), labels)


def model_for(store, **settings):
    recipe = load_recipe("evidence", store.manifest.family).with_settings(settings | {"precision": "float32"})
    return build_model(recipe, DataShape.of(store))


@pytest.fixture(scope="module")
def exact(pgm_store):
    """A model with a table for steps of one, the puzzles, and their true bits."""
    puzzles = pgm_store.puzzles("train")
    sets = as_tensor(family_of(pgm_store).attributes(puzzles.panels).astype(np.int64))
    bits = ((sets[..., None] >> torch.arange(BITS)) & 1).float()
    model = model_for(pgm_store, bits=BITS, rule_labels=True).requires_grad_(False)
    model.reasoner.frequencies.copy_(bits.mean(dim=(0, 1)))
    tables = model.reasoner.relations.tables.zero_().unflatten(1, (BITS + 1, BITS + 1))
    ordered = [triples.SIZE, triples.COLOUR, triples.TYPE, triples.NUMBER, triples.LINE_COLOUR]
    for value in range(BITS - 2):
        tables[ordered, value, value + 1, 0] = 9.0 * (torch.arange(BITS) == value + 2) - 3
    return model, puzzles, bits


def test_exact_bits_solve_pgm_style(exact):
    model, puzzles, bits = exact
    assert (model.score(bits.flatten(2)).argmax(dim=1).numpy() == puzzles.answer).mean() > 0.97


def test_an_explanation_names_the_recorded_rule(exact, pgm_store):
    model, puzzles, bits = exact
    recorded = family_of(pgm_store).describe_rules(puzzles[:50])
    named = [
        {rule.replace("-", " ", 1) for rule in rules} <= set(model.explain(own.flatten(1)).rows)
        for rules, own in zip(recorded, bits, strict=False)
    ]
    assert np.mean(named) > 0.85


def test_a_union_down_the_columns_is_not_taken_for_a_fixed_attribute(exact):
    model, _, bits = exact
    context = [2, 2, 2, 5, 5, 5, 7, 7]
    puzzle = bits[0, :1].repeat(16, 1, 1)
    puzzle[:, triples.COLOUR] = torch.eye(BITS)[[*context, *range(8)]]
    best, second = model.score(puzzle.flatten(1)[None])[0].topk(2).values
    assert best - second > 3
    assert model.score(puzzle.flatten(1)[None]).argmax() == 7


def test_training_sees_each_grey_of_a_line_one_level_off_too(stores):
    reader = model_for(stores["pgm"]).encoder.lines
    panels = torch.full((64, 80, 80), 255, dtype=torch.uint8)
    panels[:, :, 39:41] = 56
    torch.manual_seed(0)

    def darkest_shown():
        return set((reader._shown_greys(panels) > 0.5).int().argmax(dim=1).tolist())

    assert darkest_shown() == {55, 56, 57}
    reader.eval()
    assert darkest_shown() == {56}


def test_a_label_fits_either_direction(exact):
    model, puzzles, bits = exact
    batch = PuzzleBatch(bits[:16], as_tensor(puzzles.answer[:16]).long(), {})
    named = model.named_rules({"rules": as_tensor(puzzles.labels["rules"][:16])})
    cells = batch.completed(bits[:16])
    transposed = cells.unflatten(1, (3, 3)).transpose(1, 2).flatten(1, 2)

    def loss(cells, named):
        return float(Contrast.with_batch(model.reasoner.expect(cells)).label_loss(named))

    assert loss(transposed, named) == pytest.approx(loss(cells, named), rel=1e-4)
    assert loss(cells, named) < loss(cells, named.roll(1, dims=0)) - 1


@pytest.mark.parametrize("line", range(3))
def test_what_is_expected_of_a_line_does_not_depend_on_its_end(line):
    torch.manual_seed(line)
    reasoner = SetReasoner(RAVEN, BITS)
    cells = torch.rand(2, 9, len(RAVEN.groups), BITS)
    changed = cells.clone()
    changed[:, 3 * line + 2].uniform_()
    before, after = reasoner.expect(cells), reasoner.expect(changed)
    for name in ("offset", "slopes", "support"):
        torch.testing.assert_close(getattr(before, name)[:, :, line], getattr(after, name)[:, :, line])


def test_published_pgm_labels_read_as_ours_do():
    codes = torch.zeros(len(triples.TRIPLES), len(triples.ATTRIBUTES), dtype=torch.uint8)
    rows = torch.zeros(len(triples.TRIPLES), triples.MAX_TRIPLES, len(triples.META_COLUMNS), dtype=torch.uint8)
    for index, (relation, attribute) in enumerate(triples.TRIPLES):
        codes[index, attribute] = relation
        rows[index, index % triples.MAX_TRIPLES, triples.meta_columns(relation, attribute)] = 1
    named = PgmLabels(PGM)({"rules": rows})
    assert torch.equal(named, PgmLabels(PGM)({"rules": codes}))
    assert torch.equal(named.any(dim=2), codes > 0)


def test_raven_labels_go_to_the_components_of_the_layout(stores):
    labels = batch_of(stores["raven"], 7).labels
    for code, named in zip(labels["layout"].tolist(), RavenLabels(RAVEN)(labels), strict=True):
        colours = {
            group.component.name
            for group, relations in zip(RAVEN.groups, named, strict=True)
            if group.attribute == "colour" and relations.any()
        }
        assert colours == {RAVEN_COMPONENTS[component.arrangement] for component in LAYOUT_BY_CODE[code].components}


def test_steps_on_one_batch_learn_its_answers(stores):
    model = model_for(stores["pgm"], **{"reason.steps": 40, "reason.decay": False})
    (stage,) = model.recipe.stages
    step = Step(model, stage, torch.device("cpu"))
    given = step_input(batch_of(stores["pgm"], 6), stage)
    losses = [step(given, number)["reasoning"] for number in range(stage.steps)]
    assert losses[-1] < math.log(2) < losses[0]


@pytest.mark.parametrize("family", ["pgm", "raven"])
def test_a_run_records_its_model_reads_no_scenes_and_explains(stores, tmp_path, monkeypatch, family):
    store = stores[family]
    request = {"recipe": "evidence", "steps": 2, "settings": SMALL | {"rule_labels": True}, "device": "cpu"}
    run = train(store, tmp_path / "with", **request)
    recipe = run.config.recipe
    assert (recipe.name, recipe.model, recipe.family, recipe.rule_labels) == ("evidence", "set-evidence", family, True)

    records = {name: record for name, record in store.manifest.checksums.items() if name != "scenes"}
    assert len(records) < len(store.manifest.checksums)
    monkeypatch.setattr(Store, "__contains__", lambda _, array: array in records)
    (store.path / "scenes").rename(tmp_path / "scenes")
    try:
        assert_same_weights(run, train(Store(store.path), tmp_path / "without", **request))
    finally:
        (tmp_path / "scenes").rename(store.path / "scenes")
        monkeypatch.undo()

    assert evaluate(run, device="cpu")["splits"]["test"]["count"] == store.count("test")
    why = solve(run, batch_of(store, 1).panels[0].numpy(), device="cpu").explanation
    assert why.values.shape == (len(why.rows), 8)


def test_without_rule_labels_no_label_is_read(stores):
    for store in stores.values():
        model = model_for(store)
        (stage,) = model.recipe.stages
        losses = model.losses(step_input(replace(batch_of(store, 2), labels={}), stage), stage)
        assert all(loss.isfinite() for loss in losses.values())


def test_panels_of_the_published_size_give_the_same_bits(stores):
    store = stores["raven"]
    model = model_for(store).eval()
    rows = np.arange(16)
    large = as_tensor(family_of(store).redraw(rows, 160))
    torch.testing.assert_close(model.encoder(large)[0], model.encoder(as_tensor(store.take("panels", rows)))[0])


def test_a_sweep_chooses_the_model_by_store(stores, store, tmp_path):
    file = tmp_path / "sweep.toml"
    file.write_text('recipes = ["evidence"]')
    jobs = read_sweep(file, stores=[store.path, stores["pgm"].path, stores["raven"].path])
    chosen = [(job.recipe.model, job.recipe.settings().get("family")) for job in jobs]
    assert chosen == [("evidence", None), ("set-evidence", "pgm"), ("set-evidence", "raven")]


def test_a_store_that_does_not_fit_is_refused(stores, tmp_path, monkeypatch):
    with pytest.raises(UserError, match="serves pgm-style and pgm stores, and this is a raven-style store"):
        train(stores["raven"], tmp_path / "run", recipe=load_recipe("evidence", "pgm"))
    monkeypatch.setattr(Store, "__contains__", lambda _, array: not array.endswith("/rules"))
    with pytest.raises(UserError, match="had no rule labels"):
        train(stores["pgm"], tmp_path / "run", recipe="evidence", settings={"rule_labels": True})
    assert not (tmp_path / "run").exists()
