"""From arrays, tensors and frames to a Dataset. The library decides what their values mean."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sheaf import _mil
from sheaf.mil import _documents
from sheaf.mil._running import filled
from sheaf.mil._values import Column, array_of, columns_of, joined, library_of, text_of


def names_of(frame: Any) -> list[str] | None:
    """The same if they are all texts. As in scikit-learn, numbers are no names."""
    labels = columns_of(frame)
    return labels if labels and all(isinstance(label, str) for label in labels) else None


def _floats(array: NDArray[Any]) -> NDArray[Any]:
    is_taken = array.dtype.name in ("float16", "float32", "float64", "uint16")
    return np.require(array, array.dtype.name if is_taken else np.float64, ["C", "A"])


def _field(column: Column) -> tuple[str, NDArray[Any], list[str]]:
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
        return np.stack([column.values.astype(object) for column in joined([bag], names)], 1)
    rows = array_of(bag)
    if rows.shape == (0,):
        return np.zeros((0, 0), np.float16)
    if rows.ndim != 2 or rows.dtype.kind == "V":
        raise ValueError(
            f"bag {number} has the shape {rows.shape}, but a list of bags is wanted, each with a"
            " row for each instance and a column for each feature"
        )
    return rows


def _columns(matrices: list[NDArray[Any]]) -> list[Column]:
    filled_ones = [(number, rows) for number, rows in enumerate(matrices) if len(rows)]
    width = filled_ones[0][1].shape[1]
    for number, rows in filled_ones:
        if rows.shape[1] != width or rows.dtype == np.uint16:
            raise ValueError(f"bag {number} does not have the {width} columns of the first bag")
    whole = np.concatenate([rows for _, rows in filled_ones], dtype=object)
    return [Column("", values) for values in whole.T]


def _listed(columns: Any) -> list[str]:
    if columns is None:
        return []
    return [str(name) for name in ([columns] if isinstance(columns, str | int) else columns)]


def _by_group(grouped: Any) -> dict[str, Any]:
    """The frames of a `groupby`, in its order and without the keys' columns."""
    if library_of(grouped) == "polars":
        if not grouped.maintain_order:
            raise ValueError("these groups come in any order; group with maintain_order=True")
        keys = [key for by in grouped.by for key in _listed(by)]
        return {_name_of(key): rows.drop(keys, strict=False) for key, rows in grouped}
    keys = grouped.keys if isinstance(grouped.keys, list) else [grouped.keys]
    keys = [key for key in keys if isinstance(key, str | int)]
    return {
        _name_of(key): (rows.to_frame() if rows.ndim == 1 else rows).drop(
            columns=keys, errors="ignore"
        )
        for key, rows in grouped
    }


def _name_of(key: Any) -> str:
    return ", ".join(map(str, key)) if isinstance(key, tuple) else str(key)


def _of_documents(
    documents: _mil.Documents,
    matrices: list[NDArray[Any]],
    labels: Sequence[_mil.Label],
    options: dict[str, Any],
) -> _mil.Dataset:
    return _mil.Dataset.of_documents(
        documents, [*map(_floats, matrices)], labels, filled(_mil.DatasetOptions(), **options)
    )


def dataset(
    bags: Iterable[Any],
    labels: Sequence[_mil.Label] = (),
    features: Sequence[str] = (),
    **options: Any,
) -> _mil.Dataset:
    """Of frames it takes a model's `features`, if those have names."""
    for name in ("ignore_column", "feature_column", "category_column", "as_of"):
        options[name] = _listed(options.get(name))
    if library_of(bags) and type(bags).__name__.endswith("GroupBy"):
        bags = _by_group(bags)
    if (documents := _documents.of_frame(bags)) is not None:
        return _of_documents(documents, [], labels, options)
    if columns_of(bags) is not None:
        raise ValueError("this is one frame, but a list of bags is wanted; split it by bag")
    if isinstance(bags, Mapping):
        options["names"], bags = [str(name) for name in bags], bags.values()
    bags = list(bags)
    are_dated = not features and _documents.have_dates(bags, options["ignore_column"])
    if nested := _documents.of_objects(_documents.as_records(bags) if are_dated else bags):
        return _of_documents(*nested, labels, options)
    names = _wanted_names(bags, features)
    frames = [bag for bag in bags if names_of(bag) and len(bag)]
    others = [bag for bag in bags if not names_of(bag) and np.shape(bag)[:1] != (0,)]
    if frames and not others and len({library_of(frame) for frame in frames}) == 1:
        columns = joined(frames, names)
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
