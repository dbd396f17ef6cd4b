"""Bags of rows."""

from typing import Any, NamedTuple

import numpy as np

from sheaf import _core
from sheaf._arrays import in_64_bits, is_foreign
from sheaf._call import Arrays, Call
from sheaf._types import evaluate, kind_of, widened

# NumPy copies so many numbers in less time than it takes to be given the bags' own.
_FEW = 1024


def indices(values: Any, like: Any = None) -> Any:
    """Integers as an array of one of Sheaf's types."""
    kind = kind_of(values if like is None else like, True)
    array = kind.take(values, like)
    if kind.type_of(array) in ("int64", "int32"):
        return array
    # An empty list, or an array made of one, is of floats.
    return kind.cast(array, "int64") if 0 in array.shape else widened(kind, array)


def number(count: Any) -> Any:
    """A scalar array's value. `int()` would have a compiler take a symbol for a constant."""
    return count if isinstance(count, int) or not hasattr(count, "dtype") else count.item()


def size_for(keys: Any) -> Any:
    """The least number of bags that `keys` fit."""
    if 0 in keys.shape:
        return 0
    if is_foreign(keys):
        with in_64_bits(keys):
            return max(keys.max().item(), 0) + 1
    return keys.max().clip(0).item() + 1


class Segments:
    """Groups the rows of axis 0 into bags, for arrays of any library on any device.

    It holds its own copy of what it is given. What an operation needs beyond that is worked out
    once and kept, so keep a `Segments` for as long as its rows stay the same. `len()` is the number
    of bags.
    """

    _kind: str
    _arrays: Arrays  # What pickles and compiled code make the same bags of.
    _like: Any  # It says which library and device they came from, and its values are never read.
    _size: int
    _rows: int  # Negative if only the arrays know.
    _bags: _core.Bags | None

    def __init__(self, *_: Any, **__: Any) -> None:
        raise TypeError("use Segments.from_keys, from_lengths, from_offsets or from_edges")

    @staticmethod
    def _held(
        kind: str, arrays: Arrays, like: Any, size: int, rows: int, bags: _core.Bags | None
    ) -> "Segments":
        made = object.__new__(Segments)
        made._kind, made._arrays, made._like, made._size = kind, arrays, like, size
        made._rows, made._bags = rows if rows >= 0 or bags is None else bags.rows, bags
        return made

    @staticmethod
    def _at_once(kind: str, array: Any, size: int, rows: int) -> "Segments":
        """Bags that are used before the caller can change the array, and so need no copy of it."""
        bags = kind_of(array).group(kind, (array,), size, rows, True)
        return Segments._held(kind, (array,), array, size, rows, bags)

    @staticmethod
    def _of(
        kind: str, arrays: Arrays, size: int, rows: int, defers_checks: bool = False
    ) -> "Segments":
        """Stored pickles call this, by its name and with the first four arguments."""
        like = arrays[0]
        library = kind_of(like)
        bags = library.group(kind, arrays, size, rows, defers_checks)
        if bags is None:
            return Segments._later(kind, arrays, size, rows)
        if type(like) is np.ndarray and like.size < _FEW and len(arrays) == 1:
            return Segments._held(kind, (like.copy(),), like, size, rows, bags)
        kind, arrays = library.contents(bags, like)
        return Segments._held(kind, arrays, like, size, rows, bags)

    @staticmethod
    def _later(kind: str, tensors: Arrays, size: int, rows: int) -> "Segments":
        copies = tuple([tensor.clone() for tensor in tensors])
        return Segments._held(kind, copies, copies[0], size, rows, None)

    @staticmethod
    def from_keys(keys: Any, size: int | None = None) -> "Segments":
        """Row i is in bag `keys[i]`, of `size` bags; by default, of as many as the keys need."""
        keys = indices(keys)
        count = size_for(keys) if size is None else number(size)
        rows = keys.shape[0] if keys.ndim else 0
        return Segments._of("keys", (keys,), count, rows, size is not None)

    @staticmethod
    def from_lengths(lengths: Any, rows: int | None = None) -> "Segments":
        """Consecutive bags of these lengths. Their total, `rows`, is as for `from_offsets`."""
        return Segments._consecutive("lengths", indices(lengths), rows, 0)

    @staticmethod
    def from_offsets(offsets: Any, rows: int | None = None) -> "Segments":
        """Bag k is the rows from `offsets[k]` up to `offsets[k + 1]`, starting at 0.

        `rows` is the last offset. Without it, PyTorch's bags on a GPU take it from the first array
        that they reduce; if another use comes first, it waits for the GPU.
        """
        return Segments._consecutive("offsets", indices(offsets), rows, 1)

    @staticmethod
    def _consecutive(kind: str, numbers: Any, rows: int | None, extra: int) -> "Segments":
        size = numbers.shape[0] - extra if numbers.ndim else 0
        if rows is not None:
            rows = number(rows)
            if isinstance(rows, int) and rows < 0:
                raise ValueError(f"the number of rows, {rows}, is negative")
            return Segments._of(kind, (numbers,), size, rows, True)
        if getattr(numbers, "is_cuda", False):
            return Segments._later(kind, (numbers,), size, -1)
        return Segments._of(kind, (numbers,), size, -1)

    @staticmethod
    def from_edges(sources: Any, targets: Any, rows: int, size: int) -> "Segments":
        """Edge e puts row `sources[e]`, of `rows`, into bag `targets[e]`, of `size`.

        A row may be in any number of bags, and is read in place.
        """
        sources = indices(sources)
        arrays = (sources, indices(targets, sources))
        return Segments._of("edges", arrays, number(size), number(rows), True)

    def __len__(self) -> int:
        return self._size

    @property
    def rows(self) -> int:
        """The number of rows that an array must have."""
        return self._rows if self._rows >= 0 else self._made().rows

    def lengths(self) -> Any:
        """Each bag's number of members, in int64, of the library that the bags came from."""
        return evaluate(Call("lengths"), (self._like,), None, (self,), False)[0]

    def __repr__(self) -> str:
        return f"<Segments of {self.rows} rows in {self._size} bags>"

    def __reduce__(self) -> tuple[Any, ...]:
        kind = kind_of(self._like)
        arrays = tuple(widened(kind, kind.adopt(array, self._like)) for array in self._arrays)
        return Segments._of, (self._kind, arrays, self._size, self._rows)

    def _made(self, rows: int = -1) -> _core.Bags:
        """Bags from compiled code, and those on a GPU without `rows`, are made on first use."""
        if self._bags is None:
            rows = self._rows if self._rows >= 0 else rows
            self._bags = kind_of(self._arrays[0]).group(
                self._kind, self._arrays, self._size, rows, True
            )
        if self._bags is None:
            raise ValueError("these bags are of tensors that have no values")
        return self._bags


class Groups(NamedTuple):
    keys: Any
    """The distinct ids, in ascending order."""
    bags: Segments
    """Bag k has the rows whose id is `keys[k]`."""


def group_by(ids: Any) -> Groups:
    """Groups rows by a vector of integers, however sparse or negative. A GPU is waited for."""
    kind = kind_of(ids)
    name = kind.type_of(kind.take(ids)) if hasattr(ids, "dtype") else "int64"
    (keys,), bags = kind.group_ids(indices(ids))
    segments = Segments._held(*kind.contents(bags, keys), keys, keys.shape[0], bags.rows, bags)
    return Groups(keys if kind.type_of(keys) == name else kind.cast(keys, name), segments)
