"""Brings the caller's types to Sheaf's, and a result back. Types go by NumPy's names."""

import sys
from typing import Any, Protocol

from sheaf import _arrays, _core
from sheaf._call import MASK, Arrays, Axes, Call, chooses, takes_integers

FLOATS = frozenset({"float16", "bfloat16", "float32", "float64"})
_OWN = FLOATS | {"int32", "int64", "bool"}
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

    def group_ids(self, ids: Any) -> tuple[list[Any], _core.Bags]: ...


def kind_of(value: Any, is_index: bool = False) -> Kind:
    torch = sys.modules.get("torch")
    if torch is not None and (
        isinstance(value, torch.Tensor) or (is_index and torch.compiler.is_dynamo_compiling())
    ):
        import sheaf._torch as tensors

        return tensors
    return _arrays


def _checked_type(kind: Kind, array: Any) -> str:
    name = kind.type_of(array)
    if name not in _OWN and name not in _HELD:
        raise ValueError(f"Sheaf takes floats, integers and Booleans, not {array.dtype}")
    return name


def widened(kind: Kind, array: Any) -> Any:
    """The same values in one of Sheaf's types."""
    name = _checked_type(kind, array)
    if name in _OWN:
        return array
    wide = kind.cast(array, _HELD[name][0])
    if name == "uint64" and (wide < 0).any():
        raise ValueError("uint64 values from 2^63 on do not fit Sheaf's int64")
    return wide


def _common_float(kind: Kind, arrays: list[Any]) -> str:
    names = [name for name in map(kind.type_of, arrays) if name in FLOATS]
    if not names:
        return kind.default_float()
    if all(name == names[0] for name in names):
        return names[0]
    return "float64" if "float64" in names else "float32"


def _as(kind: Kind, array: Any, name: str) -> Any:
    return array if _checked_type(kind, array) == name else kind.cast(array, name)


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

    arrays[MASK:] = [None if array is None else widened(kind, array) for array in arrays[MASK:]]
    factors = [i for i, array in enumerate(arrays[:MASK]) if array is not None]
    is_whole = name not in FLOATS and len(factors) == 1 and takes_integers(call)
    if is_whole:
        arrays[0] = widened(kind, x)
    else:
        # A list takes the type of the arrays beside it.
        typed = [arrays[i] for i in factors if i == 0 or hasattr(given[i], "dtype")]
        common = wanted or _common_float(kind, typed)
        for i in factors:
            arrays[i] = _as(kind, arrays[i], common)
    is_narrow = is_whole and name in _HELD and chooses(call)
    results = kind.execute(
        _for_narrow(call, name) if is_narrow else call, tuple(arrays), axes, bags
    )
    if is_narrow:
        results[0] = kind.cast(results[0], name)
    return results
