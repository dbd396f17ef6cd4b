"""Bags from columns of keys, and the statistics that only count."""

from datetime import timedelta
from types import EllipsisType
from typing import Any, Literal, NamedTuple

import numpy as np

from sheaf import _arrays
from sheaf import _signatures as takes
from sheaf._columns import Column, both_known, column_of, columns_in
from sheaf._functions import _run
from sheaf._segments import Segments, made_eagerly, of_one_library
from sheaf._signatures import Over, Unpack, like_input
from sheaf._table import kind_of

__all__ = ["Groups", "count", "count_distinct", "group_by", "rank", "windows"]


class Groups(NamedTuple):
    """What `group_by` gives."""

    keys: Any
    """The distinct ids, in ascending order; for several columns, a tuple with an array for each."""
    bags: Segments
    """Bag k has the rows whose id is `keys[k]`."""


def _column(value: Any) -> Column:
    """Arrays of the libraries that have only numbers stay as they are."""
    if kind_of(value) is not _arrays or _arrays.is_foreign(value):
        return Column(value)
    column = column_of(value)
    is_blank = isinstance(value, list | tuple) and not value
    return Column(np.zeros(0, np.int64)) if is_blank else column


def _known_rows(name: str, columns: list[Column]) -> Any:
    known = None
    for column in columns:
        if len(column.numbers.shape) != 1:
            raise ValueError(f"{name}: needs vectors, not shape {list(column.numbers.shape)}")
        if len(column.numbers) != len(columns[0].numbers):
            rows = len(columns[0].numbers), len(column.numbers)
            raise ValueError(f"{name}: the columns have {rows[0]} and {rows[1]} rows")
        known = both_known(known, column.known)
    return known


def group_by(ids: Any, *more: Any) -> Groups:
    """Groups the rows whose keys are equal. It waits for a GPU, and cannot be compiled.

    A row with a missing key, such as a null, NaN or NaT, is in no bag.

    Args:
        ids: A vector or a column of integers, floats, Booleans, dates, text or categories.
        more: More such columns. The keys are then a tuple, as they are for a whole frame.

    Example:
        >>> keys, bags = sheaf.group_by([900, -4, 900])
        >>> keys, sheaf.sum([1, 10, 100], bags)
        (array([ -4, 900]), array([ 10, 101]))
        >>> (shops, is_open), bags = sheaf.group_by(["b", "a", "b"], [True, True, False])
        >>> shops.tolist(), is_open.tolist()
        (['a', 'b', 'b'], [True, False, True])
    """
    columns = [_column(x) for each in (ids, *more) for x in columns_in(each) or [each]]
    known = _known_rows("group_by", columns)
    found, bags = made_eagerly("group_ids", [*(each.numbers for each in columns), known])
    keys = tuple(column.restored(each) for column, each in zip(columns, found, strict=True))
    return Groups(keys if more or columns_in(ids) else keys[0], bags)


def _check_zones(role: str, rows: Column, queries: Column) -> None:
    if (rows.zone is None) != (queries.zone is None):
        which = "rows" if queries.zone is None else "queries"
        raise ValueError(f"windows: only the {role} of the {which} have a time zone; give both one")


def _common_codes(rows: Column, queries: Column) -> list[Any]:
    """Integers that are equal where the keys of the rows and of the queries are."""
    pair = (rows, queries)
    if all("int" in str(x.numbers.dtype) and x.time is None and x.labels is None for x in pair):
        return [rows.numbers, queries.numbers]
    _check_zones("keys", rows, queries)
    plain = [x._replace(zone=None) for x in pair]
    keys = [x.labels if x.labels is not None else x.restored(np.asarray(x.numbers)) for x in plain]
    if len({x.dtype.kind in "OSU" for x in keys if len(x)}) > 1:
        raise ValueError(f"windows: keys of {keys[0].dtype} cannot equal those of {keys[1].dtype}")
    codes = np.unique(np.concatenate(keys), return_inverse=True, equal_nan=False)[1]
    parts = np.split(codes, [len(keys[0])])
    return [
        part if x.labels is None else np.append(part, 0)[x.numbers]
        for part, x in zip(parts, pair, strict=True)
    ]


