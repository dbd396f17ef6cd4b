"""The public reductions. `described` adds to a docstring the arguments that it does not explain."""

from collections.abc import Sequence
from types import EllipsisType
from typing import Any, NamedTuple

import numpy as np

from sheaf import _signatures as takes
from sheaf._segments import Segments
from sheaf._signatures import KEYWORDS, Over, Statistic, Unpack, described, like_input
from sheaf._table import evaluate

__all__ = ["Mode", "Sorted", "argmax", "argmin", "cumsum", "expand", "first", "last"]
__all__ += ["log_softmax", "logcumsumexp", "logsumexp", "max", "mean", "median", "min", "mode"]
__all__ += ["norm", "prod", "quantile", "several", "softmax", "sort", "std", "sum", "topk", "var"]


class Mode(NamedTuple):
    """What `mode` gives."""

    values: Any
    indices: Any
    """Where each first is; for bags, its row. Empty: -1."""
    counts: Any


class Sorted(NamedTuple):
    """What `sort` and `topk` give."""

    values: Any
    indices: Any
    """Where each came from; for bags, its row."""


def _run(name: str, x: Any, over: Any, options: Any, **more: Any) -> list[Any]:
    for key in options:
        if key not in KEYWORDS[name]:
            raise TypeError(f"{name}() got an unexpected keyword argument {key!r}")
    if "axis" in options:
        if over is not None and over is not ...:
            raise TypeError(f"{name}() takes over or axis, not both")
        over = options.pop("axis")
    options.update(more)
    if isinstance(over, Segments):
        return evaluate(name, x, options, None, (over,))
    if type(over) is int:
        return evaluate(name, x, options, (over,))
    if over is ... and (x.ndim if hasattr(x, "ndim") else np.ndim(x)) > 1:
        raise ValueError(
            f"{name} of several axes needs `over`: -1 for each row, or None for all the elements"
            " together"
        )
    if over is None or over is ...:
        return evaluate(name, x, options)
    if getattr(over, "ndim", 0) > 0:
        raise ValueError("over is an array; make bags of it with Segments.from_keys or the like")
    if isinstance(over, bool):
        raise ValueError(f"over is {over}, not an axis")
    return evaluate(name, x, options, tuple(over) if isinstance(over, tuple | list) else (over,))


def _checked(*every: Segments | None) -> list[Segments]:
    for bags in every:
        if bags is not None and not isinstance(bags, Segments):
            raise ValueError(f"the bags must be Segments, not {type(bags).__name__}")
    return [bags for bags in every if bags is not None]


@like_input
def sum(x: Any, over: Over = None, **options: Unpack[takes.Weighted]) -> Any:
    """The sum, or the weighted sum. Integers and Booleans sum in int64. Empty: 0.

    Example:
        >>> bags = sheaf.Segments.from_keys([0, 1, 0, 1])
        >>> sheaf.sum([1, 2, 4, 8], bags)
        array([ 5, 10])
        >>> sheaf.sum([[1.0, 2], [4, 8]], axis=0, weights=[1, 0.5])
        array([3., 6.])
    """
    return _run("sum", x, over, options)[0]


@like_input
def mean(x: Any, over: Over = None, **options: Unpack[takes.Weighted]) -> Any:
    """The mean; with weights it divides by their total. Empty: NaN.

    Example:
        >>> sheaf.mean([1, 3, 8], sheaf.Segments.from_lengths([2, 0, 1]), empty=0)
        array([2., 0., 8.])
    """
    return _run("mean", x, over, options)[0]


@like_input
def prod(x: Any, over: Over = None, **options: Unpack[takes.Reducing]) -> Any:
    """The product, which overflows only if the result does. Empty: 1.

    Example:
        >>> sheaf.prod([[1, 2], [3, 4]], -1, keepdims=True)
        array([[ 2],
               [12]])
    """
    return _run("prod", x, over, options)[0]


@like_input
def max(x: Any, over: Over = None, **options: Unpack[takes.Reducing]) -> Any:
    """The largest value, whose gradient goes to the first of equals. Empty: the lowest value.

    Example:
        >>> sheaf.max([[1.0, np.nan], [3, 2]], 0, skip_nan=True)
        array([3., 2.])
    """
    return _run("max", x, over, options)[0]


@like_input
def min(x: Any, over: Over = None, **options: Unpack[takes.Reducing]) -> Any:
    """The smallest value, whose gradient goes to the first of equals. Empty: the highest value.

    Example:
        >>> sheaf.min([[1, 5], [3, 2]], 1, mask=[False, True])
        array([5, 2])
    """
    return _run("min", x, over, options)[0]


