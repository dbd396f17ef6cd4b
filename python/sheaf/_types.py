"""Brings the caller's types to Sheaf's, and a result back. Types go by NumPy's names."""

import sys
from typing import Any, Protocol

import numpy as np

from sheaf import _arrays, _core
from sheaf._call import MASK, PLACES, Arrays, Axes, Call, chooses, constant, takes_integers

FLOATS = frozenset({"float16", "bfloat16", "float32", "float64"})
_NUMBERS = (type(None), int, float)
_OWN = FLOATS | {"int32", "int64", "bool"}
# Integers that float32 cannot hold.
_LONG = frozenset({"int32", "int64", "uint32", "uint64"})
# What each other integer is held in, and its limits there.
_HELD = {
    "int8": ("int32", -(2**7), 2**7 - 1),
    "int16": ("int32", -(2**15), 2**15 - 1),
    "uint8": ("int32", 0, 2**8 - 1),
    "uint16": ("int32", 0, 2**16 - 1),
    "uint32": ("int64", 0, 2**32 - 1),
    "uint64": ("int64", 0, 2**64 - 1),
}


class Kind(Protocol):
    """A module that handles one library's arrays."""

    def take(self, value: Any, like: Any = None) -> Any:
        """`value` as one of its arrays; a list goes to the device of `like`."""

    def type_of(self, array: Any) -> str: ...
    def default_float(self) -> str: ...
    def cast(self, array: Any, name: str) -> Any: ...
    def autocast_type(self, call: Call, x: Any) -> str | None: ...
    def execute(self, call: Call, arrays: Arrays, axes: Axes, bags: Any) -> list[Any]: ...

    def group(
        self, kind: str, arrays: Arrays, size: int, rows: int, defers_checks: bool
    ) -> _core.Bags | None:
        """None if the arrays only stand for others, as they do in a trace."""

    def contents(self, bags: _core.Bags, like: Any) -> tuple[str, Arrays]:
        """The kind of the bags, and their own arrays without a copy. Keys may be of uint8."""

    def adopt(self, array: Any, like: Any) -> Any:
        """One of those as the library's own, if it is not yet."""

    def group_ids(self, ids: Any) -> tuple[list[Any], _core.Bags]: ...


_tensors: Kind | None = None


def load_torch() -> Kind:
    """The module for PyTorch's tensors. Importing it defines the operator."""
    global _tensors
    import sheaf._torch as tensors

    _tensors = tensors
    return tensors


def kind_of(value: Any, is_index: bool = False) -> Kind:
    if type(value) is np.ndarray and not is_index:
        return _arrays
    torch = sys.modules.get("torch")
    if torch is not None and (
        isinstance(value, torch.Tensor) or (is_index and torch.compiler.is_dynamo_compiling())
    ):
        return _tensors or load_torch()
    return _arrays


def _checked_type(kind: Kind, array: Any) -> str:
    name = kind.type_of(array)
    if name not in _OWN and name not in _HELD:
        raise ValueError(f"Sheaf takes floats, integers and Booleans, not {array.dtype}")
    return name


def _has_wrapped(signed: Any) -> bool:
    with _arrays.in_64_bits(signed):
        return bool((signed < 0).any())


def widened(kind: Kind, array: Any) -> Any:
    """The same values in one of Sheaf's types."""
    name = _checked_type(kind, array)
    if name in _OWN:
        return array
    wide = kind.cast(array, _HELD[name][0])
    if name == "uint64" and _has_wrapped(wide):
        raise ValueError("uint64 values from 2^63 on do not fit Sheaf's int64")
    return wide


def _result_type(kind: Kind, arrays: list[Any], given: Arrays, factors: list[int]) -> str:
    """The float type of a result. A list of floats takes that of the arrays beside it."""
    names = [kind.type_of(arrays[i]) for i in factors]
    floats = [
        name
        for i, name in zip(factors, names, strict=True)
        if name in FLOATS and (i == 0 or hasattr(given[i], "dtype"))
    ]
    if "float64" in floats:
        return "float64"
    if not floats:
        return "float64" if any(name in _LONG for name in names) else kind.default_float()
    return floats[0] if all(name == floats[0] for name in floats) else "float32"


