"""What the fused convolutions share: the test of whether a call can be fused, and its steps."""

import weakref
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch_geometric import nn

import sheaf
from sheaf._segments import Segments
from sheaf._shared import edges_of
from sheaf.pyg import _aggregations
from sheaf.pyg._dense import is_unhooked

Pair = tuple[Tensor, Any]  # The sources' rows, and the targets' or None.
Size = Sequence[int | None] | None

_STATISTICS = {
    getattr(package, f"{name.capitalize()}Aggregation"): name
    for package in (nn, _aggregations)
    for name in ("sum", "mean", "max", "min", "var", "std")
}
_MULTIPLE = (nn.MultiAggregation, _aggregations.MultiAggregation)
_LEAST_DEVIATION = 1e-5**0.5
# About so many multiply-adds of a matrix product take as long as reading a number along an edge.
_PRODUCTS_PER_READ = 16

# Why a layer's last call was not fused, where its arguments were the cause.
_DETOURS: weakref.WeakKeyDictionary[torch.nn.Module, str] = weakref.WeakKeyDictionary()


def statistics_of(aggregation: Any) -> list[str]:
    """The names of an aggregation's parts in `sheaf.several`, or none if it is anything else."""
    if not is_unhooked(aggregation):
        return []
    if type(aggregation) in _MULTIPLE:
        parts = [statistics_of(part) for part in aggregation.aggrs if type(part) in _STATISTICS]
        return (
            [part[0] for part in parts]
            if len(parts) == len(aggregation.aggrs) and all(parts)
            else []
        )
    name = _STATISTICS.get(type(aggregation))
    if name in ("var", "std") and getattr(aggregation, "var_aggr", aggregation).semi_grad:
        return []
    return [name] if name else []


def statistic_of(aggregation: Any) -> str:
    """The name of an aggregation that is a single statistic, or ""."""
    return _STATISTICS.get(type(aggregation), "")


def statistics(x: Tensor, edges: Segments, names: list[str]) -> list[Tensor]:
    """Each node's statistics of its neighbours' rows, as PyTorch Geometric defines them."""
    distinct: list[Any] = [name for i, name in enumerate(names) if name not in names[:i]]
    if distinct in (["sum"], ["mean"]):
        found = [sheaf.propagate(x, edges, average=distinct == ["mean"])]
    elif len(distinct) == 1:
        found = [getattr(sheaf, names[0])(x, edges, empty=0)]
    else:
        found = list(sheaf.several(x, distinct, edges, empty=0).unbind(1))
    every = [found[distinct.index(name)] for name in names]
    return [
        torch.threshold(y, _LEAST_DEVIATION, 0) if name == "std" else y
        for name, y in zip(names, every, strict=True)
    ]


def aggregated(aggregation: Any, x: Tensor, edges: Segments) -> Tensor:
    """What an aggregation that has `statistics_of` makes of each node's neighbours' rows."""
    if name := statistic_of(aggregation):
        return statistics(x, edges, [name])[0]
    combined: Tensor = aggregation.combine(statistics(x, edges, statistics_of(aggregation)))
    return combined


def projects_first(weight: Tensor, rows: int, size: int, edges: int) -> bool:
    """Whether a linear map costs less on the `rows` before a sum than on its `size` results."""
    after, before = weight.shape
    saved_reads = edges * (before - after) * _PRODUCTS_PER_READ
    return bool(saved_reads > (rows - size) * before * after)


def pair_of(x: Any) -> Any:
    return (x, x) if isinstance(x, Tensor) else x


def counts_of(x: Pair, size: Size) -> tuple[int, int]:
    """The numbers of sources and of targets."""
    rows = x[0].shape[0]
    if x[1] is not None:
        return rows, x[1].shape[0]
    return rows, rows if size is None or size[1] is None else size[1]


def _is_rows(x: Any) -> bool:
    return (
        isinstance(x, Tensor)
        and x.dim() == 2
        and x.layout == torch.strided
        and x.is_floating_point()
    )


