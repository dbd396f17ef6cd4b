"""JAX's jitted way to do each dense and segmented row, and each whole job over bags."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from operator import attrgetter
from typing import Any

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # PyTorch shares the GPU.

import jax
import jax.numpy as jnp
import numpy as np
import torch

from cases import CASES
from rows import Spec
from torch_peers import given_of, input_of

wait = jax.block_until_ready


class _Bags:
    """As torch_bags.Bags. `given` is each row's bag or the offsets, in Int32 as JAX holds them."""

    def __init__(self, spec: Spec, given: jax.Array) -> None:
        self.count, self.by_keys = len(spec.lengths), spec.by_keys
        self.given = self.ids = given
        if spec.job == "offsets":
            bags = jnp.arange(self.count)
            self.ids = jnp.repeat(bags, jnp.diff(given), total_repeat_length=spec.shape[0])

    def lengths(self) -> Any:
        return self.reduce(jnp.ones_like(self.ids), "sum") if self.by_keys else jnp.diff(self.given)

    def reduce(self, x: jax.Array, how: str, use_order: bool = True) -> Any:
        function = getattr(jax.ops, f"segment_{how}")
        is_sorted = use_order and not self.by_keys
        return function(x, self.ids, num_segments=self.count, indices_are_sorted=is_sorted)

    def median(self, x: jax.Array) -> Any:
        lengths = self.lengths()
        ordered = jax.lax.sort((jnp.broadcast_to(self.ids[:, None], x.shape), x), 0, False, 2)[1]
        return ordered[jnp.cumsum(lengths) - lengths + lengths // 2]

    def softmax(self, x: jax.Array) -> Any:
        # Told that they are sorted, a softmax takes seconds over a long bag.
        terms = jnp.exp(x - self.reduce(jax.lax.stop_gradient(x), "max", use_order=False)[self.ids])
        return terms / self.reduce(terms, "sum", use_order=False)[self.ids]

    def several(self, x: jax.Array) -> Any:
        counts = jnp.maximum(self.lengths(), 1)[:, None]
        mean = self.reduce(x, "sum") / counts
        deviation = jnp.sqrt(jnp.maximum(self.reduce(x * x, "sum") / counts - mean * mean, 1e-5))
        return jnp.stack([mean, self.reduce(x, "max"), self.reduce(x, "min"), deviation], 1)


def _forward(spec: Spec, x: jax.Array, given: jax.Array) -> Any:
    case = CASES[spec.operation]
    if spec.lengths:
        return case.in_bags(_Bags(spec, given), x)
    return attrgetter(case.jax_along)(jax)(x, axis=None if spec.dim < 0 else spec.dim)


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
    if spec.job:
        given = given_of(spec, device)
    elif spec.lengths:
        given = torch.repeat_interleave(lengths)
    else:
        given = lengths.new_zeros(spec.shape[0])
    tensors = input_of(spec, device), given.int(), torch.ones(seed_shape, device=device)
    return partial(program, *wait([jnp.from_dlpack(tensor) for tensor in tensors]))
