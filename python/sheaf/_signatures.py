"""The arguments that the public functions share: their types, and what each means.

x: An array of NumPy, PyTorch, JAX or another library with DLPack, a list of numbers, or a column
    of pandas, Polars or Arrow, whose nulls are left out.
over: An axis, a tuple of them, a `Segments`, or None for all the elements. Sorts, softmaxes and
    cumulative sums of an array with several axes need it.
axis: NumPy's name for `over`.
keepdims: Keeps the reduced axes, with length 1. It is not for bags.
empty: The result for a bag or slice without elements.
weights: A vector along what is reduced, or an array with all the axes of `x` that broadcasts.
edge_weights: For bags from edges: a weight for each edge, or for each edge and head.
mask: Booleans, as a vector along what is worked over or an array with all the axes of `x` that
    broadcasts. The elements for which it is false are left out.
skip_nan: Leaves out the elements that are NaN.
correction: The sum of squares is divided by n - `correction`.
ddof: NumPy's name for `correction`.
method: NumPy's way to find a quantile between two values. It is "linear" by default, and with
    `weights` "inverted_cdf".
reverse: Runs from the end of each slice or bag, so that an element takes in those after it.
edges: Bags from `Segments.from_edges`.
source_rows: `[rows, heads, width]`, or for "gat" `[rows, heads]`. One head needs no axis.
target_rows: The same, with a row for each bag.
kind: With `s` and `t` for an edge's two rows, its score is their dot product for "dot",
    `leaky_relu(s + t)` for "gat", and the dot product of that with `vector` for "gatv2".
vector: For "gatv2", an array in the shape of a row.
slope: That of `leaky_relu` below 0; by default, 0.2.
scale: What every score is multiplied by; by default, 1.
loops: With "add", each node gets one more edge, from itself. With "replace" it does too, and the
    self-loops that were given count for nothing. Both need as many rows as bags.
"""

import inspect
import re
import sys
import textwrap
from collections.abc import Callable, Sequence
from typing import (
    Any,
    Concatenate,
    Literal,
    ParamSpec,
    Protocol,
    TypedDict,
    TypeVar,
    cast,
    get_args,
    overload,
)

from sheaf._segments import Segments
from sheaf._table import OPERATIONS

if sys.version_info >= (3, 11):
    from typing import Unpack as Unpack
else:
    from typing_extensions import Unpack as Unpack

Over = int | tuple[int, ...] | list[int] | Segments | None
Method = Literal["linear", "lower", "higher", "nearest", "midpoint", "weibull", "inverted_cdf"]
Statistic = Literal["sum", "mean", "max", "min", "var", "std", "median", "count"]
Array = TypeVar("Array")
Function = TypeVar("Function", bound=Callable[..., Any])
Rest = ParamSpec("Rest")


class Along(TypedDict, total=False):
    axis: Over


class Omitting(Along, total=False):
    mask: Any
    skip_nan: bool


class Locating(Omitting, total=False):
    keepdims: bool


class Reducing(Locating, total=False):
    empty: float | None


class Weighted(Reducing, total=False):
    weights: Any
    edge_weights: Any


class Spread(Reducing, total=False):
    weights: Any
    correction: float
    ddof: float | None


class Ranking(Reducing, total=False):
    weights: Any
    method: Method | None


class Summarizing(Omitting, total=False):
    empty: float | None
    correction: float
    ddof: float | None


class Padding(Omitting, total=False):
    empty: float | None


class Scanning(Along, total=False):
    reverse: bool


class _OfNumPy(Protocol):
    @property
    def __array_interface__(self) -> Any: ...


class LikeInput(Protocol[Rest]):
    """A function whose result is of its input's library. NumPy's may be a scalar, of any type."""

    @overload
    def __call__(
        self, x: _OfNumPy | Sequence[Any] | float, *args: Rest.args, **kwargs: Rest.kwargs
    ) -> Any: ...
    @overload
    def __call__(self, x: Array, *args: Rest.args, **kwargs: Rest.kwargs) -> Array: ...


# The keywords that each function takes as its `**options`.
KEYWORDS: dict[str, tuple[str, ...]] = {}
_MEANINGS = {m[1]: m[0] for m in re.finditer(r"^(\w+): .*(\n .*)*", __doc__ or "", re.M)}


def described(function: Function) -> Function:
    """Spells out a function's `**options` in its signature, and its arguments in its docstring."""
    signature, table = inspect.signature(function), OPERATIONS[function.__name__].options
    parameters = dict(signature.parameters)
    shared = parameters.pop("options", None)
    hints = get_args(shared.annotation)[0].__annotations__ if shared else {}
    for name, hint in reversed(hints.items()):
        default, kind = table.get(name), inspect.Parameter.KEYWORD_ONLY
        parameters[name] = inspect.Parameter(name, kind, default=default, annotation=hint)
    KEYWORDS[function.__name__] = tuple(hints)
    vars(function)["__signature__"] = signature.replace(parameters=list(parameters.values()))
    text, _, example = inspect.cleandoc(function.__doc__ or "").partition("\nExample:")
    text, _, own = text.partition("\nArgs:\n")
    found = {m[1]: m[0] for m in re.finditer(r"^(\w+): .*(\n .*)*", textwrap.dedent(own), re.M)}
    meanings = "\n".join((_MEANINGS | found).get(name, name) for name in parameters)
    function.__doc__ = f"{text}\nArgs:\n{textwrap.indent(meanings, '    ')}\n\nExample:{example}"
    return function


def like_input(function: Callable[Concatenate[Any, Rest], Any]) -> LikeInput[Rest]:
    return cast(LikeInput[Rest], described(function))
