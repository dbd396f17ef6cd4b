"""JAX's jitted way to do each dense and segmented row, and each whole job over bags."""

import os
from collections.abc import Callable
from typing import Any

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # PyTorch shares the GPU.

import jax
import jax.numpy as jnp
import numpy as np

from rows import Spec

wait = jax.block_until_ready


def _reduce_bags(spec: Spec, x: jax.Array, given: jax.Array) -> Any:
    """`given` is the keys or the offsets, in Int32 as JAX holds them."""
    bags = len(spec.lengths)
    ids = given
    if not spec.by_keys:
        ids = jnp.repeat(jnp.arange(bags), jnp.diff(given), total_repeat_length=len(x))

    def reduce(name: str, values: jax.Array) -> Any:
        function = getattr(jax.ops, f"segment_{name}")
        return function(values, ids, num_segments=bags, indices_are_sorted=not spec.by_keys)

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


def way(spec: Spec) -> Callable[[], Any]:
    size = int(np.prod(spec.shape))
    x = jax.random.normal(jax.random.key(0), (1 << (size - 1).bit_length(),))
    x = x[:size].reshape(spec.shape)
    if spec.family == "dense":
        reduce = jax.nn.logsumexp if spec.operation == "logsumexp" else None
        reduce = reduce or getattr(jnp, spec.operation.replace("variance", "var"))
        dense = jax.jit(lambda x: reduce(x, axis=None if spec.dim < 0 else spec.dim))
        return lambda: dense(x)

    bags = len(spec.lengths)
    given = np.repeat(np.arange(bags, dtype=np.int32), spec.lengths)
    if spec.job == "keys":
        np.random.default_rng(0).shuffle(given)
    if spec.job == "offsets":
        given = np.cumsum([0, *spec.lengths], dtype=np.int32)
    ids = jnp.asarray(given)

    def forward(x: jax.Array, ids: jax.Array) -> Any:
        if spec.job:
            return _reduce_bags(spec, x, ids)
        segmented = getattr(jax.ops, f"segment_{spec.operation}")
        return segmented(x, ids, num_segments=bags, indices_are_sorted=True)

    def both(x: jax.Array, ids: jax.Array, seed: jax.Array) -> Any:
        result, backward = jax.vjp(lambda x: forward(x, ids), x)
        return result, backward(seed)

    inputs = (
        (x, ids, jnp.ones(jax.eval_shape(forward, x, ids).shape)) if spec.gradient else (x, ids)
    )
    jitted = jax.jit(both if spec.gradient else forward)
    return lambda: jitted(*inputs)