@like_input
def argmax(x: Any, over: Over = None, **options: Unpack[takes.Locating]) -> Any:
    """The index of the first largest value or the first NaN; for bags, its row. Empty: -1.

    Example:
        >>> sheaf.argmax([4, 1, 9, 0], sheaf.Segments.from_keys([0, 1, 0, 1], 3))
        array([ 2,  1, -1])
    """
    return _run("argmax", x, over, options)[0]


@like_input
def argmin(x: Any, over: Over = None, **options: Unpack[takes.Locating]) -> Any:
    """The index of the first smallest value or the first NaN; for bags, its row. Empty: -1.

    Example:
        >>> sheaf.argmin([[4, 1, 1], [0, 2, 3]], 1)
        array([1, 0])
    """
    return _run("argmin", x, over, options)[0]


@like_input
def var(x: Any, over: Over = None, **options: Unpack[takes.Spread]) -> Any:
    """The sum of squared deviations from the mean, over n - `correction`. Empty: NaN.

    A weight says how many times its element counts.

    Example:
        >>> sheaf.var([[1, 3], [2, 8]], axis=1, ddof=1)
        array([ 2., 18.])
    """
    return _run("var", x, over, options)[0]


@like_input
def std(x: Any, over: Over = None, **options: Unpack[takes.Spread]) -> Any:
    """The square root of `var`, whose gradient is 0 where it is 0. Empty: NaN.

    Example:
        >>> sheaf.std([1, 2, 3, 8], sheaf.Segments.from_keys([0, 1, 0, 1]))
        array([1., 3.])
    """
    return _run("std", x, over, options)[0]


@like_input
def logsumexp(x: Any, over: Over = None, **options: Unpack[takes.Reducing]) -> Any:
    """log(sum(exp(x))), without overflow. Empty: -inf.

    Example:
        >>> sheaf.logsumexp([[1000.0, 1000], [0, -np.inf]], 1).round(2)
        array([1000.69,    0.  ])
    """
    return _run("logsumexp", x, over, options)[0]


@like_input
def norm(x: Any, over: Over = None, *, p: float = 2, **options: Unpack[takes.Reducing]) -> Any:
    """sum(abs(x) ** p) ** (1 / p), without overflow or underflow. Empty: 0.

    Args:
        p: The order, which is above 0 and may be infinite.

    Example:
        >>> sheaf.norm([[3, -4], [5, 12]], 1)
        array([ 5., 13.])
    """
    return _run("norm", x, over, options, p=p)[0]


@like_input
def first(x: Any, over: Over = None, **options: Unpack[takes.Reducing]) -> Any:
    """The first element that is not left out, which gets the gradient. Empty: NaN, or 0.

    Example:
        >>> bags = sheaf.Segments.from_keys([0, 1, 0, 1], 3)
        >>> sheaf.first([np.nan, 2, 4, 8], bags, skip_nan=True)
        array([ 4.,  2., nan])
    """
    return _run("first", x, over, options)[0]


@like_input
def last(x: Any, over: Over = None, **options: Unpack[takes.Reducing]) -> Any:
    """The last element that is not left out, which gets the gradient. Empty: NaN, or 0.

    Example:
        >>> sheaf.last([[1, 2, 3], [4, 5, 6]], 1, mask=[True, True, False])
        array([2, 5])
    """
    return _run("last", x, over, options)[0]


@described
def mode(x: Any, over: Over = None, **options: Unpack[takes.Reducing]) -> Mode:
    """The smallest of the most frequent values. Empty: NaN, or 0 for integers.

    Example:
        >>> sheaf.mode([[7, 2, 2, 7, 9]], 1)
        Mode(values=array([2]), indices=array([1]), counts=array([2]))
    """
    return Mode(*_run("mode", x, over, options))


@like_input
def median(x: Any, over: Over = None, **options: Unpack[takes.Ranking]) -> Any:
    """The quantile 0.5: by default, of an even count, the mean of the middle two. Empty: NaN.

    Example:
        >>> sheaf.median([1, 9, 2, 4, 8], sheaf.Segments.from_lengths([3, 2]))
        array([2., 6.])
    """
    return _run("median", x, over, options)[0]


@like_input
def quantile(
    x: Any, q: Any, over: Over = None, *, broadcast: bool = False, **options: Unpack[takes.Ranking]
) -> Any:
    """The quantiles of each slice or bag. Empty: NaN.

    Args:
        q: A number in [0, 1], or a vector of them, which gives the result a leading axis.
        broadcast: Takes `q` for an array with a quantile for each bag or slice. It gets a gradient.

    Example:
        >>> sheaf.quantile([0, 10, 20, 30, 40], [0.25, 0.9])
        array([10., 36.])
        >>> sheaf.quantile([[0, 10], [0, 10]], [0.2, 1], 1, broadcast=True)
        array([ 2., 10.])
    """
    return _run("quantile", x, over, options, **{"quantiles" if broadcast else "q": q})[0]


