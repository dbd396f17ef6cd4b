"""The convolutions whose messages are the neighbours' rows, at most weighted."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch_geometric import nn
from torch_geometric.utils import add_remaining_self_loops

import sheaf
from sheaf._segments import Segments
from sheaf.pyg._convert import replaces
from sheaf.pyg._dense import add_product, is_plain, is_unhooked, mapped, product, through
from sheaf.pyg._layer import (
    Layer,
    Pair,
    Size,
    aggregated,
    counts_of,
    pair_of,
    projects_first,
    statistic_of,
)
from sheaf.pyg._whole import AGGREGATIONS, maps_for, whole

__all__ = ["GCNConv", "GINConv", "GraphConv", "SAGEConv"]


@replaces(nn.GCNConv)
class GCNConv(Layer, nn.GCNConv):
    """The self-loops, the normalisation and the sum are one pass over the edges."""

    _cached_edge_index: Any
    _own_obstacle = Layer._unless_summed

    def forward(self, x: Tensor, edge_index: Any, edge_weight: Tensor | None = None) -> Any:
        if not self._fuses(self._detour((x, x), edge_index)):
            return super().forward(x, edge_index, edge_weight)
        nodes, linear, bias = x.shape[0], self.lin, self.bias
        options: dict[str, Any] = {}
        loop_weight = None
        if self.normalize and self.cached and self._cached_edge_index is None:
            self._cached_edge_index = self._normalized(x, edge_index, edge_weight)
        if self.normalize and self._cached_edge_index is not None:
            edge_index, edge_weight = self._cached_edge_index
        elif self.normalize:
            options = {"normalize": True, "loops": "replace" if self.add_self_loops else "keep"}
            # PyTorch Geometric heeds `improved` only where the edges have weights.
            if self.improved and self.add_self_loops and edge_weight is not None:
                loop_weight = edge_weight.new_full((1,), 2)
        weights = None if edge_weight is None else edge_weight.reshape(-1)
        edges, sums_first = self._edges(edge_index, nodes, nodes), self._sums_first(x, weights)
        if sums_first and (maps := maps_for(x, linear)):
            arrays = (x, None, maps[0], bias, None, None, weights, loop_weight)
            return whole("convolve", edges, options, *arrays)
        options.update(edge_weights=weights, loop_weight=loop_weight)
        if sums_first:
            return product(sheaf.propagate(x, edges, **options), linear.weight, bias)
        y = sheaf.propagate(mapped(linear, x), edges, bias=bias, **options)
        return y.to(torch.promote_types(y.dtype, x.dtype)) if self.normalize else y

    def _sums_first(self, x: Tensor, edge_weight: Tensor | None) -> bool:
        """Under autocast the product's rows are the narrower, and the result has the wider type."""
        return (
            x.shape[1] <= self.out_channels
            and is_plain(self.lin)
            and (edge_weight is None or edge_weight.dtype == x.dtype)
            and not torch.is_autocast_enabled(x.device.type)
        )

    def _normalized(self, x: Tensor, edge_index: Tensor, weights: Any) -> tuple[Tensor, Tensor]:
        """What `gcn_norm` gives, with degrees that are added up in a fixed order."""
        nodes = x.shape[0]
        if self.add_self_loops:
            fill = 2.0 if self.improved else 1.0
            edge_index, weights = add_remaining_self_loops(edge_index, weights, fill, nodes)
        weights = x.new_ones(edge_index.shape[1]) if weights is None else weights
        sources, targets = edge_index.flip(0) if self._is_flipped() else edge_index
        scales = sheaf.sum(weights, Segments.from_keys(targets, nodes))
        scales = scales.rsqrt().masked_fill(scales == 0, 0)
        return edge_index, scales[sources] * weights * scales[targets]


