"""torch_scatter's functions, and order statistics in their manner.

    from sheaf.scatter import scatter_max

An index broadcasts to `src`. A place that no element goes to gets 0. The results, and their
gradients, are the same to the bit each time. To use one index many times, make `sheaf.Segments`.
"""

import math
from collections.abc import Sequence
from typing import TypeAlias

import torch
from torch import Tensor

from sheaf._combine import extremes_into, is_whole, joined, reduced, reduced_into, wider
from sheaf._layouts import ByKeys, ByOffsets, axis_of, broadcast, unrepeated
from sheaf._segments import number, size_for
from sheaf._signatures import Method
from sheaf._targets import Target, compacted, is_sparse, target_in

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

# torch_scatter's guard against log(0), which an exact result has no need of.
_EPS = 1e-12
# `expand` visits only the members for rows up to this width, and every bag for wider ones.
_NARROW = 48


def _size_of(out: Tensor, dim: int, size: int | None) -> int:
    places: int = out.shape[dim]
    if size is not None and size != places:
        raise ValueError(f"dim_size is {size}, but out has {places} places")
    return places


def _by_keys(src: Tensor, index: Tensor, dim: int, out: Tensor | None, size: int | None) -> ByKeys:
    dim = axis_of(src, dim)
    if out is not None:
        # Counted from the end, as a list of quantiles adds a leading axis.
        size = _size_of(out, dim - src.dim(), size)
    return ByKeys(src.shape, index, dim, size)


def _by_offsets(src: Tensor, indptr: Tensor) -> ByOffsets:
    axis_of(src, indptr.dim() - 1)
    return ByOffsets(src.shape, indptr)


def _check_fit(out: Tensor, shape: tuple[int, ...], dtype: torch.dtype) -> None:
    if out.shape != shape or out.dtype != dtype:
        raise ValueError(
            f"out is {out.dtype} of shape {list(out.shape)}, but the result is {dtype} of"
            f" shape {list(shape)}"
        )


def _written(result: Tensor, out: Tensor | None) -> Tensor:
    if out is None:
        return result
    _check_fit(out, result.shape, result.dtype)
    return out.copy_(result)


def _resized(shape: Sequence[int], dim: int, length: int) -> tuple[int, ...]:
    lengths = list(shape)
    lengths[dim] = length
    return tuple(lengths)


def _target(src: Tensor, index: Tensor, dim: int, out: Tensor, size: int | None) -> Target:
    dim = axis_of(src, dim)
    shape = src.shape
    _check_fit(out, _resized(shape, dim, _size_of(out, dim, size)), src.dtype)
    return target_in(out, shape, index, dim)


def _extremes(
    name: str, src: Tensor, index: Tensor, dim: int, out: Tensor | None, size: int | None
) -> tuple[Tensor, Tensor]:
    if out is None:
        return _by_keys(src, index, dim, None, size).extremes(name, src, "as_empty")
    target = _target(src, index, dim, out, size)
    values, places = extremes_into(target, src, name)
    return values, target.placed(places, target.layout.length)


