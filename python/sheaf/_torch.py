"""PyTorch's tensors. They go straight to the binding, unless PyTorch needs to see an operator."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from sheaf import _arrays, _autograd, _core, _nested, _operators
from sheaf._segments import Segments, flattened
from sheaf._table import OPERATIONS, Arrays, Axes, Options
from sheaf._tensors import LIBRARY, is_traced, name_of, saving_hooks

_AUTOCAST = (torch.float16, torch.bfloat16, torch.float32)


def take(value: Any, like: Any = None) -> Tensor:
    if isinstance(value, Tensor):
        return value
    # Through NumPy, a list keeps all its digits.
    if not torch.compiler.is_dynamo_compiling():
        value = _arrays.as_numpy(value)
    return torch.as_tensor(np.array(value), device=None if like is None else like.device)


def untraced(array: Tensor) -> Tensor:
    """A plain copy of a subclass."""
    return torch.empty(array.shape, dtype=array.dtype, device=array.device).copy_(array)


def library_for(like: Any) -> _core.Library:
    return LIBRARY


def adopted(results: list[Tensor], like: Any) -> list[Tensor]:
    return results


def completed(bags: Segments) -> Segments:
    """Operators find the bags by their checked tables, and work out the others when they run."""
    return bags


def tables_of(bags: Segments) -> Any:
    return bags._tables if bags._bags is None else bags._bags.tensors


def execute(name: str, options: Options, arrays: Arrays, axes: Axes, bags: Any) -> Any:
    x, autocast = arrays[0], OPERATIONS[name].autocast
    if autocast and (autocast == "follows" or x.dtype != torch.float32) and x.dtype in _AUTOCAST:
        device = "cuda" if x.is_cuda else "cpu"
        if torch.is_autocast_enabled(device):
            dtype = torch.float32 if autocast == "widens" else torch.get_autocast_dtype(device)
            arrays = [y.to(dtype) if y is x or autocast == "follows" else y for y in arrays]
            if "dtype" in options:
                options["dtype"] = name_of(dtype)
    return run(name, options, arrays, axes, bags)


def run(name: str, options: Options, arrays: Arrays, axes: Axes, bags: Any) -> Any:
    """The same, whatever autocast says."""
    if is_traced(arrays):
        if any([x is not None and x.is_nested for x in arrays]):
            return _nested.run(run, name, options, arrays, axes, bags)
        return _through_operator(name, options, arrays, axes, bags)
    if torch.jit.is_tracing():
        raise ValueError("torch.jit.trace cannot see Sheaf; use torch.compile or torch.export")
    over = _arrays.made(name, arrays, bags) if bags else axes
    wanted = _core.wanted(arrays)
    if not wanted or not torch.is_grad_enabled() or not OPERATIONS[name].differentiable:
        return LIBRARY.run(name, options, over, arrays)
    # Hooks cannot see what a tape or bags hold, but an operator saves only tensors.
    if saving_hooks(True) is not None:
        return _through_operator(name, options, arrays, axes, bags)
    # A tape serves only while the saved tensors are the very memory that it has read.
    dense = [x if x is None or x.layout is not torch.strided else x.contiguous() for x in arrays]
    return list(_autograd.record((name, options, over, wanted), *dense))


def _through_operator(name: str, options: Options, arrays: Arrays, axes: Axes, bags: Any) -> Any:
    tables, sizes = flattened(name, arrays, bags, tables_of)
    if is_compiled := torch.compiler.is_dynamo_compiling():
        import sheaf._compiling  # noqa: F401
    return _operators.apply(name, options, arrays, axes, tables, sizes, is_compiled)
