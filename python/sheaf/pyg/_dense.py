"""The matrix products of the fused layers.

On the CPU they are Sheaf's, whose bits do not depend on the number of threads, and which use the
widest vectors on any make of processor. On a GPU they are PyTorch's, under its setting for TF32.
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
        x.is_cpu
        and x.dtype == weight.dtype
        and x.dtype in (torch.float32, torch.float64)
        and x.dim() == weight.dim() == 2
        and x.layout == weight.layout == torch.strided
        and type(x) in _PLAIN
        and type(weight) in _PLAIN
        and not torch.is_autocast_enabled("cpu")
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
    if not x.is_cpu:
        return network(x)
    with _Products():
        return network(x)
