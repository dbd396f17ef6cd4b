"""Bags, and whatever else follows from an index tensor, made once for all who are given it.

What is made is remembered for as long as the tensor's memory lives, with a fingerprint of the
elements that is compared at every use. A GPU is waited for to learn the outcome, unless PyTorch's
version counters say that nothing has changed. The comparison is then an assertion on the GPU.
"""

import ast
import functools
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import torch
from torch import Tensor

from sheaf import _core
from sheaf._requests import bits_of
from sheaf._segments import CHECKED, Segments
from sheaf._tensors import LIBRARY, has_transforms, is_traced
from sheaf._torch import tables_of

Function = TypeVar("Function", bound=Callable[..., Any])
# For each tensor that counts writes to the arguments: a weak reference, and its version.
Stamp = list[tuple[Any, int]]


@dataclass
class _Entry:
    results: Any
    fingerprint: _core.Fingerprint
    stamp: Stamp | None
    """None where writes go uncounted: in compiled code, and to inference tensors."""


# Batches may all be slices of one tensor, so only the latest entries are kept for each memory.
_MOST_ENTRIES = 16
_FUNCTIONS: dict[str, Callable[..., Any]] = {}
REMEMBERED: "weakref.WeakKeyDictionary[Any, dict[Any, _Entry]]" = weakref.WeakKeyDictionary()


def _plain(value: Any) -> Any:
    """The tensor inside PyTorch Geometric's `EdgeIndex` or `Index`."""
    is_wrapper = isinstance(value, Tensor) and type(value) is not Tensor
    return value.as_tensor() if is_wrapper and hasattr(type(value), "as_tensor") else value


def _stamp_of(values: Sequence[Any]) -> Stamp | None:
    owners = [x if x._base is None else x._base for x in values if isinstance(x, Tensor)]
    if any(map(Tensor.is_inference, owners)):
        return None
    return [(weakref.ref(x), x._version) for x in owners]


def _is_current(entry: _Entry, tensors: Sequence[Tensor], stamp: Stamp | None) -> bool:
    if stamp and entry.stamp and len(stamp) == len(entry.stamp):
        pairs = list(zip(stamp, entry.stamp, strict=True))
        if all([now[0]() is then[0]() for now, then in pairs]):
            is_same = all([now[1] == then[1] for now, then in pairs])
            return is_same and LIBRARY.matches(entry.fingerprint, tensors, False)
    if is_same := LIBRARY.matches(entry.fingerprint, tensors, True):
        entry.stamp = stamp
    return is_same


def _each(results: Any) -> tuple[Any, ...]:
    return results if isinstance(results, tuple) else (results,)


def _remembered(name: str, values: Sequence[Any], stream: int, stamp: Stamp | None) -> Any:
    tensors = [x for x in values if isinstance(x, Tensor)]
    outlines = [(x.shape, x.dtype, x.device) if isinstance(x, Tensor) else x for x in values]
    key = (name, stream, tensors[0].storage_offset(), tensors[0].stride(), *outlines)
    entries = REMEMBERED.setdefault(tensors[0].untyped_storage(), {})
    entry = entries.pop(key, None)
    if entry is None or not _is_current(entry, tensors, stamp):
        del entry
        # What is made for inference may be saved for a gradient later.
        with torch.inference_mode(False), torch.no_grad():
            results = _FUNCTIONS[name](*values)
        for bags in _each(results):
            if isinstance(bags, Segments):
                # Otherwise the entry would keep the memory alive that it is waiting on.
                bags._settled()._like = bags._like.new_empty(0)
        entry = _Entry(results, LIBRARY.fingerprint(tensors), stamp)
        for old in list(entries)[: 1 - _MOST_ENTRIES]:
            entries.pop(old, None)
    entries[key] = entry
    return entry.results


def _stream_of(x: Tensor) -> int:
    return LIBRARY.stream(x.get_device()) if x.is_cuda else 0


