"""Packing a model, and using it on pictures."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from daren import Run, encode, evaluate, pack, score_codes, solve
from daren.models.model import Explanation
from rpmgen.build import build_store
from rpmgen.errors import UserError
from rpmgen.grid.spec import GridSpec
from tests.learning.helpers import needs_cuda
from tests.toy import write_photos


@pytest.fixture(scope="module")
def model(run):
    return run.model()


@pytest.fixture(scope="module")
def panels(store):
    """One puzzle's."""
    return store.take("panels", store.puzzles("test", 0, 1).panels[0])


def saved(panels, folder, mode="L", name="{:02d}.png"):
    paths = [folder / name.format(number) for number in range(len(panels))]
    for panel, path in zip(panels, paths, strict=True):
        Image.fromarray(panel[..., 0]).convert(mode).save(path)
    return paths


def test_a_packed_model_needs_no_run_and_replaces_no_other_file(daren, run, store, tmp_path):
    folder = shutil.copytree(run.folder, tmp_path / "run")
    file = tmp_path / "model.safetensors"
    daren("pack", folder, "--out", file)
    assert "--overwrite" in daren.fails("pack", folder, "--out", file)
    pack(folder, file, overwrite=True)
    checkpoint = folder / "checkpoints" / run.checkpoints()[10].name
    assert "will not be replaced" in daren.fails("pack", folder, "--out", checkpoint, "--overwrite")
    assert ".safetensors" in daren.fails("pack", folder, "--out", tmp_path / "model.pt")
    shutil.rmtree(folder)
    assert evaluate(file, store, splits=["val"]) == evaluate(run, splits=["val"])
    assert list(tmp_path.iterdir()) == [file]


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA", "P"])
def test_files_get_the_models_own_scores(daren, run, model, panels, tmp_path, mode):
    with torch.no_grad():
        expected = model.solve(torch.from_numpy(panels)[None])[0]
    found = json.loads(daren("solve", run.folder, *saved(panels, tmp_path, mode), "--json"))
    assert found["scores"] == expected.tolist()
    assert (found["index"], found["choice"]) == (expected.argmax(), "ABCDEF"[expected.argmax()])


def test_arrays_tensors_and_pillow_images_are_the_same_puzzle(model, panels):
    forms = [torch.from_numpy(panels), panels[..., 0], [Image.fromarray(panel[..., 0]) for panel in panels]]
    assert [solve(model, form).scores for form in forms] == [solve(model, panels).scores] * 3


def test_the_explanation_is_printed_and_drawn(daren, run, model, panels, tmp_path, monkeypatch):
    why = Explanation("The spread", ["z3"], torch.arange(6.0)[None])
    monkeypatch.setattr(type(model), "explain", lambda *_: why)
    paths = saved(panels, tmp_path)
    text = daren("solve", run.folder, *paths, "--out", tmp_path / "solved.svg")
    assert "z3 0.00 1.00 2.00" in " ".join(text.split())
    assert "The spread" in (tmp_path / "solved.svg").read_text()
    assert "will not be replaced" in daren.fails("solve", run.folder, *paths, "--out", paths[0])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda panels: panels / 255, "must be uint8 from 0 to 255"),
        (lambda panels: torch.from_numpy(panels).bfloat16(), "must be uint8 from 0 to 255"),
        (lambda panels: panels // 255, "No pixel is above 1"),
        (lambda panels: np.moveaxis(panels, -1, 1), "If the channels come first"),
        (lambda panels: panels[:9], "here the count is 9"),
        (lambda panels: panels[:, ::2], "pass `resize=True`"),
        (lambda panels: panels * np.uint8([1, 0, 0]), "has colour"),
    ],
)
def test_doubtful_pixels_are_refused(model, panels, change, message):
    with pytest.raises(UserError, match=message):
        solve(model, change(panels))


def test_pictures_are_resized_on_request_or_as_the_dataset_was(run, panels, tmp_path):
    paths = saved(panels.repeat(2, axis=1), tmp_path)
    resized = Run(run.folder)
    data = run.config.data
    resized.config = replace(run.config, data=replace(data, source=replace(data.source, resize=(16, 16))))
    assert solve(resized, paths).scores == solve(run, paths, resize=True).scores


def test_files_in_a_shells_order_are_pointed_out(model, panels, tmp_path, caplog):
    paths = saved(panels, tmp_path, name="{}.png")
    solve(model, paths)
    assert caplog.text == ""
    solve(model, sorted(paths))
    assert "alphabetical order" in caplog.text


def test_a_reasoner_with_no_step_solves_nothing(run, panels):
    with pytest.raises(UserError, match="would be noise"):
        solve(run.checkpoints()[10], panels)


def test_encoded_files_are_what_score_reads(daren, run, model, store, tmp_path):
    file = tmp_path / "codes.npz"
    encode(model, store, file)
    daren("encode", run.folder, "--out", file)
    with torch.no_grad():
        codes = model.encode(torch.from_numpy(store.read("grid/panels")))[:, :10]
    expected = score_codes(codes, np.indices((3, 3, 2, 4, 4)).reshape(5, -1).T, metrics="mig")
    assert json.loads(daren("score", file, "--metrics", "mig", "--json"))["mig"] == pytest.approx(expected.mig)
    np.savez(file, codes=codes)
    assert "will not be replaced" in daren.fails("encode", run.folder, "--out", file)


def test_without_a_grid_the_puzzles_panels_are_encoded_and_shuffled(model, build_toy):
    bare = build_toy(train=0, val=0, test=3, grid=False)
    found = encode(model, bare)
    assert sorted(found.rows) == list(range(bare.record("panels").shape[0])) != found.rows.tolist()
    np.testing.assert_array_equal(found.factors, bare.take("factors", found.rows))
    with torch.no_grad():
        codes = model.encode(torch.from_numpy(bare.take("panels", found.rows)))[:, :10]
    np.testing.assert_allclose(found.codes, codes, atol=1e-6)


@pytest.mark.parametrize(("first_count", "sampling"), [(5, "protocol"), (0, "rows")])
def test_every_photo_of_a_combination_is_scored_by_eval_and_by_encode(
    model, tmp_path, monkeypatch, first_count, sampling
):
    monkeypatch.setattr("daren.metrics.ALL", ("mig",))
    counts = np.full((3, 3, 3, 3), 5)
    counts[0, 0, 0, 0] = first_count
    spec = GridSpec("photos", train=0, val=0, test=2)
    photos = build_store(spec, tmp_path / "photos.zarr", catalog=write_photos(tmp_path, counts), workers=1)
    found = encode(model, photos)
    metrics = evaluate(model, photos, metrics=True)["metrics"]
    assert (metrics["rows"], metrics["sampling"]) == (counts.sum(), sampling)
    assert metrics["mig"] == score_codes(found.codes, found.factors, metrics="mig").mig


@pytest.mark.cuda
@needs_cuda
def test_a_card_gives_what_the_cpu_does(run, store, panels, tmp_path):
    on_card = solve(run, panels, tmp_path / "solved.png", device="cuda")
    assert on_card.scores == pytest.approx(solve(run, panels, device="cpu").scores, abs=1e-4)
    np.testing.assert_allclose(encode(run, device="cuda").codes, encode(run, device="cpu").codes, atol=1e-4)

    def brightest(puzzles):
        return puzzles[:, 8:, 0, 0, 0].cpu().numpy()

    assert evaluate(brightest, store, device="cuda") == evaluate(brightest, store)
