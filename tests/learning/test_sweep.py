import csv
import io
import shutil
from pathlib import Path

import pytest
from PIL import Image

from daren.evaluation.evaluate import evaluate
from daren.run import Run
from daren.sweep.formats import Measure, Table, as_csv, as_latex, as_markdown
from daren.sweep.plan import read_sweep
from daren.sweep.runner import run_sweep
from daren.sweep.table import make_table
from daren.training.train import train
from rpmgen.build import build_store
from rpmgen.grid.spec import GridSpec
from tests.learning.helpers import QUICK, QUICK_FLAGS, assert_same_weights
from tests.toy import write_toy

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"
SWEEP = """
steps = 6
set = { objective = "beta-tcvae", batch_size = 4, validations = 1, log_every = 2 }

[[runs]]
grid = { reasoner = ["row-variance", "my_ideas:Nearest"] }

[[runs]]
set = { name = "doomed", learning_rate = 1e9 }
"""
GOOD = ["toy/daren_reasoner=row-variance_seed=0", "toy/daren_reasoner=my_ideas-Nearest_seed=0"]


@pytest.fixture(scope="module", autouse=True)
def examples_on_the_path():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(EXAMPLES)
        yield


@pytest.fixture(scope="module")
def swept(store, tmp_path_factory, examples_on_the_path):
    folder = tmp_path_factory.mktemp("sweep")
    (folder / "sweep.toml").write_text(f"stores = ['{store.path}']" + SWEEP, "utf-8-sig", newline="\r\n")
    return folder / "out", run_sweep(folder / "sweep.toml", folder / "out", workers=2, device="cpu")


def test_one_failed_run_does_not_stop_the_rest_and_a_rerun_does_only_that_one(daren, swept):
    out, outcome = swept
    assert (outcome.finished, list(outcome.failed)) == (GOOD, ["toy/doomed_seed=0"])
    written = [(out / name / "results.json").stat().st_mtime_ns for name in GOOD]
    message = daren.fails("sweep", out.with_name("sweep.toml"), "--out", out, "--device", "cpu")
    assert "1 runs failed (0 finished, 2 done before)" in message
    assert "no longer finite" in message
    assert [(out / name / "results.json").stat().st_mtime_ns for name in GOOD] == written


def test_a_shared_warm_start_changes_no_result(swept, store, tmp_path):
    assert len(list((swept[0] / "warm-starts").iterdir())) == 1
    alone = train(store, tmp_path, steps=6, settings=QUICK | {"reasoner": "my_ideas:Nearest"}, device="cpu")
    assert_same_weights(Run(swept[0] / GOOD[1]), alone)


def test_the_table_averages_and_names_what_is_missing(daren, swept):
    result = daren.run("table", swept[0], "--format", "csv")
    (row,) = csv.DictReader(io.StringIO(result.stdout))
    first, second = (100 * Run(swept[0] / name).results()["splits"]["test"]["accuracy"] for name in GOOD)
    assert (row["n"], row["steps"]) == ("2", "6")
    assert float(row["test"]) == pytest.approx((first + second) / 2, abs=0.01)
    assert float(row["test sd"]) == pytest.approx(abs(first - second) / 2**0.5, abs=0.01)
    assert "toy/doomed_seed=0" in result.stderr
    markdown = daren("table", swept[0])
    assert "| toy | daren | shape |" in markdown
    assert "| toy | daren | worst |" in markdown
    assert (
        daren("table", swept[0], "--by", "reasoner", "--parts", "summary", "--format", "latex").count("reasoner=") == 2
    )


def test_a_table_refuses_to_mix_test_sets(daren, swept, build_toy, tmp_path):
    shutil.copytree(swept[0] / GOOD[0], tmp_path / "one")
    evaluate(train(build_toy(seed=9), tmp_path / "other", steps=2, settings=QUICK))
    assert "cannot mix test sets" in daren.fails("table", tmp_path)


@pytest.mark.parametrize(
    ("dataset", "look_alikes", "shown"), [("dsprites", False, True), ("sprites", False, False), ("sprites", True, True)]
)
def test_the_papers_figures_stand_only_beside_its_own_datasets(swept, tmp_path, dataset, look_alikes, shown):
    run = Run(shutil.copytree(swept[0] / GOOD[0], tmp_path / "run"))
    run.save_results(run.results() | {"dataset": dataset})
    assert ("99.3 ± 0.5" in make_table(tmp_path, look_alikes=look_alikes)) == shown


