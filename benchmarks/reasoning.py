"""WReN, frozen-encoder steps and evaluation, each against its plain form.

pip install --no-deps wild-relation-network
python -m benchmarks.reasoning
"""

import tempfile
from pathlib import Path

import torch
from torch import nn
from wild_relation_network import WReN as PeerWReN
from wild_relation_network import layers, relation_network

from benchmarks.baseline import PlainDaren, plain_wren
from benchmarks.measure import median_seconds, report, run_command
from benchmarks.scenes import write_scenes
from daren.batch import DataShape, StepInput, as_pixels
from daren.data.loader import PuzzleLoader
from daren.evaluation.predict import encode_rows
from daren.models.build import build_model
from daren.models.wren import WReN
from daren.precision import choose_precision
from daren.recipes import daren, staged_wren
from daren.run import Run
from daren.training.step import Step
from rpmgen.store.reader import Store

CPU = torch.device("cpu")
LATENTS, EVALUATED = 10, 1_000_000


def peer_wren() -> nn.Module:
    """The package's WReN, on codes and at our widths."""
    peer = PeerWReN(num_channels=1)
    peer.cnn, peer.object_size = nn.Identity(), LATENTS
    peer.g.mlp = layers.DeepLinearBNReLU(4, 2 * (LATENTS + 9), 512, change_dim_first=True)
    peer.f = relation_network.F(depth=2, object_size=512, out_size=1)
    return peer


def measure_wren(shape: DataShape) -> None:
    wren, peer = WReN(staged_wren(), shape, LATENTS), peer_wren()
    for choice_count in (6, 8):
        codes = torch.randn(64, 8 + choice_count, LATENTS, requires_grad=True)
        parts = codes.split([8, choice_count], dim=1)
        ours = median_seconds(lambda parts=parts: wren(*parts).sum().backward(), 7)
        plain = median_seconds(lambda parts=parts: plain_wren(wren, *parts).sum().backward())
        report(f"WReN, {choice_count} choices, float32: against all pairs (target: 2.5)", plain / ours, "x")
    theirs = median_seconds(lambda: peer(codes[:, :, None]).sum().backward())
    report("  against wild-relation-network, which leaves out 72 of the 200 pairs", theirs / ours, "x")

    def as_trained() -> None:
        with torch.autocast("cpu", torch.bfloat16, choose_precision(CPU) == "bfloat16", cache_enabled=False):
            scores = wren(*parts)
        scores.sum().backward()

    report(
        f"  the same, with ours in {choose_precision(CPU)} as it trains", theirs / median_seconds(as_trained, 7), "x"
    )


def measure_frozen_step(store: Store) -> None:
    recipe = staged_wren().with_settings({"precision": choose_precision(CPU)})
    model, stage, seconds = build_model(recipe, DataShape.of(store)), recipe.stages[1], []
    model.enter(stage)
    for encode in (None, lambda panels: encode_rows(model, panels, CPU)):
        loader, step = PuzzleLoader(store, "val", encode=encode), Step(model, stage, CPU)
        seconds.append(
            median_seconds(lambda s=step, loader=loader: s(StepInput(loader[0], None, torch.zeros(())), 0), 15)
        )
    report("A frozen step on stored codes, against ours that encodes (target: 2)", seconds[0] / seconds[1], "x")
    plain, pixels = PlainDaren(daren()), as_pixels(PuzzleLoader(store, "val")[0].panels.flatten(0, 1)).contiguous()
    with torch.no_grad():
        encoding = median_seconds(lambda: plain.encoder(pixels))
    report("  against the same step after a plain float32 encoder", (seconds[1] + encoding) / seconds[1], "x")


@torch.no_grad()
def measure_evaluation(store: Store, run: Path) -> None:
    run_command("daren", "train", store.path, "--out", run, "--steps", 1, "--device", "cpu")
    rate = EVALUATED / run_command("daren", "eval", run, "--splits", "train", "--device", "cpu").seconds
    model, plain, panels = Run(run).model(), PlainDaren(daren()).eval(), PuzzleLoader(store, "val")[0].panels
    pixels = panels.flatten(0, 1).permute(0, 3, 1, 2).contiguous() / 255
    report("daren eval, 1M puzzles on the Shapes3D grid", rate, "puzzles/s")
    for name, encode in {
        "plain": lambda: plain.encoder(pixels),
        "our own": lambda: model.encode_puzzles(panels),
    }.items():
        report(f"  against encoding each puzzle's panels, {name} (target: 30)", rate * median_seconds(encode) / 64, "x")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        catalog = write_scenes(work, kept_only=True, names=["room-standin"])
        run_command("rpmgen", "build", "room-standin", "--catalog", catalog, "--val", 200, "--out", work / "store")
        store = Store(work / "store")
        measure_wren(DataShape.of(store))
        measure_frozen_step(store)
        measure_evaluation(store, work / "run")


if __name__ == "__main__":
    main()
