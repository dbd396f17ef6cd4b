"""PyTorch's operators, two for each row of the table, such as `sheaf::var` and `var_backward`.

After its arrays an operator takes the axes, or the tables and sizes of its bags, and then its own
options by name. After its results it gives the stash, which has what the gradients of the arrays
in `saves` will read. The overload `plain` has no gradient.
"""

import zlib
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch

from sheaf import _core, _requests
from sheaf._requests import NOTHING_KEPT, Request, bits_of, folded, places_in, pulled
from sheaf._segments import CHECKED
from sheaf._table import OPERATIONS, Arrays, Axes, Options
from sheaf._tensors import LIBRARY, is_transformed

# The kernel of each such operator.
WITHOUT_GRADIENT: dict[Any, Any] = {}


def _call(request: Request, tables: Arrays, arrays: Arrays, kept: Arrays = NOTHING_KEPT) -> Any:
    operation = OPERATIONS[request.name]
    count, width = len(operation.arrays), operation.differentiable.bit_count() + 1
    is_plain = operation.differentiable and request.is_compiled and not torch.is_grad_enabled()
    overloads = getattr(torch.ops.sheaf, request.name + "_backward" * bool(request.stages))
    operator = overloads.plain if is_plain else overloads.default
    shared = (*arrays[:count], request.axes, tables, request.sizes, request.saves)
    if not request.stages:
        return operator(*shared, **request.options)
    places, outputs = places_in(request.stages[-1]), []
    for some in (places[first : first + width] for first in range(0, len(places), width)):
        stages = [*request.stages[:-1], sum(1 << place for place in some)]
        rest = (stages, request.shape, list(arrays[count:-1]), arrays[-1], *kept)
        outputs += operator(*shared, *rest, **request.options)[: len(some)]
    return tuple(outputs)


def _run(request: Request, tables: Arrays, arrays: Arrays, kept: Arrays = NOTHING_KEPT) -> Any:
    if is_transformed(arrays):
        return _Transformed.apply(replace(request, saves=0), *tables, *arrays)
    if request.is_compiled and torch.is_grad_enabled():
        return _Transformed.apply(request, *tables, *arrays)
    return _call(request, tables, arrays, kept)


def pull(
    request: Request, tables: Arrays, arrays: Arrays, seeds: Arrays, wanted: int, *kept: Any
) -> list[Any]:
    """The gradients of a call's arrays."""
    kept = tuple(each if each is None else each.detach() for each in kept or NOTHING_KEPT)
    wanted &= OPERATIONS[request.name].differentiable | -1 << len(OPERATIONS[request.name].arrays)
    seeds = [seed.to_dense() if seed is not None and seed.is_sparse else seed for seed in seeds]
    return pulled(lambda how, given: _run(how, tables, given, kept), request, arrays, seeds, wanted)


def _save(ctx: Any, request: Request, tables: Arrays, arrays: Arrays, outputs: Arrays) -> Arrays:
    ctx.request, arrays, kept = _requests.residuals(request, arrays, outputs)
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(*kept, *tables, *arrays)
    return (*tables, *arrays)


def _split(request: Request, flat: Arrays) -> tuple[Arrays, Arrays]:
    """The tables, and the rest."""
    count = len(request.sizes)  # Bags have as many checked tables as sizes.
    return list(flat[:count]), list(flat[count:])


def _gradients(ctx: Any, seeds: Arrays, needs: Arrays) -> list[Any]:
    result, stash, *flat = ctx.saved_tensors
    return pull(ctx.request, *_split(ctx.request, flat), seeds, bits_of(needs), result, stash)


def _setup(name: str, ctx: Any, inputs: Arrays, output: Arrays, **named: Any) -> None:
    count, options = len(OPERATIONS[name].arrays), dict(named.get("keyword_only_inputs", {}))
    axes, tables, sizes, saves, *rest = inputs[count:]
    stages, shape, seeds, *last = rest or ((), None, ())
    request = Request(name, options, axes, sizes, saves, stages, shape)
    _save(ctx, request, tables, [*inputs[:count], *seeds, *last[:1]], output)


def _backward(ctx: Any, *seeds: Any) -> tuple[Any, ...]:
    needs, count = ctx.needs_input_grad, len(OPERATIONS[ctx.request.name].arrays)
    nothing = [[None] * len(need) if isinstance(need, list) else None for need in needs]
    if not ctx.request.stages:
        return (*_gradients(ctx, seeds, needs[:count]), *nothing[count:])
    found = _gradients(ctx, seeds, [*needs[:count], *needs[-4], needs[-3]])
    return (*found[:count], *nothing[count:-4], found[count:-1], found[-1], None, None)


