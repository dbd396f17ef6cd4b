"""PyTorch Geometric's functions that work by an index, with the same bits every time."""

from typing import Any

import torch
from torch import Tensor

from sheaf._layouts import axis_of, run
from sheaf._segments import Segments, number, size_for
from sheaf._shared import keys_of, offsets_of
from sheaf._tensors import is_whole, name_of

__all__ = ["gather", "global_add_pool", "global_max_pool", "global_mean_pool", "scatter", "softmax"]

# PyTorch Geometric's names for them, and what an empty bag gives.
_REDUCTIONS = {name: (name, 0) for name in ("sum", "mean", "min", "max")}
_REDUCTIONS |= {"add": ("sum", 0), "amin": ("min", 0), "amax": ("max", 0)}
_REDUCTIONS |= {"mul": ("prod", 1), "any": ("last", 0)}
# A pool is mostly the only user of its keys. So few are grouped again sooner than they are shared.
_FEW_KEYS = 1 << 13


def bags_of(index: Tensor | None, ptr: Tensor | None, size: int | None, rows: int) -> Segments:
    """The bags that others who get the same `index` or `ptr` have too."""
    if ptr is not None and (index is None or ptr.dim() == 1):
        return offsets_of(ptr, rows)
    if index is None:
        raise ValueError("index or ptr must be given")
    if index.dim() != 1:
        raise ValueError(f"index must be a vector, not of shape {list(index.shape)}")
    return keys_of(index, size_for(index) if size is None else number(size))


def along(dim: int, name: str, bags: Segments, *arrays: Tensor, **options: Any) -> Tensor:
    """An operation over bags whose rows lie along axis `dim`, which is not negative."""
    rows = [x.movedim(dim, 0) for x in arrays] if dim else arrays
    y = run(name, bags, *rows, **options)[0]
    return y.movedim(0, dim).contiguous() if dim else y


def _reduced(src: Tensor, bags: Segments, dim: int, reduce: str) -> Tensor:
    name, empty = _REDUCTIONS[reduce]
    if not is_whole(src):
        return along(dim, name, bags, src, empty=empty)
    if name == "mean":
        return along(dim, name, bags, src, empty=empty, dtype=name_of(torch.get_default_dtype()))
    return along(dim, name, bags, src, empty=empty).to(src.dtype)


def scatter(
    src: Tensor, index: Tensor, dim: int = 0, dim_size: int | None = None, reduce: str = "sum"
) -> Tensor:
    """`torch_geometric.utils.scatter`. An extreme's gradient goes to the first of equals.

    Args:
        src: The values.
        index: A vector with the bag of each place along `dim`.
        dim: The axis that is reduced.
        dim_size: The number of bags. Without it, a GPU is waited for.
        reduce: "sum", "mean", "min", "max", "mul", or "any", which takes the last.
    """
    if reduce not in _REDUCTIONS:
        raise ValueError(f"reduce is {reduce!r}, not one of {', '.join(_REDUCTIONS)}")
    dim = axis_of(src, dim)
    return _reduced(src, bags_of(index, None, dim_size, src.shape[dim]), dim, reduce)


def softmax(
    src: Tensor,
    index: Tensor | None = None,
    ptr: Tensor | None = None,
    num_nodes: int | None = None,
    dim: int = 0,
) -> Tensor:
    """`torch_geometric.utils.softmax`. A bag that is all -inf gives 0.

    Args:
        src: The scores.
        index: A vector with the bag of each place along `dim`.
        ptr: Or the offsets of consecutive bags.
        num_nodes: The number of bags for `index`. Without it, a GPU is waited for.
        dim: The axis along which the bags lie.
    """
    dim = axis_of(src, dim)
    return along(dim, "softmax", bags_of(index, ptr, num_nodes, src.shape[dim]), src)


def gather(src: Tensor, index: Tensor, dim: int = 0) -> Tensor:
    """`src.index_select(dim, index)`, with a gradient that repeats to the bit on a GPU too.

    Args:
        src: The rows.
        index: A vector of places along `dim`, none of them negative.
        dim: The axis along which rows are taken.
    """
    dim = axis_of(src, dim)
    return along(dim, "expand", bags_of(index, None, src.shape[dim], index.numel()), src)


def _pooled(x: Tensor, batch: Tensor | None, size: int | None, reduce: str) -> Tensor:
    dim = max(x.dim() - 2, 0)
    if batch is None:
        y = getattr(x, reduce)(dim=dim, keepdim=x.dim() <= 2)
        return y.values if reduce == "max" else y
    if type(batch) is Tensor and batch.numel() <= _FEW_KEYS:
        return _reduced(x, Segments.from_keys(batch, size), dim, reduce)
    return scatter(x, batch, dim, size, reduce)


def global_add_pool(x: Tensor, batch: Tensor | None, size: int | None = None) -> Tensor:
    """Each graph's sum of its nodes' rows. Without `size`, a GPU is waited for."""
    return _pooled(x, batch, size, "sum")


def global_mean_pool(x: Tensor, batch: Tensor | None, size: int | None = None) -> Tensor:
    """Each graph's mean of its nodes' rows. Without `size`, a GPU is waited for."""
    return _pooled(x, batch, size, "mean")


def global_max_pool(x: Tensor, batch: Tensor | None, size: int | None = None) -> Tensor:
    """Each graph's maximum of each feature. Without `size`, a GPU is waited for."""
    return _pooled(x, batch, size, "max")
