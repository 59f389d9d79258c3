import os

import numpy as np
import pytest

from rpmgen.errors import UserError
from rpmgen.family import family_of
from rpmgen.importers import import_raven
from tests.importers.files import as_folder, as_zip, npz, raven_arrays

LAYOUTS = ("center_single", "distribute_nine")
SPLIT_OF = {2: "train", 10: "train", 6: "val", 8: "test"}


class MakesAFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_a_folder_and_its_zip_give_the_same_store(tmp_path):
    members = {"__MACOSX/RAVEN-10000/._RAVEN_2_train.npz": b"resource fork"}
    for offset, layout in enumerate(LAYOUTS):
        for number, split in SPLIT_OF.items():
            members[f"RAVEN-10000/{layout}/RAVEN_{number}_{split}.npz"] = npz(raven_arrays(number + offset))
            members[f"RAVEN-10000/{layout}/RAVEN_{number}_{split}.xml"] = b"<Data/>"
    store = import_raven(as_folder(tmp_path / "raven", members), tmp_path / "a", workers=1)
    zipped = import_raven(as_zip(tmp_path / "raven.zip", members), tmp_path / "b", workers=1)
    assert store.manifest.content_hash == zipped.manifest.content_hash
    assert [store.count(split) for split in ("train", "val", "test")] == [4, 2, 2]

    puzzles = store.puzzles("train")
    assert [store.manifest.spec["layouts"][code] for code in puzzles.labels["layout"]] == [*LAYOUTS, *LAYOUTS]
    for row, arrays in enumerate(map(raven_arrays, (2, 3, 10, 11))):
        assert np.array_equal(store.take("panels", puzzles.panels[row])[..., 0], arrays["image"][:, ::2, ::2])
        assert puzzles.answer[row] == arrays["target"]
        assert np.array_equal(puzzles.labels["meta_target"][row], arrays["meta_target"])
    first = {rule for rule, mask in family_of(store).rules(puzzles).items() if mask[0]}
    assert first == {("constant", "number"), ("constant", "position"), ("distribute-three", "type")}


def test_the_shared_i_raven_zip_is_read_without_its_pickles(tmp_path, rpmgen):
    extra = np.array([MakesAFolder(tmp_path / "unpickled")], object)
    content = npz({"image": raven_arrays(0)["image"], "targ": np.int64(5), "rules": extra}, np.savez_compressed)
    archive = as_zip(tmp_path / "i-raven.zip", {"I-RAVEN/center_single/RAVEN_8_test.npz": content})
    store = import_raven(archive, tmp_path / "out", size=160, workers=1)
    puzzles = store.puzzles("test")
    assert puzzles.answer.tolist() == [5]
    assert "meta_target" not in puzzles.labels
    assert family_of(store).rules(puzzles) == {}
    rpmgen("show", store.path, "--out", tmp_path / "sheet.png")

    pickled = as_folder(tmp_path / "pickled", {"RAVEN_8_test.npz": npz({"image": extra, "targ": np.int64(5)})})
    assert "pickle, which is never loaded" in rpmgen.fails("import", "raven", pickled, "--out", tmp_path / "other")
    assert not (tmp_path / "unpickled").exists()


def test_files_with_and_without_labels_do_not_mix(tmp_path):
    bare = {name: raven_arrays(1)[name] for name in ("image", "target")}
    folder = as_folder(tmp_path / "raven", {"RAVEN_0_train.npz": npz(raven_arrays(0)), "RAVEN_1_train.npz": npz(bare)})
    with pytest.raises(UserError, match=r"RAVEN_1_train.npz.*meta_target, rules"):
        import_raven(folder, tmp_path / "out", workers=1)


def test_files_with_room_for_three_components_import(tmp_path):
    arrays = raven_arrays(0)
    arrays["meta_matrix"] = np.concatenate([arrays["meta_matrix"], arrays["meta_matrix"][:4]])
    folder = as_folder(tmp_path / "center_single", {"RAVEN_8_test.npz": npz(arrays)})
    store = import_raven(folder, tmp_path / "out", workers=1)
    puzzles = store.puzzles("test")
    assert np.array_equal(puzzles.labels["rules"][0], arrays["meta_matrix"])
    assert family_of(store).describe_rules(puzzles)[0][-1] == "component 3 type: progression"


def test_results_are_grouped_by_layout_and_count_each_rule_once(tmp_path):
    members = {f"{layout}/RAVEN_8_test.npz": npz(raven_arrays(0)) for layout in LAYOUTS}
    store = import_raven(as_folder(tmp_path / "raven", members), tmp_path / "out", workers=1)
    groups = family_of(store).rule_groups(store.puzzles("test"))
    assert tuple(groups["layout"]) == LAYOUTS
    assert list(groups["rule_count"]) == ["2"]  # Its constant number and position are one rule.


def test_small_panels_are_kept_and_never_enlarged(tmp_path, rpmgen):
    small = raven_arrays(0)["image"][:, ::2, ::2]
    folder = as_folder(tmp_path / "raven", {"RAVEN_8_test.npz": npz(raven_arrays(0) | {"image": small})})
    assert "--size" in rpmgen.fails("import", "raven", folder, "--out", tmp_path / "large", "--size", 160)
    assert np.array_equal(import_raven(folder, tmp_path / "out", workers=1).read("panels")[..., 0], small)
    assert "Choose from: pgm, raven." in rpmgen.fails("import", "raven-style", folder, "--out", tmp_path / "other")
