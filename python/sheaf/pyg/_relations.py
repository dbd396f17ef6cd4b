"""The relational convolution, which has a matrix for each type of edge."""

from typing import Any

import torch
from torch import Tensor
from torch_geometric import nn

import sheaf
from sheaf._segments import Segments
from sheaf._shared import kept
from sheaf.pyg._convert import replaces
from sheaf.pyg._dense import add_product, product
from sheaf.pyg._layer import Layer, aggregated, statistic_of, unless_edge_list
from sheaf.pyg._whole import AGGREGATIONS, takes_whole, whole

__all__ = ["RGCNConv"]

# With up to so many pairs of a target and a relation for each edge, the empty ones are kept, so
# that one dense product serves. Finding the others would take a sort, and a wait for a GPU.
_CPU_PAIRS_PER_EDGE, _GPU_PAIRS_PER_EDGE = 1, 2


def _ends(edge_index: Tensor, types: Tensor, relations: int, flipped: bool) -> list[Tensor]:
    """The sources, the targets and the types. A type out of range is an error, as it would pass
    for another node's."""
    Segments.from_keys(types, relations)
    sources, targets = edge_index.long().unbind()
    return [targets, sources, types.long()] if flipped else [sources, targets, types.long()]


@kept
def _every_pair(
    edge_index: Tensor, types: Tensor, rows: int, size: int, relations: int, flipped: bool
) -> Segments:
    """A bag of rows for each target, and within that for each relation."""
    sources, targets, types = _ends(edge_index, types, relations, flipped)
    return Segments.from_edges(sources, types.add(targets, alpha=relations), rows, size * relations)


@kept
def _present_pairs(
    edge_index: Tensor,
    types: Tensor,
    rows: int,
    size: int,
    relations: int,
    flipped: bool,
    is_table: bool,
) -> tuple[Segments, Segments, Segments]:
    """A bag for each relation and target that an edge has, and those bags grouped by each.

    If `is_table`, each relation has `rows` rows of its own.
    """
    sources, targets, types = _ends(edge_index, types, relations, flipped)
    Segments.from_keys(targets, size)
    if is_table:
        Segments.from_keys(sources, rows)
        sources, rows = sources.add(types, alpha=rows), rows * relations
    pairs, places = torch.unique(targets.add(types, alpha=size), return_inverse=True)
    starts = torch.arange(relations + 1, device=pairs.device) * size
    return (
        Segments.from_edges(sources, places, rows, pairs.shape[0]),
        Segments.from_offsets(torch.searchsorted(pairs, starts), pairs.shape[0]),
        Segments.from_keys(pairs % size, size),
    )


def _is_ids(x: Any) -> bool:
    return isinstance(x, Tensor) and x.dim() == 1 and not x.is_floating_point()


@replaces(nn.RGCNConv)
class RGCNConv(Layer, nn.RGCNConv):
    """All the relations are aggregated in one pass over the edges."""

    def forward(self, x: Any, edge_index: Any, edge_type: Tensor | None = None) -> Any:
        sent = x[0] if isinstance(x, tuple) else x
        if sent is None:
            sent = torch.arange(self.in_channels_l, device=self.weight.device)
        own = x[1] if isinstance(x, tuple) else sent
        has_ids = _is_ids(sent) and _is_ids(own) and self.num_blocks is None
        detour = unless_edge_list(edge_index) if has_ids else self._detour((sent, own), edge_index)
        if edge_type is None or own is None or edge_type.is_floating_point():
            detour = detour or "had no integer edge_type, or no targets"
        if not self._fuses(detour) or edge_type is None:
            return super().forward(x, edge_index, edge_type)
        weight, root, bias = self._matrices(), self.root, self.bias
        size, flipped = own.shape[0], self._is_flipped()
        graph = (edge_index, edge_type, sent.shape[0], size, self.num_relations, flipped)
        most = (_GPU_PAIRS_PER_EDGE if own.is_cuda else _CPU_PAIRS_PER_EDGE) * edge_index.shape[1]
        if has_ids:
            edges, _, by_target = _present_pairs(*graph, True)
            table = weight if x is None else weight[:, sent]
            y = sheaf.sum(aggregated(self.aggr_module, table.flatten(0, 1), edges), by_target)
        elif size * self.num_relations <= most:
            edges, options = _every_pair(*graph), AGGREGATIONS.get(statistic_of(self.aggr_module))
            is_alike = sent.dtype == own.dtype == weight.dtype and weight.dim() == 3
            if options is not None and is_alike and takes_whole(sent):
                targets = None if own is sent else own
                y = whole("relate", edges, options, sent, targets, weight, bias, root)
                return y.to(torch.promote_types(y.dtype, torch.get_default_dtype()))
            y = self._dense(aggregated(self.aggr_module, sent, edges), weight, size)
        else:
            edges, by_type, by_target = _present_pairs(*graph, False)
            found = aggregated(self.aggr_module, sent, edges)
            y = sheaf.sum(self._ragged(found, weight, by_type), by_target)
        if root is not None:
            y = y + root[own] if has_ids else add_product(y, own, root.t())
        y = y.to(torch.promote_types(y.dtype, torch.get_default_dtype()))
        return y if bias is None else y + bias

    def _matrices(self) -> Tensor:
        """`[relations, in, out]`, or with blocks `[relations, blocks, in, out]`."""
        weight: Tensor = self.weight
        return weight if self.num_bases is None else torch.tensordot(self.comp, weight, 1)

    def _dense(self, found: Tensor, weight: Tensor, size: int) -> Tensor:
        if weight.dim() == 3:
            stacked = weight.flatten(0, 1)
            return product(found.view(size, stacked.shape[0]), stacked.t())
        return torch.einsum("nrbi,rbio->nbo", found.view(size, *weight.shape[:3]), weight).flatten(
            1
        )

    def _ragged(self, found: Tensor, weight: Tensor, by_type: Segments) -> Any:
        if weight.dim() == 3:
            return sheaf.matmul(found, weight, by_type)
        blocks = zip(found.chunk(weight.shape[1], 1), weight.unbind(1), strict=True)
        return torch.cat([sheaf.matmul(rows, matrices, by_type) for rows, matrices in blocks], 1)
