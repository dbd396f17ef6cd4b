"""torch_scatter's reductions of a layout, alone and together with what an `out` holds.

Nothing is rounded to the caller's type before the end, so a result that fits it is right.
"""

import cmath

import torch
from torch import Tensor

from sheaf._layouts import ByKeys, Layout, aligned
from sheaf._targets import Target
from sheaf._tensors import is_readable

_HALVES = (torch.float16, torch.bfloat16)


def is_whole(src: Tensor) -> bool:
    return not src.is_floating_point() and not src.is_complex()


def wider(src: Tensor) -> str | None:
    """The `dtype` of a call whose result is worked on further."""
    return "float32" if src.dtype in _HALVES else None


def _unknown(reduce: str) -> ValueError:
    return ValueError(f"reduce is {reduce!r}, not sum, add, mul, mean, min or max")


def _sums_safely(integers: Tensor, count: int) -> bool:
    """Whether any `count` of them are known to add up to less than half of what int64 holds."""
    if integers.element_size() < 8 or integers.numel() == 0:
        return True
    if not is_readable(integers):
        return False
    return all(abs(end.item()) * count < 2**62 for end in integers.long().aminmax())


def _whole_means(layout: Layout, src: Tensor, start: Tensor | None, rounding: str) -> Tensor:
    counts = layout.counts(src).clamp(min=1)
    totals = layout.reduce("sum", src)
    if start is not None:
        totals = totals + start.long()
    if _sums_safely(src, layout.length) and (start is None or _sums_safely(start, 1)):
        return totals.div(counts, rounding_mode=rounding).to(src.dtype)
    # A total may have wrapped around, but its distance from a multiple of an estimate has not.
    near = layout.reduce("mean", src.double(), empty=0)
    near = near if start is None else near + start.double() / counts
    near = near.clamp(-(2.0**63), 2.0**63 - 1024).long()
    rest = totals - near * counts
    means = near + rest // counts
    if rounding == "trunc":
        means += (means < 0) & (rest % counts != 0)
    return means.to(src.dtype)


def reduced(layout: Layout, src: Tensor, reduce: str, rounding: str, limits: str) -> Tensor:
    """`rounding` is that of a mean of integers, and `limits` the option of extremes."""
    if reduce in ("min", "max"):
        return layout.reduce(reduce, src, empty=0, limits=limits)
    if reduce in ("sum", "add", "mul"):
        result = layout.reduce("prod" if reduce == "mul" else "sum", src)
        return result if result.dtype == src.dtype else result.to(src.dtype)
    if reduce != "mean":
        raise _unknown(reduce)
    if is_whole(src):
        return _whole_means(layout, src, None, rounding)
    return layout.reduce("mean", src, empty=0)


def joined(name: str, target: Target, src: Tensor) -> Tensor:
    """A reduction in which what the target holds is one more member of each bag."""
    layout = target.layout
    index, dim = layout.index, layout.dim
    own = torch.arange(layout.size, device=index.device)
    if index.dim() > 1:
        shape = [layout.size if d == dim else n for d, n in enumerate(index.shape)]
        own = aligned(own, index.dim(), dim).expand(shape)
    keys = torch.cat([own, index], dim if index.dim() > 1 else 0)
    members = torch.cat([target.read(), src], dim)
    return ByKeys(members.shape, keys, dim, layout.size).reduce(name, members)


def extremes_into(target: Target, src: Tensor, name: str) -> tuple[Tensor, Tensor]:
    """The target's tensor after them, and their places for each bag."""
    layout, before = target.layout, target.read()
    values, places = layout.extremes(name, src, None)
    stays = (before <= values if name == "min" else before >= values) | before.isnan()
    stays |= places == layout.length
    return target.write(torch.where(stays, before, values)), places.masked_fill(
        stays, layout.length
    )


def reduced_into(target: Target, src: Tensor, reduce: str, rounding: str) -> Tensor:
    layout = target.layout
    if reduce in ("sum", "add"):
        sums = layout.reduce("sum", src, dtype=wider(src))
        if is_whole(src):
            return target.add(sums.to(src.dtype))
        # With what is there already, a sum that has overflowed may fit again.
        if is_readable(sums) and not cmath.isfinite(sums.sum().item()):
            return target.write(joined("sum", target, src))
        return target.add(sums)
    if reduce in ("min", "max"):
        return extremes_into(target, src, reduce)[0]
    if reduce == "mul":
        return target.write(joined("prod", target, src))
    if reduce != "mean":
        raise _unknown(reduce)
    if is_whole(src):
        return target.write(_whole_means(layout, src, target.read(), rounding))
    means = layout.reduce("mean", src, empty=0, dtype=wider(src))
    return target.write(means + target.read().to(means.dtype) / layout.counts(src).clamp(min=1))
