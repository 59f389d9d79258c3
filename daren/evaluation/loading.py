"""Getting a model ready to answer, whether it is stored, loaded already, or a plain function."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from daren.checkpoint import Checkpoint
from daren.hardware import CPU, choose_device
from daren.memory import is_out_of_memory
from daren.models.model import Model
from daren.precision import true_float32
from daren.run import Run, as_run
from rpmgen.errors import UserError
from rpmgen.store.reader import Store, as_store

ModelLike = Model | Run | str | os.PathLike[str]
"""A loaded model, or a run, one of its checkpoints or a packed model."""
Solver = Callable[[Tensor], Any]
"""The context and the choices, uint8 (B, 8 + A, H, W, C), to a score for each choice (B, A), as any kind of array."""


@dataclass(frozen=True)
class Loaded:
    model: Model | Solver
    device: torch.device
    run: Run | None = None
    """With `checkpoint`, where the model was stored. Otherwise nothing is known of its training."""
    checkpoint: Checkpoint | None = None

    @property
    def name(self) -> str:
        if isinstance(self.model, Model):
            return self.model.recipe.name
        return getattr(self.model, "__name__", type(self.model).__name__)

    @property
    def why_no_accuracy(self) -> str | None:
        return self.run.why_no_accuracy(self.checkpoint.step) if self.run and self.checkpoint else None

    def require_reasoner(self) -> None:
        if reason := self.why_no_accuracy:
            raise UserError(f"This model's answers would be noise: {reason}.")

    def store(self, given: Store | str | os.PathLike[str] | None) -> Store:
        """`given`, or else the store that the model was trained on. The model must be able to read it."""
        if self.run:
            store = self.run.store(given)
        elif given is None:
            raise UserError("Only a stored model knows what it was trained on. Pass a `store=` too.")
        else:
            store = as_store(given)
        model = self.model
        if isinstance(model, Model) and model.reads == "factors" and store.manifest.factors != model.shape.factors:
            raise UserError(f"This model reads true factors, and those of {store.path} are not the ones that it knows.")
        return store


@contextmanager
def loading(model: ModelLike | Solver, device: str | torch.device | None) -> Iterator[Loaded]:
    """Inside the block the model is in evaluation mode, with no gradients and in true float32.

    A stored model goes to `device`, by default CUDA if there is one. A module stays where it is unless `device` is
    given, and gets its training mode back afterwards.
    """
    modes = {module: module.training for module in model.modules()} if isinstance(model, nn.Module) else {}
    try:
        loaded = _load(model, device)
        with torch.no_grad(), true_float32():
            yield loaded
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        raise UserError("Out of memory. Close other programs, or choose another `device=`.") from None
    finally:
        for module, training in modes.items():
            module.training = training


def device_of(module: nn.Module) -> torch.device:
    return next((tensor.device for tensor in (*module.parameters(), *module.buffers())), CPU)


def _load(model: ModelLike | Solver, device: str | torch.device | None) -> Loaded:
    if isinstance(model, Run | str | os.PathLike):
        run = as_run(model)
        chosen = choose_device(device)
        checkpoint = run.checkpoint()
        return Loaded(run.model(chosen, checkpoint), chosen, run, checkpoint)
    if isinstance(model, nn.Module):
        if device is None:
            return Loaded(model.eval(), device_of(model))
        chosen = choose_device(device)
        return Loaded(model.to(chosen).eval(), chosen)
    if not callable(model):
        raise UserError(f"`model=` must be a run, a path, a module or a function, not a {type(model).__name__}.")
    return Loaded(model, choose_device(device or CPU))
