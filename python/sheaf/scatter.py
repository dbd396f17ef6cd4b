"""torch_scatter's functions, and order statistics in their manner.

    from sheaf.scatter import scatter_max

An index broadcasts to `src`. A place that no element goes to gets 0. The results, and their
gradients, are the same to the bit each time. To use one index many times, make `sheaf.Segments`.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor

from sheaf._layouts import Layout, axis_of, by_keys, by_offsets, reduced, spread
from sheaf._segments import number, size_for
from sheaf._signatures import Method
from sheaf._targets import Target, changed_in_place

__all__ = [
    "broadcast",
    "gather_coo",
    "gather_csr",
    "scatter",
    "scatter_add",
    "scatter_log_softmax",
    "scatter_logsumexp",
    "scatter_max",
    "scatter_mean",
    "scatter_median",
    "scatter_min",
    "scatter_mode",
    "scatter_mul",
    "scatter_quantile",
    "scatter_softmax",
    "scatter_std",
    "scatter_sum",
    "segment_add_coo",
    "segment_add_csr",
    "segment_coo",
    "segment_csr",
    "segment_max_coo",
    "segment_max_csr",
    "segment_mean_coo",
    "segment_mean_csr",
    "segment_min_coo",
    "segment_min_csr",
    "segment_sum_coo",
    "segment_sum_csr",
]

Out: TypeAlias = Tensor | None
Size: TypeAlias = int | None
Chosen: TypeAlias = tuple[Tensor, Tensor]

_REDUCE = {"sum": "sum", "add": "sum", "mul": "prod", "mean": "mean", "min": "min", "max": "max"}
# `expand` visits only the members for rows up to this width, and every bag for wider ones.
_NARROW = 48


def _named(reduce: str) -> str:
    if reduce not in _REDUCE:
        raise ValueError(f"reduce is {reduce!r}, not sum, add, mul, mean, min or max")
    return _REDUCE[reduce]


def _resized(shape: Sequence[int], dim: int, length: int) -> tuple[int, ...]:
    return (*shape[:dim], length, *shape[dim + 1 :])


def _size_of(src: Tensor, dim: int, out: Out, size: Size) -> Any:
    # Counted from the end, as a list of quantiles adds a leading axis.
    places = size if out is None else out.shape[axis_of(out, dim - src.dim())]
    if size is not None and out is not None and size != places:
        raise ValueError(f"dim_size is {size}, but out has {places} places")
    return places


def _check_fit(out: Tensor, shape: Sequence[int], dtype: Any) -> None:
    if out.shape != shape or out.dtype != dtype:
        raise ValueError(
            f"out is {out.dtype} of shape {list(out.shape)}, but the result is {dtype} of"
            f" shape {list(shape)}"
        )


def _written(result: Tensor, out: Out) -> Tensor:
    if out is None:
        return result
    _check_fit(out, result.shape, result.dtype)
    return out.copy_(result)


def _layout(src: Tensor, index: Tensor, dim: int, out: Out, size: Size) -> Layout:
    dim = axis_of(src, dim)
    return by_keys(src.shape, index, dim, _size_of(src, dim, out, size))


def _axis_of_out(src: Tensor, dim: int, out: Tensor, size: Size) -> int:
    """Checks that the result fits."""
    dim = axis_of(src, dim)
    _check_fit(out, _resized(src.shape, dim, _size_of(src, dim, out, size)), src.dtype)
    return dim


def _target(src: Tensor, index: Tensor, dim: int, out: Tensor) -> Target:
    return Target(src.shape, index, dim, out.shape[dim], out.numel())


def _reduced(
    reduce: str, src: Tensor, index: Tensor, dim: int, out: Out, size: Size, **options: Any
) -> Tensor:
    if out is None:
        return reduced(reduce, src, index, axis_of(src, dim), size, **options)
    dim = _axis_of_out(src, dim, out, size)
    if changed_in_place(reduce, out, src, index, dim):
        return out
    target = _target(src, index, dim, out)
    if reduce == "sum":
        return target.add(out, src)
    return target.write(out, target.layout().values(reduce, src, target.read(out, src), **options))


def _extremes(reduce: str, src: Tensor, index: Tensor, dim: int, out: Out, size: Size) -> Chosen:
    if out is None:
        return _layout(src, index, dim, None, size).chosen(reduce, src)
    target = _target(src, index, _axis_of_out(src, dim, out, size), out)
    values, places = target.layout().chosen(reduce, src, target.read(out, src))
    return target.write(out, values), target.placed(out, places, src.shape[dim])


def _shares(name: str, src: Tensor, index: Tensor, dim: int, size: Size, **options: Any) -> Tensor:
    dim, size = axis_of(src, dim), size_for(index) if size is None else number(size)
    elements = size * (src.numel() // max(src.shape[dim], 1))
    return Target(src.shape, index, dim, size, elements).layout().values(name, src, **options)


def _ranges(src: Tensor, indptr: Tensor) -> Layout:
    axis_of(src, indptr.dim() - 1)
    return by_offsets(src.shape, indptr)


def broadcast(src: Tensor, other: Tensor, dim: int) -> Tensor:
    """An index in the shape of `other`. A vector lies along `dim`; any other starts at axis 0."""
    return spread(src, other.shape, axis_of(other, dim))


def scatter(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Out = None,
    dim_size: Size = None,
    reduce: str = "sum",
) -> Tensor:
    """Reduces the elements of `src` that `index` sends to the same place along `dim`.

    `reduce` is "sum" or "add", "mul", "mean", "min" or "max". The result has `dim_size` places, or
    as many as `index` needs. What `out` holds takes part, and the result is written to it.
    """
    return _reduced(_named(reduce), src, index, dim, out, dim_size)


def scatter_sum(
    src: Tensor, index: Tensor, dim: int = -1, out: Out = None, dim_size: Size = None
) -> Tensor:
    """The sums, added to `out` if it is given."""
    return scatter(src, index, dim, out, dim_size, "sum")


def scatter_mul(
    src: Tensor, index: Tensor, dim: int = -1, out: Out = None, dim_size: Size = None
) -> Tensor:
    """The products, which are 1 where there is no element."""
    return scatter(src, index, dim, out, dim_size, "mul")


def scatter_mean(
    src: Tensor, index: Tensor, dim: int = -1, out: Out = None, dim_size: Size = None
) -> Tensor:
    """The means, rounded down for integers. `out` is added to the sums, and not counted."""
    return scatter(src, index, dim, out, dim_size, "mean")


def scatter_min(
    src: Tensor, index: Tensor, dim: int = -1, out: Out = None, dim_size: Size = None
) -> Chosen:
    """The minima and their places in `src`; `src.size(dim)` where no element gave the result."""
    return _extremes("min", src, index, dim, out, dim_size)


def scatter_max(
    src: Tensor, index: Tensor, dim: int = -1, out: Out = None, dim_size: Size = None
) -> Chosen:
    """The maxima and their places in `src`; `src.size(dim)` where no element gave the result."""
    return _extremes("max", src, index, dim, out, dim_size)


def scatter_std(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Out = None,
    dim_size: Size = None,
    unbiased: bool = True,
) -> Tensor:
    """The standard deviations, which are 0 for fewer than two elements."""
    layout = _layout(src, index, dim, out, dim_size)
    return _written(layout.values("std", src, correction=1 if unbiased else 0), out)


def scatter_logsumexp(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Out = None,
    dim_size: Size = None,
    eps: float = 1e-12,
) -> Tensor:
    """log(sum(exp(src))), with what `out` holds as one more element. An infinity is made finite.

    The largest term is added to the sum again, times `eps`, if that is above its default.
    """
    return _reduced("logsumexp", src, index, dim, out, dim_size, epsilon=eps)


def scatter_softmax(src: Tensor, index: Tensor, dim: int = -1, dim_size: Size = None) -> Tensor:
    """The softmax of each element among those with its index."""
    return _shares("softmax", src, index, dim, dim_size)


def scatter_log_softmax(
    src: Tensor, index: Tensor, dim: int = -1, eps: float = 1e-12, dim_size: Size = None
) -> Tensor:
    """The logarithm of `scatter_softmax`, with `eps` as in `scatter_logsumexp`."""
    return _shares("log_softmax", src, index, dim, dim_size, epsilon=eps)


def scatter_median(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Out = None,
    dim_size: Size = None,
    method: Method = "linear",
) -> Tensor:
    """The medians: by default, of an even count, the mean of the middle two."""
    return scatter_quantile(src, index, 0.5, dim, out, dim_size, method)


def scatter_quantile(
    src: Tensor,
    index: Tensor,
    q: float | Sequence[float],
    dim: int = -1,
    out: Out = None,
    dim_size: Size = None,
    method: Method = "linear",
) -> Tensor:
    """The quantiles, by one of NumPy's methods. A list of `q` gives the result a leading axis."""
    layout = _layout(src, index, dim, out, dim_size)
    return _written(layout.values("quantile", src, q=q, method=method), out)


