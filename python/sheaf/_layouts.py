"""torch_scatter's groupings, along any axis and for each slice, as bags along axis 0."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from sheaf import _torch
from sheaf._segments import Segments, number, size_for
from sheaf._tensors import is_readable

# A pass over so many elements takes longer than the few calls that avoid it.
MANY = 1 << 16


def indices(index: Tensor) -> Tensor:
    """Integers in a type that all of PyTorch's own functions take."""
    is_usual = index.dtype in (torch.int64, torch.int32, torch.bool) or index.is_floating_point()
    return index if is_usual and 0 not in index.shape else index.long()


def axis_of(src: Tensor, dim: int) -> int:
    axes: int = src.dim()
    if not -axes <= dim < axes:
        raise IndexError(f"dimension {dim} is out of range for shape {list(src.shape)}")
    return dim % axes


def broadcast(src: Tensor, other: Tensor, dim: int) -> Tensor:
    """An index in the shape of `other`. A vector lies along `dim`; any other starts at axis 0."""
    return aligned(src, other.dim(), axis_of(other, dim)).expand(other.shape)


def aligned(index: Tensor, axes: int, dim: int) -> Tensor:
    shape = (1,) * dim + tuple(index.shape) if index.dim() == 1 else tuple(index.shape)
    return index.reshape(shape + (1,) * (axes - len(shape)))


def unrepeated(index: Tensor, shape: Any, dim: int) -> Tensor:
    """An index for `shape`, with length 1 on the axes where it only repeats; a vector if all do."""
    if index.dim() == 1 and index.shape[0] == shape[dim]:
        return indices(index)
    index = aligned(index, len(shape), dim).expand(shape)
    varies = [
        d != dim and (n == 0 or (n > 1 and index.stride(d) != 0)) for d, n in enumerate(shape)
    ]
    index = index[tuple(slice(None if d == dim or v else 1) for d, v in enumerate(varies))]
    return indices(index if any(varies) else index.flatten())


def in_slices(index: Tensor, dim: int) -> Tensor:
    """An unrepeated index as `[outer, length, inner]`."""
    if index.dim() == 1:
        return index.reshape(1, index.shape[0], 1)
    shape = index.shape
    return index.reshape(math.prod(shape[:dim]), shape[dim], math.prod(shape[dim + 1 :]))