def kept(function: Function) -> Function:
    """Has a module's function of tensors run again only when their elements have changed.

    It takes tensors, the first of which its results are kept with, and integers, types and other
    constants. It gives a `Segments`, a new tensor, or a tuple of several, which nobody may change.
    Under torch.compile it is one operator, whose fake kernel is the function itself.
    """
    name = f"{function.__module__}.{function.__qualname__}"
    _FUNCTIONS[name] = function

    @functools.wraps(function)
    def call(*given: Any) -> Any:
        values = [_plain(value) for value in given]
        tensors = [x for x in values if isinstance(x, Tensor)]
        for x in tensors:
            if x.device != tensors[0].device or (x.requires_grad and torch.is_grad_enabled()):
                return function(*values)
        if torch.compiler.is_dynamo_compiling() and not has_transforms():
            from sheaf._compiling import is_exporting

            if not is_exporting():
                return _through_operator(name, values)
        if is_traced(tensors):
            return function(*values)
        stream = _stream_of(tensors[0])
        if stream and torch.cuda.is_current_stream_capturing():
            return function(*values)
        inner = [x for x, outer in zip(values, given, strict=True) if x is not outer]
        return _remembered(name, values, stream, _stamp_of([*given, *inner]))

    return cast(Function, call)


@kept
def _edges(edge_index: Tensor, rows: int, size: int, flipped: bool) -> Segments:
    if edge_index.dim() != 2 or edge_index.shape[0] != 2:
        raise ValueError(f"edge_index must be of shape [2, edges], not {list(edge_index.shape)}")
    return Segments.from_edges(edge_index[int(flipped)], edge_index[1 - flipped], rows, size)


def edges_of(edge_index: Tensor, rows: int, size: int, flipped: bool = False) -> Segments:
    """Bags whose members are `edge_index[0]` and which are `edge_index[1]`, or the reverse."""
    return _edges(edge_index, rows, size, flipped)


@kept
def keys_of(index: Tensor, size: int) -> Segments:
    return Segments.from_keys(index, size)


@kept
def offsets_of(ptr: Tensor, rows: int) -> Segments:
    return Segments.from_offsets(ptr, rows)


# The operator gives copies, as a compiler may overwrite them. Bags are a header, which has no
# elements and whose shape has their sizes and a bit for each checked table, and then those tables.
_HEADER = torch.uint32


def _through_operator(name: str, values: Sequence[Any]) -> Any:
    words, tensors, numbers = [], [], []
    for value in values:
        if isinstance(value, Tensor):
            words.append("tensor")
            tensors.append(value.detach() if value.requires_grad else value)
        elif isinstance(value, int) and not isinstance(value, bool):
            words.append("number")
            numbers.append(value)
        else:
            words.append(repr(value))
    outputs, results = list(torch.ops.sheaf.kept(name, words, tensors, numbers)), []
    while outputs:
        y = outputs.pop(0)
        if y.dtype == _HEADER:
            _, size, rows, bits = y.shape
            tables = [outputs.pop(0) if bits >> i & 1 else None for i in range(len(CHECKED))]
            y = Segments._held(tensors[0].new_empty(0), size, rows, None, tables)
        results.append(y)
    return tuple(results) if len(results) > 1 else results[0]


@functools.cache
def _constant(word: str) -> Any:
    is_type = word.startswith("torch.")
    return getattr(torch, word.removeprefix("torch.")) if is_type else ast.literal_eval(word)


def _kernel(is_real: bool, name: str, words: list[str], tensors: Any, numbers: Any) -> list[Tensor]:
    rest = {"tensor": iter(tensors), "number": iter(numbers)}
    values = [next(rest[word]) if word in rest else _constant(word) for word in words]
    # On any other stream a CUDA graph may be warming up, and then a call must keep no memory.
    remembers = is_real and not _stream_of(tensors[0])
    results = _remembered(name, values, 0, None) if remembers else _FUNCTIONS[name](*values)
    outputs = []
    for y in _each(results):
        if isinstance(y, Tensor):
            outputs.append(y.clone(memory_format=torch.contiguous_format))
            continue
        tables = [x if x is None else x.clone() for x in tables_of(y._settled())]
        if remembers:
            LIBRARY.lend(y._bags, tables)
        shape = (0, y._size, y._rows, bits_of([x is not None for x in tables]))
        outputs.append(tensors[0].new_empty(shape, dtype=_HEADER))
        outputs += [x for x in tables if x is not None]
    return outputs


_SCHEMA = "(str function, str[] words, Tensor[] tensors, SymInt[] numbers) -> Tensor[]"
torch.library.define("sheaf::kept", _SCHEMA)
torch.library.impl("sheaf::kept", "CompositeExplicitAutograd", functools.partial(_kernel, True))
torch.library.register_fake("sheaf::kept", functools.partial(_kernel, False))
