"""torch_scatter's functions, and order statistics in their manner.

    from sheaf.scatter import scatter_max

An index broadcasts to `src`. A place that no element goes to gets 0. The results, and their
gradients, are the same to the bit each time. To use one index many times, make `sheaf.Segments`.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from sheaf._call import Call, split_quantiles
from sheaf._functions import Method
from sheaf._layouts import ByKeys, ByOffsets, Layout, axis_of, broadcast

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


def _by_keys(src: Tensor, index: Tensor, dim: int, out: Tensor | None, size: int | None) -> ByKeys:
    return ByKeys(src.shape, index, axis_of(src, dim), size if out is None else out.shape[dim])


def _by_offsets(src: Tensor, indptr: Tensor) -> ByOffsets:
    axis_of(src, indptr.dim() - 1)
    return ByOffsets(src.shape, indptr)


def _fitted(result: Tensor, out: Tensor) -> Tensor:
    if out.shape != result.shape or out.dtype != result.dtype:
        raise ValueError(
            f"out is {out.dtype} of shape {list(out.shape)}, but the result is {result.dtype} of"
            f" shape {list(result.shape)}"
        )
    return result


def _written(result: Tensor, out: Tensor | None) -> Tensor:
    return result if out is None else out.copy_(_fitted(result, out))


def _reduced(layout: Layout, src: Tensor, out: Tensor | None, reduce: str) -> Tensor:
    if reduce in ("min", "max"):
        if out is not None:
            return _extremes(layout, src, out, reduce)[0]
        return layout.reduce(reduce, src, empty=0)
    if reduce == "mul":
        products = layout.reduce("prod", src).to(src.dtype)
        return products if out is None else out.mul_(_fitted(products, out))
    if reduce in ("sum", "add"):
        sums = layout.reduce("sum", src).to(src.dtype)
        return sums if out is None else out.add_(_fitted(sums, out))
    if reduce != "mean":
        raise ValueError(f"reduce is {reduce!r}, not sum, add, mul, mean, min or max")
    if src.is_floating_point():
        means = layout.reduce("mean", src, empty=0)
        if out is None:
            return means
        return out.copy_(_fitted(means, out) + out / layout.counts(src).clamp(min=1))
    totals = layout.reduce("sum", src) + (0 if out is None else out)
    return _written((totals // layout.counts(src).clamp(min=1)).to(src.dtype), out)


def _extremes(layout: Layout, src: Tensor, out: Tensor | None, name: str) -> tuple[Tensor, Tensor]:
    top, rows = layout.run(Call("topk", empty=0, flag=name == "min", k=1), layout.rows_of(src))
    values, places = layout.chosen(top.squeeze(1), rows.squeeze(1))
    if out is None:
        return values, places
    _fitted(values, out)
    stays = (out <= values if name == "min" else out >= values) | out.isnan()
    stays |= places == layout.length
    return out.copy_(torch.where(stays, out, values)), places.masked_fill(stays, layout.length)


def _normalised(name: str, src: Tensor, index: Tensor, dim: int, size: int | None) -> Tensor:
    layout = _by_keys(src, index, dim, None, size)
    return layout.from_rows(layout.run(Call(name), layout.rows_of(src))[0])


def scatter(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Tensor:
    """Reduces the elements of `src` that `index` sends to the same place along `dim`.

    `reduce` is "sum" or "add", "mul", "mean", "min" or "max". The result has `dim_size` places, or
    as many as `index` needs. What `out` holds takes part, and the result is written to it.
    """
    return _reduced(_by_keys(src, index, dim, out, dim_size), src, out, reduce)


def scatter_sum(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """The sums, added to `out` if it is given."""
    return scatter(src, index, dim, out, dim_size, "sum")


def scatter_mul(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """The products, which are 1 where there is no element."""
    return scatter(src, index, dim, out, dim_size, "mul")


def scatter_mean(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """The means, rounded down for integers. `out` is added to the sums, and not counted."""
    return scatter(src, index, dim, out, dim_size, "mean")


def scatter_min(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> tuple[Tensor, Tensor]:
    """The minima and their places in `src`; `src.size(dim)` where no element gave the result."""
    return _extremes(_by_keys(src, index, dim, out, dim_size), src, out, "min")


def scatter_max(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> tuple[Tensor, Tensor]:
    """The maxima and their places in `src`; `src.size(dim)` where no element gave the result."""
    return _extremes(_by_keys(src, index, dim, out, dim_size), src, out, "max")


def scatter_std(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    unbiased: bool = True,
) -> Tensor:
    """The standard deviations, which are 0 for fewer than two elements."""
    layout = _by_keys(src, index, dim, out, dim_size)
    result = layout.reduce("std", src, empty=0)
    if unbiased:
        counts = layout.counts(src).double()
        result = result * (counts / (counts - 1).clamp(min=1)).sqrt().to(result.dtype)
    return _written(result, out)


def scatter_logsumexp(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    eps: float = 1e-12,
) -> Tensor:
    """log(sum(exp(src))), with what `out` holds as one more element. It is exact without `eps`."""
    layout = _by_keys(src, index, dim, out, dim_size)
    if out is None:
        return layout.reduce("logsumexp", src, empty=0)
    return out.copy_(torch.logaddexp(out.clone(), layout.reduce("logsumexp", src)))


def scatter_softmax(
    src: Tensor, index: Tensor, dim: int = -1, dim_size: int | None = None
) -> Tensor:
    """The softmax of each element among those with its index."""
    return _normalised("softmax", src, index, dim, dim_size)


def scatter_log_softmax(
    src: Tensor, index: Tensor, dim: int = -1, eps: float = 1e-12, dim_size: int | None = None
) -> Tensor:
    """The logarithm of `scatter_softmax`. It is exact without `eps`."""
    return _normalised("log_softmax", src, index, dim, dim_size)


def scatter_median(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    method: Method = "linear",
) -> Tensor:
    """The medians: by default, of an even count, the mean of the middle two."""
    return scatter_quantile(src, index, 0.5, dim, out, dim_size, method)


def scatter_quantile(
    src: Tensor,
    index: Tensor,
    q: float | Sequence[float],
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    method: Method = "linear",
) -> Tensor:
    """The quantiles, by one of NumPy's methods. A list of `q` gives the result a leading axis."""
    layout = _by_keys(src, index, dim, out, dim_size)
    rows = layout.rows_of(src)
    one, listed = split_quantiles(q)
    (found,) = layout.run(
        Call("quantile", empty=0, number=one, words=method, quantiles=listed), rows
    )
    if listed is None:
        return _written(layout.from_bags(found), out)
    return _written(torch.stack([layout.from_bags(each) for each in found.unbind()]), out)


