import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from daren.figures.many_runs import sweep_drawings
from daren.figures.one_run import run_drawings
from daren.figures.plot import plot
from daren.figures.sample import Pictures
from daren.hardware import CPU
from daren.run import Run
from daren.training.train import train
from rpmgen.build import build_store
from rpmgen.grid.spec import GridSpec
from tests.experiments.helpers import columns, scored_run, table_rows
from tests.learning.helpers import QUICK, QUICK_FLAGS
from tests.toy import toy_pictures, write_toy

ACCURACY_FIGURES = {"puzzles", "accuracy_by_factor"}
LATENT_FIGURES = {"traversals", "animated_traversals", "kl_per_latent", "posteriors", "latents_by_factor"}


@pytest.fixture(scope="module", autouse=True)
def small_figures():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("daren.figures.sample.MAX_SAMPLE_BYTES", 2**16)
        yield


@pytest.fixture(scope="module")
def awkward_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    catalog = write_toy(folder, names=(r"$\oops{$", "taille é", "angle", "50%_x", "y"))
    store = build_store(GridSpec("toy", 100, 20, 20), folder / "toy.zarr", catalog=catalog, workers=1)
    return train(store, folder / "runs" / "run", steps=6, settings=QUICK, device="cpu")


def names(output):
    return {Path(line).name for line in output.splitlines()}


def figures_of(run, store=None):
    return set(run_drawings(run, run.store(store), None, None, CPU))


def test_plot_draws_what_applies_whatever_the_factors_are_called(daren, awkward_run):
    with awkward_run.log_file.open("a") as log:
        log.write("a damaged line\n")
    paths = [Path(line) for line in daren("plot", awkward_run.folder, "--puzzles", 1).splitlines()]
    assert {path.stem for path in paths} == {"learning_curves", "reconstructions", *ACCURACY_FIGURES, *LATENT_FIGURES}
    assert all(len(Image.open(path).convert("L").getcolors()) > 2 for path in paths)


def test_an_untrained_reasoner_solves_nothing(awkward_run, caplog):
    after_warm_start = Run(awkward_run.checkpoints()[2])
    assert figures_of(after_warm_start) == {"learning_curves", "reconstructions", *LATENT_FIGURES}
    assert "the reasoner has had no step" in caplog.text


def test_a_model_that_is_given_the_factors_has_no_latent_figures(store, tmp_path):
    run = train(store, tmp_path, recipe="true-factors", steps=2, settings={"batch_size": 2, "validations": 0})
    assert figures_of(run) == {"learning_curves", "edge_norms", *ACCURACY_FIGURES}


def test_a_store_with_neither_grid_nor_factors_is_drawn(pgm_store, tmp_path):
    settings = {"batch_size": 2, "validations": 0, "reasoner": "my_ideas:Nearest", "encoder": "my_ideas:Linear"}
    run = train(pgm_store, tmp_path, recipe="vae-wren", steps=5, settings=settings)
    drawings = run_drawings(run, pgm_store, None, [0], CPU)
    assert drawings.keys() >= {"accuracy_by_relation", *ACCURACY_FIGURES, *LATENT_FIGURES} - {"latents_by_factor"}
    assert "True rules: not recorded" not in drawings["puzzles"].draw().subfigs[0].get_suptitle()


def test_pictures_keep_their_factors_where_a_combination_has_several_or_none(tmp_path):
    (tmp_path / "photos").mkdir()
    for values in list(np.ndindex(4, 4, 4))[1:]:
        for shot in range(1 + sum(values) % 3):
            pixels = toy_pictures(np.array([values]))[0, :, :, 0]
            pixels[-1, -1] = shot
            Image.fromarray(pixels).save(tmp_path / "photos" / f"{'_'.join(map(str, values))}_{shot}.png")
    pattern = r"(?P<a>\d)_(?P<b>\d)_(?P<c>\d)_"
    catalog = tmp_path / "catalog.toml"
    sizes = "{ a.size = 4, b.size = 4, c.size = 4 }"
    catalog.write_text(f"[photos]\nfile = 'photos'\npattern = '{pattern}'\nfactors = {sizes}")
    store = build_store(GridSpec("photos", 20, 4, 4), tmp_path / "photos.zarr", catalog=catalog, workers=1)
    pictures = Pictures.of(store, "test")
    values = np.column_stack([pictures.factors[name] for name in "abc"])
    np.testing.assert_array_equal(pictures.panels[:, :-1], toy_pictures(values)[:, :-1])


