"""JAX's arrays. Those that have values go through DLPack, and tracers through XLA's interface for
foreign functions, whose other side is python/binding/xla.cpp.
"""

import functools
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import enable_x64
from jax.custom_derivatives import SymbolicZero, custom_vjp_primal_tree_values

from sheaf import _arrays, _core, _requests
from sheaf._requests import NOTHING_KEPT, Request, bits_of, folded, places_in
from sheaf._segments import Segments, flattened
from sheaf._table import OPERATIONS, Arrays, Axes, Options

_NARROW = _core.Library(is_narrow=True)
_HANDLERS = _core.xla_handlers()
_EDGE_STEPS = ["split_edges", "transpose_edges"]


def take(value: Any, like: Any = None) -> Any:
    if isinstance(value, jax.Array):
        return value
    # Without this scope, JAX would cut 64-bit numbers short.
    with enable_x64(True), jax.ensure_compile_time_eval():
        return _arrays.take(value, like)


def is_traced(arrays: Arrays) -> bool:
    return any(isinstance(array, jax.core.Tracer) for array in arrays)


def untraced(array: Any) -> Any:
    raise ValueError("the sizes of these bags depend on values, so make them outside jax.jit")


def library_for(like: Any) -> _core.Library:
    return _arrays.OTHER if jax.config.jax_enable_x64 else _NARROW


def adopted(results: list[Any], like: Any = None) -> list[Any]:
    with enable_x64(True), jax.ensure_compile_time_eval():
        return [jnp.from_dlpack(result) for result in results]


def completed(bags: Segments) -> Segments:
    """Gives new bags their other tables, as XLA's calls can share nothing but arrays."""
    offsets, keys, sources = tables = list(bags._tables or ())
    steps = [] if offsets is not None else ["split_keys"] if sources is None else _EDGE_STEPS
    bags._tables = tables = tables + [None] * (len(_core.tables) - len(tables))
    for step in steps:
        found = execute(step, {}, [keys if sources is None else sources], None, (bags,))
        for name, table in zip(OPERATIONS[step].results, found, strict=True):
            tables[_core.tables.index(name)] = table
    return bags


def _tables_of(bags: Segments) -> Arrays:
    """All of them. Those on the CPU are NumPy's, which JAX moves to whichever device needs them."""
    if bags._tables is not None and len(bags._tables) == len(_core.tables):
        return bags._tables
    tables = _arrays.OTHER.tables(bags._made())
    is_on_cpu = next(each for each in tables if each is not None).__dlpack_device__()[0] == 1
    adopt = np.from_dlpack if is_on_cpu else lambda table: adopted([table])[0]
    return [table if table is None else adopt(table) for table in tables]


def execute(name: str, options: Options, arrays: Arrays, axes: Axes, bags: Any) -> list[Any]:
    if not is_traced([*arrays, *[each._like for each in bags]]):
        over = _arrays.made(name, arrays, bags) if bags else axes
        return adopted(library_for(None).run(name, options, over, arrays))
    if not _HANDLERS:
        raise ValueError("this Sheaf was built without JAX; install JAX, and then Sheaf again")
    if axes is not None and not axes:
        raise ValueError(f"{name}: the tuple of axes is empty; give None to reduce all elements")
    tables, sizes = flattened(name, arrays, bags, _tables_of)
    request = Request(name, _core.normalized(name, options), axes, sizes)
    return list(_differentiable(request, tables, _requests.padded(name, arrays), NOTHING_KEPT))


def _attribute(value: Any) -> Any:
    if isinstance(value, str) or (isinstance(value, list) and isinstance(value[0], str)):
        return value if isinstance(value, str) else " ".join(value)
    numbers = np.array(value, ndmin=1)
    return numbers if numbers.dtype.kind == "f" else numbers.astype(np.int64)


def _outlines(request: Request, arrays: Arrays) -> list[Any]:
    usual = jax.dtypes.canonicalize_dtype
    if request.stages:
        first = request.shape, arrays[len(OPERATIONS[request.name].arrays)].dtype
        each = [first if x is None else (x.shape, x.dtype) for x in arrays]
        return [jax.ShapeDtypeStruct(*each[place]) for place in places_in(request.stages[-1])]
    outlines = request.outlines(arrays, usual(np.float64))[0]
    return [jax.ShapeDtypeStruct(shape, usual(jnp.dtype(dtype))) for shape, dtype in outlines]


