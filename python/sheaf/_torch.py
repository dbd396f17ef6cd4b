"""PyTorch's tensors. They go straight to the binding, unless a trace needs to see an operator."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch._subclasses.fake_tensor import is_fake

from sheaf import _arrays, _autograd, _core, _operator
from sheaf._autograd import LIBRARY, dense
from sheaf._call import Arrays, Axes, Call, made_bags
from sheaf._threads import follow_torch
from sheaf._types import FLOATS

_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
_TYPES = {name: getattr(torch, name) for name in [*FLOATS, *_INTEGERS, "bool"]}
NAMES = {dtype: name for name, dtype in _TYPES.items()}
_AUTOCAST = (torch.float16, torch.bfloat16, torch.float32)
_PLAIN = (Tensor, torch.nn.Parameter)
# Those that PyTorch's own autocast runs in float32 on a GPU.
_WIDENED = frozenset(
    {"sum", "prod", "cumsum", "logcumsumexp", "logsumexp", "norm", "softmax", "log_softmax"}
)


def take(value: Any, like: Any = None) -> Tensor:
    if isinstance(value, Tensor):
        return value
    # Through NumPy, a list keeps all its digits.
    if not torch.compiler.is_dynamo_compiling():
        value = _arrays.as_numpy(value)
    return torch.as_tensor(np.array(value), device=None if like is None else like.device)


def type_of(array: Tensor) -> str:
    return NAMES.get(array.dtype, "")


def default_float() -> str:
    return NAMES[torch.get_default_dtype()]


def cast(array: Tensor, name: str) -> Tensor:
    return array.to(_TYPES[name])


def autocast_type(call: Call, x: Tensor) -> str | None:
    is_attention = call.name == "attention"
    if not is_attention and (call.name not in _WIDENED or x.dtype == torch.float32):
        return None
    device = "cuda" if x.is_cuda else "cpu"
    if not torch.is_autocast_enabled(device) or x.dtype not in _AUTOCAST:
        return None
    return NAMES[torch.get_autocast_dtype(device)] if is_attention else "float32"


def _is_traced(arrays: Arrays) -> bool:
    if torch.compiler.is_dynamo_compiling() or torch._C._len_torch_dispatch_stack():
        return True
    for array in arrays:
        if array is not None and (type(array) not in _PLAIN or array.is_meta):
            return True
    return False


def is_readable(array: Tensor) -> bool:
    """Whether Python can look at its values, with no wait and no harm to a trace."""
    return array.is_cpu and not _is_traced((array,))


def _plain_copy(array: Tensor) -> Tensor:
    copy = torch.empty(array.shape, dtype=array.dtype, device=array.device)
    copy.copy_(array)
    return copy


def execute(call: Call, arrays: Arrays, axes: Axes, bags: Any) -> list[Tensor]:
    if _is_traced(arrays):
        return _operator.apply(call, arrays, axes, bags)
    if torch._C._is_tracing():
        raise ValueError("torch.jit.trace cannot see Sheaf; use torch.compile or torch.export")
    return _autograd.apply(call, arrays, axes, made_bags(call, arrays, bags) if bags else (), ())


def group(
    kind: str, arrays: Arrays, size: int, rows: int, defers_checks: bool
) -> _core.Bags | None:
    if _is_traced(arrays):
        if _is_traced(()) or any(array.is_meta or is_fake(array) for array in arrays):
            return None
        arrays = tuple(map(_plain_copy, arrays))
    follow_torch(torch.get_num_threads())
    arrays = (dense(arrays[0]),) if len(arrays) == 1 else tuple(map(dense, arrays))
    return LIBRARY.group(kind, arrays, size, rows, defers_checks)


def contents(bags: _core.Bags, like: Any) -> tuple[str, Arrays]:
    return LIBRARY.contents(bags)


def adopt(array: Tensor, like: Any) -> Tensor:
    return array


def group_ids(ids: Tensor) -> tuple[list[Tensor], _core.Bags]:
    follow_torch(torch.get_num_threads())
    return LIBRARY.group_ids((dense(ids if type(ids) in _PLAIN else _plain_copy(ids)),))
