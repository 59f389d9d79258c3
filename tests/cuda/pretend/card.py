"""Tensors that are on `cuda:0` for Python and for C++, so that CUDA's own autocast lists apply."""

import copy

import torch
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing

from tests.cuda.pretend import rules
from tests.cuda.pretend.graph import Graph, execute
from tests.cuda.pretend.tensors import map_tensors, tensors_in

CPU = torch.device("cpu")
CUDA = torch.device("cuda", 0)


class Card(torch.Tensor):
    """`host` is the CPU tensor that does the arithmetic."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, host):
        layout = {"strides": host.stride(), "storage_offset": host.storage_offset(), "dtype": host.dtype}
        tensor = torch.Tensor._make_wrapper_subclass(cls, host.shape, device=CUDA, **layout)
        tensor.host = host
        return tensor

    @classmethod
    def __torch_dispatch__(cls, op, types, args=(), kwargs=None):
        return dispatch(op, args, kwargs or {})

    def __repr__(self):
        return f"Card({self.host})"

    def __format__(self, spec):
        return repr(self) if self.dim() else format(self.item(), spec)

    def __deepcopy__(self, memo):
        return Card(copy.deepcopy(self.host, memo)).requires_grad_(self.requires_grad)

    def tolist(self):
        return self.cpu().tolist()

    def record_stream(self, stream):
        pass


class Factories(TorchDispatchMode):
    """Catches `device="cuda"` in calls that have no Card among their arguments."""

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        return dispatch(op, args, kwargs or {})


def dispatch(op, args, kwargs):
    kwargs = {key: value for key, value in kwargs.items() if key != "pin_memory"}
    tensors = tensors_in((args, kwargs))
    on_host = [tensor for tensor in tensors if not isinstance(tensor, Card)]
    reads_card = len(on_host) < len(tensors)
    asked_device = kwargs.get("device")
    result_on_card = reads_card if asked_device is None else asked_device.type == "cuda"
    if not reads_card and not result_on_card:
        return op(*args, **kwargs)

    rules.require_one_device(op, args, on_host)
    rules.require_matching_layouts(op, args)
    if Graph.capturing:
        rules.require_capturable(op, args, on_host, result_on_card)

    host_args, host_kwargs = map_tensors(_on_host, (args, kwargs))
    if asked_device:
        host_kwargs["device"] = CPU
    if torch.Tag.inplace_view in op.tags:
        op(args[0].host, *host_args[1:], **host_kwargs)
        return return_and_correct_aliasing(op, args, kwargs, args[0])
    run = Graph.capturing.record if Graph.capturing and not op.is_view else execute
    result = run(op, host_args, host_kwargs)
    if _returns_its_argument(op):
        return kwargs["out"] if "out" in kwargs else args[0]
    return map_tensors(Card, result) if result_on_card else result


def _on_host(tensor):
    if isinstance(tensor, Card):
        return tensor.host.detach()
    # A CPU scalar is baked into a graph, as a Python number is.
    return tensor.clone() if Graph.capturing else tensor


def _returns_its_argument(op):
    returns = op._schema.returns
    return bool(returns and returns[0].alias_info and returns[0].alias_info.is_write)