def test_a_folder_of_runs_is_drawn_on_the_store_that_is_named(daren, awkward_run, other_store, tmp_path):
    shutil.copytree(awkward_run.folder, tmp_path / "runs" / "run")
    arguments = ("plot", tmp_path / "runs", "--store", other_store.path, "--format", "svg", "--out", tmp_path)
    assert names(daren(*arguments)) == {"toy-other.zarr-accuracy.svg", "toy-other.zarr-reconstructions.svg"}
    assert "other.zarr" in {row["test_store"] for row in table_rows(daren, tmp_path / "runs")}
    assert "--puzzles is for one run" in daren.fails(*arguments, "--puzzles", 1)

    daren(*arguments)
    (tmp_path / "toy-other.zarr-accuracy.svg").write_text("<svg>Matplotlib drew this for me</svg>")
    assert "will not be replaced" in daren.fails(*arguments)


def test_a_sweep_sets_accuracy_against_each_metric(store, tmp_path, monkeypatch):
    monkeypatch.setattr("daren.figures.many_runs._reconstructions", lambda *_: {})  # These runs have no weights.
    for number, accuracy in enumerate([0.3, 0.4, 0.5, 0.6, 0.9, 0.7]):
        metrics = {"factor_vae": accuracy / 2, "dci": 1 - accuracy, "mig": 0.1, "sap": None}
        recipe = "daren" if number < 4 else "e2e-wren"
        settings = {"gamma": 1 + number % 2}
        scored_run(
            tmp_path / str(number), store, accuracy, recipe=recipe, seed=number, settings=settings, metrics=metrics
        )
    drawings = sweep_drawings(tmp_path, None, None, (), ["gamma"], CPU)
    assert {"toy-accuracy", "toy-daren-gamma=1-2-factors", "toy-e2e-wren-gamma=1-2-latents"} <= drawings.keys()
    charts = drawings["toy-metrics"].draw().axes
    assert [chart.get_title() for chart in charts] == ["Spearman 1.00, n = 6", "Spearman -1.00, n = 6", "", ""]
    np.testing.assert_allclose(charts[0].lines[1].get_xydata(), [[45, 90], [35, 70]])
    assert all(drawing.draw().axes for drawing in drawings.values())


def test_a_model_of_two_methods_goes_through_train_eval_plot_and_sweep(daren, other_store, tmp_path, monkeypatch):
    run = tmp_path / "run"
    daren("train", other_store.path, "--out", run, "--recipe", "my_ideas:stacked_cnn", "--steps", 3)
    assert "test_fair" in daren("eval", run)
    assert names(daren("plot", run, "--puzzles", 0)) == {"puzzles.png", "accuracy_by_factor.png", "learning_curves.png"}
    (tmp_path / "s.toml").write_text('recipes = ["my_ideas:stacked_cnn"]\nsteps = 3\nseeds = [1]\nmetrics = true')
    sweep = ("sweep", tmp_path / "s.toml", "--store", other_store.path, "--out", tmp_path / "sweep")
    assert "1 finished" in daren(*sweep, "--job", 0)
    assert "1 done before" in daren(*sweep)
    assert columns(table_rows(daren, tmp_path), "recipe", "n") == [("stacked-cnn", "2")]
    assert names(daren("plot", tmp_path / "sweep")) == {"toy-accuracy.png"}

    monkeypatch.delitem(sys.modules, "my_ideas")
    assert "--allow my_ideas" in daren.fails("plot", run)
    assert "my_ideas" not in sys.modules
    assert daren("plot", tmp_path / "sweep", "--allow", "my_ideas")
    assert plot(str(tmp_path / "sweep")) == [tmp_path / "sweep/figures/toy-accuracy.png"]


def test_the_worked_example_runs(rpmgen, daren, catalog, tmp_path):
    store = tmp_path / "mirror.zarr"
    run = tmp_path / "run"
    options = ("--relations", "constant,my_ideas:Mirror", "--train", 500, "--val", 20, "--test", 100, "--workers", 1)
    rpmgen("build", "toy", "--catalog", catalog, *options, "--out", store)
    assert "valid" in rpmgen("verify", store, "--workers", 1)
    daren("train", store, "--out", run, "--recipe", "my_ideas:linear_daren", "--steps", 3, *QUICK_FLAGS)
    assert "relation my_ideas:Mirror" in daren("eval", run)
    assert type(Run(run).model().reasoner).__name__ == "Nearest"
