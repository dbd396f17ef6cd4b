"""PyTorch's jagged nested tensors, whose ragged axis is the bags."""

from typing import Any

import torch
from torch import Tensor

from sheaf._segments import Segments
from sheaf._table import OPERATIONS, Arrays, Axes, Options

_FOR_COLUMNS = ("quantiles", "weight", "bias", "mean_scale")


def _bags_of(x: Tensor) -> Segments:
    return Segments.from_offsets(x.offsets(), x.values().shape[0])


def run(dense: Any, name: str, options: Options, arrays: Arrays, axes: Axes, bags: Any) -> Any:
    """Has `dense` work on their values, and nests the results that have a row for each of those."""
    x, operation = arrays[0], OPERATIONS[name]
    values = []
    for key, y in zip(operation.arrays, arrays, strict=False):
        if y is not None and key not in _FOR_COLUMNS:
            has_gaps = y.layout is not torch.jagged or y.lengths() is not None
            if has_gaps or y.values().shape[1:] != y.shape[2:]:
                raise ValueError(f"{name}: {key} must be jagged along axis 1, with no gaps")
            if y.shape[1] != (arrays[1] if key in ("keys", "values") else x).shape[1]:
                raise ValueError(f"{name}: {key} must be nested with the same offsets")
            y = y.values()
        values.append(y)
    places = [1] if name == "attention" else [range(x.dim())[axis] for axis in axes or [0]]
    leads = int(isinstance(q := options.get("q"), list | tuple) or getattr(q, "ndim", 0) > 0)
    if bags or (places != [1] and (min(places) < 2 or leads)):
        raise ValueError(f"{name}: a nested tensor is worked on over axis 1, or over later axes")
    if places != [1]:
        results = dense(name, options, values, [place - 1 for place in places], ())
        return [torch.nested.nested_tensor_from_jagged(y, x.offsets()) for y in results]
    keepdims, own = options.pop("keepdims", False), _bags_of(x)
    both = (own, _bags_of(arrays[1])) if name == "attention" and arrays[1] is not x else (own,)
    results = dense(name, options, values, None, both)
    for i, y in enumerate(results):
        if operation.results[i] == "indices":
            # They count from the start of each bag, as along any other axis.
            starts = x.offsets()[:-1].reshape(-1, *[1] * (y.dim() - 1))
            starts = (
                dense("expand", {}, [starts], None, both)[0] if operation.keeps_shape else starts
            )
            results[i] = torch.where(y < 0, y, y - starts)
    if operation.keeps_shape or name == "attention":
        return [torch.nested.nested_tensor_from_jagged(y, x.offsets()) for y in results]
    return [y.unsqueeze(1 + leads) if keepdims else y for y in results]
