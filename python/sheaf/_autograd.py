"""Calls under PyTorch's autograd.

The gradient of a call is another call, with one more stage, which evaluates the first again. That
is right to any order, and whatever has become of the result. The usual backward pass is spared it
by a tape, which the first evaluation left.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from sheaf import _core
from sheaf._call import PLACES, Arrays, Axes, Call
from sheaf._threads import follow_torch

if not hasattr(Tensor, "__dlpack_c_exchange_api__"):
    raise ImportError(f"Sheaf needs PyTorch 2.10 or later, not {torch.__version__}")
LIBRARY = _core.Library(Tensor.__dlpack_c_exchange_api__, False)

# The gradients of these read neither the input nor the result, so neither is kept.
_LINEAR = frozenset({"sum", "mean", "cumsum", "expand"})


def dense(array: Any) -> Any:
    """The tensor, or a copy if its memory does not hold its values row by row."""
    if array is None:
        return None
    if array.layout is not torch.strided or array.is_nested:
        raise ValueError("Sheaf takes dense tensors; for a nested one give its values and offsets")
    if array.is_contiguous() and not array.is_neg() and array.data_ptr() % array.itemsize == 0:
        return array
    return array.clone(memory_format=torch.contiguous_format)


def seeded(arrays: Sequence[Any], stages: Sequence[int], grads: Sequence[Any]) -> Arrays:
    """The arrays of a call's gradient. Of an operation's own results, only the first has one."""
    if stages:
        return (*arrays, *grads)
    return (*arrays, *[None] * (PLACES - len(arrays)), grads[0])


def spread(values: Sequence[Any], flags: Sequence[bool]) -> list[Any]:
    """The values in the places whose flags are set, with None in the others."""
    rest = iter(values)
    return [next(rest) if flag else None for flag in flags]


class Sheaf(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, how: Any, *arrays: Any) -> tuple[Tensor, ...]:
        call, axes, bags, stages, wanted = ctx.how = how
        if stages:
            results, ctx.tape = LIBRARY.run(call, arrays, axes, bags, stages), None
        else:
            results, ctx.tape = LIBRARY.record(call, arrays, axes, bags, wanted)
        if len(results) > 1:
            ctx.set_materialize_grads(False)
        if len(arrays) == 1 and call.name in _LINEAR and not call.skip_nan:
            ctx.shape, ctx.results = arrays[0].shape, ()
        else:
            ctx.save_for_backward(*arrays)
            # These count the changes to the results, and make no cycle.
            ctx.results = () if stages else tuple(map(Tensor.detach, results))
        return tuple(results)

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> tuple[Tensor | None, ...]:
        call, axes, bags, stages, wanted = ctx.how
        arrays, needs = ctx.saved_tensors, ctx.needs_input_grad[1:]
        is_intact = ctx.tape is not None and not any([kept._version for kept in ctx.results])
        tape, ctx.tape, ctx.results = ctx.tape, None, ()
        seed = grads[0]
        if seed is None and all(grad is None for grad in grads):
            return (None,) * (len(needs) + 1)
        gradients = []
        if is_intact and not torch.is_grad_enabled():
            gradients = LIBRARY.replay(tape, tuple(map(dense, (*(arrays or (None,)), seed))))
        if not gradients:
            arrays = seeded(arrays or (seed.new_zeros(ctx.shape),), stages, grads)
            gradients = apply(call, arrays, axes, bags, (*stages, wanted))
        return (None, *spread(gradients, needs))


# Function.apply only adds what torch.func needs, at more than a small call's own cost.
_record = super(torch.autograd.Function, Sheaf).apply


def apply(
    call: Call, arrays: Arrays, axes: Axes, bags: Sequence[_core.Bags], stages: Sequence[int]
) -> list[Tensor]:
    follow_torch(torch.get_num_threads())
    if torch._C._are_functorch_transforms_active() or torch.autograd.forward_ad._current_level >= 0:
        raise ValueError("Sheaf has no torch.func transforms or forward mode; use torch.autograd")
    arrays = tuple(map(dense, arrays))
    wanted = 0
    for place, array in enumerate(arrays):
        if array is not None and array.requires_grad:
            wanted |= 1 << place
    if wanted and torch.is_grad_enabled():
        return list(_record((call, axes, bags, stages, wanted), *arrays))
    return LIBRARY.run(call, arrays, axes, bags, stages)
