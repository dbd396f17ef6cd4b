"""The table of operations, which is in C++, and the library that serves each kind of array."""

import importlib
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sheaf import _arrays, _core
from sheaf._columns import is_column
from sheaf._nullable import evaluate_column

# An operation's arrays in the table's order, with None for what is not given.
Arrays = Sequence[Any]
Axes = Sequence[int] | None
Options = dict[str, Any]


class Operation(NamedTuple):
    """A row of the table, as source/operations/operation.h describes it."""

    name: str
    arrays: tuple[str, ...]
    differentiable: int
    """A bit for each array that can get a gradient."""
    options: Options
    """Each one's default."""
    results: tuple[str, ...]
    autocast: str
    is_linear: bool
    keeps_shape: bool


OPERATIONS = {fields["name"]: Operation(**fields) for fields in _core.operations()}
_BESIDE = ("weights", "mask")
LOADED: dict[str, Any] = {}


def load(library: str) -> Any:
    """The module for "torch" or "jax". Importing it makes Sheaf known to that library."""
    return LOADED.setdefault(library, importlib.import_module(f"sheaf._{library}"))


def kind_of(value: Any, is_index: bool = False) -> Any:
    """The module that handles such an array. It has the public functions of `_arrays`."""
    if type(value) is np.ndarray and not is_index:
        return _arrays
    torch = sys.modules.get("torch")
    if torch is not None and (
        isinstance(value, torch.Tensor) or (is_index and torch.compiler.is_dynamo_compiling())
    ):
        return LOADED.get("torch") or load("torch")
    jax = sys.modules.get("jax")
    return load("jax") if jax is not None and isinstance(value, jax.Array) else _arrays


def evaluate(name: str, x: Any, options: Options, axes: Axes = None, bags: Any = ()) -> list[Any]:
    """The results of an operation. Its other arrays are taken out of `options`."""
    kind = kind_of(x)
    if kind is _arrays and (
        is_column(x) or (options and any(map(is_column, map(options.get, _BESIDE))))
    ):

        def plain(operation: str, numbers: Any, given: Options) -> list[Any]:
            return _evaluate_arrays(kind, operation, numbers, given, axes, bags)

        return evaluate_column(name, x, options, "mask" in OPERATIONS[name].arrays, plain)
    return _evaluate_arrays(kind, name, x, options, axes, bags)


def _evaluate_arrays(
    kind: Any, name: str, x: Any, options: Options, axes: Axes, bags: Any
) -> list[Any]:
    arrays = [x := kind.take(x)]
    given = []
    for key in OPERATIONS[name].arrays[1:] if options else ():
        value = options.pop(key, None)
        arrays.append(value if value is None else kind.take(value, x))
        if value is not None and key != "mask" and key != "quantiles":
            given.append(getattr(value, "dtype", "list"))
    # A list of weights has no type of its own, and leaves that of floats alone.
    if given and str in map(type, given) and "float" in str(x.dtype):
        is_alike = all([type(dtype) is str or dtype == x.dtype for dtype in given])
        options["dtype"] = str(x.dtype).removeprefix("torch.") if is_alike else None
    results: list[Any] = kind.execute(name, options, arrays, axes, bags)
    return results
