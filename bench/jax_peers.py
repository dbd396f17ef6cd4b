"""JAX's jitted way to do each dense and segmented row, and each whole job over bags."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # PyTorch shares the GPU.

import jax
import jax.numpy as jnp
import numpy as np
import torch

from rows import Spec
from torch_peers import input_of, keys_of

wait = jax.block_until_ready


def _reduce_bags(spec: Spec, x: jax.Array, given: jax.Array) -> Any:
    """`given` is the keys or the offsets, in Int32 as JAX holds them."""
    bags = len(spec.lengths)
    ids = given
    if not spec.by_keys:
        ids = jnp.repeat(jnp.arange(bags), jnp.diff(given), total_repeat_length=len(x))

    def reduce(name: str, values: jax.Array) -> Any:
        function = getattr(jax.ops, f"segment_{name}")
        # Told that they are sorted, a softmax takes seconds over a long bag.
        is_sorted = not spec.by_keys and spec.operation != "softmax"
        return function(values, ids, num_segments=bags, indices_are_sorted=is_sorted)

    if spec.operation in ("sum", "max"):
        return reduce(spec.operation, x)
    if spec.operation == "softmax":
        terms = jnp.exp(x - reduce("max", jax.lax.stop_gradient(x))[ids])
        return terms / reduce("sum", terms)[ids]
    lengths = reduce("sum", jnp.ones_like(ids)) if spec.by_keys else jnp.diff(given)
    if spec.operation == "median":
        ordered = jax.lax.sort((jnp.broadcast_to(ids[:, None], x.shape), x), 0, False, 2)[1]
        return ordered[jnp.cumsum(lengths) - lengths + lengths // 2]
    counts = jnp.maximum(lengths, 1)[:, None]
    mean = reduce("sum", x) / counts
    deviation = jnp.sqrt(jnp.maximum(reduce("sum", x * x) / counts - mean * mean, 1e-5))
    return jnp.stack([mean, reduce("max", x), reduce("min", x), deviation], 1)


def _forward(spec: Spec, x: jax.Array, given: jax.Array) -> Any:
    if spec.job:
        return _reduce_bags(spec, x, given)
    if spec.family == "dense":
        reduce = jax.nn.logsumexp if spec.operation == "logsumexp" else None
        reduce = reduce or getattr(jnp, spec.operation.replace("variance", "var"))
        return reduce(x, axis=None if spec.dim < 0 else spec.dim)
    segmented = getattr(jax.ops, f"segment_{spec.operation}")
    return segmented(x, given, num_segments=len(spec.lengths), indices_are_sorted=True)


def _compiled(spec: Spec) -> tuple[Any, list[int]]:
    """The row's program, which takes the input, its bags and a seed; and the seed's shape."""
    x = jax.ShapeDtypeStruct(spec.shape, jnp.float32)
    count = len(spec.lengths) + 1 if spec.job == "offsets" else spec.shape[0]
    given = jax.ShapeDtypeStruct([count], jnp.int32)
    seed = jax.eval_shape(partial(_forward, spec), x, given)

    def run(x: jax.Array, given: jax.Array, seed: jax.Array) -> Any:
        if not spec.gradient:
            return _forward(spec, x, given)
        result, backward = jax.vjp(lambda x: _forward(spec, x, given), x)
        return result, backward(seed)

    seed = jax.ShapeDtypeStruct(seed.shape, jnp.float32)
    return jax.jit(run).lower(x, given, seed).compile(), seed.shape


_programs: dict[str, tuple[Any, list[int]]] = {}


def compile_all(specs: list[Spec]) -> None:
    """Compiling takes far longer than running, so it is done side by side, before any timing."""
    specs = [spec for spec in specs if spec.name not in _programs]
    with ThreadPoolExecutor() as pool:
        _programs.update(zip([s.name for s in specs], pool.map(_compiled, specs), strict=True))


def way(spec: Spec, device: str) -> Callable[[], Any]:
    """PyTorch makes the inputs, which JAX would have to compile programs for."""
    program, seed_shape = _programs[spec.name]
    lengths = torch.tensor(np.asarray(spec.lengths), device=device)
    if spec.job == "offsets":
        given = torch.nn.functional.pad(lengths.cumsum(0), (1, 0))
    elif spec.lengths:
        given = keys_of(spec, device) if spec.by_keys else torch.repeat_interleave(lengths)
    else:
        given = lengths.new_zeros(spec.shape[0])
    tensors = input_of(spec, device), given.int(), torch.ones(seed_shape, device=device)
    return partial(program, *wait([jnp.from_dlpack(tensor) for tensor in tensors]))
