"""PyTorch Geometric's aggregations that weight each bag's rows by attention."""

import torch
from torch import Tensor
from torch_geometric.nn import aggr

from sheaf._layouts import axis_of
from sheaf.pyg._convert import replaces
from sheaf.pyg._pools import along, bags_of

__all__ = ["AttentionalAggregation", "Set2Set"]


@replaces(aggr.AttentionalAggregation)
class AttentionalAggregation(aggr.AttentionalAggregation):
    """The sum of `nn(x)`, weighted by the softmax of `gate_nn(x)`."""

    def forward(
        self,
        x: Tensor,
        index: Tensor | None = None,
        ptr: Tensor | None = None,
        dim_size: int | None = None,
        dim: int = -2,
    ) -> Tensor:
        graphs = {"batch": index, "batch_size": dim_size}
        gate = self.gate_nn(x) if self.gate_mlp is None else self.gate_mlp(x, **graphs)
        if self.mlp is not None:
            x = self.mlp(x, **graphs)
        elif self.nn is not None:
            x = self.nn(x)
        if gate.dim() != x.dim():
            axes = max(gate.dim(), x.dim())
            gate, x = [y[(None,) * (axes - y.dim())] for y in (gate, x)]
        dim = axis_of(x, dim)
        return along(dim, "softmax_sum", bags_of(index, ptr, dim_size, x.shape[dim]), x, gate)


@replaces(aggr.Set2Set)
class Set2Set(aggr.Set2Set):
    """An LSTM that attends to each bag's rows a few times."""

    def forward(
        self,
        x: Tensor,
        index: Tensor | None = None,
        ptr: Tensor | None = None,
        dim_size: int | None = None,
        dim: int = -2,
    ) -> Tensor:
        self.assert_two_dimensional_input(x, dim)
        bags = bags_of(index, ptr, dim_size, x.shape[0])
        size = bags._size
        state = (x.new_zeros(self.lstm.num_layers, size, x.shape[1]),) * 2
        found = x.new_zeros(size, self.out_channels)
        for _ in range(self.processing_steps):
            output, state = self.lstm(found.unsqueeze(0), state)
            queries = output.view(size, self.in_channels)
            scores = along(0, "matmul", bags, x, queries.unsqueeze(2))
            found = torch.cat([queries, along(0, "softmax_sum", bags, x, scores)], -1)
        return found