class _Transformed(torch.autograd.Function):
    """A call under torch.func or forward mode, which an operator's own gradient does not serve,
    and under torch.compile, whose code would pay for that gradient's wrapper at each call.
    """

    @staticmethod
    def forward(request: Request, *flat: Any) -> Any:
        return _call(request, *_split(request, flat))

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Arrays) -> None:
        ctx.save_for_forward(*_save(ctx, inputs[0], *_split(inputs[0], inputs[1:]), output))
        ctx.outlines = [(y.shape, y.dtype, y.device) for y in output]

    @staticmethod
    def backward(ctx: Any, *seeds: Any) -> tuple[Any, ...]:
        tables, needs = _split(ctx.request, ctx.needs_input_grad[1:])
        return (None, *[None] * len(tables), *_gradients(ctx, seeds, needs))

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: Any) -> tuple[Any, ...]:
        """A gradient is linear in its seed, so its own gradient for that is the tangent."""
        request, found = ctx.request, [None] * len(ctx.outlines)
        tables, arrays = _split(request, ctx.saved_tensors)
        for i, root in enumerate(request.roots()):
            shape, dtype, device = ctx.outlines[i]
            for place, tangent in enumerate(_split(request, tangents)[1]):
                if tangent is not None and dtype.is_floating_point:
                    twice = replace(request, stages=(*root, 1 << place, 1 << len(arrays)))
                    seed = torch.zeros(shape, dtype=dtype, device=device)
                    (term,) = _run(twice, tables, [*arrays, seed, tangent])
                    found[i] = term if found[i] is None else found[i] + term
        return tuple(found)

    @staticmethod
    def vmap(info: Any, dims: Any, request: Request, *flat: Any) -> Any:
        flat = tuple(
            x if d is None else x.movedim(d, 0) for x, d in zip(flat, dims[1:], strict=True)
        )
        (tables, arrays), size = _split(request, flat), info.batch_size
        of_tables, of_arrays = _split(request, [dim is not None for dim in dims[1:]])
        if not any(of_tables) and (whole := folded(torch, request, arrays, of_arrays, size)):
            outputs = _run(whole[0], tables, whole[1])
            last = [y.dim() - 1 for y in outputs]
            return outputs, tuple(last if request.stages else [*last[:-1], None])
        each = []
        for i in range(size):
            own = [x if d is None else x[i] for x, d in zip(flat, dims[1:], strict=True)]
            each.append(_run(request, *_split(request, own)))
        return tuple(map(torch.stack, zip(*each, strict=True))), 0


def apply(name: str, options: Options, arrays: Arrays, axes: Axes, *rest: Any) -> Any:
    """Calls an operator."""
    tables, sizes, is_compiled = rest
    arrays, tables = _requests.padded(name, arrays), list(tables)
    if not OPERATIONS[name].differentiable:  # Ranks are floats, but constants.
        arrays = [y.detach() if y is not None and y.is_floating_point() else y for y in arrays]
    saves = _core.wanted(arrays) & OPERATIONS[name].differentiable if torch.is_grad_enabled() else 0
    request = Request(name, _core.normalized(name, dict(options)), axes, sizes, saves)
    request = replace(request, is_compiled=is_compiled and not torch.compiler.is_exporting())
    *results, _ = _run(request, tables, arrays)
    # The caller may change in place a result that the gradient will read.
    if saves and not (is_compiled or torch.compiler.is_exporting()) and request.outlines(arrays)[1]:
        results[0] = results[0].clone()
    return results


@cache
def _build() -> str:
    return f"sheaf-{_core.version}-{zlib.crc32(Path(_core.__file__).read_bytes()):08x}"


def _fake(*given: Any, **named: Any) -> Any:
    """PyTorch keeps compiled code on disk, with the shapes of one build's stashes in it."""
    if _build() not in torch.compiler.config.cache_key_tag:
        torch.compiler.config.cache_key_tag += _build()
    return _core.fake(*given, **named)


def _define(name: str, suffix: str, has_gradient: bool = False) -> None:
    whole, schema = f"sheaf::{name}{suffix}", _core.schema(name, "_backward" in suffix)
    is_plain = suffix.endswith(".plain")
    which = LIBRARY, name, is_plain
    kernel = partial(_core.kernel, *which)
    torch.library.define(whole, schema)
    torch.library.impl(whole, "CompositeExplicitAutograd", kernel)
    torch.library.register_fake(whole, partial(_fake, *which))
    if has_gradient:
        torch.library.register_autograd(whole, _backward, setup_context=partial(_setup, name))
    else:
        overloads = getattr(torch.ops.sheaf, name + suffix.removesuffix(".plain"))
        WITHOUT_GRADIENT[overloads.plain if is_plain else overloads.default] = kernel


for _name, _operation in OPERATIONS.items():
    if _operation.results[0] not in _core.tables[len(CHECKED) :]:
        _define(_name, "", bool(_operation.differentiable))
    for _suffix in ("_backward", ".plain", "_backward.plain") if _operation.differentiable else ():
        _define(_name, _suffix, _suffix == "_backward")
