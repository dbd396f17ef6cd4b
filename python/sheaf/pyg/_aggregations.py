"""PyTorch Geometric's aggregations, as reductions over bags."""

import math
import struct
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch_geometric.nn import aggr

from sheaf._layouts import axis_of, by_offsets, run
from sheaf._segments import Segments, number, size_for
from sheaf._shared import keys_of, offsets_of
from sheaf._tensors import is_readable, is_whole, name_of
from sheaf.pyg._convert import convert, replaces

__all__ = [
    "MaxAggregation",
    "MeanAggregation",
    "MedianAggregation",
    "MinAggregation",
    "MultiAggregation",
    "QuantileAggregation",
    "SoftmaxAggregation",
    "StdAggregation",
    "SumAggregation",
    "VarAggregation",
]


class _Groups(NamedTuple):
    bags: Segments
    has_spares: bool = False
    """Whether a bag at each end takes the rows that offsets leave out."""

    def reduce(self, name: str, *rows: Tensor, **options: Any) -> Tensor:
        y = run(name, self.bags, *rows, **options)[0]
        return y[1:-1] if self.has_spares else y


def _grouped(
    x: Tensor, index: Tensor | None, ptr: Tensor | None, dim_size: int | None, dim: int
) -> tuple[Tensor, _Groups]:
    """The rows along axis 0, and their bags. `ptr` is quicker, if it is known to cover the rows."""
    rows = x if dim == 0 or dim == -x.dim() else x.movedim(dim, 0).contiguous()
    if ptr is not None and ptr.dim() != 1:
        raise ValueError(f"ptr must be a vector, not of shape {list(ptr.shape)}")
    ends = ptr[:: max(len(ptr) - 1, 1)].tolist() if ptr is not None and is_readable(ptr) else None
    if ends == [0, rows.shape[0]]:
        return rows, _Groups(offsets_of(ptr, rows.shape[0]))
    if index is not None:
        size = dim_size if ptr is None else ptr.shape[0] - 1
        return rows, _Groups(keys_of(index, size_for(index) if size is None else number(size)))
    if ptr is None:
        raise ValueError("an aggregation needs index or ptr")
    return rows, _Groups(by_offsets(rows.shape, ptr).bags, True)


def _restored(y: Tensor, x: Tensor, dim: int) -> Tensor:
    return y if dim == 0 or dim == -x.dim() else y.movedim(0, dim).contiguous()


class _OverBags(aggr.Aggregation):
    """An aggregation of rows along axis 0."""

    _statistic = ""
    """Its name in `sheaf.several`, if it is there."""

    def forward(
        self,
        x: Tensor,
        index: Tensor | None = None,
        ptr: Tensor | None = None,
        dim_size: int | None = None,
        dim: int = -2,
    ) -> Tensor:
        return self._along(x, dim, *_grouped(x, index, ptr, dim_size, dim))

    def _along(self, x: Tensor, dim: int, rows: Tensor, groups: _Groups) -> Tensor:
        name = self._statistic
        if not is_whole(rows):
            y = groups.reduce(name, rows, empty=0)
        elif name in ("mean", "var", "std"):
            y = groups.reduce(name, rows, empty=0, dtype=name_of(torch.get_default_dtype()))
        else:
            y = groups.reduce(name, rows, empty=0).to(rows.dtype)
        return _restored(self._finished(y), x, dim)

    def _finished(self, y: Tensor) -> Tensor:
        return y


@replaces(aggr.SumAggregation)
class SumAggregation(_OverBags, aggr.SumAggregation):
    """Each feature's sum."""

    _statistic = "sum"


@replaces(aggr.MeanAggregation)
class MeanAggregation(_OverBags, aggr.MeanAggregation):
    """Each feature's mean."""

    _statistic = "mean"


@replaces(aggr.MaxAggregation)
class MaxAggregation(_OverBags, aggr.MaxAggregation):
    """Each feature's maximum. Its gradient goes to the first of equals."""

    _statistic = "max"


