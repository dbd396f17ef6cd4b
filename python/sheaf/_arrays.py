"""The arrays of NumPy, and of other libraries that have DLPack, such as CuPy."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from sheaf import _core

_NUMPY = _core.Library(is_numpy=True)
OTHER = _core.Library()


def is_foreign(value: Any) -> bool:
    is_array = hasattr(value, "astype") and hasattr(value, "__dlpack__")
    return is_array and not isinstance(value, np.ndarray)


def _namespace_of(array: Any) -> Any:
    if hasattr(array, "__array_namespace__"):
        return array.__array_namespace__()
    return sys.modules[type(array).__module__.partition(".")[0]]


def as_numpy(value: Any) -> Any:
    if type(value) is not np.ndarray:
        if _core.holds(value, np.ma.MaskedArray):
            raise ValueError("give a masked array as its `data`, with mask=~np.ma.getmaskarray(x)")
        value = np.asarray(value)
    return value if value.dtype.isnative else value.astype(value.dtype.newbyteorder())


def take(value: Any, like: Any = None) -> Any:
    """`value` as one of the library's arrays; a list goes to the device of `like`."""
    if like is None or type(like) is np.ndarray:
        if type(value) is np.ndarray and value.dtype.isnative:
            return value
        return value if like is None and is_foreign(value) else as_numpy(value)
    return _namespace_of(like).asarray(value if is_foreign(value) else as_numpy(value))


def is_traced(arrays: Sequence[Any]) -> bool:
    """Whether they only stand for others, or the library must see what is done with them."""
    return False


def library_for(like: Any) -> _core.Library:
    return _NUMPY if type(like) is np.ndarray else OTHER


def adopted(results: list[Any], like: Any) -> list[Any]:
    """What the binding gave, as the library's own arrays."""
    if type(like) is np.ndarray:
        return results
    return [_namespace_of(like).from_dlpack(result) for result in results]


def made(name: str, arrays: Sequence[Any], bags: Sequence[Any]) -> list[_core.Bags]:
    """The binding's bags for an operation's `Segments`."""
    if len(bags) == 1 and bags[0]._bags is not None:
        return [bags[0]._bags]
    return [each._made(rows_in(name, arrays[i])) for i, each in enumerate(bags)]


def rows_in(name: str, array: Any) -> Any:
    """The rows that the bags of an operation's array must have, or None if it does not tell."""
    return array.shape[0] if array.ndim and name not in ("expand", "lengths") else None


def execute(name: str, options: Any, arrays: Sequence[Any], axes: Any, bags: Any) -> list[Any]:
    x, over = arrays[0], made(name, arrays, bags) if bags else axes
    return adopted(library_for(x).run(name, options, over, arrays), x)
