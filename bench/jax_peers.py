"""JAX's jitted way to do each dense and segmented row."""

import os
from collections.abc import Callable
from typing import Any

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # PyTorch shares the GPU.

import jax
import jax.numpy as jnp
import numpy as np

from rows import Spec

wait = jax.block_until_ready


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
    ids = jnp.asarray(np.repeat(np.arange(bags, dtype=np.int32), spec.lengths))
    segmented = getattr(jax.ops, f"segment_{spec.operation}")

    def forward(x: jax.Array, ids: jax.Array) -> Any:
        return segmented(x, ids, num_segments=bags, indices_are_sorted=True)

    def both(x: jax.Array, ids: jax.Array, seed: jax.Array) -> Any:
        result, backward = jax.vjp(lambda x: forward(x, ids), x)
        return result, backward(seed)

    inputs = (x, ids, jnp.ones((bags, spec.shape[1]))) if spec.gradient else (x, ids)
    jitted = jax.jit(both if spec.gradient else forward)
    return lambda: jitted(*inputs)
