"""An operation as data, which is what the binding, autograd and torch.compile pass around."""

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

# In this order, with None for what is not given: the input; the weights and the edge weights, or
# attention's keys and values; the mask; the quantiles. Those at the end may be left off. In a
# gradient's call, its seeds follow.
Arrays = tuple[Any, ...]
PLACES = 5
MASK = 3

Axes = Sequence[int] | None


class Call(NamedTuple):
    name: str
    keepdims: bool = False
    empty: float | None = None
    skip_nan: bool = False
    flag: bool = False  # descending, smallest, reverse or causal
    number: float | None = None  # correction, p, scale or q
    # A quantile's method; the reductions of `several`, with commas between; or for extremes,
    # "scatter" or "csr", to treat the limits of their type as those of torch_scatter do.
    words: str = ""
    k: int = 0
    quantiles: Sequence[float] | None = None
    dtype: str = ""  # The float type of the first result, if the arrays are not all of it


# Their results have the shape of the input.
ELEMENTWISE = frozenset({"softmax", "log_softmax", "cumsum", "logcumsumexp", "sort", "firsts"})
# They give integers and Booleans an int64 result.
COUNTING = frozenset({"sum", "prod", "cumsum"})
# Their first result is made of elements of the input.
CHOOSING = frozenset({"max", "min", "mode", "sort", "topk", "expand"})
# Their result is of indices or counts.
INDEXING = frozenset({"argmax", "argmin", "lengths", "firsts"})
_CHOOSING_METHODS = frozenset({"lower", "higher", "nearest", "inverted_cdf"})


def chooses(call: Call) -> bool:
    return call.name in CHOOSING or call.words in _CHOOSING_METHODS


def takes_integers(call: Call) -> bool:
    return chooses(call) or call.name in COUNTING or call.name in INDEXING


def rows_in(call: Call, arrays: Arrays, which: int) -> Any:
    """The rows that a call's first or second bags must have; -1 if its arrays do not tell."""
    tells = call.name not in ("expand", "lengths") and arrays[which].ndim > 0
    return arrays[which].shape[0] if tells else -1


def made_bags(call: Call, arrays: Arrays, bags: Sequence[Any]) -> list[Any]:
    """The binding's bags for a call's `Segments`."""
    if len(bags) == 1 and bags[0]._bags is not None:
        return [bags[0]._bags]
    return [each._bags or each._made(rows_in(call, arrays, i)) for i, each in enumerate(bags)]


def constant(value: Any, name: str) -> Any:
    """An option as Python's own numbers, which keep all the digits of an array's."""
    if not hasattr(value, "tolist"):
        return value
    if getattr(value, "requires_grad", False) and sys.modules["torch"].is_grad_enabled():
        remedy = "call sheaf.quantile with broadcast=True" if name == "q" else "detach it"
        raise ValueError(f"{name} needs a gradient, which it cannot get here; {remedy}")
    if hasattr(value, "mask") and value.mask.any():
        raise ValueError(f"{name} is masked")
    return value.item() if name != "q" and all(n == 1 for n in value.shape) else value.tolist()


def split_quantiles(q: Any) -> tuple[Any, Any]:
    """A call's `number` and `quantiles`, for one quantile or a vector of them."""
    q = constant(q, "q")
    if isinstance(q, list | tuple):
        return None, [each if type(each) is float else constant(each, "q") for each in q]
    return q, None
