"""Building, the commands that read a store, and the way out to RAVEN's files and back."""

import json
import re
import shutil

import numpy as np
import pytest

from rpmgen import RavenSpec, UserError, build_store, export_raven, import_raven, verify_store
from rpmgen.family import family_of
from rpmgen.puzzles import choice_letter
from rpmgen.raven.annotations import write_xml
from rpmgen.raven.layouts import LAYOUTS
from rpmgen.raven.render import render
from tests.importers.files import as_tar, as_zip, npz
from tests.raven.helpers import REFERENCE, needs_reference, scene


@pytest.fixture(scope="module")
def exported(raven_store, tmp_path_factory):
    out = tmp_path_factory.mktemp("exported") / "raven"
    export_raven(raven_store, out, splits=["train", "test"], workers=1)
    return out


@pytest.fixture
def one_layout(exported, tmp_path):
    return shutil.copytree(exported / "distribute_four", tmp_path / "distribute_four")


def scenes_of(store, split):
    return store.take("scenes", store.puzzles(split).panels)


def test_the_commands_read_a_store(raven_store, rpmgen, tmp_path):
    assert "all 91 puzzles are valid" in rpmgen("verify", raven_store.path)
    audit = json.loads(rpmgen("audit", raven_store.path, "--json"))
    assert [overlap["top_rows"] for overlap in audit["overlaps"]] == [0, 0, 0]
    rpmgen("show", raven_store.path, "--answers", "--out", tmp_path / "sheet.png")

    puzzles = raven_store.puzzles("test")
    given = np.where(puzzles.labels["layout"] == LAYOUTS["distribute_nine"].code, puzzles.answer, puzzles.answer ^ 1)
    lines = [f"test-{number},{choice_letter(choice)}" for number, choice in enumerate(given)]
    (tmp_path / "answers.csv").write_text("\n".join(["id,choice", *lines]))
    graded = json.loads(rpmgen("grade", tmp_path / "answers.csv", raven_store.path, "--json"))["splits"]["test"]
    by_layout = {name: score["accuracy"] for name, score in graded["by_layout"].items()}
    assert by_layout == {name: float(name == "distribute_nine") for name in LAYOUTS}
    assert list(graded["by_rule_count"]) == ["4", "8"]
    assert "progression size" in graded["by_rule"]


def test_panels_and_rules_are_put_into_words(raven_store):
    family = family_of(raven_store)
    puzzles = raven_store.puzzles("test", 0, 7)
    texts = family.panel_texts("test", puzzles.context[:, 0])
    assert re.fullmatch(r"centre: \w+, size \d, colour \d", texts[0])
    assert re.fullmatch(r"out: \w+, size [456], colour 0 \| in, \d of 4 slots: slot \d: .*", texts[6])
    values = family.panel_values(puzzles.context[:, 0])[3]
    assert (values["layout"], values["component"]) == ("left_center_single_right_center_single", [0, 1])
    assert family.describe_rules(puzzles)[3][4] == "right number and position: constant"


def test_a_panel_that_is_not_its_scene_is_noticed(raven_store):
    puzzles = raven_store.puzzles("train")
    scenes = scenes_of(raven_store, "train")
    scenes[0, 9, 19] = scenes[0, 9, 19] % 10 + 1
    scenes[1, 2, 1] = 200
    faults = family_of(raven_store).scene_faults("train", puzzles, scenes)
    assert np.flatnonzero(faults["has a panel that does not show its scene"]).tolist() == [0, 1]
    assert np.flatnonzero(faults["has a scene that its layout cannot hold"]).tolist() == [1]


def test_content_depends_on_neither_the_workers_nor_the_other_splits(raven_store, tmp_path):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(n_workers=2, processes=False, dashboard_address=None) as cluster:
        spec = RavenSpec(train=0, val=0, test=21)
        store = build_store(spec, tmp_path / "there", scheduler=cluster.scheduler_address)
    for split in ("test", "test_fair"):
        assert store.manifest.splits[split].content_hash == raven_store.manifest.splits[split].content_hash


def test_an_export_has_the_published_names_and_keys(exported):
    assert {folder.name for folder in exported.iterdir() if folder.is_dir()} == set(LAYOUTS)
    stems = [f"RAVEN_{number}_train" for number in (0, 1, 2, 3, 4, 5, 10)] + [f"RAVEN_{n}_test" for n in (8, 9, 18)]
    folder = exported / "in_distribute_four_out_center_single"
    assert {file.name for file in folder.iterdir()} == {stem + end for stem in stems for end in (".npz", ".xml")}
    with np.load(folder / "RAVEN_0_train.npz") as arrays:
        assert {name: (values.dtype.str, values.shape) for name, values in arrays.items()} == {
            "image": ("|u1", (16, 160, 160)),
            "target": ("<i8", ()),
            "predict": ("<i8", ()),
            "meta_matrix": ("|u1", (8, 9)),
            "meta_target": ("|u1", (9,)),
            "meta_structure": ("|u1", (21,)),
            "structure": ("|S18", (12,)),
        }
        assert np.flatnonzero(arrays["meta_structure"]).tolist() == [3, 8, 9, 18, 20]


