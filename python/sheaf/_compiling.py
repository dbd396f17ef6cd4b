"""What torch.compile needs to know. Marking functions imports Dynamo, which takes seconds."""

from collections.abc import Callable
from typing import Any

import torch

from sheaf import _operators
from sheaf._tensors import is_traced


def is_exporting() -> bool:
    """Dynamo takes PyTorch's own function to be true under torch.compile too."""
    return bool(torch.compiler.is_exporting())


def shorten(operator: Any, kernel: Callable[..., Any]) -> None:
    """Has an operator without a gradient go straight to its kernel when nothing is watching.

    The dispatcher would only convert the arguments to C++ and back, which takes longer than a small
    kernel. PyTorch has no public way around it.
    """
    dispatch = operator._op

    def call(*given: Any, **named: Any) -> Any:
        is_watched = is_traced(given) or torch.autograd.profiler._is_profiler_enabled
        return (dispatch if is_watched else kernel)(*given, **named)

    operator._op = call


for _operator, _kernel in _operators.WITHOUT_GRADIENT.items():
    shorten(_operator, _kernel)
torch.compiler.allow_in_graph(_operators.apply)
torch.compiler.assume_constant_result(is_exporting)
