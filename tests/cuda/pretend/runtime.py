"""`torch.cuda` as it answers on a machine with one card."""

from contextlib import nullcontext
from types import SimpleNamespace

import torch

from tests.cuda.pretend.card import Factories
from tests.cuda.pretend.graph import Graph, generator


class Stream:
    """Everything runs in order, so there is nothing to wait for."""

    def __init__(self, device=None):
        pass

    def wait_stream(self, other):
        pass


def install(major, gigabytes):
    # The dispatch mode belongs to this thread, so the backward pass must run here too.
    torch.autograd.set_multithreading_enabled(False)
    # `torch.tensor(x, device="cuda")` becomes a copy that the mode can see.
    torch._C._set_only_lift_cpu_tensors(True)
    # A CPU parameter cannot take a Card as its `.data`.
    torch.__future__.set_overwrite_module_params_on_conversion(True)

    memory = int(gigabytes * 1e9)
    answers = {
        "is_available": True,
        "device_count": 1,
        "current_device": 0,
        "set_device": None,
        "_lazy_init": None,
        "synchronize": None,
        "get_device_properties": SimpleNamespace(major=major, minor=0, total_memory=memory, name="Pretend card"),
        "mem_get_info": (memory, memory),
        "current_stream": Stream(),
        "stream": nullcontext(),
    }
    for name, answer in answers.items():
        setattr(torch.cuda, name, _always(answer))
    torch.cuda.Stream = Stream
    torch.cuda.CUDAGraph = Graph
    torch.cuda.graph = Graph.capture
    torch.cuda.default_generators = (generator,)
    torch.cuda.get_rng_state = lambda *_: generator.get_state()
    torch.cuda.set_rng_state = lambda state, *_: generator.set_state(state)
    torch.cuda.manual_seed_all = generator.manual_seed
    torch.accelerator.current_accelerator = _always(None)
    Factories().__enter__()


def _always(answer):
    return lambda *_, **__: answer
