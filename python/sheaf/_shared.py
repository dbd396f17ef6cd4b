"""Bags, and whatever else follows from an index tensor, made once for all who are given it.

What is made is remembered for as long as the tensor's memory lives, with a fingerprint of the
elements that is compared at every use. A GPU is waited for to learn the outcome, unless PyTorch's
version counters say that nothing has changed. The comparison is then an assertion on the GPU.
"""

import functools
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import torch
from torch import Tensor

from sheaf import _core
from sheaf._segments import Segments
from sheaf._tensors import LIBRARY, is_compiled, is_traced

Function = TypeVar("Function", bound=Callable[..., Any])
# For each tensor that counts writes to the arguments: a weak reference, and its version.
Stamp = list[tuple[Any, int]]


@dataclass
class _Entry:
    results: Any
    fingerprint: _core.Fingerprint
    stamp: Stamp | None
    """None where writes go uncounted: to a compiler's own buffers, and to inference tensors."""
    is_settled: bool
    """Compiled code counts its writes to an input beforehand, so one may follow the stamp."""


# Batches may all be slices of one tensor, so only the latest entries are kept for each memory.
_MOST_ENTRIES = 16
FUNCTIONS: dict[str, Callable[..., Any]] = {}
REMEMBERED: "weakref.WeakKeyDictionary[Any, dict[Any, _Entry]]" = weakref.WeakKeyDictionary()


def stamp_of(values: Sequence[Any]) -> Stamp | None:
    owners = [x if x._base is None else x._base for x in values if isinstance(x, Tensor)]
    if any(map(Tensor.is_inference, owners)):
        return None
    return [(weakref.ref(x), x._version) for x in owners]


def _is_current(entry: _Entry, tensors: Any, stamp: Stamp | None, is_eager: bool) -> bool:
    is_counted = False
    if stamp and entry.stamp and len(stamp) == len(entry.stamp):
        pairs = list(zip(stamp, entry.stamp, strict=True))
        is_counted = all([now[0]() is then[0]() for now, then in pairs])
        if is_counted and any([now[1] != then[1] for now, then in pairs]):
            return False
    if not LIBRARY.matches(entry.fingerprint, tensors, not (is_counted and entry.is_settled)):
        return False
    entry.stamp, entry.is_settled = stamp, is_eager or is_counted
    return True


def each_of(results: Any) -> tuple[Any, ...]:
    return results if isinstance(results, tuple) else (results,)


def remembered(name: str, values: Any, stream: int, stamp: Stamp | None, is_eager: bool) -> Any:
    tensors = [x for x in values if isinstance(x, Tensor)]
    outlines = [(x.shape, x.dtype, x.device) if isinstance(x, Tensor) else x for x in values]
    key = (name, stream, tensors[0].storage_offset(), tensors[0].stride(), *outlines)
    entries = REMEMBERED.setdefault(tensors[0].untyped_storage(), {})
    entry = entries.pop(key, None)
    if entry is None or not _is_current(entry, tensors, stamp, is_eager):
        del entry
        if torch.is_inference_mode_enabled():
            # What is made for inference may be saved for a gradient later.
            with torch.inference_mode(False), torch.no_grad():
                results = FUNCTIONS[name](*values)
        else:
            results = FUNCTIONS[name](*values)
        for bags in each_of(results):
            if isinstance(bags, Segments):
                # Otherwise the entry would keep the memory alive that it is waiting on.
                bags._settled()._like = bags._like.new_empty(0)
        entry = _Entry(results, LIBRARY.fingerprint(tensors), stamp, is_eager)
        for old in list(entries)[: 1 - _MOST_ENTRIES]:
            entries.pop(old, None)
    entries[key] = entry
    return entry.results


def stream_of(x: Tensor) -> int:
    return LIBRARY.stream(x.get_device()) if x.is_cuda else 0


def kept(function: Function) -> Function:
    """Has a module's function of tensors run again only when their elements have changed.

    It takes tensors, the first of which its results are kept with, and integers, types and other
    constants. It gives a `Segments`, a new tensor, or a tuple of several, which nobody may change.
    Under torch.compile it is one operator, whose fake kernel is the function itself.
    """
    name = f"{function.__module__}.{function.__qualname__}"
    FUNCTIONS[name] = function

    @functools.wraps(function)
    def call(*given: Any) -> Any:
        values, tensors, inner = list(given), [], []
        for i, x in enumerate(given):
            if isinstance(x, Tensor):
                # PyTorch Geometric's `EdgeIndex` and `Index` count their own writes.
                if type(x) is not Tensor and hasattr(type(x), "as_tensor"):
                    values[i] = x = cast(Any, x).as_tensor()
                    inner.append(x)
                tensors.append(x)
        for x in tensors:
            is_tracked = x.requires_grad and torch.is_grad_enabled()
            if is_tracked or (x is not tensors[0] and x.device != tensors[0].device):
                return function(*values)
        if is_compiled():
            from sheaf import _shared_operator as operator

            return operator.call(name, values, not inner)
        if is_traced(tensors):
            return function(*values)
        stream = stream_of(tensors[0])
        if stream and torch.cuda.is_current_stream_capturing():
            return function(*values)
        return remembered(name, values, stream, stamp_of([*given, *inner]), True)

    return cast(Function, call)


@kept
def _edges(edge_index: Tensor, rows: int, size: int, flipped: bool) -> Segments:
    if edge_index.dim() != 2 or edge_index.shape[0] != 2:
        raise ValueError(f"edge_index must be of shape [2, edges], not {list(edge_index.shape)}")
    ends = edge_index.unbind()
    return Segments._of("edges", ends[::-1] if flipped else ends, size, rows, True)


def edges_of(edge_index: Tensor, rows: int, size: int, flipped: bool = False) -> Segments:
    """Bags whose members are `edge_index[0]` and which are `edge_index[1]`, or the reverse."""
    return _edges(edge_index, rows, size, flipped)


@kept
def keys_of(index: Tensor, size: int) -> Segments:
    return Segments.from_keys(index, size)


@kept
def offsets_of(ptr: Tensor, rows: int) -> Segments:
    return Segments.from_offsets(ptr, rows)