def scatter_mode(
    src: Tensor, index: Tensor, dim: int = -1, out: Out = None, dim_size: Size = None
) -> Chosen:
    """The smallest of the most frequent values, and their first places, as in `scatter_max`."""
    values, places = _layout(src, index, dim, out, dim_size).chosen("mode", src)
    return _written(values, out), places


def segment_coo(
    src: Tensor, index: Tensor, out: Out = None, dim_size: Size = None, reduce: str = "sum"
) -> Tensor:
    """`scatter` along the last axis of `index`, which need not be sorted.

    A mean of integers is rounded towards 0.
    """
    return _reduced(_named(reduce), src, index, index.dim() - 1, out, dim_size, truncates=True)


def segment_sum_coo(src: Tensor, index: Tensor, out: Out = None, dim_size: Size = None) -> Tensor:
    """`scatter_sum` along the last axis of `index`."""
    return scatter_sum(src, index, index.dim() - 1, out, dim_size)


def segment_mean_coo(src: Tensor, index: Tensor, out: Out = None, dim_size: Size = None) -> Tensor:
    """`scatter_mean` along the last axis of `index`, rounded towards 0 for integers."""
    return segment_coo(src, index, out, dim_size, "mean")


def segment_min_coo(src: Tensor, index: Tensor, out: Out = None, dim_size: Size = None) -> Chosen:
    """`scatter_min` along the last axis of `index`."""
    return scatter_min(src, index, index.dim() - 1, out, dim_size)