def unless_edge_list(edge_index: Any) -> str:
    if not isinstance(edge_index, Tensor) or edge_index.layout != torch.strided:
        return "had a sparse matrix"
    if edge_index.dim() != 2 or edge_index.shape[0] != 2:
        return "had an edge_index of another shape than [2, edges]"
    return (
        ""
        if edge_index.dtype in (torch.int64, torch.int32)
        else "had an edge_index of another type"
    )


class Layer(nn.MessagePassing):
    """A convolution whose `forward` hands what it cannot fuse to PyTorch Geometric's."""

    _flips_pairs = False
    """Whether PyTorch Geometric's layer takes two sets of nodes with either flow."""

    def _set_jittable_templates(self, raise_on_error: bool = False) -> None:
        """PyTorch Geometric generates `propagate` for each class, and takes the one that the class
        had before for the one that can explain. So Sheaf's classes use their base's."""
        ours: Any = type(self)
        if ours.__module__ != "sheaf.pyg":
            for name in ("propagate", "edge_updater"):
                if getattr(ours, name).__module__.startswith("torch_geometric"):
                    setattr(ours, name, getattr(nn.MessagePassing, name))
            return
        self.__class__ = self.inspector._cls = ours.__bases__[-1]
        try:
            self._set_jittable_templates(raise_on_error)
        finally:
            self.__class__ = ours

    def _own_obstacle(self) -> str:
        """Which of this kind of layer's options prevents fusing."""
        return (
            "" if statistics_of(self.aggr_module) else "its aggregation needs a row for each edge"
        )

    def _unless_summed(self) -> str:
        aggregation = self.aggr_module
        is_sum = statistic_of(aggregation) == "sum" and is_unhooked(aggregation)
        return "" if is_sum else "its aggregation is not a plain sum"

    def _standing_obstacle(self) -> str:
        if type(self).__module__ != "sheaf.pyg":
            return "it is a subclass, which may compute something else"
        if self._explain:
            return "it is being explained"
        if (
            self._propagate_forward_pre_hooks
            or self._propagate_forward_hooks
            or self._message_forward_pre_hooks
            or self._message_forward_hooks
            or self._aggregate_forward_pre_hooks
            or self._aggregate_forward_hooks
            or self._message_and_aggregate_forward_pre_hooks
            or self._message_and_aggregate_forward_hooks
            or self._edge_update_forward_pre_hooks
            or self._edge_update_forward_hooks
        ):
            return "it has a hook on its messages"
        own = self.__dict__
        if "message" in own or "aggregate" in own or "update" in own or "edge_update" in own:
            return "one of its methods has been replaced"
        if self.node_dim not in (0, -2):
            return "its nodes are not along the first of two axes"
        return self._own_obstacle()

    def _obstacle(self) -> str:
        detour = _DETOURS.get(self)
        return self._standing_obstacle() or (f"its last call {detour}" if detour else "")

    def _fuses(self, detour: str) -> bool:
        """Whether to fuse a call, given what in its arguments prevents that."""
        if not torch.compiler.is_compiling():
            if detour:
                _DETOURS[self] = detour
            elif _DETOURS:
                _DETOURS.pop(self, None)
        return not detour and not self._standing_obstacle()

    def _detour(self, x: Any, edge_index: Any, size: Size = None) -> str:
        """What prevents fusing in the usual arguments. PyTorch Geometric reports the wrong ones."""
        if not isinstance(x, tuple | list) or len(x) != 2 or not _is_rows(x[0]):
            return "had features that are not a dense matrix of floats"
        if x[1] is None:
            if self._is_flipped() or type(edge_index) is not Tensor:
                return "had no features for the targets"
        elif x[1] is not x[0] and not _is_rows(x[1]):
            return "had features that are not a dense matrix of floats"
        elif self._is_flipped() and not self._flips_pairs and len(x[0]) != len(x[1]):
            return "had two sets of nodes, with the flow from target to source"
        for rows, count in zip(x, size or (), strict=False):
            if rows is not None and count is not None and rows.shape[0] != count:
                return "had a size that differs from its features'"
        return unless_edge_list(edge_index)

    def _is_flipped(self) -> bool:
        return bool(self.flow != "source_to_target")

    def _edges(self, edge_index: Tensor, rows: int, size: int) -> Segments:
        return edges_of(edge_index, rows, size, self._is_flipped())
