"""Runs a whole layer as one call each way; source/operations/convolution_rows.cpp has them.

That serves plain linear layers, eager or compiled. Otherwise a layer is several calls, between
which autocast, a hook, a transform or torch.export can do its work.
"""

from typing import Any

import torch
from torch import Tensor

from sheaf._segments import Segments
from sheaf._tensors import is_compiled, is_traced
from sheaf._torch import run
from sheaf.pyg._dense import is_plain, takes_tf32

# The options of a whole layer with that aggregation.
AGGREGATIONS: dict[str, dict[str, Any]] = {"sum": {}, "mean": {"average": True}}
AGGREGATIONS |= {name: {"reductions": [name]} for name in ("max", "min")}


def takes_whole(x: Tensor) -> bool:
    """Whether one call can serve for these rows."""
    is_seen = type(x) not in (Tensor, torch.nn.Parameter) if is_compiled() else is_traced((x,))
    if is_seen or x.dtype not in (torch.float32, torch.float64) or takes_tf32(x):
        return False
    return not torch.is_autocast_enabled("cuda" if x.is_cuda else "cpu")


def maps_for(x: Tensor, *linears: Any) -> list[Tensor | None]:
    """The weight and the bias of each of the linear layers, which may be None, if one call can
    serve for these rows; otherwise nothing."""
    if not takes_whole(x):
        return []
    maps: list[Tensor | None] = []
    for linear in linears:
        if linear is None:
            maps += (None, None)
            continue
        # An attribute of a module is slow to find.
        weight = linear._parameters.get("weight") if is_plain(linear) else None
        if type(weight) is not torch.nn.Parameter or weight.dtype != x.dtype:
            return []
        maps += (weight, linear.bias)
    return maps


def whole(name: str, edges: Segments, options: dict[str, Any], *arrays: Tensor | None) -> Tensor:
    y: Tensor = run(name, options, arrays, None, (edges,))[0]
    return y