def segment_max_coo(src: Tensor, index: Tensor, out: Out = None, dim_size: Size = None) -> Chosen:
    """`scatter_max` along the last axis of `index`."""
    return scatter_max(src, index, index.dim() - 1, out, dim_size)


def gather_coo(src: Tensor, index: Tensor, out: Out = None) -> Tensor:
    """The elements of `src` that `index` names, along its last axis."""
    dim = axis_of(src, index.dim() - 1)
    shape, size = _resized(src.shape, dim, index.shape[dim]), src.shape[dim]
    target = Target(shape, index, dim, size, src.numel() if src.numel() > _NARROW * size else 0)
    return _written(target.layout().values("expand", target.read(src), size=shape[dim]), out)


def segment_csr(src: Tensor, indptr: Tensor, out: Out = None, reduce: str = "sum") -> Tensor:
    """Reduces the ranges between the offsets along the last axis of `indptr`, over `out`."""
    return _written(_ranges(src, indptr).values(_named(reduce), src, truncates=True), out)


def segment_sum_csr(src: Tensor, indptr: Tensor, out: Out = None) -> Tensor:
    """Each range's sum."""
    return segment_csr(src, indptr, out, "sum")


def segment_mean_csr(src: Tensor, indptr: Tensor, out: Out = None) -> Tensor:
    """Each range's mean, rounded towards 0 for integers."""
    return segment_csr(src, indptr, out, "mean")


def segment_min_csr(src: Tensor, indptr: Tensor, out: Out = None) -> Chosen:
    """Each range's minimum and its place, as `scatter_min` has them."""
    values, places = _ranges(src, indptr).chosen("min", src)
    return _written(values, out), places


def segment_max_csr(src: Tensor, indptr: Tensor, out: Out = None) -> Chosen:
    """Each range's maximum and its place, as `scatter_max` has them."""
    values, places = _ranges(src, indptr).chosen("max", src)
    return _written(values, out), places


def gather_csr(src: Tensor, indptr: Tensor, out: Out = None) -> Tensor:
    """Repeats each element of `src` over its range. Without `out`, a GPU is waited for."""
    dim = axis_of(src, indptr.dim() - 1)
    if out is None:
        length = indptr[..., -1].max().item() if indptr.numel() else 0
    else:
        _check_fit(out, _resized(src.shape, dim, length := out.shape[dim]), src.dtype)
    layout = by_offsets(_resized(src.shape, dim, length), indptr)
    start = out.clone() if out is not None and torch.is_grad_enabled() else out
    return _written(layout.values("expand", src, start, size=length), out)


scatter_add = scatter_sum
segment_add_coo = segment_sum_coo
segment_add_csr = segment_sum_csr
