"""Aggregations for PyTorch Geometric.

    SAGEConv(64, 64, aggr=sheaf.pyg.MedianAggregation())
    sheaf.pyg.convert(model)

Each class derives from PyTorch Geometric's of its name, and has its arguments and its state.
"""

import math
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch_geometric import Index
from torch_geometric.nn import aggr

from sheaf._call import Call
from sheaf._layouts import axis_of
from sheaf._segments import Segments
from sheaf._types import evaluate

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
    "convert",
]

Model = TypeVar("Model", bound=torch.nn.Module)


def _run(call: Call, bags: Segments, *arrays: Tensor) -> Tensor:
    result: Tensor = evaluate(call, arrays, None, (bags,), False)[0]
    return result


def _plain(index: Tensor) -> Tensor:
    return index.as_tensor() if isinstance(index, Index) else index


def _grouped(
    x: Tensor, index: Tensor | None, ptr: Tensor | None, dim_size: int | None, dim: int
) -> tuple[Tensor, Segments]:
    rows = x if axis_of(x, dim) == 0 else x.movedim(dim, 0).contiguous()
    if ptr is not None:
        return rows, Segments.from_offsets(_plain(ptr), rows.shape[0])
    if index is None:
        raise ValueError("an aggregation needs index or ptr")
    return rows, Segments.from_keys(_plain(index), dim_size)


def _restored(y: Tensor, x: Tensor, dim: int) -> Tensor:
    return y if axis_of(x, dim) == 0 else y.movedim(0, dim).contiguous()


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

    def _along(self, x: Tensor, dim: int, rows: Tensor, bags: Segments) -> Tensor:
        return _restored(self._finished(_run(Call(self._statistic, empty=0), bags, rows)), x, dim)

    def _finished(self, y: Tensor) -> Tensor:
        return y


class SumAggregation(_OverBags, aggr.SumAggregation):
    """Each feature's sum."""

    _statistic = "sum"


class MeanAggregation(_OverBags, aggr.MeanAggregation):
    """Each feature's mean."""

    _statistic = "mean"


class MaxAggregation(_OverBags, aggr.MaxAggregation):
    """Each feature's maximum. Its gradient goes to the first of equals."""

    _statistic = "max"


class MinAggregation(_OverBags, aggr.MinAggregation):
    """Each feature's minimum. Its gradient goes to the first of equals."""

    _statistic = "min"


class _Spread(_OverBags):
    def __init__(self, semi_grad: bool = False) -> None:
        if semi_grad:
            raise ValueError("Sheaf gives the whole gradient; leave out semi_grad")
        super().__init__()


class VarAggregation(_Spread, aggr.VarAggregation):
    """Each feature's variance."""

    _statistic = "var"


class StdAggregation(_Spread, aggr.StdAggregation):
    """Each feature's deviation; as in PyTorch Geometric, 0 for a variance of up to 1e-5."""

    _statistic = "std"

    def _finished(self, y: Tensor) -> Tensor:
        return torch.threshold(y, math.sqrt(1e-5), 0)


class SoftmaxAggregation(_OverBags, aggr.SoftmaxAggregation):
    """Each feature's mean, weighted by the softmax of `t` times its values."""

    def _along(self, x: Tensor, dim: int, rows: Tensor, bags: Segments) -> Tensor:
        if self.channels != 1:
            self.assert_two_dimensional_input(x, dim)
        scores = rows.detach() if self.semi_grad else rows
        if self.learn or self.t != 1:
            scores = scores * self.t
        shares = _run(Call("softmax"), bags, scores)
        return _restored(_run(Call("sum"), bags, rows, shares), x, dim)


class QuantileAggregation(_OverBags, aggr.QuantileAggregation):
    """Each feature's quantiles."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._read_quantiles()

    def _read_quantiles(self) -> None:
        """They are kept in float32 and on the device; these are as they were typed."""
        self._quantiles = [float(f"{q:.7g}") for q in self.q.flatten().tolist()]

    def _load_from_state_dict(self, *arguments: Any, **options: Any) -> None:
        super()._load_from_state_dict(*arguments, **options)
        self._read_quantiles()

    def _along(self, x: Tensor, dim: int, rows: Tensor, bags: Segments) -> Tensor:
        call = Call("quantile", empty=self.fill_value, words=self.interpolation)
        each = [
            _restored(_run(call._replace(number=q), bags, rows), x, dim) for q in self._quantiles
        ]
        if len(each) == 1:
            return each[0]
        after = axis_of(x, dim) + 1
        return torch.cat(each, after) if after < x.dim() else torch.stack(each, after)


class MedianAggregation(QuantileAggregation, aggr.MedianAggregation):
    """Each feature's median; of an even count, the lower of the middle two."""


class MultiAggregation(aggr.MultiAggregation):
    """Several aggregations, for which the rows are grouped once.

    Sums, means, extremes, variances and deviations also share one pass.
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
        rows, bags = _grouped(x, index, ptr, dim_size, dim)
        names = [getattr(part, "_statistic", "") for part in self.aggrs]
        shared = [name for i, name in enumerate(names) if name and name not in names[:i]]
        statistics = {}
        if len(shared) > 1:
            together = _run(Call("several", empty=0, words=",".join(shared)), bags, rows)
            statistics = dict(zip(shared, together.unbind(1), strict=True))
        results = []
        for name, part in zip(names, self.aggrs, strict=True):
            if name in statistics:
                results.append(part._finished(statistics[name]).movedim(0, dim))
            elif isinstance(part, _OverBags):
                results.append(part._along(x, dim, rows, bags))
            else:
                results.append(part(x, index, ptr, dim_size, dim))
        combined: Tensor = self.combine(results)
        return combined


_OURS = {getattr(aggr, name): globals()[name] for name in __all__ if name != "convert"}


def convert(model: Model) -> Model:
    """Makes all the aggregations in `model` Sheaf's, in place, and returns it.

    Its parameters and its state dict stay as they are. So do aggregations that Sheaf lacks,
    subclasses of your own, and variances and deviations with `semi_grad`.
    """
    for module in model.modules():
        ours = _OURS.get(type(module))
        if ours is None or (
            issubclass(ours, _Spread) and getattr(module, "var_aggr", module).semi_grad
        ):
            continue
        module.__class__ = ours
        if isinstance(module, QuantileAggregation):
            module._read_quantiles()
    return model
