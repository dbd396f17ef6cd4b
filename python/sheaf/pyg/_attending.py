"""The convolutions that weigh a node's neighbours by attention."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from torch_geometric import nn

import sheaf
from sheaf._segments import Segments
from sheaf._shared import kept
from sheaf.pyg._convert import replaces
from sheaf.pyg._dense import is_plain, mapped, product
from sheaf.pyg._layer import Layer, Pair, Size, counts_of, pair_of
from sheaf.pyg._whole import maps_for, whole

__all__ = ["GATConv", "GATv2Conv", "TransformerConv"]


@kept
def _with_loops(edge_index: Tensor, nodes: int) -> Tensor:
    """The edges without their self-loops, and with one for each of the first `nodes`."""
    loops = torch.arange(nodes, dtype=edge_index.dtype, device=edge_index.device).expand(2, -1)
    stays = functional.pad(edge_index[0] != edge_index[1], (0, nodes), value=True)
    return torch.cat([edge_index, loops], 1)[:, stays]


class _Graph(NamedTuple):
    edges: Segments
    loops: Any
    factors: Tensor | None
    """Those of dropout."""


class _Attending(Layer):
    def _own_obstacle(self) -> str:
        return "it takes features on edges" if self.lin_edge is not None else self._unless_summed()

    def _attends(self, detour: str, edge_attr: Tensor | None, wants_weights: bool) -> bool:
        if edge_attr is not None:
            detour = "had features on edges"
        return self._fuses("asked for the attention weights" if wants_weights else detour)

    def _unless_paired(self, x: Any, edge_index: Any) -> str:
        detour = self._detour(x, edge_index)
        return detour or ("had no features for the targets" if x[1] is None else "")

    def _in_heads(self, rows: Tensor) -> Tensor:
        return rows.view(rows.shape[0], self.heads, self.out_channels)

    def _graph(self, x: Pair, edge_index: Tensor, size: Size, has_loops: bool) -> _Graph:
        (rows, count), loops, factors = counts_of(x, size), "keep", None
        if has_loops and rows == count:
            loops = "replace"
        elif has_loops:
            edge_index = _with_loops(edge_index, min(rows, count))
        if self.training and self.dropout > 0:
            shape = (edge_index.shape[1] + (0 if loops == "keep" else count), self.heads)
            factors = functional.dropout(x[0].new_ones(shape), self.dropout)
        return _Graph(self._edges(edge_index, rows, count), loops, factors)

    def _whole(self, x: Pair, graph: _Graph, scoring: dict[str, Any], *arrays: Any) -> Tensor:
        """`arrays` are the maps of the values, the own rows, the sources and the targets, and the
        two vectors."""
        options = scoring | {"k": self.heads, "loops": graph.loops, "average": not self.concat}
        targets = None if x[1] is x[0] else x[1]
        return whole("attend", graph.edges, options, x[0], targets, *arrays, graph.factors)

    def _attended(self, values: Tensor, ends: Any, graph: _Graph, **scoring: Any) -> Tensor:
        """`ends` has the rows that the scores are made of: the sources' and the targets'."""
        if graph.factors is not None:
            scoring["factors"] = graph.factors.to(values.dtype)
        scoring["loops"] = graph.loops
        y: Tensor = sheaf.edge_attention(values, ends[0], ends[1], graph.edges, **scoring)
        return y.flatten(1) if self.concat else y.mean(1)

    def _finished(self, y: Tensor, own: Tensor | None, attention: Tensor) -> Tensor:
        """Under autocast, GAT's result has the type of its attention vectors."""
        if self.res is not None and own is not None:
            y = y + mapped(self.res, own)
        return y.to(attention.dtype) if self.bias is None else y + self.bias


