"""torch_scatter's indices as bags, along any axis. source/operations/arrangement.h has the rest."""

import math
from typing import Any

import torch
from torch import Tensor

from sheaf import _torch
from sheaf._segments import Segments, number, size_for

# With so many elements after the axis, grouping each slice is quicker than moving the axis.
_WIDE = 32
# The CPU sums without bags if it has so many slices to share out, or so few elements in all, and
# no slice has more results than that.
_SLICES, _FEW = 8, 1 << 15


def surely(claim: bool) -> bool:
    """Whether a claim about sizes holds, with no need to compile again for others."""
    if not torch.compiler.is_compiling():
        return claim
    from torch.fx.experimental.symbolic_shapes import statically_known_true

    return bool(statically_known_true(claim))


def axis_of(src: Tensor, dim: int) -> int:
    axes: int = src.dim()
    if not -axes <= dim < axes:
        raise IndexError(f"dimension {dim} is out of range for shape {list(src.shape)}")
    return dim % axes


def spread(index: Tensor, shape: Any, dim: int) -> Tensor:
    """An index in that shape. A vector lies along `dim`; any other starts at axis 0."""
    own = (1,) * dim + tuple(index.shape) if index.dim() == 1 else tuple(index.shape)
    return index.reshape(own + (1,) * (len(shape) - len(own))).expand(shape)


def keys_in(index: Tensor, shape: Any, dim: int) -> Tensor:
    """An index without the last axes along which it repeats; a vector if that is to serve all."""
    shares = dim == 0 or math.prod(shape[dim + 1 :]) < _WIDE
    if index.dim() == 1 and index.shape[0] == shape[dim] and shares:
        return index
    if index.shape == shape and index.is_contiguous():
        return index
    index = spread(index, shape, dim)
    varying = [d for d, n in enumerate(shape) if n == 0 or (n > 1 and index.stride(d) != 0)]
    first, last = dim if shares and varying in ([], [dim]) else 0, max([dim, *varying])
    return index[tuple(slice(None) if first <= d <= last else 0 for d in range(len(shape)))]


def in_slices(keys: Tensor, dim: int) -> Tensor:
    """Those keys as `[outer, length, inner]`."""
    shape, dim = keys.shape, min(dim, keys.dim() - 1)
    return keys.reshape(math.prod(shape[:dim]), shape[dim], math.prod(shape[dim + 1 :]))


def run(name: str, bags: Segments, *arrays: Any, **options: Any) -> list[Tensor]:
    """Results have the input's type under autocast too, as PyTorch's scatters have."""
    if arrays[0].is_complex() and options.get("reduce", name) in ("sum", "mean", "expand"):
        parts = [x if x is None else torch.view_as_real(x.resolve_conj()) for x in arrays]
        return [torch.view_as_complex(run(name, bags, *parts, **options)[0])]
    return list(_torch.run(name, options, arrays, None, (bags,)))


class Layout:
    """Bags along `dim`, where results have `size` places."""

    def __init__(self, bags: Segments, dim: int, size: int) -> None:
        self.bags, self.dim, self.size = bags, dim, size

    def values(self, reduce: str, src: Tensor, start: Any = None, **options: Any) -> Tensor:
        options = {"reduce": reduce, "dim": self.dim, "size": self.size, **options}
        return run("scatter", self.bags, src, start, **options)[0]

    def chosen(self, reduce: str, src: Tensor, start: Any = None) -> tuple[Tensor, Tensor]:
        """The values, and their places in `src`, which are its length where none was chosen."""
        options = {"reduce": reduce, "dim": self.dim, "size": self.size}
        values, places = run("scatter_choice", self.bags, src, start, **options)
        return values, places


def by_keys(shape: Any, index: Tensor, dim: int, size: int | None) -> Layout:
    keys = keys_in(index, shape, dim)
    size = size_for(keys) if size is None else number(size)
    if keys.dim() == 1:
        return Layout(Segments._of("keys", (keys,), size, None, True), dim, size)
    keys = in_slices(keys, dim)
    count = keys.shape[0] * size * keys.shape[2]
    return Layout(Segments._of("slices", (keys,), count, keys.numel(), True), dim, size)


def reduced(reduce: str, src: Tensor, index: Tensor, dim: int, size: Any, **options: Any) -> Tensor:
    shape = src.shape
    if reduce == "sum" and src.is_cpu and (dim or index.dim() > 1) and not src.is_complex():
        size = size_for(index) if size is None else number(size)
        slices, inner = math.prod(shape[:dim]), math.prod(shape[dim + 1 :])
        is_shared_out = surely(slices >= _SLICES) or surely(src.numel() <= _FEW)
        if is_shared_out and surely(size * inner <= _FEW) and surely(src.numel() > 0):
            options = {"reduce": reduce, "dim": dim, "size": size, "dtype": options.get("dtype")}
            arrays = src, keys_in(index, shape, dim)
            return _torch.run("scatter_in_slices", options, arrays, None, ())[0]
    return by_keys(shape, index, dim, size).values(reduce, src, **options)


def by_offsets(shape: Any, indptr: Tensor) -> Layout:
    """For offsets along the last axis of `indptr`. Each slice has a spare bag at each end."""
    dim, size = indptr.dim() - 1, max(indptr.shape[-1] - 1, 0)
    slices, each = math.prod(shape[:dim]), indptr.expand(*shape[:dim], -1) if dim else indptr
    bags = Segments._of("indptr", (each,), slices * (size + 2), slices * shape[dim], True)
    return Layout(bags, dim, size)
