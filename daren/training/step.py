"""One optimizer step: bfloat16 networks, float32 losses, fused Adam, and on CUDA one graph launch.

A step has static shapes and never reads a value back from the device.
"""

import math
from copy import deepcopy

import torch
from torch import Tensor

from daren import ranks
from daren.batch import StepInput
from daren.config import Stage
from daren.models.model import READINGS, Model

# Libraries choose kernels and Adam makes its state in the first steps, none of which may be captured.
STEPS_BEFORE_CAPTURE = 3
WARM_UP_SHARE = 0.05


class Step:
    """Trains `model` through one stage."""

    def __init__(self, model: Model, stage: Stage, device: torch.device) -> None:
        self._model, self._stage, self._device = model, stage, device
        recipe, on_cuda = model.recipe, device.type == "cuda"
        groups = model.parameter_groups()
        self._rates = [group["lr"] * stage.rate_factor for group in groups]
        # As tensors, rates can change under a captured graph.
        groups = [{**group, "lr": torch.tensor(0.0, device=device)} for group in groups]
        self._optimizer = torch.optim.Adam(groups, fused=True, capturable=on_cuda)
        self._losses = torch.compile(model.losses, dynamic=False) if recipe.compile else model.losses
        self._wants_graph = on_cuda and recipe.cuda_graph and ranks.count() == 1
        self._captured: tuple[torch.cuda.CUDAGraph, StepInput, dict[str, Tensor]] | None = None
        self._calls = 0

    def __call__(self, given: StepInput, step: int) -> dict[str, Tensor]:
        """The losses, still on the device and valid until the next call. `step` counts from the stage's start."""
        if self._stage.decay or not self._calls:
            for group, rate in zip(self._optimizer.param_groups, self._rates, strict=True):
                group["lr"].fill_(rate * self._schedule(step))
        self._calls += 1
        if not self._wants_graph:
            return self._run(given)
        if self._calls <= STEPS_BEFORE_CAPTURE:
            return self._run_on_side_stream(given)
        if self._captured is None:
            graph, static = torch.cuda.CUDAGraph(), deepcopy(given)
            self._optimizer.zero_grad()
            with torch.cuda.graph(graph, capture_error_mode="thread_local"):
                self._captured = graph, static, self._run(static)
        graph, static, losses = self._captured
        for target, source in zip(static.tensors(), given.tensors(), strict=True):
            target.copy_(source)
        graph.replay()
        return losses

    def state(self) -> dict[str, Tensor]:
        moments = self._optimizer.state_dict()["state"]
        return {f"{index}/{name}": value for index, state in moments.items() for name, value in state.items()}

    def restore(self, saved: dict[str, Tensor]) -> None:
        weights = [weight for group in self._optimizer.param_groups for weight in group["params"]]
        for key, value in saved.items():
            index, name = key.split("/")
            weight = weights[int(index)]
            # The fused kernel walks raw memory, so moments must be laid out as their weight is.
            restored = value.to(self._device) if name == "step" else torch.empty_like(weight).copy_(value)
            self._optimizer.state[weight][name] = restored

    def _run(self, given: StepInput) -> dict[str, Tensor]:
        self._optimizer.zero_grad()
        reduced = self._model.recipe.precision == "bfloat16"
        # A cached cast would add up the gradients of a batch's slices in bfloat16.
        with torch.autocast(self._device.type, torch.bfloat16, enabled=reduced, cache_enabled=False):
            losses = self._losses(given, self._stage)
        torch.stack([value for name, value in losses.items() if name not in READINGS]).sum().backward()
        if ranks.count() > 1:
            ranks.average([weight.grad for weight in self._model.parameters() if weight.grad is not None])
        self._optimizer.step()
        return {name: value.detach() for name, value in losses.items()}

    def _run_on_side_stream(self, given: StepInput) -> dict[str, Tensor]:
        side, main = torch.cuda.Stream(), torch.cuda.current_stream()
        side.wait_stream(main)
        with torch.cuda.stream(side):
            losses = self._run(given)
        main.wait_stream(side)
        return losses

    def _schedule(self, step: int) -> float:
        if not self._stage.decay:
            return 1.0
        done = (step + 0.5) / self._stage.steps
        return min(1.0, done / WARM_UP_SHARE) * (1 + math.cos(math.pi * done)) / 2