@replaces(nn.GATConv)
class GATConv(_Attending, nn.GATConv):
    """The scores, their softmax and the sum are one call."""

    def forward(
        self,
        x: Any,
        edge_index: Any,
        edge_attr: Tensor | None = None,
        size: Size = None,
        return_attention_weights: bool | None = None,
    ) -> Any:
        pair = pair_of(x)
        detour = self._detour(pair, edge_index, size)
        if not self._attends(detour, edge_attr, bool(return_attention_weights)):
            return super().forward(x, edge_index, edge_attr, size, return_attention_weights)
        (rows, own), shared, attention = pair, self.lin, self.att_src
        of_source, of_target = (self.lin_src, self.lin_dst) if shared is None else (shared, shared)
        graph = self._graph(pair, edge_index, size, self.add_self_loops)
        scoring = {"kind": "gat", "slope": self.negative_slope}
        maps = [] if own is None else maps_for(rows, of_source, self.res, None, self.lin_dst)
        if maps and maps[1] is maps[3] is maps[7] is None:
            maps[3] = self.bias
            return self._whole(pair, graph, scoring, *maps, attention, self.att_dst)
        values = mapped(of_source, rows)
        if shared is not None and own is rows:
            ends = self._terms(rows, shared, torch.cat([attention, self.att_dst]), values)
        else:
            ends = self._terms(rows, of_source, attention, values)
            if own is None:
                ends += (ends[0].new_zeros(counts_of(pair, size)[1], self.heads),)
            else:
                ends += self._terms(own, of_target, self.att_dst)
        y = self._attended(self._in_heads(values), ends, graph, **scoring)
        return self._finished(y, own, attention)

    def _terms(self, x: Tensor, linear: Any, vectors: Tensor, rows: Any = None) -> Any:
        """Each of the vectors times the heads of `rows = linear(x)`, as `[nodes, heads]`."""
        if not is_plain(linear) or linear.bias is not None:
            rows = self._in_heads(linear(x) if rows is None else rows)
            return torch.einsum("nhc,khc->nkh", rows, vectors).unbind(1)
        weight = linear.weight.view(self.heads, self.out_channels, -1)
        folded = (vectors.unsqueeze(3) * weight).sum(2).flatten(0, 1)
        return product(x, folded).view(x.shape[0], len(vectors), self.heads).unbind(1)


@replaces(nn.GATv2Conv)
class GATv2Conv(_Attending, nn.GATv2Conv):
    """The scores, their softmax and the sum are one call."""

    def forward(
        self,
        x: Any,
        edge_index: Any,
        edge_attr: Tensor | None = None,
        return_attention_weights: bool | None = None,
    ) -> Any:
        pair = pair_of(x)
        detour = self._unless_paired(pair, edge_index)
        if not self._attends(detour, edge_attr, bool(return_attention_weights)):
            return super().forward(x, edge_index, edge_attr, return_attention_weights)
        graph, attention = self._graph(pair, edge_index, None, self.add_self_loops), self.att
        scoring = {"kind": "gatv2", "slope": self.negative_slope}
        of_target = None if self.share_weights and pair[0] is pair[1] else self.lin_r
        maps = maps_for(pair[0], self.lin_l, self.res, None, of_target)
        if maps and maps[3] is None:
            maps[3] = self.bias
            return self._whole(pair, graph, scoring, *maps, attention, None)
        left = self._in_heads(mapped(self.lin_l, pair[0]))
        ends = (left, left if of_target is None else self._in_heads(mapped(of_target, pair[1])))
        y = self._attended(left, ends, graph, vector=attention.squeeze(0).to(left.dtype), **scoring)
        return self._finished(y, pair[1], attention)


@replaces(nn.TransformerConv)
class TransformerConv(_Attending, nn.TransformerConv):
    """The scores, their softmax and the sum are one call."""

    _flips_pairs = True

    def forward(
        self,
        x: Any,
        edge_index: Any,
        edge_attr: Tensor | None = None,
        return_attention_weights: bool | None = None,
    ) -> Any:
        pair = pair_of(x)
        detour = self._unless_paired(pair, edge_index)
        if not self._attends(detour, edge_attr, return_attention_weights is not None):
            return super().forward(x, edge_index, edge_attr, return_attention_weights)
        graph = self._graph(pair, edge_index, None, False)
        scoring = {"kind": "dot", "scale": self.out_channels**-0.5}
        skip = self.lin_skip if self.root_weight else None
        linears = (self.lin_value, skip, self.lin_key, self.lin_query)
        if self.lin_beta is None and (maps := maps_for(pair[0], *linears)):
            return self._whole(pair, graph, scoring, *maps, None, None)
        queries = self._in_heads(mapped(self.lin_query, pair[1]))
        keys = self._in_heads(mapped(self.lin_key, pair[0]))
        values = self._in_heads(mapped(self.lin_value, pair[0]))
        y = self._attended(values, (keys, queries), graph, **scoring)
        # PyTorch Geometric's scores are a sum, which only a GPU's autocast widens.
        if y.is_cuda and y.element_size() < 4 and torch.is_autocast_enabled("cuda"):
            y = y.float()
        if skip is None:
            return y
        own = mapped(skip, pair[1])
        if self.lin_beta is None:
            return y + own
        gate = mapped(self.lin_beta, torch.cat([y, own, y - own], -1)).sigmoid()
        return gate * own + (1 - gate) * y
