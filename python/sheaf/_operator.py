"""The operator `sheaf::call`, which is what torch.compile and torch.export see of any call.

An operator takes only tensors and numbers, so it is given what its bags were made from.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from sheaf import _autograd
from sheaf._autograd import LIBRARY, dense, readable, spread
from sheaf._call import COUNTING, ELEMENTWISE, INDEXING, Arrays, Axes, Call, rows_in
from sheaf._threads import follow_torch

# `given` says which of a call's places the tensors fill: autograd overlooks a list with a None in
# it. `counts` has the size and the rows of each of the `kinds` of bags. The rest is a Call.
torch.library.define(
    "sheaf::call",
    "(Tensor[] tensors, bool[] given, int[] stages, int[]? axes, str kinds, Tensor[] indices,"
    " SymInt[] counts, str name, bool keepdims, Scalar? empty, bool skip_nan, bool flag,"
    " float? number, str words, SymInt k, float[]? quantiles, str dtype='') -> Tensor[]",
)


def _call(arrays: Arrays, *rest: Any) -> list[Tensor]:
    tensors = [array for array in arrays if array is not None]
    given = [array is not None for array in arrays]
    results: list[Tensor] = torch.ops.sheaf.call(tensors, given, *rest)
    return results


def apply(call: Call, arrays: Arrays, axes: Axes, bags: Any) -> list[Tensor]:
    kinds = " ".join([segments._kind for segments in bags])
    indices = [readable(torch.as_tensor(array)) for segments in bags for array in segments._arrays]
    counts = []
    for i, each in enumerate(bags):
        counts += [each._size, each._rows if each._rows >= 0 else rows_in(call, arrays, i)]
    return _call(arrays, [], axes, kinds, indices, counts, *call)


def _run(tensors: list[Tensor], given: list[bool], stages: list[int], *rest: Any) -> list[Tensor]:
    axes, kinds, indices, counts, *fields = rest
    follow_torch(torch.get_num_threads())
    each = map(dense, indices)
    bags = []
    for kind, size, rows in zip(kinds.split(), counts[::2], counts[1::2], strict=True):
        made_of = (next(each), next(each)) if kind == "edges" else (next(each),)
        bags.append(LIBRARY.group(kind, made_of, size, rows, True))
    return LIBRARY.run(Call(*fields), tuple(map(dense, spread(tensors, given))), axes, bags, stages)


def _shape_of(call: Call, arrays: list[Any], axes: Axes, counts: list[int]) -> Sequence[int]:
    shape = list(arrays[0].shape)
    if call.name in ELEMENTWISE:
        return shape
    if call.name == "attention":
        return [*shape[:-1], arrays[2].shape[-1]]
    if call.name == "lengths":
        return counts[:1]
    if call.name == "expand":
        rows = counts[1] if counts[1] >= 0 else torch.library.get_ctx().new_dynamic_size()
        return [rows, *shape[1:]]
    added = {"topk": [call.k], "several": [call.words.count(",") + 1]}.get(call.name, [])
    leading = [] if call.quantiles is None else [len(call.quantiles)]
    if counts:
        return [*leading, counts[0], *added, *shape[1:]]
    places = range(len(shape))
    reduced = places if axes is None else [places[axis] for axis in axes]
    kept = [1 if d in reduced else shape[d] for d in places if call.keepdims or d not in reduced]
    is_adjacent = not reduced or max(reduced) - min(reduced) < len(reduced)
    first = min(reduced, default=0) if is_adjacent else len(kept)
    return [*leading, *kept[:first], *added, *kept[first:]]


def _fake(tensors: list[Tensor], given: list[bool], stages: list[int], *rest: Any) -> list[Tensor]:
    axes, _, _, counts, *fields = rest
    arrays = spread(tensors, given)
    if stages:
        return [x.new_empty(x.shape) for place, x in enumerate(arrays) if stages[-1] >> place & 1]
    call, x = Call(*fields), arrays[0]
    shape = _shape_of(call, arrays, axes, counts)
    counts_up = call.name in COUNTING and not x.is_floating_point()
    first = torch.int64 if counts_up or call.name in INDEXING else x.dtype
    if call.dtype or call.name == "firsts":
        first = getattr(torch, call.dtype or "int32")
    more = {"mode": 2, "sort": 1, "topk": 1}.get(call.name, 0)
    return [x.new_empty(shape, dtype=dtype) for dtype in [first] + [torch.int64] * more]


def _keep(ctx: Any, inputs: tuple[Any, ...], output: list[Tensor]) -> None:
    tensors, ctx.given, ctx.stages, ctx.axes, ctx.kinds, indices, *ctx.rest = inputs
    ctx.save_for_backward(*tensors, *indices)


def _backward(ctx: Any, grads: list[Tensor]) -> tuple[Any, ...]:
    saved, (needs, *others) = ctx.saved_tensors, ctx.needs_input_grad
    arrays = _autograd.seeded(spread(saved, ctx.given), ctx.stages, grads)
    wanted = sum(1 << place for place, need in enumerate(spread(needs, ctx.given)) if need)
    indices = list(saved[len(needs) :])
    gradients = _call(arrays, [*ctx.stages, wanted], ctx.axes, ctx.kinds, indices, *ctx.rest)
    nothing = [[None] * len(other) if isinstance(other, list) else None for other in others]
    return (spread(gradients, needs), *nothing)


torch.library.impl("sheaf::call", "CompositeExplicitAutograd", _run)
torch.library.register_fake("sheaf::call", _fake)
torch.library.register_autograd("sheaf::call", _backward, setup_context=_keep)
