"""Operations on columns: nulls are left out, and dates keep their type and all their digits."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sheaf._arrays import as_numpy
from sheaf._columns import NOT_A_TIME, Column, both_known, can_hold_nulls, column_of, is_column

Options = dict[str, Any]
# An operation's results for an array of numbers, with some more options.
Run = Callable[..., list[Any]]

_CHOOSING = ("max", "min", "first", "last", "mode", "topk")
_COUNTING = ("argmax", "argmin", "count", "count_distinct", "rank")


def _ticks(value: Any, column: Column) -> int:
    if value is None or value != value:
        return NOT_A_TIME
    offset = value.utcoffset() if hasattr(value, "utcoffset") else None
    if (offset is None) != (column.zone is None):
        raise ValueError("empty must have a time zone if the dates have one, and none otherwise")
    value = value if offset is None else value.replace(tzinfo=None) - offset
    value = value.to_numpy() if hasattr(value, "to_numpy") else value
    return int(np.array(value, column.time).view(np.int64))


def _with_nulls(values: Any, is_null: Any) -> Any:
    """Floats with NaN, or where those would lose digits, Python's own objects with None."""
    values = np.asarray(values)
    is_null = np.broadcast_to(is_null, values.shape)
    if not is_null.any():
        return values[()]
    kept = values[~is_null]
    if values.dtype.kind in "biuf" and (
        values.dtype.kind == "f" or ((kept <= 2**53) & (kept >= -(2**53))).all()
    ):
        return np.where(is_null, np.nan, values)[()]
    return np.where(is_null, None, values.astype(object))[()]


def _or_null(name: str, numbers: Any, options: Options, run: Run) -> list[Any]:
    """For an operation that chooses an element: where there is none, it gives a null."""
    if numbers.dtype.kind == "f":
        return run(name, numbers, **options, empty=np.nan)
    values, *more = run(name, numbers, **options)
    if values.dtype.kind == "f":
        return [values, *more]
    return [_with_nulls(values, more[0] < 0 if more else run("count", numbers)[0] == 0), *more]


def _expanded(column: Column, owners: Any) -> Any:
    """The `owners` are each row's bag, or NaN. A row in none takes a null from after the last."""
    numbers, known = column.numbers, column.known
    if np.isnan(owners).any():
        null = np.full((1, *numbers.shape[1:]), 0 if column.time is None else NOT_A_TIME)
        known = np.ones(numbers.shape, bool) if known is None else known
        known = np.concatenate([known, np.zeros(null.shape, bool)])
        numbers = np.concatenate([numbers, null.astype(numbers.dtype)])
    rows = np.nan_to_num(owners, nan=-1).astype(np.int64)
    numbers = numbers[rows]
    if known is None or column.time is not None:
        return column.restored(numbers)
    if column.labels is not None:
        numbers = column.labels[numbers] if len(column.labels) else numbers.astype(object)
    return _with_nulls(numbers, ~known[rows])


