import json

import pytest

from rpmgen.errors import UserError
from rpmgen.sources import dataset_space, open_source
from tests.sources.helpers import write_catalog

SPRITES = {"shape": (0, 1, 2), "scale": (0, 2, 4), "x": (0, 8, 16, 24), "y": (0, 8, 16, 24)}
TINTS = {"background": tuple(range(5)), "colour": tuple(range(6))}
HUES = dict.fromkeys(["floor_hue", "wall_hue", "object_hue"], tuple(range(10)))
MPI3D = {
    **{"colour": tuple(range(6)), "shape": tuple(range(6)), "size": (0, 1), "camera_height": (0, 1, 2)},
    **{"background": (0, 1, 2), "horizontal": (0, 10, 20, 30), "vertical": (0, 10, 20, 30)},
}


@pytest.mark.parametrize(
    ("name", "grid", "kept"),
    [
        *((name, 737_280, SPRITES) for name in ("sprites", "dsprites")),
        *((name, 552_960, TINTS | SPRITES) for name in ("modified-sprites", "modified-dsprites")),
        ("shapes3d", 480_000, HUES | {"scale": (0, 2, 4, 6), "shape": (0, 1, 2, 3), "orientation": (0, 3, 7, 11)}),
        *((f"mpi3d-{kind}", 1_036_800, MPI3D) for kind in ("toy", "realistic", "real")),
    ],
)
def test_published_grids_keep_the_papers_values(name, grid, kept, data_dir):
    space = dataset_space(name)
    assert space.grid.cell_count == grid
    assert [(factor.name, factor.keep) for factor in space.factors if factor.rule] == list(kept.items())
    assert not data_dir.exists()


def test_a_users_catalog_adds_to_the_built_in_one(tmp_path):
    catalog = write_catalog(tmp_path, {"x": "size = 4, keep = [3, 1], ordered = true", "only": "size = 1"}, file="a")
    _, hue, x, only = dataset_space("mine", catalog).factors
    assert (x.keep, x.ordered, hue.ordered, only.rule) == ((1, 3), True, False, False)
    assert dataset_space("shapes3d", catalog) == dataset_space("shapes3d")


def test_a_catalog_saved_by_notepad_reads_the_same(tmp_path):
    catalog = write_catalog(tmp_path, file="a.npz", description="é")
    clean = dataset_space("mine", catalog)
    catalog.write_bytes(catalog.read_text("utf-8").replace("\n", "\r\n").encode("utf-8-sig"))
    assert dataset_space("mine", catalog) == clean


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[mine", "not valid TOML.*line 1|not valid TOML.*end of document"),
        ('[mine]\nfile = "C:\\Users\\me.npz"', "forward slashes"),
        ('file = "a.npz"', "outside any dataset"),
        ('[mine]\nfile = "a.npz"', "needs a `factors` table"),
        ("[mine]\npixelmax = 1", "Unknown key 'pixelmax'. Did you mean 'pixel_max'"),
        ("[mine]\nfile = 3\nfactors.a = {size = 2}", "Expected `str`, got `int` - at `file`"),
        ("[mine]\npixel_max = nan\nfactors.a = {size = 2}", "pixel_max"),
        ('[mine]\nsha256 = "abc"\nfactors.a = {size = 2}', "sha256"),
        ('[mine]\nurls = ["file:///a.npz"]\nfactors.a = {size = 2}', "urls"),
        ('[mine]\ntints = "nothing"', "tints 'nothing'"),
        ("[mine.factors]\na = 3", "factor 'a'.*size = 3"),
        ("[mine.factors]\na = {size = 2, level = 2}", "factor 'a'.*Did you mean 'levels'"),
        ('[mine.factors]\na = {size = "2"}', "factor 'a'.*Expected `int`"),
        ("[mine.factors]\na = {size = 0}", ">= 1"),
        ("[mine.factors]\na = {size = 2, levels = 3}", "more than its size"),
        ("[mine.factors]\na = {size = 2, levels = 2, keep = [0]}", "not both"),
        ("[mine.factors]\na = {size = 2, keep = [1, 2]}", "from 0 to 1"),
        ("[mine.factors]\na = {size = 2, keep = [1, 1]}", "different values"),
        ('[mine.factors]\na = {size = 2, names = ["one"]}', "2 different names"),
        ("[mine.factors]\na = {size = 1000000000000}", "<= 32768"),
        ("[mine.factors]\na = {size = 30000}\nb = {size = 30000}", "the limit is 100,000,000"),
        ("[mine.factors]\na = {size = 2}", "neither `file` nor `urls`"),
        ("[mine]\ndrawn = true\nfactors.a = {size = 2}", "sizes of `sprites`"),
        ("[mine]".encode("utf-16"), "Save the catalog as UTF-8"),
    ],
)
def test_a_malformed_catalog_is_explained(tmp_path, text, message):
    catalog = tmp_path / "catalog.toml"
    catalog.write_bytes(text if isinstance(text, bytes) else text.encode())
    with pytest.raises(UserError, match=message):
        open_source("mine", catalog=catalog)


def test_wrong_names_and_paths_are_explained(tmp_path):
    with pytest.raises(UserError, match=r"Did you mean 'shapes3d'.*`catalog=`"):
        open_source("3dshapes")
    with pytest.raises(UserError, match="no catalog file"):
        open_source("mine", catalog=tmp_path / "absent.toml")
    with pytest.raises(UserError, match="no file or folder at"):
        open_source("dsprites", file=tmp_path / "absent.npz")
    with pytest.raises(UserError, match="Leave out `file=`"):
        open_source("sprites", file=tmp_path)


def test_list_says_what_is_on_disk(rpmgen, tmp_path):
    (tmp_path / "3dshapes.h5").write_bytes(b"12345")
    options = ["--data-dir", tmp_path, "--catalog", write_catalog(tmp_path, file="absent.npz")]
    listed = {dataset["name"]: dataset for dataset in json.loads(rpmgen("list", "--json", *options))}
    assert {name: dataset["status"] for name, dataset in listed.items()} == {
        **dict.fromkeys(["sprites", "modified-sprites", "pgm-style", "raven-style"], "drawn locally"),
        **dict.fromkeys(["dsprites", "modified-dsprites"], "not downloaded"),
        **dict.fromkeys(["mpi3d-toy", "mpi3d-realistic", "mpi3d-real"], "not downloaded"),
        **{"shapes3d": "on disk", "mine": "missing"},
    }
    assert (listed["modified-dsprites"]["bytes"], listed["modified-dsprites"]["licence"]) == (19_318_135, "Apache-2.0")
    text = rpmgen("list", *options)
    assert all(words in text for words in [*listed, "19.3 MB", "rpmgen import pgm", "rpmgen import raven"])
