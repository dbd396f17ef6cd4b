"""The columns of pandas, Polars and Arrow, and NumPy's dates and text, as arrays of numbers."""

import sys
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sheaf._arrays import as_numpy
from sheaf._zones import Zone, in_arrow, in_pandas, in_polars

_LIBRARIES = ("pandas", "polars", "pyarrow")
NOT_A_TIME: int = np.iinfo(np.int64).min


class Column(NamedTuple):
    numbers: Any
    """For dates and durations their ticks, and for text its codes."""
    known: Any = None
    """False for each null, whose number means nothing; or None if there is none."""
    time: Any = None
    """NumPy's type of the dates or durations."""
    labels: Any = None
    """The text of each code, in ascending order, or the categories in theirs."""
    zone: Zone | None = None
    """For dates with a time zone, whose ticks are in UTC."""

    def restored(self, numbers: Any) -> Any:
        """Some of the column's numbers as what they stand for."""
        if self.time is None and self.labels is None:
            return numbers
        if not isinstance(numbers, np.ndarray | np.generic):
            numbers = np.array(numbers.tolist(), np.int64)
        if self.time is None:
            return self.labels[numbers]
        return numbers.view(self.time) if self.zone is None else self.zone(numbers.view(self.time))


def library_of(value: Any) -> str:
    return type(value).__module__.partition(".")[0]


def is_column(value: Any) -> bool:
    """Whether it may hold nulls, dates or text. A frame is its columns side by side."""
    if type(value) is np.ndarray:
        return value.dtype.kind in "mMOSUT"
    return library_of(value) in _LIBRARIES and len(getattr(value, "shape", (0,))) <= 2


def columns_in(value: Any) -> list[Any] | None:
    """Those of a frame, or the levels of a MultiIndex; None for anything else."""
    library = library_of(value)
    if library == "pandas" and getattr(value, "nlevels", 1) > 1:
        return [value.get_level_values(level) for level in range(value.nlevels)]
    if library not in _LIBRARIES or len(getattr(value, "shape", ())) != 2:
        return None
    if library == "pandas":
        return [column for _, column in value.items()]
    return list(value.get_columns() if library == "polars" else value.columns)


def can_hold_nulls(value: Any) -> bool:
    """Whether its type has them. NumPy's types do not, in pandas either."""
    if library_of(value) != "pandas":
        return library_of(value) in _LIBRARIES
    return any(not isinstance(x.dtype, np.dtype) for x in columns_in(value) or [value])


def both_known(a: Any, b: Any) -> Any:
    return b if a is None else a if b is None else a & b


def arrow_of(value: Any) -> Any:
    """A column as one Arrow array, without a copy if it is held as one."""
    import pyarrow

    if library_of(value) == "polars":
        value = value.to_arrow()
    elif library_of(value) != "pyarrow":
        value = pyarrow.array(value)
    if not isinstance(value, pyarrow.ChunkedArray):
        return value
    return value.chunk(0) if value.num_chunks == 1 else value.combine_chunks()


def _unless_all(known: Any) -> Any:
    return None if known.all() else known


def _of_codes(codes: Any, labels: Any) -> Column:
    return Column(codes, _unless_all(codes >= 0), labels=labels)


def _of_objects(values: Any) -> Column:
    if pandas := sys.modules.get("pandas"):
        return _of_codes(*pandas.factorize(values, sort=True))
    items = values.tolist()
    labels = np.fromiter(sorted(x for x in set(items) if x is not None and x == x), object)
    codes = {label: code for code, label in enumerate(labels)}
    return _of_codes(np.array([codes.get(item, -1) for item in items], np.int64), labels)


def _of_numpy(values: Any) -> Column:
    if values.dtype.kind in "mM":
        ticks = values.view(np.int64)
        return Column(ticks, _unless_all(ticks != NOT_A_TIME), values.dtype)
    if values.ndim != 1 or values.dtype.kind not in "OSUT":
        return Column(values)
    if values.dtype.kind in "OT":
        return _of_objects(values.astype(object, copy=False))
    labels, codes = np.unique(values, return_inverse=True)
    return Column(codes, labels=labels)


def _without_views(array: Any) -> Any:
    """Arrow cannot sort its views of text."""
    name = str(array.type)
    is_view = name in ("string_view", "binary_view")
    return array.cast("large_" + name.removesuffix("_view")) if is_view else array


