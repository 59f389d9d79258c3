"""Makes a recipe's model, with weights that depend only on the seed."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from daren.batch import DataShape
from daren.config import Recipe
from daren.models.model import Model


def build_model(recipe: Recipe, shape: DataShape, seed: int = 0) -> Model:
    """The untrained model, on the CPU. A stage that it cannot train is refused."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        model = recipe.model_class()(recipe, shape)
    for stage in recipe.stages:
        if stage.steps or stage.epochs:
            model.check_stage(stage)
    _store_channels_last(model)
    return model


@contextmanager
def own_seed(part: str) -> Iterator[None]:
    """Initializes a part from the run's seed and its name, so that changing one part leaves the others as they were."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(zlib.crc32(f"{torch.initial_seed()} {part}".encode()))
        yield


def _store_channels_last(model: Model) -> None:
    """The layout of a store's pixels, and the faster one for 2D convolutions. `Module.to` would fail on a 3D one."""
    for weight in model.parameters():
        if weight.dim() == 4:
            weight.data = weight.data.to(memory_format=torch.channels_last)
