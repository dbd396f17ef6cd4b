"""Calls under PyTorch's autograd.

The gradient of a call is another call, with one more stage, which evaluates the first again. That
is right to any order, and whatever has become of the result. The usual backward pass is spared it
by a tape, which the first evaluation left.

PyTorch's hooks for saved tensors cannot see what a tape or bags hold, so under them a node keeps
neither, and saves the arrays that make the bags again. A checkpoint repeats the call during the
backward pass; that call's tape and bags reach the first one's node on the storage of an empty
tensor, which is saved with the rest.
"""

import itertools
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
# A result of so many bytes is worth the time that it takes to let go of it.
_LARGE = 1 << 16

_saving_hooks = torch._C._autograd._top_saved_tensors_default_hooks
_keeps_graph = torch._C._autograd._get_current_graph_task_keep_graph


def dense(array: Any) -> Any:
    """The tensor, or a copy if its memory does not hold its values row by row."""
    if array is None:
        return None
    if array.layout is not torch.strided or array.is_nested:
        raise ValueError("Sheaf takes dense tensors; for a nested one give its values and offsets")
    # Autograd has tensors of zeros with no memory at all.
    address = array.data_ptr()
    if address and address % array.itemsize == 0 and array.is_contiguous() and not array.is_neg():
        return array
    return array.clone(memory_format=torch.contiguous_format)


def readable(keys: Tensor) -> Tensor:
    """One of the arrays that bags hold, in a type that they can be made from."""
    return keys.int() if keys.dtype == torch.uint8 else keys


def seeded(arrays: Sequence[Any], stages: Sequence[int], grads: Sequence[Any]) -> Arrays:
    """The arrays of a call's gradient. Of an operation's own results, only the first has one."""
    if stages:
        return (*arrays, *grads)
    return (*arrays, *[None] * (PLACES - len(arrays)), grads[0])


def spread(values: Sequence[Any], flags: Sequence[bool]) -> list[Any]:
    """The values in the places whose flags are set, with None in the others."""
    rest = iter(values)
    return [next(rest) if flag else None for flag in flags]


def _counters(results: Sequence[Tensor]) -> tuple[Tensor, ...]:
    """Tensors whose versions count the changes to the results, and which make no cycle."""
    counters = tuple(map(Tensor.detach, results))
    if counters[0].nbytes >= _LARGE:
        for counter in counters:
            counter.data = counter.new_empty(0)
    return counters


def _packed(ctx: Any, kept: Any, like: Tensor) -> list[Tensor]:
    """Takes the bags from the node, and returns the tensors to save in their place."""
    call, axes, bags, stages, wanted = ctx.how
    ctx.how, ctx.recipes = (call, axes, None, stages, wanted), []
    tensors: list[Tensor] = []
    for each in bags:
        kind, arrays = LIBRARY.contents(each)
        ctx.recipes.append((kind, len(arrays), each.size, each.rows))
        tensors += arrays
    carrier = like.new_empty(0)
    carrier.untyped_storage().load = bags, kept
    return [*tensors, carrier]


def _unpacked(recipes: Sequence[Any], saved: Arrays) -> tuple[Arrays, Any, Any]:
    """The call's own saved arrays, its bags, and its tape if that has come through."""
    first = len(saved) - 1 - sum(recipe[1] for recipe in recipes)
    bags, kept = vars(saved[-1].untyped_storage()).pop("load", (None, None))
    if bags is None:
        bags, tensors = [], (dense(readable(each)) for each in saved[first:-1])
        for kind, count, size, rows in recipes:
            arrays = tuple(itertools.islice(tensors, count))
            bags.append(LIBRARY.group(kind, arrays, size, rows, True))
    return saved[:first], bags, kept


class Sheaf(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, how: Any, *arrays: Any) -> tuple[Tensor, ...]:
        call, axes, bags, stages, wanted = ctx.how = how
        is_linear = len(arrays) == 1 and call.name in _LINEAR and not call.skip_nan
        is_hooked = (bags or not is_linear) and _saving_hooks(True) is not None
        if stages or (is_hooked and not is_linear and torch._C._current_graph_task_id() < 0):
            results, kept = LIBRARY.run(call, arrays, axes, bags, stages), None
        else:
            results, tape = LIBRARY.record(call, arrays, axes, bags, wanted)
            kept = tape, () if is_linear else _counters(results)
        if len(results) > 1:
            ctx.set_materialize_grads(False)
        if is_linear:
            ctx.shape, arrays = arrays[0].shape, ()
        if is_hooked:
            arrays, kept = (*arrays, *_packed(ctx, kept, results[0])), None
        ctx.kept = kept
        if arrays:
            ctx.save_for_backward(*arrays)
        return tuple(results)

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> tuple[Tensor | None, ...]:
        arrays, needs = ctx.saved_tensors, ctx.needs_input_grad[1:]
        call, axes, bags, stages, wanted = ctx.how
        kept, ctx.kept = ctx.kept, None
        if bags is None:
            arrays, bags, kept = _unpacked(ctx.recipes, arrays)
        # The bags go when the saved tensors do.
        if not _keeps_graph():
            ctx.how = None
        seed = grads[0]
        if seed is None and all(grad is None for grad in grads):
            return (None,) * (len(needs) + 1)
        if seed is not None and seed.is_sparse:
            seed = seed.to_dense()
        gradients = []
        is_intact = kept and not (kept[1] and any([counter._version for counter in kept[1]]))
        if is_intact and not torch.is_grad_enabled():
            given = tuple(map(dense, (*arrays, seed))) if arrays else (None, dense(seed))
            gradients = LIBRARY.replay(kept[0], given)
        if not gradients:
            arrays = seeded(arrays or (seed.new_zeros(ctx.shape),), stages, (seed, *grads[1:]))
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
    arrays = (dense(arrays[0]),) if len(arrays) == 1 else tuple(map(dense, arrays))
    wanted = 0
    for place, array in enumerate(arrays):
        if array is not None and array.requires_grad:
            wanted |= 1 << place
    if wanted and torch.is_grad_enabled():
        return list(_record((call, axes, bags, stages, wanted), *arrays))
    return LIBRARY.run(call, arrays, axes, bags, stages)
