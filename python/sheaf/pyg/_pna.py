"""Principal neighbourhood aggregation."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch_geometric import nn

from sheaf.pyg._convert import replaces
from sheaf.pyg._dense import add_product, is_plain, is_unhooked, mapped, product
from sheaf.pyg._layer import Layer, statistics, statistics_of
from sheaf.pyg._whole import maps_for, whole

__all__ = ["PNAConv"]

# Each takes the nodes' degrees and the module that holds their averages.
_SCALERS: dict[str, Callable[[Tensor, Any], Any]] = {
    "identity": lambda degrees, _: torch.ones_like(degrees),
    "amplification": lambda degrees, known: degrees.log1p() / known.avg_deg_log,
    "attenuation": lambda degrees, known: known.avg_deg_log / degrees.clamp(min=1).log1p(),
    "linear": lambda degrees, known: degrees / known.avg_deg_lin,
    "inverse_linear": lambda degrees, known: known.avg_deg_lin / degrees.clamp(min=1),
}


def _joined(parts: list[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(parts, 1)


@replaces(nn.PNAConv)
class PNAConv(Layer, nn.PNAConv):
    """A message is `A x_i + B x_j + b`. So the statistics are those of the rows `B x + b`, which
    `A x_i` only shifts. The scalers multiply the next product's results, not copies of its input.
    """

    def _own_obstacle(self) -> str:
        if self.edge_dim is not None:
            return "it takes features on edges"
        if any([len(network) != 1 for network in self.pre_nns]):
            return "its messages pass through several layers"
        for network in (*self.pre_nns, *self.post_nns):
            if not (is_unhooked(network) and is_plain(next(iter(network)))):
                return "one of its linear layers has a hook or has been replaced"
        scaling = self.aggr_module
        is_known = (
            type(scaling) is nn.DegreeScalerAggregation
            and is_unhooked(scaling)
            and statistics_of(scaling.aggr)
            and getattr(scaling.aggr, "mode", "cat") == "cat"
            and all([name in _SCALERS for name in scaling.scaler])
        )
        return "" if is_known else "its aggregation needs a row for each edge"

    def forward(self, x: Tensor, edge_index: Any, edge_attr: Tensor | None = None) -> Any:
        detour = self._detour((x, x), edge_index) if edge_attr is None else "had features on edges"
        if not self._fuses(detour):
            return super().forward(x, edge_index, edge_attr)
        towers, scaling = self.towers, self.aggr_module
        inputs = x.chunk(towers, 1) if self.divide_input and towers > 1 else (x,) * towers
        edges = self._edges(edge_index, x.shape[0], x.shape[0])
        degrees = edges.lengths().unsqueeze(1).to(torch.promote_types(x.dtype, torch.float32))
        scales = _joined([_SCALERS[name](degrees, scaling) for name in scaling.scaler])
        names, (pre, *_), (post, *_) = statistics_of(scaling.aggr), self.pre_nns, self.post_nns
        is_simple = towers == len(post) == 1 and len({*names}) == len(names)
        if is_simple and (maps := maps_for(x, self.lin, *pre, *post)):
            return whole("principal", edges, {"reductions": names}, x, scales.to(x.dtype), *maps)
        shifts, sent = [], []
        for rows, (linear,) in zip(inputs, self.pre_nns, strict=True):
            of_target, of_source = linear.weight.chunk(2, 1)
            shifts.append(product(rows, of_target))
            sent.append(product(rows, of_source, linear.bias))
        parts = self._shifted(statistics(_joined(sent), edges, names), names, shifts, degrees)
        each = zip(inputs, parts, self.post_nns, strict=True)
        return mapped(self.lin, _joined([self._tower(*tower, scales) for tower in each]))

    def _shifted(
        self, found: list[Tensor], names: list[str], shifts: list[Tensor], degrees: Tensor
    ) -> list[Tensor]:
        """Each tower's statistics of the whole messages, side by side."""
        shift = _joined(shifts)
        has_any = degrees.clamp(max=1).to(shift.dtype)
        for i, name in enumerate(names):
            if name not in ("var", "std"):
                times = degrees.to(shift.dtype) if name == "sum" else has_any
                found[i] = torch.addcmul(found[i], times, shift)
        if len(shifts) == 1:
            return [_joined(found)]
        chunks = [each.chunk(len(shifts), 1) for each in found]
        return [_joined([each[tower] for each in chunks]) for tower in range(len(shifts))]

    def _tower(self, x: Tensor, found: Tensor, network: Any, scales: Tensor) -> Tensor:
        first, *rest = network
        count, width = scales.shape[1], found.shape[1]
        of_own, of_found = first.weight.split([x.shape[1], count * width], 1)
        stacked = of_found.unflatten(1, (count, width)).transpose(0, 1).flatten(0, 1)
        products = product(found, stacked).unflatten(1, (count, self.F_out))
        y = (products * scales.to(products.dtype).unsqueeze(2)).sum(1)
        y = add_product(y if first.bias is None else y + first.bias, x, of_own)
        for module in rest:
            y = mapped(module, y)
        return y
