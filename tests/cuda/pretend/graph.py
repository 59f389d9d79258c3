"""A graph is a tape of aten calls on fixed buffers: capture changes nothing, and replay runs no model code."""

from contextlib import contextmanager

import torch
from torch.utils._python_dispatch import _disable_current_modes

from tests.cuda.pretend.tensors import map_tensors, tensors_in

aten = torch.ops.aten
PRODUCTS = {
    aten.mm.default,
    aten.addmm.default,
    aten.bmm.default,
    aten.convolution.default,
    aten.convolution_backward.default,
}
# The card has a random generator of its own.
generator = torch.Generator()
# With every bit set, a float is NaN.
POISON = 255


def execute(op, args, kwargs):
    """Run a card's operation on the CPU tensors behind it."""
    if op in PRODUCTS and args[0].dtype == torch.bfloat16:
        # As a card does, this sums in float32 and rounds once. Most CPUs are very slow at bfloat16.
        widened = map_tensors(torch.Tensor.float, args)
        return map_tensors(torch.Tensor.bfloat16, op(*widened, **kwargs))
    if torch.Tag.nondeterministic_seeded not in op.tags:
        return op(*args, **kwargs)
    with torch.random.fork_rng([]):
        torch.set_rng_state(generator.get_state())
        result = op(*args, **kwargs)
        generator.set_state(torch.get_rng_state())
    return result


class Graph:
    capturing = None
    """The graph that is being captured."""

    def __init__(self):
        self._tape = []
        self._overwritten = []
        self._own_storages = {}

    @contextmanager
    def capture(self, **_):
        random_state = generator.get_state()
        Graph.capturing = self
        try:
            yield
        finally:
            Graph.capturing = None
        # The calls were run so that later ones had inputs. A real capture runs nothing, so their effects are undone.
        generator.set_state(random_state)
        with torch.no_grad():
            for tensor, before in reversed(self._overwritten):
                tensor.copy_(before)
        for storage in self._own_storages.values():
            storage.fill_(POISON)

    def record(self, op, args, kwargs):
        for tensor in _written_tensors(op, args, kwargs):
            if _address(tensor) not in self._own_storages:
                self._overwritten.append((tensor, tensor.clone()))
        result = execute(op, args, kwargs)
        inputs = {_address(tensor) for tensor in tensors_in((args, kwargs))}
        buffers = {}
        for position, output in enumerate(tensors_in(result)):
            if _address(output) not in inputs:
                buffers[position] = output.detach()
                self._own_storages[_address(output)] = output.untyped_storage()
        self._tape.append((op, args, kwargs, buffers))
        return result

    @torch.no_grad()
    def replay(self):
        with _disable_current_modes():
            for op, args, kwargs, buffers in self._tape:
                outputs = tensors_in(execute(op, args, kwargs))
                for position, buffer in buffers.items():
                    buffer.copy_(outputs[position])


def _address(tensor):
    return tensor.untyped_storage().data_ptr()


def _written_tensors(op, args, kwargs):
    parameters = op._schema.arguments
    given = {parameter.name: value for parameter, value in zip(parameters, args, strict=False)} | kwargs
    written = [given.get(parameter.name) for parameter in parameters if _is_written(parameter)]
    return tensors_in(written)


def _is_written(parameter):
    # Batch norm's schema does not admit that it updates its running statistics.
    return (parameter.alias_info and parameter.alias_info.is_write) or "running_" in parameter.name