class _WithRoot(Layer):
    """A linear map of the neighbours' aggregate, plus another of the node's own row."""

    def _aggregated(self, rows: Tensor, edges: Segments, weights: Tensor | None) -> Tensor:
        if weights is None:
            return aggregated(self.aggr_module, rows, edges)
        total: Tensor = sheaf.propagate(rows, edges, edge_weights=weights.reshape(-1))
        if statistic_of(self.aggr_module) == "sum":
            return total
        counts: Tensor = edges.lengths()
        return total / counts.clamp(min=1).unsqueeze(1)

    def _is_linear(self) -> bool:
        return statistic_of(self.aggr_module) in ("sum", "mean")

    def _convolved(
        self, x: Pair, edge_index: Tensor, weights: Tensor | None, size: Size, near: Any, root: Any
    ) -> Tensor:
        rows, counts = x[0], counts_of(x, size)
        edges, is_own = self._edges(edge_index, *counts), is_plain(near)
        name, own = statistic_of(self.aggr_module), x[1]
        is_first = is_own and self._is_linear()
        is_first = is_first and projects_first(near.weight, *counts, edge_index.shape[1])
        root = None if own is None else root
        is_whole = name in AGGREGATIONS and not is_first and weights is None
        if is_whole and (maps := maps_for(rows, near, root)):
            targets = None if own is rows or root is None else own
            return whole("convolve", edges, AGGREGATIONS[name], rows, targets, *maps)
        y: Tensor
        if not is_own:
            y = near(self._aggregated(rows, edges, weights))
        elif is_first:
            rows = product(rows, near.weight)
            y = self._aggregated(rows, edges, weights).to(rows.dtype)
            y, is_own = (y, False) if near.bias is None else (y + near.bias.to(y.dtype), True)
        else:
            y = product(self._aggregated(rows, edges, weights), near.weight, near.bias)
        if root is None:
            return y
        if is_own and is_plain(root) and root.bias is None:
            return add_product(y, own, root.weight)
        return y + mapped(root, own)


@replaces(nn.SAGEConv)
class SAGEConv(_WithRoot, nn.SAGEConv):
    """The neighbours' rows are aggregated where they lie."""

    def forward(self, x: Any, edge_index: Any, size: Size = None) -> Any:
        pair = pair_of(x)
        if not self._fuses(self._detour(pair, edge_index, size)):
            return super().forward(x, edge_index, size)
        if self.project and hasattr(self, "lin"):
            pair = (mapped(self.lin, pair[0]).relu(), pair[1])
        root = self.lin_r if self.root_weight else None
        y = self._convolved(pair, edge_index, None, size, self.lin_l, root)
        return functional.normalize(y, dim=-1) if self.normalize else y


@replaces(nn.GraphConv)
class GraphConv(_WithRoot, nn.GraphConv):
    """The neighbours' rows are weighted and aggregated where they lie."""

    def forward(
        self, x: Any, edge_index: Any, edge_weight: Tensor | None = None, size: Size = None
    ) -> Any:
        pair = pair_of(x)
        detour = self._detour(pair, edge_index, size)
        if edge_weight is not None and not self._is_linear():
            detour = "had weights, for another aggregation than a sum or a mean"
        if not self._fuses(detour):
            return super().forward(x, edge_index, edge_weight, size)
        return self._convolved(pair, edge_index, edge_weight, size, self.lin_rel, self.lin_root)


@replaces(nn.GINConv)
class GINConv(Layer, nn.GINConv):
    """A node's own row is added in the same pass as its neighbours'."""

    def forward(self, x: Any, edge_index: Any, size: Size = None) -> Any:
        pair = pair_of(x)
        if not self._fuses(self._detour(pair, edge_index, size)):
            return super().forward(x, edge_index, size)
        rows, own = pair
        edges = self._edges(edge_index, *counts_of(pair, size))
        if own is rows and statistic_of(self.aggr_module) == "sum":
            return self._with_loops(rows, edges)
        y = aggregated(self.aggr_module, rows, edges)
        return through(self.nn, y if own is None else torch.addcmul(y, 1 + self.eps, own))

    def _with_loops(self, x: Tensor, edges: Segments) -> Any:
        """If the network starts with a linear layer, that is in the same call, and so are a
        rectifier and another linear layer after it."""
        network, epsilon = self.nn, self.eps
        is_chain = type(network) is torch.nn.Sequential and is_unhooked(network) and len(network)
        first, *rest = network if is_chain else [network]
        is_rectified = len(rest) > 1 and type(rest[0]) is torch.nn.ReLU and is_unhooked(rest[0])
        if is_rectified and epsilon.dtype == x.dtype and (maps := maps_for(x, rest[1], first)):
            y, rest = whole("isomorphic", edges, {}, x, epsilon, *maps), rest[2:]
        elif maps := maps_for(x, first, None):
            y = whole("convolve", edges, {"loops": "add"}, x, None, *maps, None, 1 + epsilon)
        else:
            return through(network, sheaf.propagate(x, edges, loops="add", loop_weight=1 + epsilon))
        for module in rest:
            y = through(module, y)
        return y