@pytest.mark.parametrize(("name", "pack"), [("raven.zip", as_zip), ("raven.tar", as_tar)])
def test_an_export_imports_as_the_same_puzzles(raven_store, exported, tmp_path, name, pack):
    # In a tar, every XML file comes after all the npz files.
    files = [*sorted(exported.rglob("*_8_test.npz")), *exported.rglob("*_8_test.xml")]
    archive = pack(tmp_path / name, {str(file.relative_to(exported)): file.read_bytes() for file in files})
    store = import_raven(archive, tmp_path / "out", workers=1)
    imported = store.puzzles("test")
    order = np.argsort(imported.labels["layout"])
    built = raven_store.puzzles("test", 0, 7)
    assert np.array_equal(scenes_of(store, "test")[order], scenes_of(raven_store, "test")[:7])
    for label in ("answer", "rules", "meta_target", "layout"):
        assert np.array_equal(imported[order].arrays[label], built.arrays[label])
    assert verify_store(store).valid == 7


def test_puzzles_whose_xml_is_absent_or_strange_are_imported_unread(raven_store, one_layout, tmp_path):
    def edit(number, old, new):
        file = one_layout / f"RAVEN_{number}_train.xml"
        file.write_text(file.read_text().replace(old, new, 1))

    (one_layout / "RAVEN_0_train.xml").unlink()
    edit(1, "</Struct>", '<Component name="Mesh"><Layout name="Mesh" /></Component></Struct>')
    edit(2, 'Size="', 'Size="1')
    edit(3, 'bbox="[0.', 'bbox="[0.9')
    edit(4, "<Data>", '\ufeff<?xml version="1.0" encoding="utf-8"?>\r\n<Data>')
    store = import_raven(one_layout.rename(tmp_path / "renamed"), tmp_path / "out", workers=1)
    puzzles = store.puzzles("train")
    assert family_of(store).known(puzzles.panels).sum(axis=1).tolist() == [0, 0, 15, 15, 16, 16, 16]
    assert puzzles.labels["layout"].tolist() == [0, 0, 2, 2, 2, 2, 2]
    verification = verify_store(store)
    assert (verification.puzzles, verification.solved, verification.valid) == (10, 6, 6)
    assert export_raven(store, tmp_path / "again", workers=1) == 10


def test_imported_panels_may_have_either_look_but_must_show_their_xml(tmp_path):
    layout = LAYOUTS["in_distribute_four_out_center_single"]
    squares = scene(layout.name, {0: (4, 5, 0, 0)} | dict.fromkeys(range(1, 5), (1, 2, 0, 3)))[None]
    looks = [render(squares, 160), render(squares, 160, distinct_sizes=True), render(squares, 160) // 2]
    members = {}
    for number, panel in enumerate(looks):
        members[f"RAVEN_{number}_train.npz"] = npz({"image": panel[..., 0].repeat(16, axis=0), "target": np.int64(0)})
        members[f"RAVEN_{number}_train.xml"] = write_xml(layout, squares.repeat(16, axis=0), np.zeros((0, 9)))
    store = import_raven(as_zip(tmp_path / "raven.zip", members), tmp_path / "out", workers=1)
    faults = family_of(store).faults("train", store.puzzles("train"))
    assert faults["has a panel that does not show its scene"].tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'<!DOCTYPE Data [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;">]><Data>&b;</Data>', "never expanded"),
        (b"<Data><Panels>", "XML file is damaged"),
        (b'<?xml version="1.0" encoding="none"?><Data />', "XML file is damaged"),
        (b"<Data>" + b" " * 2**20 + b"</Data>", "is over 1 MiB"),
    ],
    ids=["entities", "cut", "encoding", "large"],
)
def test_bad_xml_is_refused_by_name(one_layout, tmp_path, content, message):
    (one_layout / "RAVEN_0_train.xml").write_bytes(content)
    with pytest.raises(UserError, match=f"RAVEN_0_train.*{message}"):
        import_raven(one_layout, tmp_path / "out", workers=1)


@needs_reference
def test_published_puzzles_are_drawn_solved_and_written_back(tmp_path):
    store = import_raven(REFERENCE, tmp_path / "out", size=160, workers=1)
    errors = family_of(store).drawing_errors(store.puzzles("train"), scenes_of(store, "train"), distinct_sizes=False)
    assert errors.max() < 0.05
    # In center_single/RAVEN_0_train, the sizes follow both a progression and a sum.
    verification = verify_store(store)
    assert verification.solved == 21
    assert {name: count for name, count in verification.findings.items() if count} == {
        "has a wrong choice that fits": 1
    }
    export_raven(store, tmp_path / "again", workers=1)
    for file in REFERENCE.rglob("*.npz"):
        again = tmp_path / "again" / file.relative_to(REFERENCE)
        with np.load(file) as published, np.load(again) as ours:
            assert set(ours) == set(published)
            assert all(
                np.array_equal(ours[key], values) and ours[key].dtype == values.dtype
                for key, values in published.items()
            )
        rules = [re.search("<Rules>.*</Rules>", path.with_suffix(".xml").read_text())[0] for path in (file, again)]
        assert rules[0] == rules[1]
