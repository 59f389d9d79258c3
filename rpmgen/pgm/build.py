"""Builds a PGM-style store."""

import os
from functools import partial
from pathlib import Path

from rpmgen.pgm.regimes import REGIMES
from rpmgen.pgm.render import render
from rpmgen.pgm.sampler import BLOCK, sample_block
from rpmgen.pgm.scenes import SCENE_BYTES
from rpmgen.pgm.spec import PgmSpec
from rpmgen.pgm.triples import RELATIONS
from rpmgen.spec import BuildOptions
from rpmgen.store.drawn import SceneGenerator, build_drawn
from rpmgen.store.manifest import Manifest
from rpmgen.store.reader import Store

NOTE = "These are PGM-style puzzles from rpmgen's own generator: a score on them is not a score on PGM."


def build_pgm_style(
    spec: PgmSpec,
    out: str | os.PathLike[str],
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    original: Manifest | None = None,
) -> Store:
    """Build the store, or finish an interrupted build of it. The arguments are those of `rpmgen.build_store`."""
    manifest = spec.manifest(relations=RELATIONS, held_out=REGIMES[spec.regime].held_out(), notes=(NOTE,))
    generator = SceneGenerator(
        sample=partial(sample_block, spec),
        block=BLOCK,
        render=render,
        size=spec.size,
        scene_axes={"field": SCENE_BYTES},
        label_axes={"rules": ("attribute",), "direction": ("attribute",)},
    )
    options = BuildOptions(workers=workers, scheduler=scheduler, overwrite=overwrite, original=original)
    return build_drawn(manifest, generator, Path(out), options)