def _of_arrow(array: Any) -> Column:
    import pyarrow.compute

    types = pyarrow.types
    if types.is_dictionary(array.type):
        if array.type.ordered:
            codes = array.indices.cast(pyarrow.int64()).fill_null(-1).to_numpy()
            return _of_codes(codes, array.dictionary.to_numpy(zero_copy_only=False))
        return _of_arrow(_without_views(array.dictionary).take(array.indices))
    array = _without_views(array)
    kind = array.type
    if types.is_timestamp(kind) or types.is_date(kind) or types.is_duration(kind):
        zone = partial(in_arrow, kind) if getattr(kind, "tz", None) else None
        return _of_numpy(array.to_numpy(zero_copy_only=False))._replace(zone=zone)
    if types.is_null(kind):
        return _of_arrow(array.cast(pyarrow.float64()))
    if types.is_integer(kind) or types.is_floating(kind) or types.is_boolean(kind):
        known = array.is_valid().to_numpy(zero_copy_only=False) if array.null_count else None
        filled = array if known is None else array.fill_null(pyarrow.scalar(0).cast(kind))
        return Column(filled.to_numpy(zero_copy_only=False), known)
    coded = array.dictionary_encode()
    order = pyarrow.compute.sort_indices(coded.dictionary).to_numpy().astype(np.int64)
    ranks = np.append(np.argsort(order), -1)
    labels = coded.dictionary.to_numpy(zero_copy_only=False)[order]
    return _of_codes(ranks[coded.indices.fill_null(-1).to_numpy()], labels)


def _of_pandas(column: Any) -> Column:
    pandas, dtype = sys.modules["pandas"], column.dtype
    array = getattr(column, "array", column)
    if isinstance(dtype, np.dtype):
        return _of_numpy(column.to_numpy())
    if isinstance(dtype, pandas.ArrowDtype):
        own = _of_arrow(arrow_of(array))
        return own._replace(zone=partial(in_pandas, dtype.pyarrow_dtype.tz)) if own.zone else own
    if isinstance(dtype, pandas.CategoricalDtype):
        return _of_codes(array.codes, dtype.categories.to_numpy())
    if isinstance(dtype, pandas.DatetimeTZDtype):
        return _of_numpy(array.tz_convert(None).to_numpy())._replace(
            zone=partial(in_pandas, dtype.tz)
        )
    if dtype.kind in "biuf" and hasattr(dtype, "numpy_dtype"):
        numbers = array.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return Column(numbers, _unless_all(~array.isna()))
    codes, labels = pandas.factorize(array, sort=True)
    return _of_codes(codes, np.asarray(labels))


def _of_polars(column: Any) -> Column:
    polars, dtype = sys.modules["polars"], column.dtype
    known = column.is_not_null().to_numpy() if column.null_count() else None
    if dtype in (polars.String, polars.Categorical):
        text = column.cast(polars.String)
        return _of_polars(text.cast(polars.Enum(text.drop_nulls().unique().sort())))
    if dtype == polars.Enum:
        codes = column.to_physical().fill_null(0).to_numpy()
        return Column(codes, known, labels=dtype.categories.to_numpy())
    if dtype.is_integer() or dtype.is_float() or dtype == polars.Boolean:
        filled = (
            column if known is None else column.fill_null(False if dtype == polars.Boolean else 0)
        )
        return Column(filled.to_numpy(), known)
    zone = getattr(dtype, "time_zone", None)
    return _of_numpy(column.to_numpy())._replace(zone=zone and partial(in_polars, zone))


def _of_frame(frame: Any, parts: list[Any]) -> Column:
    """Only numbers with nulls need more than NumPy's own conversion."""
    is_plain = library_of(frame) == "pandas" and all(isinstance(x.dtype, np.dtype) for x in parts)
    columns = [] if is_plain else [column_of(part) for part in parts]
    if not columns or any(x.time is not None or x.labels is not None for x in columns):
        return _of_numpy(as_numpy(frame))
    known = [np.ones(len(x.numbers), bool) if x.known is None else x.known for x in columns]
    return Column(np.stack([x.numbers for x in columns], 1), _unless_all(np.stack(known, 1)))


def _of_list(items: Any) -> Column:
    """NumPy would make text of a NaN among words, and floats of integers that no one type holds."""
    values = as_numpy(items)
    is_rounded = values.dtype.kind == "f" and all(type(item) is int for item in items)
    is_changed = values.ndim == 1 and len(values) > 0 and (values.dtype.kind in "SU" or is_rounded)
    return _of_numpy(np.array(items, object) if is_changed else values)


def column_of(value: Any) -> Column:
    """A column, a frame, a NumPy array or a list. Its own library turns text into codes."""
    if isinstance(value, list | tuple):
        return _of_list(value)
    if (parts := columns_in(value)) is not None:
        return _of_frame(value, parts)
    library = library_of(value) if is_column(value) else "numpy"
    if library == "pandas":
        return _of_pandas(value)
    if library == "polars":
        return _of_polars(value)
    return _of_arrow(arrow_of(value)) if library == "pyarrow" else _of_numpy(as_numpy(value))