def _mean(run: Run, ticks: Any, empty: int) -> Any:
    """Rounded down. The high and the low digits are added up apart, so that nothing overflows."""
    count = run("count", ticks)[0]
    divisor = np.maximum(count, 1)
    high, rest = np.divmod(run("sum", ticks >> 32)[0], divisor)
    low = (rest.astype(np.uint64) << 32) + run("sum", ticks & 0xFFFFFFFF)[0].astype(np.uint64)
    return np.where(count > 0, (high << 32) + (low // divisor.astype(np.uint64)).astype(int), empty)


def _quantile(run: Run, ticks: Any, empty: int, options: Options) -> Any:
    """Between two dates, it is rounded down to a whole tick."""
    method = options.pop("method", None) or ("linear" if options.get("weights") is None else None)
    if method not in ("linear", "midpoint"):
        if method == "weibull":
            raise ValueError("quantile: dates and durations do not take the method weibull")
        # Weights would turn the ticks into floats, so they choose among the ticks' ranks.
        distinct, ranks = np.unique(ticks, return_inverse=True)
        ranks = ranks.reshape(ticks.shape).astype(float)
        found = run("quantile", ranks, **options, method=method)[0]
        return np.append(distinct, empty)[np.nan_to_num(found, nan=-1).astype(np.int64)]
    low, high = (
        np.asarray(run("quantile", ticks, **options, method=side, empty=empty)[0])
        for side in ("lower", "higher")
    )
    gaps = np.asarray(run("count", ticks)[0] - 1)
    if "q" in options:
        places = np.multiply.outer(as_numpy(options["q"]), gaps)
    else:
        each = as_numpy(options["quantiles"])
        places = each.reshape(each.shape + (1,) * (gaps.ndim - each.ndim)) * gaps
    share = places % 1 if method == "linear" else 0.5
    span = np.subtract(high, low).astype(np.uint64)
    return np.add(low, (span.astype(np.longdouble) * share).astype(np.uint64).astype(np.int64))


def _of_times(name: str, column: Column, options: Options, run: Run) -> list[Any]:
    ticks, is_duration = column.numbers, column.time.kind == "m"
    if name in _COUNTING:
        return run(name, ticks, **options)
    given = options.pop("empty", None)
    empty = _ticks(given, column)
    is_weighted = any(options.get(key) is not None for key in ("weights", "edge_weights"))
    if name in ("median", "quantile"):
        results = [_quantile(run, ticks, empty, options | ({"q": 0.5} if name == "median" else {}))]
    elif name == "mean" and not is_weighted:
        results = [_mean(run, ticks, empty)]
    elif name == "sort" or (name == "cumsum" and is_duration):
        results = run(name, ticks, **options)
    elif name in _CHOOSING or (name == "sum" and is_duration and not is_weighted):
        results = run(name, ticks, **options, empty=0 if name == "sum" and given is None else empty)
    else:
        what = "durations" if is_duration else "dates"
        raise ValueError(f"{name}: does not take {what}{' with weights' * is_weighted}")
    return [column.restored(np.asarray(results[0])[()]), *results[1:]]


def _flags_in(mask: Any) -> Any:
    """A null leaves its element out, as it does in a filter."""
    column = column_of(mask)
    return column.numbers if column.labels is None and column.time is None else as_numpy(mask)


def evaluate_column(name: str, x: Any, options: Options, takes_mask: bool, plain: Run) -> list[Any]:
    """`plain(name, numbers, options)` is the same call for an array of numbers."""
    column = column_of(x)
    if name == "expand" and column.numbers.ndim > 0:
        return [_expanded(column, plain(name, np.arange(len(column.numbers), dtype=float), {})[0])]
    if column.labels is not None and name not in _COUNTING:
        if column.labels.dtype.kind in "biuf":
            column = Column(as_numpy(x), column.known)
        elif name not in _CHOOSING:
            raise ValueError(
                f"{name}: takes floats, integers and Booleans, not {column.labels.dtype}; text and"
                " other objects can only be counted, ranked or chosen from"
            )
    if is_column(options.get("mask")):
        options["mask"] = _flags_in(options["mask"])
    known = column.known
    if is_column(weights := options.get("weights")):
        options["weights"], also, *_ = column_of(weights)
        known = both_known(known, also)
    if known is not None and not takes_mask:
        raise ValueError(f"{name}: cannot leave nulls out; fill them or drop them first")
    shared = {key: options.pop(key) for key in ("mask", "keepdims") if key in options}
    if known is not None:
        mask = shared.get("mask")
        mask = None if mask is None else as_numpy(mask)
        if mask is not None and (mask.dtype != bool or mask.ndim != known.ndim):
            raise ValueError(f"{name}: with nulls, the mask must be Booleans with the input's axes")
        shared["mask"] = both_known(mask, known)

    def run(operation: str, numbers: Any, **more: Any) -> list[Any]:
        return plain(operation, numbers, shared | more)

    if column.time is not None:
        return _of_times(name, column, options, run)
    empty = options.get("empty")
    if column.labels is not None and name in _CHOOSING:
        labels = np.append(column.labels.astype(object), np.array([empty], object))
        codes, *more = run(name, column.numbers.astype(np.int64), **options | {"empty": -1})
        return [labels[codes], *more]
    wants_nulls = (
        can_hold_nulls(x) if empty is None else isinstance(empty, float) and np.isnan(empty)
    )
    if wants_nulls and name in (*_CHOOSING, "median", "quantile"):
        options.pop("empty", None)
        return _or_null(name, column.numbers, options, run)
    return run(name, column.numbers, **options)
