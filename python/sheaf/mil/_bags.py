"""From arrays, tensors and frames to a Dataset. The library decides what their values mean."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sheaf import _mil
from sheaf.mil._running import filled


class _Column(NamedTuple):
    name: str
    values: NDArray[Any]
    is_categorical: bool = False


def _library_of(value: Any) -> str:
    """That of a frame or a tensor, even of a subclass."""
    modules = {base.__module__.partition(".")[0] for base in type(value).__mro__}
    return next((name for name in ("pandas", "polars", "pyarrow", "torch") if name in modules), "")


def columns_of(frame: Any) -> list[Any] | None:
    """The labels of a frame's columns; None for anything else."""
    labels = "column_names" if _library_of(frame) == "pyarrow" else "columns"
    return list(getattr(frame, labels)) if hasattr(type(frame), labels) else None


def names_of(frame: Any) -> list[str] | None:
    """The same if they are all texts. As in scikit-learn, numbers are no names."""
    labels = columns_of(frame)
    return labels if labels and all(isinstance(label, str) for label in labels) else None


def text_of(value: Any) -> str:
    """As a table would have it, which is empty for a missing value."""
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, str):
        return str(value)
    text = str(value)
    return "" if value is None or text in ("nan", "<NA>", "NaT") else text.removesuffix(".0")


def array_of(values: Any) -> NDArray[Any]:
    """Numbers, or else objects. BFloat16 comes as its bits, which no other input does."""
    if _library_of(values) == "torch":
        torch = sys.modules["torch"]
        values = values.detach().cpu().resolve_neg()
        if values.dtype == torch.bfloat16:
            return np.asarray(values.view(torch.int16)).view(np.uint16)
    elif _library_of(values) in ("polars", "pyarrow") and (labels := columns_of(values)):
        columns = [column.values.astype(object) for column in _joined([values], labels)]
        return np.stack(columns, 1)
    if np.ma.isMaskedArray(values):
        values = values.astype(float if values.dtype.kind in "fiu" else object).filled(np.nan)
    array = np.asarray(values)
    if array.dtype.name == "bfloat16":
        return array.view(np.uint16)
    if array.dtype.kind in "iu":
        return array.astype(np.float64) if array.dtype == np.uint16 else array
    if array.dtype.kind == "c":
        raise ValueError("complex numbers cannot be learnt from")
    if array.dtype.kind in "mM":
        return array.astype(str).astype(object)
    return array if array.dtype.kind in "fbV" else np.asarray(values, object)


def _floats(array: NDArray[Any]) -> NDArray[Any]:
    is_taken = array.dtype.name in ("float16", "float32", "float64", "uint16")
    return np.require(array, array.dtype.name if is_taken else np.float64, ["C", "A"])


def _field(column: _Column) -> tuple[str, NDArray[Any], list[str]]:
    """A column as numbers, or as positions among its distinct texts."""
    values = array_of(column.values)
    if values.dtype.kind == "b":
        return column.name, values.astype(np.float32), ["False", "True"]
    if values.dtype.kind != "O":
        return column.name, _floats(values), []
    places: dict[Any, int] = {}
    try:
        codes = np.array([places.setdefault(value, len(places)) for value in values.tolist()], int)
    except TypeError as error:
        raise ValueError(f"column {column.name!r} holds more than numbers and texts") from error
    texts = [text_of(value) for value in places]
    if all(isinstance(v, float | np.number | None) or type(v) is int for v in places):
        return column.name, np.array([float(text or "nan") for text in texts])[codes], []
    return column.name, codes.astype(np.float64), texts


def _joined(frames: list[Any], names: list[str]) -> list[_Column]:
    """These columns of one library's frames, end to end."""
    library = sys.modules[_library_of(frames[0])]
    if library.__name__ == "polars":
        whole = library.concat([frame.select(names) for frame in frames], how="vertical_relaxed")
        return [_Column(name, whole[name].to_numpy()) for name in names]
    if library.__name__ == "pandas":
        whole = library.concat([f if list(f.columns) == names else f[names] for f in frames])
        first = frames[0].dtypes
        return [_Column(n, whole[n].to_numpy(), first[n].name == "category") for n in names]
    tables = [library.table(frame).select(names) for frame in frames]
    whole = library.concat_tables(tables, promote_options="permissive")
    columns = []
    for name, values in zip(names, whole.columns, strict=True):
        is_coded = library.types.is_dictionary(values.type)
        plain = values.cast(values.type.value_type) if is_coded else values
        columns.append(_Column(name, plain.to_numpy(), is_coded))
    return columns


