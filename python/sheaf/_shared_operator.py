"""The functions of `_shared` under torch.compile, where each call is one operator.

It is a module of its own because marking functions imports Dynamo, which takes seconds.
"""

import ast
import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.fx.experimental.proxy_tensor import get_proxy_mode

from sheaf._compiling import shorten
from sheaf._requests import bits_of
from sheaf._segments import CHECKED, Segments
from sheaf._shared import FUNCTIONS, each_of, remembered, stamp_of, stream_of
from sheaf._tensors import LIBRARY
from sheaf._torch import tables_of

# The operator gives copies, as a compiler may overwrite them. Bags are a header, which has no
# elements and whose shape has their sizes and a bit for each checked table, and then those tables.
_HEADER = torch.uint32


def _is_input(x: Tensor) -> bool:
    """Whether it is the caller's own. A compiler counts no write to the buffers that it reuses."""
    if (mode := get_proxy_mode()) is None:
        return False
    x.clone()  # A node that names it, and that the compiler drops.
    last = next(iter(reversed(mode.tracer.graph.nodes)))
    return last.target is torch.ops.aten.clone.default and last.args[0].op == "placeholder"


def _outputs(name: str, words: Any, tensors: Any, numbers: Any, are_plain: bool) -> Any:
    are_counted = are_plain and all(map(_is_input, tensors))
    return torch.ops.sheaf.kept(name, words, tensors, numbers, are_counted)


def call(name: str, values: Sequence[Any], are_plain: bool) -> Any:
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
    outputs, results = list(_outputs(name, words, tensors, numbers, are_plain)), []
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


def _kernel(is_real: bool, name: str, words: Any, *given: Any) -> list[Tensor]:
    tensors, numbers, are_counted = given
    rest = {"tensor": iter(tensors), "number": iter(numbers)}
    values = [next(rest[word]) if word in rest else _constant(word) for word in words]
    # On any other stream a CUDA graph may be warming up, and then a call must keep no memory.
    remembers = is_real and not stream_of(tensors[0])
    stamp = stamp_of(tensors) if remembers and are_counted else None
    results = remembered(name, values, 0, stamp, False) if remembers else FUNCTIONS[name](*values)
    outputs = []
    for y in each_of(results):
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


_ARGUMENTS = "str function, str[] words, Tensor[] tensors, SymInt[] numbers, bool are_counted"
_real = functools.partial(_kernel, True)
torch.library.define("sheaf::kept", f"({_ARGUMENTS}) -> Tensor[]")
torch.library.impl("sheaf::kept", "CompositeExplicitAutograd", torch.compiler.disable(_real))
torch.library.register_fake("sheaf::kept", functools.partial(_kernel, False))
torch.compiler.allow_in_graph(_outputs)
shorten(torch.ops.sheaf.kept.default, _real)