@replaces(aggr.MinAggregation)
class MinAggregation(_OverBags, aggr.MinAggregation):
    """Each feature's minimum. Its gradient goes to the first of equals."""

    _statistic = "min"


def _has_semi_grad(module: Any) -> str:
    return "it has semi_grad" if getattr(module, "var_aggr", module).semi_grad else ""


class _Spread(_OverBags):
    def __init__(self, semi_grad: bool = False) -> None:
        if semi_grad:
            raise ValueError("Sheaf gives the whole gradient; leave out semi_grad")
        super().__init__()


@replaces(aggr.VarAggregation, unless=_has_semi_grad)
class VarAggregation(_Spread, aggr.VarAggregation):
    """Each feature's variance."""

    _statistic = "var"


@replaces(aggr.StdAggregation, unless=_has_semi_grad)
class StdAggregation(_Spread, aggr.StdAggregation):
    """Each feature's standard deviation; as in PyTorch Geometric, 0 up to a variance of 1e-5."""

    _statistic = "std"

    def _finished(self, y: Tensor) -> Tensor:
        return torch.threshold(y, math.sqrt(1e-5), 0)


@replaces(aggr.SoftmaxAggregation)
class SoftmaxAggregation(_OverBags, aggr.SoftmaxAggregation):
    """Each feature's mean, weighted by the softmax of `t` times its values."""

    def _along(self, x: Tensor, dim: int, rows: Tensor, groups: _Groups) -> Tensor:
        if self.channels != 1:
            self.assert_two_dimensional_input(x, dim)
        if is_whole(rows):
            dtype = self.t.dtype if self.learn else torch.get_default_dtype()
            return self._along(x, dim, rows.double(), groups).to(dtype)
        scores = rows.detach() if self.semi_grad and not self.learn else rows
        if not isinstance(self.t, int | float) or self.t != 1:
            scores = scores * self.t
        shares = run("softmax", groups.bags, scores)[0]
        return _restored(groups.reduce("sum", rows, shares), x, dim)


def _meant(q: float) -> float:
    """The short decimal or the simple fraction that a float32 was rounded from, such as 1 / 3."""
    if not 0 <= q <= 1:
        return q
    simpler = [float(Fraction(q).limit_denominator(10**digits)) for digits in range(1, 5)]
    return next((each for each in [float(f"{q:.6g}"), *simpler] if _float32(each) == q), q)


def _float32(value: float) -> float:
    rounded: float = struct.unpack("f", struct.pack("f", value))[0]
    return rounded


def _stamp_of(q: Tensor) -> tuple[int, int]:
    return id(q), 0 if q.is_inference() else q._version


