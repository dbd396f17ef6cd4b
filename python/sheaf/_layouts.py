"""torch_scatter's groupings, along any axis and for each slice, as bags along axis 0."""

import math
from typing import Any

import torch
from torch import Tensor

from sheaf._call import Call
from sheaf._segments import Segments, size_for
from sheaf._types import evaluate


def axis_of(src: Tensor, dim: int) -> int:
    axes: int = src.dim()
    if not -axes <= dim < axes:
        raise IndexError(f"dimension {dim} is out of range for shape {list(src.shape)}")
    return dim % axes


def broadcast(src: Tensor, other: Tensor, dim: int) -> Tensor:
    """An index in the shape of `other`. A vector lies along `dim`; any other starts at axis 0."""
    return _aligned(src, other.dim(), axis_of(other, dim)).expand(other.shape)


def _aligned(index: Tensor, axes: int, dim: int) -> Tensor:
    shape = (1,) * dim + tuple(index.shape) if index.dim() == 1 else tuple(index.shape)
    return index.reshape(shape + (1,) * (axes - len(shape)))


class Layout:
    """Says how tensors whose axis `dim` has `length` members, or `size` bags, become rows."""

    bags: Segments
    dim: int
    length: int
    size: int

    def rows_of(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def from_bags(self, y: Tensor) -> Tensor:
        raise NotImplementedError

    def places_of(self, rows: Tensor) -> Tensor:
        """Where rows lie along `dim`."""
        raise NotImplementedError

    def run(self, call: Call, x: Tensor) -> list[Tensor]:
        """Results have the type of `x` under autocast too, as PyTorch's scatters have."""
        return evaluate(call, (x,), None, (self.bags,), False)

    def reduce(self, name: str, src: Tensor, **options: Any) -> Tensor:
        return self.from_bags(self.run(Call(name, **options), self.rows_of(src))[0])

    def chosen(self, values: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Values chosen from rows, and their places, which are `length` in an empty bag."""
        places = torch.where(rows < 0, self.length, self.places_of(rows))
        return self.from_bags(values), self.from_bags(places)

    def counts(self, src: Tensor) -> Tensor:
        """The bags' lengths, which broadcast to a reduction of `src`."""
        raise NotImplementedError


class ByKeys(Layout):
    """For an index with a key for each member.

    If the index differs among slices, each slice has bags of its own. The slice is the key's lowest
    digit, so that an index out of range cannot reach another's bag.
    """

    def __init__(self, shape: Any, index: Tensor, dim: int, size: int | None) -> None:
        self.dim, self.length = dim, shape[dim]
        self.size = size_for(index) if size is None else size
        self._varied: list[int] = []
        if index.dim() != 1 or index.shape[0] != self.length:
            index = _aligned(index, len(shape), dim).expand(shape)
            axes = [d for d in range(len(shape)) if d != dim]
            self._varied = [d for d in axes if shape[d] == 0 or (shape[d] > 1 and index.stride(d))]
            kept = [
                slice(None) if d in (dim, *self._varied) else slice(1) for d in range(len(shape))
            ]
            index = index[tuple(kept)]
        self._front = (dim, *self._varied)
        self._slices = [shape[d] for d in self._varied]
        self._count = math.prod(self._slices)
        if index.dim() > 1:
            index = self._moved(index).reshape(self.length, self._count)
            if self._varied:
                index = torch.arange(self._count, device=index.device).add(index, alpha=self._count)
            index = index.flatten()
        self.bags = Segments.from_keys(index, self.size * self._count)

    def _moved(self, x: Tensor) -> Tensor:
        return x.movedim(self._front, tuple(range(len(self._front))))

    def rows_of(self, x: Tensor) -> Tensor:
        return x if self._front == (0,) else self._moved(x).flatten(0, len(self._varied))

    def _restored(self, y: Tensor, count: int) -> Tensor:
        if self._front == (0,):
            return y
        y = y.reshape(count, *self._slices, *y.shape[1:])
        return y.movedim(tuple(range(len(self._front))), self._front).contiguous()

    def from_bags(self, y: Tensor) -> Tensor:
        return self._restored(y, self.size)

    def from_rows(self, y: Tensor) -> Tensor:
        return self._restored(y, self.length)

    def places_of(self, rows: Tensor) -> Tensor:
        return rows // self._count if self._varied else rows

    def counts(self, src: Tensor) -> Tensor:
        ones = (1,) * (src.dim() - len(self._front))
        return self.from_bags(self.bags.lengths().reshape(self.size * self._count, *ones))


class ByOffsets(Layout):
    """For offsets along the last axis of `indptr`, whose other axes are the first of the tensor.

    They may leave out members at either end. A spare bag there takes them, unless they are known
    not to, which would take a wait on a GPU.
    """

    def __init__(self, shape: Any, indptr: Tensor) -> None:
        self.dim = indptr.dim() - 1
        self.length, self.size = shape[self.dim], max(indptr.shape[-1] - 1, 0)
        self._slices = tuple(shape[: self.dim])
        self._count = math.prod(self._slices)
        is_known = self.dim == 0 and indptr.is_cpu and not torch.compiler.is_compiling()
        if indptr.shape[-1] == 0:
            indptr = indptr.new_zeros((*indptr.shape[:-1], 1))
        self._is_whole = is_known and indptr[0].item() == 0 and indptr[-1].item() == self.length
        rows = self._count * self.length
        if not self._is_whole:
            inner = indptr.expand(*self._slices, -1).reshape(self._count, self.size + 1)
            starts = torch.arange(self._count + 1, device=indptr.device) * self.length
            offsets = torch.nn.functional.pad(inner, (1, 0)) + starts[:-1, None]
            indptr = torch.cat([offsets.flatten(), starts[-1:]])
        self.bags = Segments.from_offsets(indptr, rows)

    def rows_of(self, x: Tensor) -> Tensor:
        return x.flatten(0, self.dim)

    def from_bags(self, y: Tensor) -> Tensor:
        if self._is_whole:
            return y
        y = y.reshape(*self._slices, self.size + 2, *y.shape[1:])
        return y.narrow(self.dim, 1, self.size).contiguous()

    def expand(self, y: Tensor) -> Tensor:
        """Each bag's value for its members, and 0 for those in none."""
        if not self._is_whole:
            y = torch.nn.functional.pad(y, (0, 0) * (y.dim() - self.dim - 1) + (1, 1))
        rows = self.run(Call("expand"), self.rows_of(y))[0]
        return rows.reshape(*self._slices, self.length, *rows.shape[1:])

    def places_of(self, rows: Tensor) -> Tensor:
        return rows % max(self.length, 1) if self.dim > 0 else rows

    def counts(self, src: Tensor) -> Tensor:
        lengths = self.bags.lengths()
        return self.from_bags(lengths.reshape(lengths.shape[0], *(1,) * (src.dim() - self.dim - 1)))
