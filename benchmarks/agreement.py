"""A short run of the fast step beside the plain float32 one, from the same weights, batches and noise.

python -m benchmarks.agreement [--device cuda]
"""

import argparse
import tempfile
from pathlib import Path

import torch

from benchmarks.baseline import PlainDaren
from benchmarks.measure import report
from daren.batch import DataShape, StepInput, as_pixels
from daren.data.loader import PuzzleLoader
from daren.evaluation.predict import predict
from daren.hardware import choose_device
from daren.models.build import build_model
from daren.precision import choose_precision
from daren.recipes import daren
from daren.training.step import Step
from rpmgen.build import build_store
from rpmgen.grid.spec import GridSpec


def measure_agreement(work: Path, device: torch.device) -> None:
    steps, batch_size = (2000, 64) if device.type == "cuda" else (400, 8)
    store = build_store(GridSpec("sprites", steps * batch_size, 10_000, 0, grid=False), work / "agreement.zarr")
    settings = {"precision": choose_precision(device), "dropout": 0, "learning_rate": 3e-4, "cap_active": False}
    model = build_model(daren().with_settings(settings), DataShape.of(store)).to(device)
    plain, loader = PlainDaren.copy_of(model), PuzzleLoader(store, batch_size=batch_size, device=device)
    step = Step(model, model.recipe.stages[1], device)
    for index in range(steps):
        batch = loader[index]
        torch.manual_seed(index)
        step(StepInput(batch, None, torch.zeros((), device=device)), index)
        torch.manual_seed(index)
        plain.update(plain.losses(batch.panels, batch.answer))
    puzzles = store.puzzles("val")
    with torch.no_grad():
        means = plain.encoder(as_pixels(torch.from_numpy(store.read("panels")).to(device)))[:, :10]
        theirs = plain.scores(means[torch.from_numpy(puzzles.panels.astype(int))]).argmax(dim=1).cpu().numpy()
    for name, chosen in {settings["precision"]: predict(model.eval(), store, puzzles, device), "plain": theirs}.items():
        report(f"Validation accuracy after {steps} joint steps, {name}", 100 * (chosen == puzzles.answer).mean(), "%")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device")
    with tempfile.TemporaryDirectory() as folder:
        measure_agreement(Path(folder), choose_device(parser.parse_args().device))
