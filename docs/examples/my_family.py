"""A kind of puzzle of your own: each panel has one bar more than the panel to its left.

rpmgen build my_family:Bars --train 1000 --val 100 --test 100 --out bars.zarr
rpmgen verify bars.zarr --allow my_family
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

import rpmgen

BLOCK = 256
MAX_BARS = 8
SIZE = 80


@dataclass(frozen=True)
class BarsSpec(rpmgen.Spec):
    family = "my_family:Bars"
    possible_directions = ("rows",)


def sample(seed, split, block):
    """A scene is one number: the panel's bars. Every number is among the choices, so they give nothing away."""
    draws = rpmgen.Draws(seed, split, block)
    first_column = 1 + draws.below(MAX_BARS - 2, (BLOCK, 3, 1))
    matrix = (first_column + np.arange(3)).reshape(BLOCK, 9)
    choices = 1 + draws.distinct(MAX_BARS, MAX_BARS, BLOCK).T
    answer = np.argmax(choices == matrix[:, 8:], axis=1)
    scenes = np.concatenate([matrix[:, :8], choices], axis=1)
    return {"scenes": scenes[..., None].astype(np.uint8), "answer": answer.astype(np.uint8)}


def render(scenes, size):
    stripe = np.arange(size) * (2 * MAX_BARS + 1) // size
    is_bar = (stripe % 2 == 1) & (stripe < 2 * scenes)
    row = np.where(is_bar, 0, 255).astype(np.uint8)
    return np.broadcast_to(row[:, None, :, None], (len(scenes), size, size, 1))


class Bars(rpmgen.GeneratedFamily):
    spec_type = BarsSpec
    attribute_names = ("bars",)

    @classmethod
    def build(cls, spec, out, options):
        generator = rpmgen.SceneGenerator(
            sample=partial(sample, spec.seed), block=BLOCK, render=render, size=SIZE, scene_axes={"attribute": 1}
        )
        return rpmgen.build_drawn(spec.manifest(relations=("progression",)), generator, out, options)

    def rules(self, puzzles):
        return {("progression", "bars"): np.ones(len(puzzles), bool)}

    def attributes(self, panels):
        return self.store.take("scenes", panels)

    def faults(self, split, puzzles):
        """The solver, which shares nothing with `sample`."""
        rows = self.attributes(puzzles.completed).reshape(-1, 3, 3).astype(int)
        return {"a row does not grow by one bar": (np.diff(rows) != 1).any(axis=(1, 2))}
