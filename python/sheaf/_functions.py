"""The public operations. The package's docstring describes the options that they share."""

from collections.abc import Sequence
from types import EllipsisType
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from sheaf._call import Arrays, Call, split_quantiles
from sheaf._segments import Segments
from sheaf._types import evaluate

Array = TypeVar("Array")
Over = int | tuple[int, ...] | list[int] | Segments | None
Method = Literal["linear", "lower", "higher", "nearest", "midpoint", "weibull", "inverted_cdf"]
Statistic = Literal["sum", "mean", "max", "min", "var", "std"]


class Mode(NamedTuple):
    values: Any
    indices: Any
    """Where each first is; for bags, its row. Empty: -1."""
    counts: Any


class Sorted(NamedTuple):
    values: Any
    indices: Any
    """Where each came from; for bags, its row."""


def _run(
    call: Call,
    over: Over | EllipsisType,
    x: Array,
    weights: Any = None,
    edge_weights: Any = None,
    mask: Any = None,
    q: Any = None,
) -> list[Array]:
    arrays: Arrays = (x, weights, edge_weights, mask, q)
    if edge_weights is None and mask is None and q is None:
        arrays = (x,) if weights is None else (x, weights)
    if isinstance(over, Segments):
        return evaluate(call, arrays, None, (over,), True)
    if type(over) is int:
        return evaluate(call, arrays, (over,), (), True)
    if over is ...:
        if (x.ndim if hasattr(x, "ndim") else np.ndim(x)) > 1:
            raise ValueError(
                f"{call.name} of several axes needs `over`: -1 for each row, or None for all the"
                " elements together"
            )
        over = None
    if getattr(over, "ndim", 0) > 0:
        raise ValueError("over is an array; make bags of it with Segments.from_keys or the like")
    if isinstance(over, bool):
        raise ValueError(f"over is {over}, not an axis")
    axes = over if over is None or isinstance(over, tuple | list) else (over,)
    return evaluate(call, arrays, axes, (), True)


def _checked(bags: Segments) -> Segments:
    if not isinstance(bags, Segments):
        raise ValueError(f"the bags must be Segments, not {type(bags).__name__}")
    return bags


def sum(
    x: Array,
    over: Over = None,
    *,
    keepdims: bool = False,
    empty: float | None = None,
    weights: Any = None,
    edge_weights: Any = None,
    mask: Any = None,
    skip_nan: bool = False,
) -> Array:
    """The sum, or the weighted sum. Integers and Booleans sum in int64. Empty: 0."""
    return _run(
        Call("sum", keepdims, empty, skip_nan),
        over,
        x,
        weights=weights,
        edge_weights=edge_weights,
        mask=mask,
    )[0]


def mean(
    x: Array,
    over: Over = None,
    *,
    keepdims: bool = False,
    empty: float | None = None,
    weights: Any = None,
    edge_weights: Any = None,
    mask: Any = None,
    skip_nan: bool = False,
) -> Array:
    """The mean; with weights it divides by their total. Empty: NaN."""
    return _run(
        Call("mean", keepdims, empty, skip_nan),
        over,
        x,
        weights=weights,
        edge_weights=edge_weights,
        mask=mask,
    )[0]


def prod(
    x: Array,
    over: Over = None,
    *,
    keepdims: bool = False,
    empty: float | None = None,
    mask: Any = None,
    skip_nan: bool = False,
) -> Array:
    """The product, which overflows only if the result does. Empty: 1."""
    return _run(Call("prod", keepdims, empty, skip_nan), over, x, mask=mask)[0]


def max(
    x: Array,
    over: Over = None,
    *,
    keepdims: bool = False,
    empty: float | None = None,
    mask: Any = None,
    skip_nan: bool = False,
) -> Array:
    """The largest value, whose gradient goes to the first of equals. Empty: the lowest value."""
    return _run(Call("max", keepdims, empty, skip_nan), over, x, mask=mask)[0]


