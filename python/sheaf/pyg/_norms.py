"""PyTorch Geometric's normalisations within each graph of a batch."""

from typing import Any

import torch
from torch import Tensor
from torch_geometric.nn import norm

from sheaf._segments import Segments
from sheaf._torch import run
from sheaf.pyg._convert import replaces
from sheaf.pyg._pools import along, bags_of

__all__ = ["GraphNorm", "InstanceNorm"]


def _standardized(module: Any, bags: Segments | None, *arrays: Tensor | None) -> Tensor:
    over = ((0,), ()) if bags is None else (None, (bags,))
    y: Tensor = run("standardize", {"epsilon": module.eps}, arrays, *over)[0]
    return y


@replaces(norm.GraphNorm)
class GraphNorm(norm.GraphNorm):
    """Standardises each feature in each graph, subtracting a learnt fraction of its mean."""

    def forward(
        self, x: Tensor, batch: Tensor | None = None, batch_size: int | None = None
    ) -> Tensor:
        bags = None if batch is None else bags_of(batch, None, batch_size, x.shape[0])
        return _standardized(self, bags, x, self.weight, self.bias, self.mean_scale)


@replaces(norm.InstanceNorm)
class InstanceNorm(norm.InstanceNorm):
    """Standardises each feature in each graph. Its running statistics hold no gradient."""

    running_mean: Tensor
    running_var: Tensor

    def forward(
        self, x: Tensor, batch: Tensor | None = None, batch_size: int | None = None
    ) -> Tensor:
        if batch is None:
            return super().forward(x)
        if self.track_running_stats and not self.training:
            y = (x - self.running_mean) * (self.running_var + self.eps).rsqrt()
            return y if self.weight is None else y * self.weight + self.bias
        bags = bags_of(batch, None, batch_size, x.shape[0])
        if self.running_mean is not None:
            self._track(x.detach(), bags)
        return _standardized(self, bags, x, self.weight, self.bias, None)

    def _track(self, x: Tensor, bags: Segments) -> None:
        x = x.to(torch.promote_types(x.dtype, self.running_mean.dtype))
        mean, variance = along(0, "several", bags, x, reductions=["mean", "var"], empty=0).unbind(1)
        count = bags.lengths().unsqueeze(1).double()
        unbiased = variance * (count / (count - 1).clamp(min=1)).to(x.dtype)
        kept = 1 - self.momentum
        self.running_mean = kept * self.running_mean + self.momentum * mean.mean(0)
        self.running_var = kept * self.running_var + self.momentum * unbiased.mean(0)
