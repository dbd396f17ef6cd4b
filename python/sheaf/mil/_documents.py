"""From dictionaries and Arrow's nested columns to documents."""

import datetime
import numbers
import sys
from collections.abc import Mapping, Set
from decimal import Decimal
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sheaf import _mil
from sheaf.mil._values import array_of, columns_of, library_of, text_of

# What a sample is called that is itself a list.
_INSTANCES = "instances"


def _plain(value: Any) -> Any:
    """A dictionary, a list, a text, a number or None for any other value."""
    library = library_of(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "_asdict"):
        return value._asdict()
    if isinstance(value, tuple | range):
        return list(value)
    if isinstance(value, Set):
        return sorted(value, key=str)
    if isinstance(value, Enum):
        return value.name
    if isinstance(value, datetime.date | datetime.time | np.datetime64 | bytes):
        return text_of(value)
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return float(np.timedelta64(value) / np.timedelta64(1, "D"))
    if isinstance(value, np.generic) and isinstance(item := value.item(), int | float):
        return item
    if isinstance(value, numbers.Real | Decimal):
        return float(value)
    if library == "pyarrow":
        return value.as_py() if hasattr(value, "as_py") else value.to_pylist()
    if columns_of(value) is not None:
        return value.to_dicts() if library == "polars" else value.to_dict("records")
    if hasattr(value, "__array__") and not isinstance(value, np.generic):
        return _listed(value)
    if library == "pandas" and not text_of(value):
        return None
    raise ValueError(f"a document cannot hold a {type(value).__name__}")


def _listed(values: Any) -> Any:
    """The items of an array, a series or a tensor."""
    if library_of(values) == "torch" or np.ma.isMaskedArray(values):
        return values.tolist()
    array = np.asarray(values)
    if array.ndim == 0:
        return array[()]
    if names := array.dtype.names:
        return [{name: row[name] for name in names} for row in array]
    return list(array) if array.dtype.kind in "mM" else array.tolist()


def _is_list(kind: Any) -> bool:
    types = sys.modules["pyarrow"].types
    return bool(types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind))


def _column(array: Any) -> _mil.Column:
    """One of Arrow's arrays. No Python object is made for a row, unless its type is a rare one."""
    arrow = sys.modules["pyarrow"]
    types, kind = arrow.types, array.type
    if types.is_struct(kind):
        fields = zip(kind, array.flatten(), strict=True)
        return _mil.Column.of_records([(field.name, _column(values)) for field, values in fields])
    if types.is_map(kind):
        return _column(array.cast(arrow.list_(arrow.struct([kind.key_field, kind.item_field]))))
    if _is_list(kind):
        from pyarrow import compute

        lengths = compute.list_value_length(array).fill_null(0).to_numpy()
        offsets = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
        return _mil.Column.of_lists(offsets, _column(array.flatten()))
    if types.is_dictionary(kind):
        return _column(array.cast(kind.value_type))
    if types.is_floating(kind) or types.is_integer(kind):
        values = array.to_numpy(zero_copy_only=False).astype(np.float64)
        # Longer whole numbers are ids, whose last digits a float would lose.
        if types.is_floating(kind) or not (np.abs(values) >= 1e15).any():
            return _mil.Column.of_numbers(values)
    as_text = (types.is_string, types.is_large_string, types.is_boolean, types.is_integer)
    if not any(holds(kind) for holds in (*as_text, types.is_date, types.is_timestamp)):
        return _mil.Column.of_objects(array.to_pylist())
    coded = array.dictionary_encode()
    places = coded.indices.fill_null(-1).to_numpy().astype(np.int64)
    return _mil.Column.of_texts(places, coded.dictionary.cast(arrow.string()).to_pylist())


def _whole(array: Any) -> Any:
    return array.combine_chunks() if hasattr(array, "chunks") else array


def _of_arrow(samples: Any) -> _mil.Column | None:
    is_nested = sys.modules["pyarrow"].types.is_nested
    if (names := columns_of(samples)) is not None:
        if not any(is_nested(column.type) for column in samples.columns):
            return None
        fields = zip(names, samples.columns, strict=True)
        return _mil.Column.of_records([(name, _column(_whole(values))) for name, values in fields])
    if not is_nested(samples.type):
        return None
    column = _column(_whole(samples))
    is_record = sys.modules["pyarrow"].types.is_struct(samples.type)
    return column if is_record else _mil.Column.of_records([(_INSTANCES, column)])


def of_frame(samples: Any) -> _mil.Documents | None:
    """A document for each row of a frame or an array that has a nested column; else None."""
    library, column = library_of(samples), None
    if library == "pyarrow":
        column = _of_arrow(samples)
    elif library == "polars" and columns_of(samples) is not None:
        if any(kind.is_nested() for kind in samples.dtypes):
            column = _mil.Column.of_objects(samples.to_dicts())
    elif library == "pandas" and columns_of(samples) is not None:
        values = (v for _, c in samples.items() if c.dtype.kind == "O" for v in c)
        if any(isinstance(value, list | tuple | dict | np.ndarray) for value in values):
            column = _mil.Column.of_objects(samples.to_dict("records"))
    return None if column is None else _mil.Documents(column, len(samples), _plain)


def _is_matrix(value: Any) -> bool:
    return columns_of(value) is None and getattr(value, "ndim", 0) == 2


def _is_nested(bag: Any) -> bool:
    """Whether it is a dictionary, or a list of dictionaries or of texts."""
    is_list = isinstance(bag, list | tuple) and len(bag) > 0
    return isinstance(bag, Mapping) or (is_list and isinstance(bag[0], Mapping | str))


def as_records(bags: list[Any]) -> list[dict[str, Any]]:
    """Samples whose one field is the list that each bag is."""
    return [{_INSTANCES: bag} for bag in bags]


def have_dates(bags: list[Any], ignored: list[str]) -> bool:
    """Whether the bags are frames with a column of dates, which no matrix can hold."""
    frame = next((bag for bag in bags if columns_of(bag) and len(bag)), None)
    if frame is None:
        return False
    kinds = frame.schema.types if library_of(frame) == "pyarrow" else frame.dtypes
    return any(
        str(kind).lower().startswith(("date", "timestamp")) and not {name, str(n)} & set(ignored)
        for n, (name, kind) in enumerate(zip(columns_of(frame) or [], kinds, strict=True), 1)
    )


def of_objects(bags: list[Any]) -> tuple[_mil.Documents, list[NDArray[Any]]] | None:
    """The documents of a list of dictionaries; None for other bags.

    A field that is a matrix of floats in all of them is given apart, as the bags' instances.
    """
    if not any(map(_is_nested, bags)):
        return None
    if not any(isinstance(bag, Mapping) for bag in bags):
        bags = as_records(bags)
    for number, bag in enumerate(bags):
        if not isinstance(bag, Mapping):
            raise ValueError(f"bag {number} is a {type(bag).__name__}, but others are dictionaries")
    names = [name for name in bags[0] if all(_is_matrix(bag.get(name)) for bag in bags)]
    matrices = [array_of(bag[names[0]]) for bag in bags] if len(names) == 1 else []
    if matrices and all(rows.dtype.kind == "f" or rows.dtype == np.uint16 for rows in matrices):
        bags = [{name: bag[name] for name in bag if name != names[0]} for bag in bags]
    else:
        matrices = []
    return _mil.Documents(_mil.Column.of_objects(bags), len(bags), _plain), matrices