@like_input
def several(
    x: Any, reductions: Sequence[Statistic], over: Over = None, **options: Unpack[takes.Summarizing]
) -> Any:
    """Several reductions in one pass, along an axis that takes the place of what is reduced.

    For bags the result is `[bags, reductions, ...]`; for axes that are apart, that axis is last.

    Args:
        reductions: Any of "sum", "mean", "max", "min", "var", "std", "median" and "count".

    Example:
        >>> sheaf.several([1, 3, 8], ["mean", "max"], sheaf.Segments.from_lengths([2, 1]))
        array([[2., 3.],
               [8., 8.]])
    """
    return _run("several", x, over, options, reductions=reductions)[0]


@described
def topk(
    x: Any,
    k: int,
    over: Over | EllipsisType = ...,
    *,
    smallest: bool = False,
    **options: Unpack[takes.Padding],
) -> Sorted:
    """The k largest, largest first; for bags, `[bags, k, ...]`. Padding has the index -1.

    Args:
        k: How many to take from each slice or bag.
        smallest: Takes the smallest, smallest first.
        empty: What pads a slice or bag of fewer than k; by default, as in `max` or `min`.

    Example:
        >>> sheaf.topk([3, 9, 4], 2)
        Sorted(values=array([9, 4]), indices=array([1, 2]))
    """
    return Sorted(*_run("topk", x, over, options, k=k, smallest=smallest))


@described
def sort(
    x: Any,
    over: Over | EllipsisType = ...,
    *,
    descending: bool = False,
    **options: Unpack[takes.Along],
) -> Sorted:
    """Sorts each slice or bag stably, into its own places. NaN is the greatest value.

    Args:
        descending: Puts the largest first.

    Example:
        >>> sheaf.sort([9, 4, 3, 1], sheaf.Segments.from_keys([0, 1, 0, 1]))
        Sorted(values=array([3, 1, 9, 4]), indices=array([2, 3, 0, 1]))
    """
    return Sorted(*_run("sort", x, over, options, descending=descending))


@like_input
def softmax(x: Any, over: Over | EllipsisType = ..., **options: Unpack[takes.Omitting]) -> Any:
    """exp(x), normalised to sum to 1 in each slice or bag; 0 for what is left out.

    Example:
        >>> sheaf.softmax([5.0, 5, 7], sheaf.Segments.from_lengths([2, 1]))
        array([0.5, 0.5, 1. ])
    """
    return _run("softmax", x, over, options)[0]


@like_input
def log_softmax(x: Any, over: Over | EllipsisType = ..., **options: Unpack[takes.Omitting]) -> Any:
    """The logarithm of `softmax`, accurate where that underflows.

    Example:
        >>> sheaf.log_softmax([0.0, -1000])
        array([    0., -1000.])
    """
    return _run("log_softmax", x, over, options)[0]


@like_input
def cumsum(x: Any, over: Over | EllipsisType = ..., **options: Unpack[takes.Scanning]) -> Any:
    """Each element plus those before it in its slice or bag.

    Example:
        >>> sheaf.cumsum([1, 2, 4, 8], sheaf.Segments.from_keys([0, 1, 0, 1]))
        array([ 1,  2,  5, 10])
    """
    return _run("cumsum", x, over, options)[0]


@like_input
def logcumsumexp(x: Any, over: Over | EllipsisType = ..., **options: Unpack[takes.Scanning]) -> Any:
    """log(cumsum(exp(x))), without overflow or underflow.

    Example:
        >>> sheaf.logcumsumexp([1000.0, 1000], reverse=True).round(2)
        array([1000.69, 1000.  ])
    """
    return _run("logcumsumexp", x, over, options)[0]


@like_input
def expand(y: Any, bags: Segments) -> Any:
    """Repeats each bag's row for the bag's members: `[bags, ...]` becomes `[rows, ...]`.

    Args:
        y: An array with a row for each bag.
        bags: No row may be in two. A row in none gets a null, or NaN, for which an array must
            be of floats.

    Example:
        >>> sheaf.expand([10, 20], sheaf.Segments.from_keys([1, 0, 1]))
        array([20, 10, 20])
    """
    return evaluate("expand", y, {}, None, _checked(bags))[0]
