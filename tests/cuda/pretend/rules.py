"""What CUDA refuses. `on_host` lists an operation's tensors that are on the CPU."""

import torch

aten = torch.ops.aten
TRANSFERS = (aten.copy_.default, aten._to_copy.default)
INDEXING = (aten.index.Tensor, aten.index_put_.default, aten.index_put.default, aten._index_put_impl_.default)
DEPENDS_ON_VALUES = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


def require_one_device(op, args, on_host):
    if not on_host or _moves_host_data(op, args, on_host):
        return
    takes_scalars = torch.Tag.pointwise in op.tags or "fill" in str(op)
    if not takes_scalars or any(tensor.dim() for tensor in on_host):
        raise RuntimeError(f"Expected all tensors to be on the same device, but {op} got cuda:0 and cpu")


def require_matching_layouts(op, args):
    """Fused Adam walks raw memory (ATen/native/ForeachUtils.h)."""
    if op.overloadpacket is not aten._fused_adam_:
        return
    weights, *others = ([_layout(tensor) for tensor in tensors] for tensors in args[:4])
    if any(layouts != weights for layouts in others):
        raise RuntimeError("params, grads, exp_avgs, and exp_avg_sqs must have same dtype, device, and layout")


def require_capturable(op, args, on_host, result_on_card):
    """A graph can neither wait for a value nor copy between the host and the card."""
    copies = not result_on_card or (on_host and _moves_host_data(op, args, on_host))
    if copies or _waits_for_values(op, args):
        raise RuntimeError(f"CUDA error: operation not permitted when stream is capturing ({op})")


def _indices(op, args):
    return [index for index in args[1] if index is not None] if op in INDEXING else []


def _moves_host_data(op, args, on_host):
    """A copy, or the indexing of a card's tensor by the host's."""
    if op in TRANSFERS:
        return True
    index_ids = {id(index) for index in _indices(op, args)}
    if not index_ids or not args[0].is_cuda:
        return False
    return all(id(tensor) in index_ids or not tensor.dim() for tensor in on_host)


def _waits_for_values(op, args):
    if indices := _indices(op, args):
        return any(index.dtype == torch.bool for index in indices)
    return bool(DEPENDS_ON_VALUES & set(op.tags)) or "linalg_check" in str(op)


def _layout(tensor):
    return tensor.dtype, [stride for stride, size in zip(tensor.stride(), tensor.shape, strict=True) if size != 1]
