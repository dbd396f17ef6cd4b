"""The values of other libraries' arrays, tensors and frames."""

import sys
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Column(NamedTuple):
    name: str
    values: NDArray[Any]
    is_categorical: bool = False


def library_of(value: Any) -> str:
    """That of a frame or a tensor, even of a subclass."""
    modules = {base.__module__.partition(".")[0] for base in type(value).__mro__}
    return next((name for name in ("pandas", "polars", "pyarrow", "torch") if name in modules), "")


def columns_of(frame: Any) -> list[Any] | None:
    """The labels of a frame's columns; None for anything else."""
    labels = "column_names" if library_of(frame) == "pyarrow" else "columns"
    return list(getattr(frame, labels)) if hasattr(type(frame), labels) else None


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
    if library_of(values) == "torch":
        torch = sys.modules["torch"]
        values = values.detach().cpu().resolve_neg()
        if values.dtype == torch.bfloat16:
            return np.asarray(values.view(torch.int16)).view(np.uint16)
    elif library_of(values) in ("polars", "pyarrow") and (labels := columns_of(values)):
        columns = [column.values.astype(object) for column in joined([values], labels)]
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


def joined(frames: list[Any], names: list[str]) -> list[Column]:
    """These columns of one library's frames, end to end."""
    library = sys.modules[library_of(frames[0])]
    if library.__name__ == "polars":
        whole = library.concat([frame.select(names) for frame in frames], how="vertical_relaxed")
        return [Column(name, whole[name].to_numpy()) for name in names]
    if library.__name__ == "pandas":
        whole = library.concat([f if list(f.columns) == names else f[names] for f in frames])
        first = frames[0].dtypes
        return [Column(n, whole[n].to_numpy(), first[n].name == "category") for n in names]
    tables = [library.table(frame).select(names) for frame in frames]
    whole = library.concat_tables(tables, promote_options="permissive")
    columns = []
    for name, values in zip(names, whole.columns, strict=True):
        is_coded = library.types.is_dictionary(values.type)
        plain = values.cast(values.type.value_type) if is_coded else values
        columns.append(Column(name, plain.to_numpy(), is_coded))
    return columns
