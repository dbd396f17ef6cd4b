"""An operation as data, which is what the binding, autograd and torch.compile pass around."""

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
    words: str = ""  # A quantile's method, or the reductions of `several` with commas between
    k: int = 0
    quantiles: Sequence[float] | None = None


# Their results have the shape of the input.
ELEMENTWISE = frozenset({"softmax", "log_softmax", "cumsum", "logcumsumexp", "sort"})
# They give integers and Booleans an int64 result.
COUNTING = frozenset({"sum", "prod", "cumsum"})
# Their first result is made of elements of the input.
CHOOSING = frozenset({"max", "min", "mode", "sort", "topk", "expand"})
_CHOOSING_METHODS = frozenset({"lower", "higher", "nearest", "inverted_cdf"})


def chooses(call: Call) -> bool:
    return call.name in CHOOSING or call.words in _CHOOSING_METHODS


def takes_integers(call: Call) -> bool:
    return chooses(call) or call.name in COUNTING or call.name in ("argmax", "argmin", "lengths")


def rows_in(call: Call, arrays: Arrays, which: int) -> Any:
    """The rows that a call's first or second bags must have; -1 if its arrays do not tell."""
    tells = call.name not in ("expand", "lengths") and arrays[which].ndim > 0
    return arrays[which].shape[0] if tells else -1


def made_bags(call: Call, arrays: Arrays, bags: Sequence[Any]) -> list[Any]:
    """The binding's bags for a call's `Segments`."""
    return [each._bags or each._made(rows_in(call, arrays, i)) for i, each in enumerate(bags)]


def split_quantiles(q: Any) -> tuple[Any, Any]:
    """A call's `number` and `quantiles`, for one quantile or a vector of them."""
    if not isinstance(q, float | int | list | tuple) and hasattr(q, "tolist"):
        if getattr(q, "requires_grad", False):
            raise ValueError("q gets a gradient only from sheaf.quantile with broadcast=True")
        q = q.tolist()
    return (None, q) if isinstance(q, list | tuple) else (q, None)