@replaces(aggr.QuantileAggregation, prepare=lambda module: module._read_quantiles())
class QuantileAggregation(_OverBags, aggr.QuantileAggregation):
    """Each feature's quantiles."""

    _quantiles: Sequence[float] = ()
    _stamp: tuple[int, int] | None = None

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._read_quantiles()

    def _read_quantiles(self) -> None:
        """The buffer `q` is rounded and may be on a GPU, so it is read only when it changes."""
        q = self.q.detach().flatten()
        if not q.is_meta:
            typed = torch.tensor(self._q, dtype=torch.float32, device="cpu").flatten()
            q = q.cpu()
            exact = typed if torch.equal(typed.to(q.dtype), q) else q
            self._quantiles = [_meant(each) for each in exact.tolist()]
        self._stamp = _stamp_of(self.q)

    def _load_from_state_dict(self, *arguments: Any, **options: Any) -> None:
        super()._load_from_state_dict(*arguments, **options)
        self._read_quantiles()

    def _apply(self, *arguments: Any, **options: Any) -> Any:
        super()._apply(*arguments, **options)
        self._read_quantiles()
        return self

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        # Those in a stored pickle without a stamp have only seven digits.
        if self._stamp is None:
            self._read_quantiles()
        self._stamp = None

    def _quantile(self, q: float, method: str, dtype: str, rows: Tensor, groups: _Groups) -> Tensor:
        # A rank such as 0.07 * 100 is whole but for the rounding of q, which must not move it.
        if not (q * 2**20).is_integer() and method != "linear":
            if method == "midpoint":
                ends = [self._quantile(q, end, dtype, rows, groups) for end in ("lower", "higher")]
                return 0.5 * ends[0] + 0.5 * ends[1]
            q *= {"lower": 1 + 2**-50, "higher": 1 - 2**-50}.get(method, 1)
        options = {"q": q, "method": method, "empty": self.fill_value, "dtype": dtype or None}
        return groups.reduce("quantile", rows, **options)

    def _along(self, x: Tensor, dim: int, rows: Tensor, groups: _Groups) -> Tensor:
        # An attribute of a module is slow to find.
        buffer, method = self._buffers.get("q"), self.interpolation
        buffer = self.q if buffer is None else buffer
        if not torch.compiler.is_compiling() and self._stamp != _stamp_of(buffer):
            self._read_quantiles()
        if buffer.requires_grad and torch.is_grad_enabled():
            raise ValueError("q gets a gradient only from sheaf.quantile with broadcast=True")
        dtype = ""
        if method == "linear" and rows.dtype != buffer.dtype:
            dtype = name_of(torch.promote_types(rows.dtype, buffer.dtype))
        elif method == "midpoint" and is_whole(rows):
            dtype = name_of(torch.get_default_dtype())
        each = [
            _restored(self._quantile(q, method, dtype, rows, groups), x, dim)
            for q in self._quantiles
        ]
        if len(each) == 1:
            return each[0]
        after = axis_of(x, dim) + 1
        return torch.cat(each, after) if after < x.dim() else torch.stack(each, after)


@replaces(aggr.MedianAggregation, prepare=QuantileAggregation._read_quantiles)
class MedianAggregation(QuantileAggregation, aggr.MedianAggregation):
    """Each feature's median; of an even count, the lower of the middle two."""


def _is_plain(part: torch.nn.Module) -> bool:
    """Whether calling it would run only Sheaf's own `forward`, so that the call can be skipped."""
    return (
        type(part) in _PLAIN
        and "forward" not in part.__dict__
        and not (part._forward_hooks or part._forward_pre_hooks)
        and not (part._backward_hooks or part._backward_pre_hooks)
    )


@replaces(aggr.MultiAggregation)
class MultiAggregation(aggr.MultiAggregation):
    """Several aggregations, for which the rows are grouped once.

    Sums, means, extremes, variances and standard deviations also share one pass.
    """

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        convert(self)

    def forward(
        self,
        x: Tensor,
        index: Tensor | None = None,
        ptr: Tensor | None = None,
        dim_size: int | None = None,
        dim: int = -2,
    ) -> Tensor:
        rows, groups = _grouped(x, index, ptr, dim_size, dim)
        parts = list(self.aggrs)
        are_plain = [_is_plain(part) for part in parts]
        names = [part._statistic if are_plain[i] else "" for i, part in enumerate(parts)]
        shared = [name for i, name in enumerate(names) if name and name not in names[:i]]
        statistics = {}
        if len(shared) > 1 and rows.is_floating_point():
            together = groups.reduce("several", rows, reductions=shared, empty=0)
            statistics = dict(zip(shared, together.unbind(1), strict=True))
        results = []
        for name, is_plain, part in zip(names, are_plain, parts, strict=True):
            if name in statistics:
                results.append(part._finished(statistics[name]).movedim(0, dim))
            elif is_plain:
                results.append(part._along(x, dim, rows, groups))
            else:
                results.append(part(x, index, ptr, dim_size, dim))
        combined: Tensor = self.combine(results)
        return combined


_PLAIN = frozenset(
    ours for ours in map(globals().__getitem__, __all__) if issubclass(ours, _OverBags)
)