def _wanted_names(bags: list[Any], features: Sequence[str]) -> list[str]:
    """A model's features, or else the first frame's columns. Every frame must have them."""
    named = {b: names for b, bag in enumerate(bags) if (names := names_of(bag))}
    wanted = list(features) or next(iter(named.values()), [])
    for number, names in named.items():
        has = set(names)
        if len(has) < len(names):
            raise ValueError(f"bag {number} has two columns of one name")
        if lacking := [name for name in wanted if name not in has]:
            raise ValueError(f"bag {number} lacks the column {lacking[0]!r}")
        if not features and len(names) > len(wanted):
            raise ValueError(
                f"bag {number} has the column {min(has - set(wanted))!r}, unlike others"
            )
    return wanted


def _matrix(number: int, bag: Any, names: list[str]) -> NDArray[Any]:
    if names_of(bag):
        return np.stack([column.values.astype(object) for column in _joined([bag], names)], 1)
    rows = array_of(bag)
    if rows.shape == (0,):
        return np.zeros((0, 0), np.float16)
    if rows.ndim != 2 or rows.dtype.kind == "V":
        raise ValueError(
            f"bag {number} has the shape {rows.shape}, but a list of bags is wanted, each with a"
            " row for each instance and a column for each feature"
        )
    return rows


def _columns(matrices: list[NDArray[Any]]) -> list[_Column]:
    filled_ones = [(number, rows) for number, rows in enumerate(matrices) if len(rows)]
    width = filled_ones[0][1].shape[1]
    for number, rows in filled_ones:
        if rows.shape[1] != width or rows.dtype == np.uint16:
            raise ValueError(f"bag {number} does not have the {width} columns of the first bag")
    whole = np.concatenate([rows for _, rows in filled_ones], dtype=object)
    return [_Column("", values) for values in whole.T]


def _listed(columns: Any) -> list[str]:
    if columns is None:
        return []
    return [str(name) for name in ([columns] if isinstance(columns, str | int) else columns)]


def dataset(
    bags: Iterable[Any],
    labels: Sequence[_mil.Label] = (),
    features: Sequence[str] = (),
    **options: Any,
) -> _mil.Dataset:
    """Of frames it takes a model's `features`, if those have names."""
    if columns_of(bags) is not None:
        raise ValueError("this is one frame, but a list of bags is wanted; split it by bag")
    if isinstance(bags, Mapping):
        options["names"], bags = [str(name) for name in bags], bags.values()
    for name in ("ignore_column", "feature_column", "category_column"):
        options[name] = _listed(options.get(name))
    bags = list(bags)
    names = _wanted_names(bags, features)
    frames = [bag for bag in bags if names_of(bag) and len(bag)]
    others = [bag for bag in bags if not names_of(bag) and np.shape(bag)[:1] != (0,)]
    if frames and not others and len({_library_of(frame) for frame in frames}) == 1:
        columns = _joined(frames, names)
    else:
        bags = [_matrix(number, bag, names) for number, bag in enumerate(bags)]
        if not any(rows.dtype.kind in "Ob" and len(rows) for rows in bags):
            matrices = [_floats(rows) for rows in bags]
            return _mil.Dataset.of_matrices(
                matrices, labels, filled(_mil.DatasetOptions(), **options)
            )
        columns = _columns(bags)
    fields = [_field(column) for column in columns]
    # Words are categories anyway.
    options["category_column"] += [
        name
        for (name, _, texts), c in zip(fields, columns, strict=True)
        if c.is_categorical and not texts
    ]
    lengths = [len(bag) for bag in bags]
    return _mil.Dataset.of_fields(fields, lengths, labels, filled(_mil.DatasetOptions(), **options))
