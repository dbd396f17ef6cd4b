"""The convolutions that weigh a node's neighbours by attention."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch_geometric import nn

import sheaf
from sheaf._shared import kept
from sheaf.pyg._convert import replaces
from sheaf.pyg._dense import is_plain, mapped, product
from sheaf.pyg._layer import Layer, Pair, Size, counts_of, pair_of

__all__ = ["GATConv", "GATv2Conv", "TransformerConv"]


@kept
def _with_loops(edge_index: Tensor, nodes: int) -> Tensor:
    """The edges without their self-loops, and with one for each of the first `nodes`."""
    loops = torch.arange(nodes, dtype=edge_index.dtype, device=edge_index.device).expand(2, -1)
    stays = functional.pad(edge_index[0] != edge_index[1], (0, nodes), value=True)
    return torch.cat([edge_index, loops], 1)[:, stays]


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

    def _attended(
        self, values: Tensor, ends: Pair, edge_index: Tensor, has_loops: bool, **scoring: Any
    ) -> Tensor:
        """`ends` has the rows that the scores are made of: the sources' and the targets'."""
        rows, size = values.shape[0], ends[1].shape[0]
        added = 0
        if has_loops and rows == size:
            scoring["loops"], added = "replace", size
        elif has_loops:
            edge_index = _with_loops(edge_index, min(rows, size))
        if self.training and self.dropout > 0:
            ones = values.new_ones(edge_index.shape[1] + added, self.heads)
            scoring["factors"] = functional.dropout(ones, self.dropout)
        edges = self._edges(edge_index, rows, size)
        y: Tensor = sheaf.edge_attention(values, *ends, edges, **scoring)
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
        values = mapped(of_source, rows)
        if shared is not None and own is rows:
            ends = self._terms(rows, shared, torch.cat([attention, self.att_dst]), values)
        else:
            ends = self._terms(rows, of_source, attention, values)
            if own is None:
                ends += (ends[0].new_zeros(counts_of(pair, size)[1], self.heads),)
            else:
                ends += self._terms(own, of_target, self.att_dst)
        scoring = {"kind": "gat", "slope": self.negative_slope}
        y = self._attended(self._in_heads(values), ends, edge_index, self.add_self_loops, **scoring)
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
        left, attention = self._in_heads(mapped(self.lin_l, pair[0])), self.att
        is_shared = self.share_weights and pair[0] is pair[1]
        ends = (left, left if is_shared else self._in_heads(mapped(self.lin_r, pair[1])))
        vector = attention.squeeze(0).to(left.dtype)
        scoring = {"kind": "gatv2", "vector": vector, "slope": self.negative_slope}
        y = self._attended(left, ends, edge_index, self.add_self_loops, **scoring)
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
        queries = self._in_heads(mapped(self.lin_query, pair[1]))
        keys = self._in_heads(mapped(self.lin_key, pair[0]))
        values = self._in_heads(mapped(self.lin_value, pair[0]))
        scoring = {"kind": "dot", "scale": self.out_channels**-0.5}
        y = self._attended(values, (keys, queries), edge_index, False, **scoring)
        # PyTorch Geometric's scores are a sum, which only a GPU's autocast widens.
        if y.is_cuda and y.element_size() < 4 and torch.is_autocast_enabled("cuda"):
            y = y.float()
        if not self.root_weight:
            return y
        own = mapped(self.lin_skip, pair[1])
        if self.lin_beta is None:
            return y + own
        gate = mapped(self.lin_beta, torch.cat([y, own, y - own], -1)).sigmoid()
        return gate * own + (1 - gate) * y