def _at_once(kind: str, array: Tensor, size: int, rows: int) -> Segments:
    return Segments._of(kind, (array,), size, rows, defers=True)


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

    def run(self, name: str, *rows: Tensor, **options: Any) -> list[Tensor]:
        """Results have the type of the rows under autocast too, as PyTorch's scatters have."""
        if rows[0].is_complex() and name in ("sum", "mean", "expand"):
            parts = torch.view_as_real(rows[0].resolve_conj())
            return [torch.view_as_complex(self.run(name, parts, *rows[1:], **options)[0])]
        return list(_torch.run(name, options, rows, None, (self.bags,)))

    def reduce(self, name: str, src: Tensor, **options: Any) -> Tensor:
        return self.from_bags(self.run(name, self.rows_of(src), **options)[0])

    def chosen(self, values: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Values chosen from rows, and their places, which are `length` in an empty bag."""
        places = torch.where(rows < 0, self.length, self.places_of(rows))
        return self.from_bags(values), self.from_bags(places)

    def extremes(self, name: str, src: Tensor, limits: str | None) -> tuple[Tensor, Tensor]:
        rows = self.rows_of(src)
        top, rows = self.run("topk", rows, k=1, smallest=name == "min", empty=0, limits=limits)
        return self.chosen(top.squeeze(1), rows.squeeze(1))

    def counts(self, src: Tensor) -> Tensor:
        """The bags' lengths, which broadcast to a reduction of `src`."""
        raise NotImplementedError


class ByKeys(Layout):
    """For an index with a key for each member. If that differs among slices, so do the bags."""

    def __init__(self, shape: Any, index: Tensor, dim: int, size: int | None) -> None:
        self.index = index = unrepeated(index, shape, dim)
        self.dim, self.length = dim, shape[dim]
        self.size = size_for(index) if size is None else number(size)
        self._front: tuple[int, ...] = (dim,)
        self._count = self._inner = 1
        if index.dim() == 1:
            self.bags = _at_once("keys", index, self.size, self.length)
            return
        self._front = tuple(d for d, n in enumerate(index.shape) if d == dim or n != 1)
        keys = in_slices(index, dim)
        self._count, self._inner = keys.shape[0] * keys.shape[2], keys.shape[2]
        self.bags = _at_once("slices", keys, self.size * self._count, keys.numel())

    def rows_of(self, x: Tensor) -> Tensor:
        if self._front == (0,):
            return x
        return x.movedim(self._front, tuple(range(len(self._front)))).flatten(
            0, len(self._front) - 1
        )

    def _restored(self, y: Tensor, count: int) -> Tensor:
        if self._front == (0,):
            return y
        front = [count if d == self.dim else self.index.shape[d] for d in self._front]
        y = y.reshape(*front, *y.shape[1:])
        return y.movedim(tuple(range(len(self._front))), self._front).contiguous()

    def from_bags(self, y: Tensor) -> Tensor:
        return self._restored(y, self.size)

    def from_rows(self, y: Tensor) -> Tensor:
        return self._restored(y, self.length)

    def expand(self, y: Tensor) -> Tensor:
        """Each bag's value for its members."""
        return self.from_rows(self.run("expand", self.rows_of(y))[0])

    def places_of(self, rows: Tensor) -> Tensor:
        if len(self._front) > 1 and self._front[-1] != self.dim:
            rows = rows // max(self._inner, 1)
        return rows if self._front[0] == self.dim else rows % max(self.length, 1)

    def counts(self, src: Tensor) -> Tensor:
        ones = (1,) * (src.dim() - len(self._front))
        return self.from_bags(self.bags.lengths().reshape(self.size * self._count, *ones))


class ByOffsets(Layout):
    """For offsets along the last axis of `indptr`, whose other axes are the first of the tensor.

    They may leave out members at either end. Those are cut off if the offsets can be read, which
    would take a wait on a GPU, and any others go to a spare bag at each end. With `must_cover`,
    offsets that cannot be read are refused if they leave any out.
    """

    def __init__(self, shape: Any, indptr: Tensor, must_cover: bool = False) -> None:
        self.dim = indptr.dim() - 1
        self.length, self.size = shape[self.dim], indptr.shape[-1] - 1
        self._slices = tuple(shape[: self.dim]) if self.dim else ()
        if self.size < 0:
            self.size, indptr = 0, indptr.new_zeros((*indptr.shape[:-1], 1))
        offsets = indptr = indices(indptr)
        is_known = is_readable(indptr)
        self.has_spares = self.dim > 0 or not (is_known or must_cover)
        self.begin, self.span, self.is_cut = 0, self.length, False
        if is_known and (self.dim == 0 or math.prod(shape) >= MANY):
            offsets = self._cut(indptr)
        if self.has_spares:
            offsets = self._with_spares(offsets)
        count = math.prod(self._slices)
        bags = count * (self.size + 2) if self.has_spares else self.size
        try:
            self.bags = _at_once("offsets", offsets, bags, count * self.span)
        except ValueError:
            if is_known:
                self._explain(indptr)
            raise

    def _cut(self, indptr: Tensor) -> Tensor:
        if self.dim == 0:
            numbers = indptr.tolist() if self.size < 64 else [indptr[0].item(), indptr[-1].item()]
            begin, end = numbers[0], numbers[-1]
        else:
            begin, end = indptr[..., 0].min().item(), indptr[..., -1].max().item()
        if not 0 <= begin <= end <= self.length:
            self._explain(indptr)
        self.begin, self.span, self.is_cut = begin, end - begin, end - begin < self.length
        return indptr - begin if begin else indptr

    def _with_spares(self, offsets: Tensor) -> Tensor:
        if self.dim == 0:
            return pad(pad(offsets, (1, 0)), (0, 1), value=self.span)
        count = math.prod(self._slices)
        inner = offsets.expand(*self._slices, -1).reshape(count, self.size + 1)
        starts = torch.arange(count + 1, device=offsets.device) * self.span
        return torch.cat([(pad(inner, (1, 0)) + starts[:-1, None]).flatten(), starts[-1:]])

    def _explain(self, indptr: Tensor) -> None:
        """Raises the error of a bad offset, in the caller's own numbers."""
        is_bad = (indptr < 0) | (indptr > self.length)
        is_bad[..., 1:] |= indptr[..., 1:] < indptr[..., :-1]
        for place in is_bad.nonzero()[:1].tolist():
            raise ValueError(
                f"the offsets must rise within [0, {self.length}], but position {place} has"
                f" {indptr[tuple(place)].item()}"
            ) from None

    def spanned(self, x: Tensor) -> Tensor:
        """A view of what is not cut off."""
        return x.narrow(self.dim, self.begin, self.span) if self.is_cut else x

    def rows_of(self, x: Tensor) -> Tensor:
        return self.spanned(x).flatten(0, self.dim)

    def from_bags(self, y: Tensor) -> Tensor:
        if not self.has_spares:
            return y
        y = y.reshape(*self._slices, self.size + 2, *y.shape[1:])
        return y.narrow(self.dim, 1, self.size).contiguous()

    def expand(self, y: Tensor) -> Tensor:
        """Each bag's value for its members in the span, and 0 for those in none."""
        if self.has_spares:
            y = pad(y, (0, 0) * (y.dim() - self.dim - 1) + (1, 1))
        rows = self.run("expand", y.flatten(0, self.dim))[0]
        return rows.reshape(*self._slices, self.span, *rows.shape[1:])

    def places_of(self, rows: Tensor) -> Tensor:
        places = rows % max(self.span, 1) if self.dim > 0 else rows
        return places + self.begin if self.begin else places

    def counts(self, src: Tensor) -> Tensor:
        lengths = self.bags.lengths()
        return self.from_bags(lengths.reshape(lengths.shape[0], *(1,) * (src.dim() - self.dim - 1)))
