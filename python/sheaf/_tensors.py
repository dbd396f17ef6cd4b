"""What the binding can take of PyTorch's tensors, and when it must leave them to the operators.

PyTorch has no public way to ask whether a dispatch mode, a transform, forward mode or a hook for
saved tensors is active.
"""

import torch
from torch import Tensor
from torch.autograd import forward_ad

from sheaf import _core
from sheaf._table import Arrays

if not hasattr(Tensor, "__dlpack_c_exchange_api__"):
    raise ImportError(f"Sheaf needs PyTorch 2.10 or later, not {torch.__version__}")

_PLAIN = (Tensor, torch.nn.Parameter)
_count_modes = torch._C._len_torch_dispatch_stack
has_transforms = torch._C._are_functorch_transforms_active
saving_hooks = torch._C._autograd._top_saved_tensors_default_hooks


def name_of(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def is_whole(x: Tensor) -> bool:
    return not x.is_floating_point() and not x.is_complex()


LIBRARY = _core.Library(torch)


def is_transformed(arrays: Arrays) -> bool:
    """Whether torch.func or forward mode is at work."""
    if has_transforms():
        return True
    return any(
        isinstance(x, Tensor) and forward_ad.unpack_dual(x).tangent is not None for x in arrays
    )


def is_traced(arrays: Arrays) -> bool:
    """Whether they only stand for others, or PyTorch must see what is done with them."""
    if torch.compiler.is_dynamo_compiling() or _count_modes() or has_transforms():
        return True
    if not _core.are_of_types(arrays, *_PLAIN):
        return True
    return forward_ad._current_level >= 0 and is_transformed(arrays)


def is_compiled() -> bool:
    """Whether torch.compile is tracing, for this process and with no transform around it."""
    if not torch.compiler.is_dynamo_compiling() or has_transforms():
        return False
    from sheaf._compiling import is_exporting

    return not is_exporting()


def is_readable(array: Tensor) -> bool:
    """Whether Python can look at its values, with no wait and no harm to a trace."""
    return array.is_cpu and not is_traced((array,))