def _whole(kind: Kind, array: Any, call: Call) -> Any:
    """An operand of a call with a float result, in one of Sheaf's types and with all its digits."""
    name = _checked_type(kind, array)
    if name in _OWN:
        return array
    if name not in _LONG:
        return kind.cast(array, "float64" if call.dtype == "float64" else "float32")
    if name == "uint64" and call.name != "several":
        wide = kind.cast(array, "int64")
        if not _has_wrapped(wide):
            return wide
        if call.name not in ("var", "std", "softmax", "log_softmax"):
            return kind.cast(array, "float64")
        # These depend only on differences, so 2^63 can be taken off.
        with _arrays.in_64_bits(wide):
            return wide ^ -(2**63)
    return widened(kind, array)


def _with_constants(call: Call) -> Call:
    return call._replace(
        empty=constant(call.empty, "empty"), number=constant(call.number, "an option")
    )


def _for_narrow(call: Call, name: str) -> Call:
    """Keeps an empty result within the caller's type."""
    _, low, high = _HELD[name]
    if call.empty is not None:
        if not low <= call.empty <= high:
            raise ValueError(f"{name} cannot hold the number {call.empty}")
    elif call.name in ("max", "min", "topk"):
        # The int64 -1 is the largest uint64.
        top = -1 if name == "uint64" else high
        return call._replace(empty=top if call.name == "min" or call.flag else low)
    return call


def evaluate(call: Call, given: Arrays, axes: Axes, bags: Any, autocasts: bool) -> list[Any]:
    if (call.empty is not None or call.number is not None) and (
        type(call.empty) not in _NUMBERS or type(call.number) not in _NUMBERS
    ):
        call = _with_constants(call)
    kind = kind_of(given[0])
    x = kind.take(given[0])
    name = kind.type_of(x)
    wanted = kind.autocast_type(call, x) if autocasts else None
    arrays, is_ready = [x], name in FLOATS and wanted is None
    for value in given[1:]:
        if value is not None:
            value = kind.take(value, x)
            is_ready = is_ready and kind.type_of(value) == ("bool" if len(arrays) == MASK else name)
        arrays.append(value)
    if is_ready:
        return kind.execute(call, tuple(arrays), axes, bags)

    factors = [0]
    if len(arrays) > 1:
        factors = [i for i, array in enumerate(arrays[:MASK]) if array is not None]
        arrays[MASK:] = [None if each is None else widened(kind, each) for each in arrays[MASK:]]
    if len(arrays) == PLACES and arrays[-1] is not None and kind.type_of(arrays[-1]) not in FLOATS:
        arrays[-1] = kind.cast(arrays[-1], "float64")
    if name not in FLOATS and len(factors) == 1 and takes_integers(call) and not call.dtype:
        if name == "bool" and call.name in ("median", "quantile"):
            arrays[0] = kind.cast(x, "int32")
        else:
            arrays[0] = widened(kind, x)
            if name not in _HELD or not chooses(call):
                return kind.execute(call, tuple(arrays), axes, bags)
            call = _for_narrow(call, name)
        results = kind.execute(call, tuple(arrays), axes, bags)
        return [kind.cast(results[0], name), *results[1:]]

    if wanted is not None:
        for i in factors if call.name == "attention" else [0]:
            _checked_type(kind, arrays[i])
            arrays[i] = kind.cast(arrays[i], wanted)
    if not call.dtype:
        dtype = "float64" if name in _LONG else _result_type(kind, arrays, given, factors)
        call = Call(*call[:-1], dtype)
    for i in factors:
        arrays[i] = _whole(kind, arrays[i], call)
    return kind.execute(call, tuple(arrays), axes, bags)
