"""Eager calls under PyTorch's autograd.

The usual backward pass reads a tape, which the forward pass left. Any other goes to the operators,
which evaluate again. That is right to any order, and whatever has become of the result.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from sheaf import _core, _operators
from sheaf._requests import Request, is_linear, padded
from sheaf._tensors import LIBRARY, is_traced

# A result of so many bytes is worth the time that it takes to let go of it.
_LARGE = 1 << 16
_keeps_graph = torch._C._autograd._get_current_graph_task_keep_graph


def _counters(results: Sequence[Tensor]) -> tuple[Tensor, ...]:
    """Tensors whose versions count the changes to the results, and which make no cycle."""
    counters = tuple(map(Tensor.detach, results))
    if counters[0].nbytes >= _LARGE:
        for counter in counters:
            counter.data = counter.new_empty(0)
    return counters


def _has_memory(seed: Tensor) -> bool:
    """Not so for the seeds of `is_grads_batched`."""
    try:
        seed.untyped_storage()
    except (RuntimeError, NotImplementedError):
        return False
    return not is_traced((seed,))


class Sheaf(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, how: Any, *arrays: Any) -> tuple[Tensor, ...]:
        results, tape = LIBRARY.record(*how, arrays)
        ctx.how = how
        if len(results) > 1:
            ctx.set_materialize_grads(False)
        if is_linear(how[0], how[1], arrays):
            ctx.shape, ctx.kept = arrays[0].shape, (tape, ())
            if len(arrays) > 1:
                ctx.save_for_backward(None, *arrays[1:])
        else:
            ctx.shape, ctx.kept = None, (tape, _counters(results) if tape.reads_results else ())
            ctx.save_for_backward(*arrays)
        return tuple(results)

    @staticmethod
    def backward(ctx: Any, seed: Tensor | None, *_: Any) -> tuple[Tensor | None, ...]:
        arrays = ctx.saved_tensors or (None,)
        (name, options, over, wanted), kept, ctx.kept = ctx.how, ctx.kept, None
        # The bags go when the saved tensors do.
        if not _keeps_graph():
            ctx.how = None
        if seed is None:
            return (None,) * (len(arrays) + 1)
        seed = seed.to_dense() if seed.is_sparse else seed
        is_intact = kept and not (kept[1] and any([counter._version for counter in kept[1]]))
        can_replay = is_intact and not torch.is_grad_enabled() and _has_memory(seed)
        if can_replay and (gradients := LIBRARY.replay(kept[0], (*arrays, seed))):
            return (None, *gradients)
        bags = over if type(over) is list else []
        tables = [table for each in bags for table in each.tensors]
        sizes = [count for each in bags for count in each.sizes]
        options = _core.normalized(name, options)
        request = Request(name, options, None if bags else over, sizes, shape=ctx.shape)
        every = _operators.pull(request, tables, padded(name, arrays), [seed], wanted)
        return (None, *every[: len(arrays)])


# Function.apply only adds what torch.func needs, at more than a small call's own cost.
record = super(torch.autograd.Function, Sheaf).apply
