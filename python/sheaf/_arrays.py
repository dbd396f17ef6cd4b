"""The arrays of NumPy, and of other libraries that have DLPack, such as JAX and CuPy."""

import contextlib
import sys
from typing import Any

import numpy as np

from sheaf import _core
from sheaf._call import Arrays, Axes, Call, made_bags

_NUMPY = _core.Library(None, True)
_OTHER = _core.Library(None, False)
# A type's `name` is slow to work out.
_NAMES = {np.dtype(code): np.dtype(code).name for code in "efdiql?"}


def is_foreign(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return False
    return hasattr(value, "astype") and hasattr(value, "__dlpack__")


def _namespace_of(array: Any) -> Any:
    if hasattr(array, "__array_namespace__"):
        return array.__array_namespace__()
    return sys.modules[type(array).__module__.partition(".")[0]]


def _narrowing_jax(array: Any) -> Any:
    """JAX, if the array is one of its own and it is set to cut all 64-bit types to 32."""
    jax = sys.modules.get("jax")
    is_narrowing = (
        jax is not None and isinstance(array, jax.Array) and not jax.config.jax_enable_x64
    )
    return jax if is_narrowing else None


def in_64_bits(array: Any) -> Any:
    """A scope in which the array's library makes the types that it is asked for."""
    jax = _narrowing_jax(array)
    if jax is None:
        return contextlib.nullcontext()
    return (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64(True)


def as_numpy(value: Any) -> Any:
    if type(value) is not np.ndarray:
        if _core.holds(value, np.ma.MaskedArray):
            raise ValueError("give a masked array as its `data`, with mask=~np.ma.getmaskarray(x)")
        value = np.asarray(value)
    return value if value.dtype.isnative else value.astype(value.dtype.newbyteorder())


def take(value: Any, like: Any = None) -> Any:
    if like is None or type(like) is np.ndarray:
        if type(value) is np.ndarray and value.dtype.isnative:
            return value
        return value if like is None and is_foreign(value) else as_numpy(value)
    if type(value) is type(like):
        return value
    with in_64_bits(like):
        return _namespace_of(like).asarray(value if is_foreign(value) else as_numpy(value))


def type_of(array: Any) -> str:
    return _NAMES.get(array.dtype) or str(array.dtype)


def default_float() -> str:
    return "float64"


def cast(array: Any, name: str) -> Any:
    if type(array) is np.ndarray:
        return array.astype(name)
    with in_64_bits(array):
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


def _narrowed(wide: Any) -> Any:
    """A 64-bit array in JAX's usual 32 bits, unless a value would then be off by a whole unit."""
    values = np.asarray(wide)
    with np.errstate(over="ignore"):
        narrow = values.astype(f"{values.dtype.kind}4")
    is_lost = (narrow != values) & ((values > 2**24) | (values < -(2**24)))
    return wide if is_lost.any() else wide.astype(narrow.dtype)


def _returned(results: Any, like: Any) -> list[Any]:
    if type(like) is np.ndarray:
        if results[0].ndim:
            return list(results)
        return [result[()] for result in results]
    adopt = _namespace_of(like).from_dlpack
    rest = [adopt(result) for result in results[1:]]
    if _narrowing_jax(like) is None:
        return [adopt(results[0]), *rest]
    with in_64_bits(like):
        first = adopt(results[0])
        return [_narrowed(first) if first.dtype.itemsize == 8 else first, *rest]


def execute(call: Call, arrays: Arrays, axes: Axes, bags: Any) -> list[Any]:
    x = arrays[0]
    made = made_bags(call, arrays, bags) if bags else ()
    dense = (_dense(x),) if len(arrays) == 1 else tuple(map(_dense, arrays))
    return _returned(_library_of(x).run(call, dense, axes, made, ()), x)


def group(kind: str, arrays: Arrays, size: int, rows: int, defers_checks: bool) -> _core.Bags:
    return _library_of(arrays[0]).group(kind, tuple(map(_dense, arrays)), size, rows, False)


def contents(bags: _core.Bags, like: Any) -> tuple[str, Arrays]:
    return _library_of(like).contents(bags)


def adopt(array: Any, like: Any) -> Any:
    return _returned([array], like)[0]


def group_ids(ids: Any) -> tuple[list[Any], _core.Bags]:
    results, bags = _library_of(ids).group_ids((_dense(ids),))
    return _returned(results, ids), bags