def min(
    x: Array,
    over: Over = None,
    *,
    keepdims: bool = False,
    empty: float | None = None,
    mask: Any = None,
    skip_nan: bool = False,
) -> Array:
    """The smallest value, whose gradient goes to the first of equals. Empty: the highest value."""
    return _run(Call("min", keepdims, empty, skip_nan), over, x, mask=mask)[0]


def argmax(
    x: Array, over: Over = None, *, keepdims: bool = False, mask: Any = None, skip_nan: bool = False
) -> Array:
    """The index of the first largest value or the first NaN; for bags, its row. Empty: -1."""
    return _run(Call("argmax", keepdims=keepdims, skip_nan=skip_nan), over, x, mask=mask)[0]


def argmin(
    x: Array, over: Over = None, *, keepdims: bool = False, mask: Any = None, skip_nan: bool = False
) -> Array:
    """The index of the first smallest value or the first NaN; for bags, its row. Empty: -1."""
    return _run(Call("argmin", keepdims=keepdims, skip_nan=skip_nan), over, x, mask=mask)[0]


def var(
    x: Array,
    over: Over = None,
    *,
    keepdims: bool = False,
    empty: float | None = None,
    mask: Any = None,
    skip_nan: bool = False,
    correction: float = 0,
) -> Array:
    """The sum of squared deviations from the mean, over n - `correction`. Empty: NaN."""
    return _run(Call("var", keepdims, empty, skip_nan, number=correction), over, x, mask=mask)[0]


def std(
    x: Array,
    over: Over = None,
    *,
    keepdims: bool = False,
    empty: float | None = None,
    mask: Any = None,
    skip_nan: bool = False,
    correction: float = 0,
) -> Array:
    """The square root of `var`, whose gradient is 0 where it is 0. Empty: NaN."""
    return _run(Call("std", keepdims, empty, skip_nan, number=correction), over, x, mask=mask)[0]


def logsumexp(
    x: Array,
    over: Over = None,
    *,
    keepdims: bool = False,
    empty: float | None = None,
    mask: Any = None,
    skip_nan: bool = False,
) -> Array:
    """log(sum(exp(x))), without overflow. Empty: -inf."""
    return _run(Call("logsumexp", keepdims, empty, skip_nan), over, x, mask=mask)[0]


def norm(
    x: Array,
    over: Over = None,
    *,
    keepdims: bool = False,
    empty: float | None = None,
    mask: Any = None,
    skip_nan: bool = False,
    p: float = 2,
) -> Array:
    """sum(abs(x) ** p) ** (1 / p), without overflow or underflow. Empty: 0."""
    return _run(Call("norm", keepdims, empty, skip_nan, number=p), over, x, mask=mask)[0]


def mode(
    x: Array,
    over: Over = None,
    *,
    keepdims: bool = False,
    empty: float | None = None,
    mask: Any = None,
    skip_nan: bool = False,
) -> Mode:
    """The smallest of the most frequent values. Empty: NaN, or 0 for integers."""
    return Mode(*_run(Call("mode", keepdims, empty, skip_nan), over, x, mask=mask))


def median(
    x: Array,
    over: Over = None,
    *,
    keepdims: bool = False,
    empty: float | None = None,
    weights: Any = None,
    mask: Any = None,
    skip_nan: bool = False,
    method: Method | None = None,
) -> Array:
    """The quantile 0.5: by default, of an even count, the mean of the middle two. Empty: NaN."""
    return _run(
        Call("median", keepdims, empty, skip_nan, words=method or ""),
        over,
        x,
        weights=weights,
        mask=mask,
    )[0]


