"""The matrix products of the fused layers.

They are Sheaf's, whose bits do not depend on the number of threads, and which use the widest
vectors on any make of processor. On a GPU, those of few rows are PyTorch's, whose calls take less
time, and so are all if its setting allows TF32.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode
from torch_geometric import nn

import sheaf
from sheaf._tensors import is_traced

_PLAIN = (Tensor, torch.nn.Parameter)
# Above this a GPU's kernels take longer than their calls.
_FEW_ELEMENTS = 1 << 21


def is_large_on_gpu(x: Tensor) -> bool:
    return bool(x.is_cuda and x.numel() > _FEW_ELEMENTS)


def _allows_tf32() -> bool:
    """Once the newer setting has been used, PyTorch may refuse to tell the older."""
    setting = getattr(torch.backends.cuda.matmul, "fp32_precision", None)
    return bool(setting == "tf32" if setting else torch.backends.cuda.matmul.allow_tf32)


torch.compiler.assume_constant_result(_allows_tf32)


def takes_tf32(x: Tensor) -> bool:
    """Whether products of these rows are left to PyTorch, which has been allowed to round them."""
    return is_large_on_gpu(x) and x.dtype == torch.float32 and _allows_tf32()


def is_unhooked(module: torch.nn.Module) -> bool:
    """Whether calling it would run only its class's `forward`."""
    return not (
        module._forward_hooks
        or module._forward_pre_hooks
        or module._backward_hooks
        or module._backward_pre_hooks
        or "forward" in module.__dict__
    )


def is_plain(linear: torch.nn.Module) -> bool:
    """Whether its weight and bias can stand for it. A lazy one has a hook until its first call."""
    return type(linear) in (nn.Linear, torch.nn.Linear) and is_unhooked(linear)


def _suits_sheaf(x: Tensor, weight: Tensor) -> bool:
    return (
        (x.is_cpu or (is_large_on_gpu(x) and x.dtype == torch.float32 and not _allows_tf32()))
        and x.dtype == weight.dtype
        and x.dtype in (torch.float32, torch.float64)
        and x.dim() == weight.dim() == 2
        and x.layout == weight.layout == torch.strided
        and type(x) in _PLAIN
        and type(weight) in _PLAIN
        and not torch.is_autocast_enabled(x.device.type)
    )


def product(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`x @ weight.T + bias`."""
    y: Tensor = (sheaf.linear if _suits_sheaf(x, weight) else functional.linear)(x, weight, bias)
    return y


def add_product(y: Tensor, x: Tensor, weight: Tensor) -> Tensor:
    """`y + x @ weight.T`, perhaps in the memory of `y`, which nothing else may hold."""
    if _suits_sheaf(x, weight):
        return y + product(x, weight)
    if y.dtype == x.dtype == weight.dtype and not is_traced(()):
        return y.addmm_(x, weight.t())
    return torch.addmm(y, x, weight.t())


def mapped(linear: Any, x: Tensor) -> Tensor:
    """`linear(x)`, for what is usually a linear layer."""
    y: Tensor = product(x, linear.weight, linear.bias) if is_plain(linear) else linear(x)
    return y


class _Products(TorchFunctionMode):
    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is functional.linear and not kwargs:
            return product(*args)
        return function(*args, **(kwargs or {}))


def through(network: Any, x: Tensor) -> Any:
    """`network(x)`, with `product` for the linear layers in it."""
    if not (x.is_cpu or is_large_on_gpu(x)):
        return network(x)
    with _Products():
        return network(x)
