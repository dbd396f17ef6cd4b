"""Bags of rows."""

from typing import Any, NamedTuple

from sheaf import _core
from sheaf._call import Arrays, Call
from sheaf._types import evaluate, kind_of, widened


def _indices(values: Any, like: Any = None) -> Any:
    kind = kind_of(values if like is None else like, is_index=True)
    array = kind.take(values, like)
    # An empty list would be of floats.
    if not hasattr(values, "dtype") and 0 in array.shape:
        return kind.cast(array, "int64")
    return widened(kind, array)


def _number(count: Any) -> Any:
    """A scalar array's value. `int()` would have a compiler take a symbol for a constant."""
    return count if isinstance(count, int) or not hasattr(count, "dtype") else count.item()


def size_for(keys: Any) -> Any:
    """The least number of bags that `keys` fit."""
    return 0 if 0 in keys.shape else keys.max().clip(0).item() + 1


class Segments:
    """Groups the rows of axis 0 into bags, for arrays of any library on any device.

    What an operation needs beyond the bags is worked out once and kept, so keep a `Segments` for
    as long as its rows stay the same. `len()` is the number of bags.
    """

    _kind: str
    _arrays: Arrays
    _size: int
    _rows: int  # Negative if only the arrays know.
    _bags: _core.Bags | None

    def __init__(self, *_: Any, **__: Any) -> None:
        raise TypeError("use Segments.from_keys, from_lengths, from_offsets or from_edges")

    @staticmethod
    def _held(
        kind: str, arrays: Arrays, size: int, rows: int, bags: _core.Bags | None
    ) -> "Segments":
        made = object.__new__(Segments)
        made._kind, made._arrays, made._size, made._bags = kind, arrays, size, bags
        made._rows = rows if bags is None else bags.rows
        return made

    @staticmethod
    def _of(
        kind: str, arrays: Arrays, size: int, rows: int, defers_checks: bool = False
    ) -> "Segments":
        bags = kind_of(arrays[0]).group(kind, arrays, size, rows, defers_checks)
        return Segments._held(kind, arrays, size, rows, bags)

    @staticmethod
    def from_keys(keys: Any, size: int | None = None) -> "Segments":
        """Row i is in bag `keys[i]`, of `size` bags; by default, of as many as the keys need."""
        keys = _indices(keys)
        count = size_for(keys) if size is None else _number(size)
        rows = keys.shape[0] if keys.ndim else 0
        return Segments._of("keys", (keys,), count, rows, size is not None)

    @staticmethod
    def from_lengths(lengths: Any, rows: int | None = None) -> "Segments":
        """Consecutive bags of these lengths. Their total, `rows`, is as for `from_offsets`."""
        return Segments._consecutive("lengths", _indices(lengths), rows, 0)

    @staticmethod
    def from_offsets(offsets: Any, rows: int | None = None) -> "Segments":
        """Bag k is the rows from `offsets[k]` up to `offsets[k + 1]`, starting at 0.

        `rows` is the last offset. Without it, PyTorch's bags on a GPU take it from the first array
        that they reduce; if another use comes first, it waits for the GPU.
        """
        return Segments._consecutive("offsets", _indices(offsets), rows, 1)

    @staticmethod
    def _consecutive(kind: str, numbers: Any, rows: int | None, extra: int) -> "Segments":
        size = numbers.shape[0] - extra if numbers.ndim else 0
        if rows is not None:
            return Segments._of(kind, (numbers,), size, _number(rows), True)
        if getattr(numbers, "is_cuda", False):
            return Segments._held(kind, (numbers.clone(),), size, -1, None)
        return Segments._of(kind, (numbers,), size, -1)

    @staticmethod
    def from_edges(sources: Any, targets: Any, rows: int, size: int) -> "Segments":
        """Edge e puts row `sources[e]`, of `rows`, into bag `targets[e]`, of `size`.

        A row may be in any number of bags, and is read in place.
        """
        sources = _indices(sources)
        arrays = (sources, _indices(targets, sources))
        return Segments._of("edges", arrays, _number(size), _number(rows), True)

    def __len__(self) -> int:
        return self._size

    @property
    def rows(self) -> int:
        """The number of rows that an array must have."""
        return self._rows if self._rows >= 0 else self._made().rows

    def lengths(self) -> Any:
        """Each bag's number of members, in int64, of the library that the bags came from."""
        return evaluate(Call("lengths"), self._arrays[:1], None, (self,), False)[0]

    def __repr__(self) -> str:
        return f"<Segments of {self.rows} rows in {self._size} bags>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Segments._of, (self._kind, self._arrays, self._size, self._rows)

    def _made(self, rows: int = -1) -> _core.Bags:
        """Bags from compiled code, and those on a GPU without `rows`, are made on first use."""
        if self._bags is None:
            rows = self._rows if self._rows >= 0 else rows
            self._bags = kind_of(self._arrays[0]).group(
                self._kind, self._arrays, self._size, rows, True
            )
        assert self._bags is not None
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
    (keys, bag_of_rows), bags = kind.group_ids(_indices(ids))
    segments = Segments._held("keys", (bag_of_rows,), keys.shape[0], bags.rows, bags)
    return Groups(keys if kind.type_of(keys) == name else kind.cast(keys, name), segments)