def quantile(
    x: Array,
    q: Any,
    over: Over = None,
    *,
    keepdims: bool = False,
    empty: float | None = None,
    weights: Any = None,
    mask: Any = None,
    skip_nan: bool = False,
    method: Method | None = None,
    broadcast: bool = False,
) -> Array:
    """The quantile `q`, in [0, 1]; a vector of them gives the result a leading axis. Empty: NaN.

    `method` is NumPy's: "linear" by default, and with `weights` "inverted_cdf". With `broadcast`,
    `q` is an array with a quantile for each bag or slice, and gets a gradient.
    """
    one, listed = (None, None) if broadcast else split_quantiles(q)
    call = Call("quantile", keepdims, empty, skip_nan, False, one, method or "", 0, listed)
    return _run(call, over, x, weights=weights, mask=mask, q=q if broadcast else None)[0]


def several(
    x: Array,
    reductions: Sequence[Statistic],
    over: Over = None,
    *,
    empty: float | None = None,
    correction: float | None = None,
) -> Array:
    """Several reductions in one pass, along an axis that takes the place of what is reduced.

    For bags the result is `[bags, reductions, ...]`; for axes that are apart, that axis is last.
    """
    words = reductions if isinstance(reductions, str) else ",".join(reductions)
    return _run(Call("several", empty=empty, number=correction, words=words), over, x)[0]


def topk(
    x: Array,
    k: int,
    over: Over | EllipsisType = ...,
    *,
    smallest: bool = False,
    empty: float | None = None,
    mask: Any = None,
    skip_nan: bool = False,
) -> Sorted:
    """The k largest, largest first; for bags, `[bags, k, ...]`. Padding has the index -1."""
    return Sorted(
        *_run(Call("topk", empty=empty, skip_nan=skip_nan, flag=smallest, k=k), over, x, mask=mask)
    )


def sort(x: Array, over: Over | EllipsisType = ..., *, descending: bool = False) -> Sorted:
    """Sorts each slice or bag stably, into its own places. NaN is the greatest value."""
    return Sorted(*_run(Call("sort", flag=descending), over, x))


def softmax(
    x: Array, over: Over | EllipsisType = ..., *, mask: Any = None, skip_nan: bool = False
) -> Array:
    """exp(x), normalised to sum to 1 in each slice or bag; 0 for what is left out."""
    return _run(Call("softmax", skip_nan=skip_nan), over, x, mask=mask)[0]


def log_softmax(
    x: Array, over: Over | EllipsisType = ..., *, mask: Any = None, skip_nan: bool = False
) -> Array:
    """The logarithm of `softmax`, accurate where that underflows."""
    return _run(Call("log_softmax", skip_nan=skip_nan), over, x, mask=mask)[0]


def cumsum(x: Array, over: Over | EllipsisType = ..., *, reverse: bool = False) -> Array:
    """Each element plus those before it in its slice or bag, or with `reverse` those after it."""
    return _run(Call("cumsum", flag=reverse), over, x)[0]


def logcumsumexp(x: Array, over: Over | EllipsisType = ..., *, reverse: bool = False) -> Array:
    """log(cumsum(exp(x))), without overflow or underflow."""
    return _run(Call("logcumsumexp", flag=reverse), over, x)[0]


def expand(y: Array, bags: Segments) -> Array:
    """Repeats each bag's row of `y` for the bag's members: `[bags, ...]` becomes `[rows, ...]`."""
    return _run(Call("expand"), _checked(bags), y)[0]


def attention(
    queries: Array,
    keys: Array,
    values: Array,
    bags: Segments,
    *,
    key_bags: Segments | None = None,
    causal: bool = False,
    scale: float | None = None,
) -> Array:
    """Attention within bags, on `[rows, heads, width]` or `[rows, width]`, in linear memory.

    Keys and values are in the queries' bags, or in as many `key_bags`. With `causal`, a bag's last
    query sees all its keys, the one before it all but the last, and so on. `scale` is by default
    1 / sqrt(width). A query that sees no key gets zeros.
    """
    both = (_checked(bags),) if key_bags is None else (_checked(bags), _checked(key_bags))
    call = Call("attention", flag=causal, number=scale)
    results: list[Array] = evaluate(call, (queries, keys, values), None, both, True)
    return results[0]
