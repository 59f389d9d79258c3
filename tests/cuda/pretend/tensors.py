"""The tensors among an operation's arguments or results. Torch's pytree does the same at several times the cost."""

from torch import Tensor


def tensors_in(value):
    if isinstance(value, Tensor):
        return [value]
    if isinstance(value, dict):
        return tensors_in(list(value.values()))
    if isinstance(value, (list, tuple)):
        return [tensor for item in value if type(item) is not int for tensor in tensors_in(item)]
    return []


def map_tensors(function, value):
    if isinstance(value, Tensor):
        return function(value)
    if isinstance(value, dict):
        return {key: map_tensors(function, item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)([map_tensors(function, item) for item in value])
    return value
