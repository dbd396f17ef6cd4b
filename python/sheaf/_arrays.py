"""The arrays of NumPy, and of other libraries that have DLPack, such as JAX and CuPy."""

import sys
from typing import Any

import numpy as np

from sheaf import _core
from sheaf._call import Arrays, Axes, Call, made_bags

_NUMPY = _core.Library(None, True)
_OTHER = _core.Library(None, False)
# A type's `name` is slow to work out.
_NAMES = {np.dtype(code): np.dtype(code).name for code in "efdiql?"}


def _is_foreign(value: Any) -> bool:
    is_array = hasattr(value, "__dlpack__") and hasattr(value, "astype")
    return is_array and not isinstance(value, np.ndarray)


def _namespace_of(array: Any) -> Any:
    if hasattr(array, "__array_namespace__"):
        return array.__array_namespace__()
    return sys.modules[type(array).__module__.partition(".")[0]]


def take(value: Any, like: Any = None) -> Any:
    if type(value) is not np.ndarray:
        if isinstance(value, np.ma.MaskedArray):
            raise ValueError("give a masked array as its `data`, with mask=~np.ma.getmaskarray(x)")
        if like is None and _is_foreign(value):
            return value
        value = value if _is_foreign(like) else np.asarray(value)
    if like is not None and _is_foreign(like):
        return _namespace_of(like).asarray(value)
    return value if value.dtype.isnative else value.astype(value.dtype.newbyteorder())


def type_of(array: Any) -> str:
    return _NAMES.get(array.dtype) or str(array.dtype)


def default_float() -> str:
    return "float64"


def cast(array: Any, name: str) -> Any:
    return array.astype(name)


def autocast_type(call: Call, x: Any) -> str | None:
    return None


def _dense(array: Any) -> Any:
    flags = getattr(array, "flags", None)
    if flags is None or (flags.c_contiguous and getattr(flags, "aligned", True)):
        return array
    return array.copy()


def _library_of(array: Any) -> _core.Library:
    return _NUMPY if type(array) is np.ndarray else _OTHER


def _returned(results: list[Any], like: Any) -> list[Any]:
    if type(like) is np.ndarray:
        return [result if result.ndim else result[()] for result in results]
    return [_namespace_of(like).from_dlpack(result) for result in results]


def execute(call: Call, arrays: Arrays, axes: Axes, bags: Any) -> list[Any]:
    x = arrays[0]
    made = made_bags(call, arrays, bags) if bags else ()
    return _returned(_library_of(x).run(call, tuple(map(_dense, arrays)), axes, made, ()), x)


def group(kind: str, arrays: Arrays, size: int, rows: int, defers_checks: bool) -> _core.Bags:
    return _library_of(arrays[0]).group(kind, tuple(map(_dense, arrays)), size, rows, False)


def group_ids(ids: Any) -> tuple[list[Any], _core.Bags]:
    results, bags = _library_of(ids).group_ids((_dense(ids),))
    return _returned(results, ids), bags