def test_names_stay_text_in_every_format():
    rows = [{"name": "=1+1", "x": Measure(-1.0, 0.5)}, {"name": "a|b\n$c_d$ 5% \\input{e} <i>"}]
    awkward = Table("Title", ["name", "x"], rows)
    assert list(csv.reader(io.StringIO(as_csv(awkward))))[:2] == [["name", "x", "x sd"], ["'=1+1", "-1.0", "0.5"]]
    assert r"a\textbar{}b \$c\_d\$ 5\% \textbackslash{}input\{e\} \textless{}i\textgreater{} &" in as_latex(awkward)
    assert r"| a\|b \$c_d\$ 5% \\input{e} \<i\> |" in as_markdown(awkward)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("seed = [1]", "unknown field `seed`"),
        ("seeds = 3", "Expected `array`"),
        ("grid = { gama = [1] }", "Did you mean 'gamma'"),
        ("grid = { gamma = 1 }", "must be a list"),
        ("seeds = [1, 1]", "2 runs called"),
        ("recipes = [", "not a valid sweep file"),
        (f"seeds = {list(range(200))}\ngrid.gamma = {list(range(200))}", "more than 10,000 runs"),
    ],
)
def test_a_bad_sweep_file_is_refused_before_any_run(daren, store, tmp_path, text, cause):
    (tmp_path / "sweep.toml").write_text(text)
    assert cause in daren.fails("sweep", tmp_path / "sweep.toml", "--store", store.path, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("file", "count"), [("daren-paper", 105), ("vae-wren-paper", 2), ("vae-wren-betas", 3), ("results", 16)]
)
def test_the_shipped_sweeps_are_valid(store, file, count):
    assert len(read_sweep(EXAMPLES / f"{file}.toml", [store.path])) == count


def test_the_worked_example_runs(rpmgen, daren, catalog, tmp_path):
    store, run = tmp_path / "mirror.zarr", tmp_path / "run"
    rpmgen(
        "build",
        "toy",
        "--catalog",
        catalog,
        "--relations",
        "constant,my_ideas:Mirror",
        "--train",
        500,
        "--test",
        500,
        "--out",
        store,
    )
    assert "valid" in rpmgen("verify", store)
    daren("train", store, "--out", run, "--recipe", "my_ideas:linear_daren", "--steps", 3, *QUICK_FLAGS)
    assert "relation my_ideas:Mirror" in daren("eval", run)
    assert type(Run(run).model().reasoner).__name__ == "Nearest"


LATENT_FIGURES = {
    "reconstructions",
    "traversals",
    "animated_traversals",
    "kl_per_latent",
    "posteriors",
    "latents_by_factor",
}


@pytest.mark.parametrize(("recipe", "figures"), [("daren", LATENT_FIGURES), ("true-factors", {"edge_norms"})])
def test_plot_draws_what_applies_whatever_the_factors_are_called(daren, tmp_path, recipe, figures):
    catalog = write_toy(tmp_path, names=(r"$\oops{$", "taille é", "angle", "50%_x", "y"))
    store = build_store(GridSpec("toy", 100, 20, 20), tmp_path / "toy.zarr", catalog=catalog)
    run = train(store, tmp_path / "run", recipe=recipe, steps=6, settings=QUICK)
    paths = [Path(line) for line in daren("plot", run.checkpoints()[6], "--out", tmp_path / "figures").splitlines()]
    assert {path.stem for path in paths} == {"puzzles", "accuracy_by_factor", "learning_curves"} | figures
    assert all(len(Image.open(path).convert("L").getcolors()) > 2 for path in paths)


def test_plot_draws_a_sweep(daren, swept, tmp_path):
    names = {Path(line).name for line in daren("plot", swept[0], "--out", tmp_path, "--format", "pdf").splitlines()}
    assert names == {"toy-daren-6-factors.pdf", "toy-daren-6-latents.pdf", "toy-reconstructions.pdf"}