def _foreign_call(request: Request, tables: Arrays, arrays: Arrays, kept: Arrays) -> list[Any]:
    operands = [*tables, *kept, *arrays]
    fields = {key: getattr(request, key) for key in ("axes", "sizes", "stages", "shape")}
    named: Options = {key: list(value or ()) for key, value in fields.items()} | request.options
    named |= {"operation": request.name, "saves": request.saves}
    named |= {"default_float": str(jax.dtypes.canonicalize_dtype(np.float64))}
    named |= {"given": [x is not None for x in operands]}
    attributes = {key: _attribute(value) for key, value in named.items() if value != []}
    call = jax.ffi.ffi_call("sheaf", _outlines(request, arrays), vmap_method="sequential")
    return list(call(*[x for x in operands if x is not None], **attributes))


def _call(request: Request, tables: Arrays, arrays: Arrays, kept: Arrays) -> list[Any]:
    """The outputs, of which the stash is one only if the request saves something."""
    call = jax.custom_batching.custom_vmap(functools.partial(_foreign_call, request))

    def in_batch(size: int, flags: Any, *operands: Any) -> tuple[list[Any], list[bool]]:
        """A stash fits only the batch that made it, so under vmap a gradient evaluates again."""
        plain, are_batched = replace(request, saves=0), [bool(flag) for flag in flags[1]]
        if not any(flags[0]) and (whole := folded(jnp, plain, operands[1], are_batched, size)):
            found = _call(whole[0], operands[0], whole[1], NOTHING_KEPT)
            outputs = [jnp.moveaxis(y, -1, 0) for y in found]
        else:

            def one(i: Any) -> list[Any]:
                own = jax.tree.map(lambda x, flag: x[i] if flag else x, operands[:2], (*flags[:2],))
                return _call(plain, own[0], own[1], NOTHING_KEPT)

            outputs = jax.lax.map(one, jnp.arange(size))
        stash = [] if request.stages else [jnp.zeros_like(_outlines(request, arrays)[-1])]
        return outputs + stash, [True] * len(outputs) + [False] * len(stash)

    call.def_vmap(in_batch)
    outputs: list[Any] = call(list(tables), list(arrays), kept)
    return outputs if request.stages or request.saves else outputs[:-1]


_differentiable = jax.custom_vjp(_call, nondiff_argnums=(0,))


def _forward(request: Request, *operands: Any) -> tuple[list[Any], Any]:
    flags = [
        x is not None and x.perturbed and jnp.issubdtype(x.value.dtype, jnp.floating)
        for x in operands[1]
    ]
    wanted = bits_of(flags) if OPERATIONS[request.name].differentiable else 0
    tables, arrays, kept = custom_vjp_primal_tree_values(operands)
    saving = request if request.stages or request.saves else replace(request, saves=wanted)
    outputs = _differentiable(saving, tables, arrays, kept)
    how, arrays, kept = _requests.residuals(saving, arrays, outputs)
    results = outputs[:-1] if saving.saves != request.saves else outputs
    return results, (how, _Wanted(wanted), tables, arrays, jax.lax.stop_gradient(kept))


def _backward(_: Request, saved: Any, seeds: Arrays) -> tuple[Any, ...]:
    request, wanted, tables, arrays, kept = saved
    seeds = [None if isinstance(seed, SymbolicZero) else seed for seed in seeds]

    def run(how: Request, given: Arrays) -> Any:
        return _differentiable(how, tables, given, kept)

    return None, _requests.pulled(run, request, arrays, seeds, int(wanted)), None


class _Wanted(int):
    """The places of the arrays that get gradients, as a constant among the residuals."""


def _flattened(bags: Segments) -> tuple[Arrays, Any]:
    return [bags._like] if bags._later else _tables_of(bags), (bags._size, bags._rows, bags._later)


def _unflattened(constants: Any, leaves: Arrays) -> Segments:
    size, rows, later = constants
    like = next((leaf for leaf in leaves if leaf is not None), None)
    bags = Segments._held(like, size, rows, None, None if later else list(leaves))
    bags._later = later
    return bags


_differentiable.defvjp(_forward, _backward, symbolic_zeros=True)
jax.tree_util.register_static(Request)
jax.tree_util.register_static(_Wanted)
jax.tree_util.register_pytree_node(Segments, _flattened, _unflattened)
for _platform, _handler in _HANDLERS.items():
    jax.ffi.register_ffi_target("sheaf", _handler, _platform)
