"""One optimizer step: bfloat16 networks, float32 losses, and on CUDA one graph launch.

A step has static shapes and never reads a value back from the device.
"""

import math
from copy import deepcopy
from dataclasses import dataclass

import torch
from torch import Tensor

from daren import ranks
from daren.batch import StepInput
from daren.config import Arithmetic, Runtime, Stage
from daren.memory import is_out_of_memory
from daren.models.model import LOGGED_ONLY, Model
from rpmgen.errors import UserError

# Libraries choose kernels and Adam makes its state in the first steps, none of which may be captured.
STEPS_BEFORE_CAPTURE = 3
WARM_UP_SHARE = 0.05


@dataclass(frozen=True)
class _Captured:
    """A replay reads the tensors of `given` and overwrites those of `losses`."""

    graph: torch.cuda.CUDAGraph
    given: StepInput
    losses: dict[str, Tensor]


class Step:
    """Trains `model` through one stage."""

    def __init__(self, model: Model, stage: Stage, device: torch.device) -> None:
        runtime = model.recipe.read(Runtime)
        self._model = model
        self._stage = stage
        self._device = device
        self._in_bfloat16 = model.recipe.read(Arithmetic).precision == "bfloat16"
        self._optimizer = model.optimizer()
        self._rates = [float(group["lr"]) * stage.rate_factor for group in self._optimizer.param_groups]
        # As tensors, rates can change under a captured graph.
        for group in self._optimizer.param_groups:
            group["lr"] = torch.tensor(0.0, device=device)
        self._wants_graph = device.type == "cuda" and runtime.cuda_graph and ranks.count() == 1
        self._captured: _Captured | None = None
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
            self._captured = self._capture(given)
        for target, source in zip(self._captured.given.tensors(), given.tensors(), strict=True):
            target.copy_(source)
        self._captured.graph.replay()
        return self._captured.losses

    def state(self) -> dict[str, Tensor]:
        """The optimizer's, as "NUMBER/NAME" for each weight's number."""
        return {
            f"{number}/{name}": torch.as_tensor(value)
            for number, state in self._optimizer.state_dict()["state"].items()
            for name, value in state.items()
            if value is not None
        }

    def restore(self, saved: dict[str, Tensor]) -> None:
        weights = [weight for group in self._optimizer.param_groups for weight in group["params"]]
        state: dict[int, dict[str, Tensor]] = {}
        for key, value in saved.items():
            number, name = key.split("/")
            weight = weights[int(number)]
            if name != "step" and value.shape == weight.shape:
                # A fused kernel walks raw memory, so moments must be laid out as their weight is.
                value = torch.empty_like(weight).copy_(value)
            state.setdefault(int(number), {})[name] = value
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": state})

    def _run(self, given: StepInput) -> dict[str, Tensor]:
        self._optimizer.zero_grad()
        # A cached cast would add up the gradients of a batch's slices in bfloat16.
        with torch.autocast(self._device.type, torch.bfloat16, enabled=self._in_bfloat16, cache_enabled=False):
            losses = self._model.losses(given, self._stage)
        minimized = [value for name, value in losses.items() if name not in LOGGED_ONLY]
        torch.stack(minimized).sum().backward()
        if ranks.count() > 1:
            ranks.average([weight.grad for weight in self._model.parameters() if weight.grad is not None])
        self._model.clip_gradients()
        self._optimizer.step()
        return {name: value.detach() for name, value in losses.items()}

    def _capture(self, given: StepInput) -> _Captured:
        graph = torch.cuda.CUDAGraph()
        static = deepcopy(given)
        self._optimizer.zero_grad()
        try:
            with torch.cuda.graph(graph, capture_error_mode="thread_local"):
                losses = self._run(static)
        except RuntimeError as error:
            if is_out_of_memory(error):
                raise
            # The same step has just run eagerly, so the capture is at fault.
            reason = str(error).partition("\n")[0]
            raise UserError(
                f"A step of the stage '{self._stage.name}' cannot be captured as a CUDA graph ({reason}). It may read "
                "a value back, copy from the host or change a shape. Set cuda_graph=false, and add `resume=True`."
            ) from error
        return _Captured(graph, static, losses)

    def _run_on_side_stream(self, given: StepInput) -> dict[str, Tensor]:
        main = torch.cuda.current_stream()
        side = torch.cuda.Stream()
        side.wait_stream(main)
        with torch.cuda.stream(side):
            losses = self._run(given)
        main.wait_stream(side)
        return losses

    def _schedule(self, step: int) -> float:
        if not self._stage.decay:
            return 1.0
        done = (step + 0.5) / self._stage.steps
        warm_up = min(1.0, done / WARM_UP_SHARE)
        return warm_up * (1 + math.cos(math.pi * done)) / 2