def _common_times(times: Column, at_times: Column, span: Any) -> list[Any]:
    """The two as numbers of one unit, and the span in it."""
    if times.time is None and at_times.time is None:
        return [times.numbers, at_times.numbers, span.item() if hasattr(span, "item") else span]
    if times.time is None or at_times.time is None or times.time.kind != at_times.time.kind:
        raise ValueError("windows: the rows and the queries must both have dates, or both numbers")
    _check_zones("times", times, at_times)
    dtype = np.result_type(times.time, at_times.time)
    if span is not None:
        if not isinstance(span, timedelta | np.timedelta64):
            raise ValueError(f"windows: with dates the span is a duration, not {span!r}")
        span = span.to_timedelta64() if hasattr(span, "to_timedelta64") else np.timedelta64(span)
        span = int(span // (np.array(1, dtype) - np.array(0, dtype)))
    return [*(x.numbers.view(x.time).astype(dtype).view(np.int64) for x in (times, at_times)), span]


def windows(keys: Any, times: Any, at_keys: Any, at_times: Any, *, span: Any = None) -> Segments:
    """A bag for each query: the rows with its key that are strictly before its time, in order.

    The bags are ranges, as of `Segments.from_ranges`. A missing key or time matches nothing. In
    compiled code the keys must be integers.

    Args:
        keys: Each row's key, of any kind that `group_by` takes. Nothing need be sorted.
        times: Each row's time, as a number or a date.
        at_keys: Each query's key.
        at_times: Each query's time.
        span: How much earlier than its query a row may be, at most; for dates, a duration.

    Example:
        >>> before = sheaf.windows(["a", "a", "b"], [1, 5, 2], ["a", "a", "c"], [5, 9, 9])
        >>> sheaf.sum([10, 20, 40], before)
        array([10, 30,  0])
    """
    given = (keys, times, at_keys, at_times)
    if any([kind_of(x).is_traced([x]) for x in given]):
        arrays = of_one_library(given)
        sizes = arrays[2].shape[0], arrays[0].shape[0]
        return Segments._traced("from_windows", {"span": span}, arrays, *sizes)
    rows, queries = [_column(keys), _column(times)], [_column(at_keys), _column(at_times)]
    known = [_known_rows("windows", each) for each in (rows, queries)]
    codes = _common_codes(rows[0], queries[0])
    if any(each is not None for each in known):
        dense = np.unique(np.concatenate(codes), return_inverse=True)[1]
        codes = np.split(dense, [len(codes[0])])
        codes = [x if known[i] is None else np.where(known[i], x, ~i) for i, x in enumerate(codes)]
    *moments, span = _common_times(rows[1], queries[1], span)
    return made_eagerly("windows", [codes[0], moments[0], codes[1], moments[1]], span)[1]


@like_input
def count(x: Any, over: Over = None, **options: Unpack[takes.Locating]) -> Any:
    """How many elements are not left out.

    Example:
        >>> sheaf.count([1, np.nan, 4], sheaf.Segments.from_lengths([2, 0, 1]), skip_nan=True)
        array([1, 0, 1])
    """
    return _run("count", x, over, options)[0]


@like_input
def count_distinct(x: Any, over: Over = None, **options: Unpack[takes.Locating]) -> Any:
    """How many different values there are. Unless they are skipped, all NaNs are one value.

    Example:
        >>> sheaf.count_distinct([[7, 2, 7], [1, 2, 3]], 1)
        array([2, 3])
    """
    return _run("count_distinct", x, over, options)[0]


@like_input
def rank(
    x: Any,
    over: Over | EllipsisType = ...,
    *,
    method: Literal["average", "min", "max", "dense", "ordinal"] = "average",
    descending: bool = False,
    **options: Unpack[takes.Omitting],
) -> Any:
    """Each element's rank in its slice or bag, from 1, in float64.

    It is NaN for what is left out or in no bag, and in a slice with a NaN that is not skipped.

    Args:
        method: SciPy's rank for equal values.
        descending: Gives the largest value the rank 1.

    Example:
        >>> sheaf.rank([30, 10, 30, 20], sheaf.Segments.from_keys([0, 0, 0, 1]))
        array([2.5, 1. , 2.5, 1. ])
    """
    return _run("rank", x, over, options, ties=method, descending=descending)[0]