def scatter_mode(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> tuple[Tensor, Tensor]:
    """The smallest of the most frequent values, and their first places, as in `scatter_max`."""
    layout = _by_keys(src, index, dim, out, dim_size)
    values, places = layout.chosen(*layout.run(Call("mode", empty=0), layout.rows_of(src))[:2])
    return _written(values, out), places


def segment_coo(
    src: Tensor,
    index: Tensor,
    out: Tensor | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Tensor:
    """`scatter` along the last axis of `index`, which need not be sorted."""
    return scatter(src, index, index.dim() - 1, out, dim_size, reduce)


def segment_sum_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """`scatter_sum` along the last axis of `index`."""
    return scatter_sum(src, index, index.dim() - 1, out, dim_size)


def segment_mean_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """`scatter_mean` along the last axis of `index`."""
    return scatter_mean(src, index, index.dim() - 1, out, dim_size)


def segment_min_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    """`scatter_min` along the last axis of `index`."""
    return scatter_min(src, index, index.dim() - 1, out, dim_size)


def segment_max_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    """`scatter_max` along the last axis of `index`."""
    return scatter_max(src, index, index.dim() - 1, out, dim_size)


def gather_coo(src: Tensor, index: Tensor, out: Tensor | None = None) -> Tensor:
    """The elements of `src` that `index` names, along its last axis."""
    dim = axis_of(src, index.dim() - 1)
    shape = (*src.shape[:dim], index.shape[dim], *src.shape[dim + 1 :])
    layout = ByKeys(shape, index, dim, src.shape[dim])
    return _written(layout.from_rows(layout.run(Call("expand"), layout.rows_of(src))[0]), out)


def segment_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None, reduce: str = "sum"
) -> Tensor:
    """Reduces the ranges between the offsets along the last axis of `indptr`, over `out`."""
    return _written(_reduced(_by_offsets(src, indptr), src, None, reduce), out)


def segment_sum_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """Each range's sum."""
    return segment_csr(src, indptr, out, "sum")


def segment_mean_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """Each range's mean."""
    return segment_csr(src, indptr, out, "mean")


def segment_min_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Each range's minimum and its place, as `scatter_min` has them."""
    values, places = _extremes(_by_offsets(src, indptr), src, None, "min")
    return _written(values, out), places


def segment_max_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Each range's maximum and its place, as `scatter_max` has them."""
    values, places = _extremes(_by_offsets(src, indptr), src, None, "max")
    return _written(values, out), places


def gather_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """Repeats each element of `src` over its range. Without `out`, a GPU is waited for."""
    dim = axis_of(src, indptr.dim() - 1)
    if out is None:
        length = indptr[..., -1].max().item() if indptr.numel() else 0
        return ByOffsets((*src.shape[:dim], length), indptr).expand(src)
    layout = ByOffsets(out.shape, indptr)
    is_covered = layout.expand(src.new_ones(src.shape[: dim + 1], dtype=torch.bool))
    is_covered = is_covered.reshape(is_covered.shape + (1,) * (src.dim() - dim - 1))
    return _written(torch.where(is_covered, layout.expand(src), out), out)


scatter_add = scatter_sum
segment_add_coo = segment_sum_coo
segment_add_csr = segment_sum_csr
