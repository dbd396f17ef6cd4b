"""Gradients and batches of compiled calls, which are the same for PyTorch and for JAX.

A gradient is the same operation with one more stage, and a seed after its arrays, so it has
gradients of its own. source/operations/evaluate.h describes such jobs.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sheaf import _core
from sheaf._table import OPERATIONS, Arrays, Axes, Options

NOTHING_KEPT = (None, None)


@dataclass(frozen=True, eq=False)
class Request:
    """All that a compiled call is given but arrays."""

    name: str
    options: Options
    axes: Axes
    sizes: Sequence[int]
    """For each of its bags, their number and those of their rows and edges."""
    saves: int = 0
    stages: Sequence[int] = ()
    shape: Sequence[int] | None = None
    """That of the input, in its place, for a gradient that does not read it."""
    is_compiled: bool = False
    """Whether torch.compile, which traces the gradient beforehand, makes the call."""

    def outlines(self, arrays: Arrays, default_float: Any = "float64") -> tuple[list[Any], bool]:
        """Without stages: the outputs' shapes and types, and whether a gradient needs the first."""
        fields = self.name, self.options, arrays, self.axes, self.sizes, self.saves
        return _core.outlines(*fields, default_float)

    def roots(self) -> list[tuple[int, ...]]:
        """For each output that can have a gradient, the stages that give it alone."""
        if not self.stages:
            return [()]
        return [(*self.stages[:-1], 1 << place) for place in places_in(self.stages[-1])]


def places_in(bits: int) -> list[int]:
    return [place for place in range(bits.bit_length()) if bits >> place & 1]


def bits_of(flags: Sequence[Any]) -> int:
    return sum(1 << place for place, flag in enumerate(flags) if flag)


def padded(name: str, arrays: Arrays) -> list[Any]:
    return [*arrays, *[None] * (len(OPERATIONS[name].arrays) - len(arrays))]


def is_linear(name: str, options: Options, arrays: Arrays) -> bool:
    """Whether the gradient reads no array but keys, so that neither input nor result is kept."""
    if not OPERATIONS[options.get("reduce", name)].is_linear or options.get("skip_nan"):
        return False
    keys = OPERATIONS[name].arrays
    return len(arrays) == 1 or all(
        x is None or keys[i] == "keys" for i, x in enumerate(arrays) if i
    )


def residuals(request: Request, arrays: Arrays, outputs: Arrays) -> tuple[Request, Arrays, Arrays]:
    """What a gradient needs of a call: a request, arrays, and the result and the stash."""
    if request.stages:
        return request, arrays, NOTHING_KEPT
    if is_linear(request.name, request.options, arrays):
        return replace(request, shape=arrays[0].shape), [None, *arrays[1:]], NOTHING_KEPT
    if not request.saves:
        return request, arrays, NOTHING_KEPT
    result = outputs[0] if request.outlines(arrays)[1] else None
    return request, arrays, (result, outputs[-1])


def pulled(
    run: Callable[[Request, Arrays], Arrays],
    request: Request,
    arrays: Arrays,
    seeds: Arrays,
    wanted: int,
) -> list[Any]:
    """From the outputs' seeds, a gradient for each `wanted` array and None for the others."""
    totals: list[Any] = [None] * len(arrays)
    for root, seed in zip(request.roots(), seeds, strict=False):
        if seed is not None and wanted:
            terms = run(replace(request, stages=(*root, wanted)), [*arrays, seed])
            for place, term in zip(places_in(wanted), terms, strict=True):
                totals[place] = term if totals[place] is None else totals[place] + term
    return totals


def folded(
    xp: Any, request: Request, arrays: Arrays, are_batched: Sequence[bool], size: int
) -> tuple[Request, Arrays] | None:
    """One call for a whole batch, which moves from the arrays' first axis to their last.

    It gives None where the batch cannot be just more columns.
    """
    names = OPERATIONS[request.name].arrays
    order = arrays[0].ndim - are_batched[0] if request.shape is None else len(request.shape)
    axes = None if request.sizes else range(order) if request.axes is None else request.axes
    adds_last = request.name in ("topk", "several") and len(request.axes or ()) > 1
    if names[0] not in ("x", "y") or not 0 < order < 7 or adds_last:
        return None
    moved, move = [], getattr(xp, "movedim", xp.moveaxis)
    for place, (x, is_batched) in enumerate(zip(arrays, are_batched, strict=True)):
        name = names[place] if place < len(names) else "seed"
        if x is not None and name not in ("x", "y", "weights", "mask", "start", "seed"):
            return None
        if x is not None and (name == "seed" or x.ndim - is_batched == order):
            x = move(x, 0, -1) if is_batched else xp.broadcast_to(x[..., None], (*x.shape, size))
        elif is_batched or any(stage >> place & 1 for stage in request.stages):
            return None
        moved.append(x)
    shape = None if request.shape is None else (*request.shape, size)
    axes = None if axes is None else [range(order)[axis] for axis in axes]
    return replace(request, axes=axes, shape=shape, saves=0), moved