def _normalised(
    name: str, src: Tensor, index: Tensor, dim: int, size: int | None
) -> tuple[Tensor, ByKeys]:
    dim = axis_of(src, dim)
    size = size_for(index) if size is None else number(size)
    if is_sparse(src.shape[dim], size, size * (src.numel() // max(src.shape[dim], 1))):
        layout = compacted(src.shape, unrepeated(index, src.shape, dim), dim, size)
    else:
        layout = ByKeys(src.shape, index, dim, size)
    return layout.from_rows(layout.run(name, layout.rows_of(src))[0]), layout


def _counts_eps(eps: float) -> bool:
    if not eps >= 0:
        raise ValueError(f"eps is {eps}, which is not 0 or more")
    return eps > _EPS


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
    if out is None:
        return reduced(
            ByKeys(src.shape, index, axis_of(src, dim), dim_size), src, reduce, "floor", "as_empty"
        )
    return reduced_into(_target(src, index, dim, out, dim_size), src, reduce, "floor")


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
) -> tuple[Tensor, Tensor]:
    """The minima and their places in `src`; `src.size(dim)` where no element gave the result."""
    return _extremes("min", src, index, dim, out, dim_size)


def scatter_max(
    src: Tensor, index: Tensor, dim: int = -1, out: Out = None, dim_size: Size = None
) -> tuple[Tensor, Tensor]:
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
    layout = _by_keys(src, index, dim, out, dim_size)
    result = layout.reduce("std", src, empty=0, dtype=wider(src))
    if unbiased:
        counts = layout.counts(src).double()
        result = result * (counts / (counts - 1).clamp(min=1)).sqrt().to(result.dtype)
    return _written(result.to(torch.get_default_dtype() if is_whole(src) else src.dtype), out)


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
    target = None if out is None else _target(src, index, dim, out, dim_size)
    if target is None:
        layout = _by_keys(src, index, dim, None, dim_size)
        result = layout.reduce("logsumexp", src)
    else:
        layout, result = target.layout, joined("logsumexp", target, src)
    if _counts_eps(eps):
        result = torch.logaddexp(result, layout.reduce("max", src) + math.log(eps))
    finite = result.nan_to_num(math.nan, neginf=0.0)
    if target is None:
        return finite
    return target.write(torch.where(layout.counts(src) > 0, finite, target.read()))


def scatter_softmax(src: Tensor, index: Tensor, dim: int = -1, dim_size: Size = None) -> Tensor:
    """The softmax of each element among those with its index."""
    return _normalised("softmax", src, index, dim, dim_size)[0]


def scatter_log_softmax(
    src: Tensor, index: Tensor, dim: int = -1, eps: float = 1e-12, dim_size: Size = None
) -> Tensor:
    """The logarithm of `scatter_softmax`, with `eps` as in `scatter_logsumexp`."""
    result, layout = _normalised("log_softmax", src, index, dim, dim_size)
    if not _counts_eps(eps):
        return result
    return result - (eps * layout.expand(layout.reduce("max", result)).exp()).log1p()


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
    layout = _by_keys(src, index, dim, out, dim_size)
    rows = layout.rows_of(src)
    (found,) = layout.run("quantile", rows, q=q, method=method, empty=0)
    if found.dim() == rows.dim():
        return _written(layout.from_bags(found), out)
    return _written(torch.stack([layout.from_bags(each) for each in found.unbind()]), out)


def scatter_mode(
    src: Tensor, index: Tensor, dim: int = -1, out: Out = None, dim_size: Size = None
) -> tuple[Tensor, Tensor]:
    """The smallest of the most frequent values, and their first places, as in `scatter_max`."""
    layout = _by_keys(src, index, dim, out, dim_size)
    values, places = layout.chosen(*layout.run("mode", layout.rows_of(src), empty=0)[:2])
    return _written(values, out), places


def segment_coo(
    src: Tensor, index: Tensor, out: Out = None, dim_size: Size = None, reduce: str = "sum"
) -> Tensor:
    """`scatter` along the last axis of `index`, which need not be sorted.

    A mean of integers is rounded towards 0.
    """
    dim = axis_of(src, index.dim() - 1)
    if out is None:
        return reduced(ByKeys(src.shape, index, dim, dim_size), src, reduce, "trunc", "as_empty")
    return reduced_into(_target(src, index, dim, out, dim_size), src, reduce, "trunc")


def segment_sum_coo(src: Tensor, index: Tensor, out: Out = None, dim_size: Size = None) -> Tensor:
    """`scatter_sum` along the last axis of `index`."""
    return scatter_sum(src, index, index.dim() - 1, out, dim_size)


def segment_mean_coo(src: Tensor, index: Tensor, out: Out = None, dim_size: Size = None) -> Tensor:
    """`scatter_mean` along the last axis of `index`, rounded towards 0 for integers."""
    return segment_coo(src, index, out, dim_size, "mean")


def segment_min_coo(
    src: Tensor, index: Tensor, out: Out = None, dim_size: Size = None
) -> tuple[Tensor, Tensor]:
    """`scatter_min` along the last axis of `index`."""
    return scatter_min(src, index, index.dim() - 1, out, dim_size)


def segment_max_coo(
    src: Tensor, index: Tensor, out: Out = None, dim_size: Size = None
) -> tuple[Tensor, Tensor]:
    """`scatter_max` along the last axis of `index`."""
    return scatter_max(src, index, index.dim() - 1, out, dim_size)


def gather_coo(src: Tensor, index: Tensor, out: Out = None) -> Tensor:
    """The elements of `src` that `index` names, along its last axis."""
    dim = axis_of(src, index.dim() - 1)
    shape, size = _resized(src.shape, dim, index.shape[dim]), src.shape[dim]
    if src.numel() <= _NARROW * size:
        return _written(ByKeys(shape, index, dim, size).expand(src), out)
    source = target_in(src, shape, index, dim)
    return _written(source.layout.expand(source.read()), out)


def segment_csr(src: Tensor, indptr: Tensor, out: Out = None, reduce: str = "sum") -> Tensor:
    """Reduces the ranges between the offsets along the last axis of `indptr`, over `out`."""
    return _written(reduced(_by_offsets(src, indptr), src, reduce, "trunc", "held"), out)


def segment_sum_csr(src: Tensor, indptr: Tensor, out: Out = None) -> Tensor:
    """Each range's sum."""
    return segment_csr(src, indptr, out, "sum")


def segment_mean_csr(src: Tensor, indptr: Tensor, out: Out = None) -> Tensor:
    """Each range's mean, rounded towards 0 for integers."""
    return segment_csr(src, indptr, out, "mean")


def segment_min_csr(src: Tensor, indptr: Tensor, out: Out = None) -> tuple[Tensor, Tensor]:
    """Each range's minimum and its place, as `scatter_min` has them."""
    values, places = _by_offsets(src, indptr).extremes("min", src, "held")
    return _written(values, out), places


def segment_max_csr(src: Tensor, indptr: Tensor, out: Out = None) -> tuple[Tensor, Tensor]:
    """Each range's maximum and its place, as `scatter_max` has them."""
    values, places = _by_offsets(src, indptr).extremes("max", src, "held")
    return _written(values, out), places


def gather_csr(src: Tensor, indptr: Tensor, out: Out = None) -> Tensor:
    """Repeats each element of `src` over its range. Without `out`, a GPU is waited for."""
    dim = axis_of(src, indptr.dim() - 1)
    if out is None:
        length = indptr[..., -1].max().item() if indptr.numel() else 0
        layout = ByOffsets(_resized(src.shape, dim, length), indptr)
        result = layout.expand(src)
        before = (0, 0) * (src.dim() - dim - 1) + (layout.begin, 0)
        return torch.nn.functional.pad(result, before) if layout.is_cut else result
    _check_fit(out, _resized(src.shape, dim, out.shape[dim]), src.dtype)
    layout = ByOffsets(out.shape, indptr)
    result, spanned = layout.expand(src), layout.spanned(out)
    if layout.has_spares:
        is_covered = layout.expand(src.new_ones(src.shape[: dim + 1], dtype=torch.bool))
        is_covered = is_covered.reshape(is_covered.shape + (1,) * (src.dim() - dim - 1))
        result = torch.where(is_covered, result, spanned)
    spanned.copy_(result)
    return out


scatter_add = scatter_sum
segment_add_coo = segment_sum_coo
segment_add_csr = segment_sum_csr
