"""Bags of rows."""

import math
from collections.abc import Sequence
from typing import Any

from sheaf import _arrays, _core, _lists
from sheaf._table import OPERATIONS, Arrays, Options, evaluate, kind_of

# The tables that say what the bags are. Others are worked out from them.
CHECKED = _core.tables[:3]


def _indices(values: Any, like: Any = None) -> Any:
    return kind_of(values if like is None else like, True).take(values, like)


def number(count: Any) -> Any:
    """A scalar array's value. `int()` would have a compiler take a symbol for a constant."""
    return count if isinstance(count, int) or not hasattr(count, "dtype") else count.item()


def size_for(keys: Any) -> Any:
    """The least number of bags that `keys` fit."""
    return 0 if 0 in keys.shape else max(evaluate("max", keys, {})[0].item(), 0) + 1


class Segments:
    """Groups the rows of axis 0 into bags, for arrays of any library on any device.

    It holds its own copy of what it is given. What an operation needs beyond that is worked out
    once and kept, so keep a `Segments` for as long as its rows stay the same. `len()` is the number
    of bags. It can be pickled, and passed to and from `torch.compile` and `jax.jit`.

    Example:
        >>> bags = sheaf.Segments.from_keys([1, 0, 1])
        >>> len(bags), bags.rows, sheaf.sum([1, 10, 100], bags)
        (2, 3, array([ 10, 101]))
    """

    _bags: Any  # The binding's, or None if they were made in compiled code.
    _tables: Arrays | None  # If they were made in compiled code: the first of `_core.tables`.
    _later: str | None  # The kind, while `_like` holds offsets or lengths of unknown rows.
    _like: Any  # It says which library and device they came from.
    _size: int
    _rows: Any

    def __init__(self, *_: Any, **__: Any) -> None:
        raise TypeError("use Segments.from_keys, from_lengths, from_offsets or the like")

    @staticmethod
    def _held(like: Any, size: int, rows: Any, bags: Any, tables: Any = None) -> "Segments":
        made = object.__new__(Segments)
        made._like, made._size, made._rows, made._bags = like, size, rows, bags
        made._tables, made._later = tables, None
        return made

    @staticmethod
    def _of(kind: str, arrays: Arrays, size: int, rows: Any, defers: bool = False) -> "Segments":
        """Stored pickles call this, by its name and with the first four arguments."""
        like, name = arrays[0], "from_" + kind
        library = kind_of(like)
        if not library.is_traced(arrays):
            made = library.library_for(like).group(name, arrays, size, rows, defers)
            return Segments._held(like, size, *made)
        rows = math.prod(like.shape) if kind == "keys" else rows
        options = {key: size if key == "size" else rows for key in OPERATIONS[name].options}
        return Segments._traced(name, options, arrays, size, rows)

    @staticmethod
    def _traced(name: str, options: Options, arrays: Arrays, size: int, rows: Any) -> "Segments":
        """Bags in compiled code, from the tables that an operation gives."""
        library = kind_of(arrays[0])
        found = library.execute(name, options, arrays, None, ())
        named = dict(zip(OPERATIONS[name].results, found, strict=True))
        made = Segments._held(arrays[0], size, rows, None, [named.get(key) for key in CHECKED])
        return library.completed(made)  # type: ignore[no-any-return]

    @staticmethod
    def from_keys(keys: Any, size: int | None = None, *, skip: int | None = None) -> "Segments":
        """Bags from a key for each row, in any order.

        Args:
            keys: A vector of integers. Row i is in bag `keys[i]`.
            size: The number of bags; by default, as many as the keys need, for which a GPU is
                waited for. `jax.jit` needs it.
            skip: A key, such as -1, that puts its row in no bag. A GPU is then waited for, and
                `jax.jit` cannot make the bags.

        Example:
            >>> sheaf.Segments.from_keys([2, 0, 2], 4).lengths()
            array([1, 0, 2, 0])
        """
        keys = kind_of(keys, True).take(keys)
        if skip is not None:
            if size is None:
                highest = evaluate("max", keys, {"mask": keys != skip, "empty": 0})[0].item()
                size = max(int(highest), 0) + 1
            if hasattr(keys, "is_cuda") and kind_of(keys).is_traced([keys]):
                rows = (keys != skip).nonzero()[:, 0]
                return Segments.from_edges(rows, keys[rows], keys.shape[0], size)
            return made_eagerly("skip_keys", [keys], number(size), number(skip))[1]
        count = size_for(keys) if size is None else size if type(size) is int else number(size)
        return Segments._of("keys", (keys,), count, None, size is not None)

    @staticmethod
    def from_lengths(lengths: Any, rows: int | None = None) -> "Segments":
        """Consecutive bags of these lengths.

        Args:
            lengths: A vector of integers.
            rows: Their total, as for `from_offsets`.

        Example:
            >>> sheaf.sum([1, 2, 4], sheaf.Segments.from_lengths([2, 0, 1]))
            array([3, 0, 4])
        """
        return Segments._consecutive("lengths", _indices(lengths), rows, 0)

    @staticmethod
    def from_offsets(offsets: Any, rows: int | None = None) -> "Segments":
        """Consecutive bags between these offsets.

        Args:
            offsets: A vector of integers that starts at 0. Bag k is the rows from `offsets[k]` up
                to `offsets[k + 1]`.
            rows: The last offset. Without it, PyTorch's bags on a GPU, and bags in compiled code,
                take it from the array that they reduce. Another use has to read the offsets.

        Example:
            >>> sheaf.sum([1, 2, 4], sheaf.Segments.from_offsets([0, 2, 3]))
            array([3, 4])
        """
        return Segments._consecutive("offsets", _indices(offsets), rows, 1)

    @staticmethod
    def _consecutive(kind: str, numbers: Any, rows: int | None, extra: int) -> "Segments":
        size, rows = numbers.shape[0] - extra if numbers.ndim else 0, number(rows)
        if type(rows) is int and rows < 0:
            raise ValueError(f"the number of rows, {rows}, is negative")
        is_tensor = hasattr(numbers, "is_cuda")
        if rows is None and (
            is_tensor and numbers.is_cuda or kind_of(numbers).is_traced([numbers])
        ):
            made = Segments._held(numbers.clone() if is_tensor else numbers, size, None, None)
            made._later = kind
            return made
        return Segments._of(kind, (numbers,), size, rows, rows is not None)

    @staticmethod
    def from_edges(sources: Any, targets: Any, rows: int, size: int) -> "Segments":
        """Bags from a graph. A row may be in any number of bags, and is read in place.

        Args:
            sources: Each edge's row.
            targets: Each edge's bag.
            rows: The number of rows.
            size: The number of bags.

        Example:
            >>> sheaf.sum([1, 10], sheaf.Segments.from_edges([0, 1, 1], [0, 0, 1], 2, 2))
            array([11, 10])
        """
        sources = _indices(sources)
        arrays = (sources, _indices(targets, sources))
        return Segments._of("edges", arrays, number(size), number(rows), True)

    @staticmethod
    def from_ranges(begins: Any, ends: Any, rows: int) -> "Segments":
        """Ranges of rows, which may overlap.

        Sums, means, moments, extremes, counts, `logsumexp`, `first` and `last` take memory for the
        rows and the ranges, and none for each member. Other operations list the members.

        Args:
            begins: Each bag's first row.
            ends: The row after each bag's last.
            rows: The number of rows.

        Example:
            >>> sheaf.sum([1, 2, 4], sheaf.Segments.from_ranges([0, 1, 3], [2, 3, 3], 3))
            array([3, 6, 0])
        """
        arrays = of_one_library((begins, ends))
        size = arrays[0].shape[0] if arrays[0].ndim else 0
        return Segments._of("ranges", arrays, size, number(rows))

    @staticmethod
    def from_arrow(column: Any) -> tuple[Any, "Segments"]:
        """The elements of a column of lists, and a bag for each list.

        Numbers and dates come as a NumPy array, and anything else as Arrow's. Nulls are left out,
        so a null list is an empty bag. A column of one chunk without nulls is not copied.

        Args:
            column: Lists in Arrow, Polars or pandas. It needs PyArrow.

        Example:
            >>> import pyarrow
            >>> values, bags = sheaf.Segments.from_arrow(pyarrow.array([[1, 2], None, [4, None]]))
            >>> sheaf.sum(values, bags)
            array([3, 0, 4])
        """
        values, lengths = _lists.values_and_lengths(column)
        return values, Segments.from_lengths(lengths)

    def __len__(self) -> int:
        return self._size

    @property
    def rows(self) -> int:
        """The number of rows that an array must have."""
        rows: int = self._settled()._rows
        return rows

    def lengths(self) -> Any:
        """Each bag's number of members, in int64, of the library that the bags came from.

        Example:
            >>> sheaf.Segments.from_offsets([0, 2, 3]).lengths()
            array([2, 1])
        """
        return evaluate("lengths", self._like, {}, None, (self,))[0]

    def __repr__(self) -> str:
        return f"<Segments of {'some' if self._later else self._rows} rows in {self._size} bags>"

    def __reduce__(self) -> tuple[Any, ...]:
        library, bags = kind_of(self._like), self._made()
        name, arrays = library.library_for(self._like).recipe(bags)
        arrays = library.adopted(arrays, self._like)
        return Segments._of, (name.removeprefix("from_"), tuple(arrays), *bags.sizes[:2])

    def _settled(self, rows: Any = None) -> "Segments":
        """The same bags with a known number of rows, which is `rows` if an array has said so."""
        kind, numbers = self._later, self._like
        if kind is None:
            return self
        is_traced = kind_of(numbers).is_traced([numbers])
        if is_traced and rows is None:
            rows = (numbers.sum() if kind == "lengths" else numbers[-1]).item()
        known = Segments._of(kind, (numbers,), self._size, rows, True)
        if not is_traced:
            self.__dict__ = known.__dict__
        return known

    def _made(self, rows: Any = None) -> Any:
        """The binding's bags. Those from compiled code are put together on first use."""
        known = self._settled(rows)
        if known._bags is None:
            library = kind_of(known._like).library_for(known._like)
            known._bags = library.restore(known._tables or (), self._size, known._rows)
        return known._bags


def flattened(name: str, arrays: Arrays, bags: Any, tables_of: Any) -> tuple[list[Any], list[Any]]:
    """The tables of an operation's bags, and the numbers of their bags, rows and edges."""
    tables, sizes = [], []
    for i, each in enumerate(bags):
        known = each._settled(_arrays.rows_in(name, arrays[i]))
        own = tables_of(known)
        tables += own
        sizes += [known._size, known._rows, known._rows if own[2] is None else own[2].shape[0] // 2]
    return tables, sizes


def of_one_library(values: Sequence[Any]) -> list[Any]:
    """Arrays like the first that is of a library other than NumPy, if any is."""
    is_own = [kind_of(x) is not _arrays or _arrays.is_foreign(x) for x in values]
    first = values[is_own.index(True) if any(is_own) else 0]
    library = kind_of(first, True)
    like = library.take(first)
    return [x if x is None else library.take(x, like) for x in values]


def made_eagerly(method: str, values: Sequence[Any], *more: Any) -> tuple[list[Any], Segments]:
    """Bags that no compiler can make, by that method of the binding's, and what comes with them."""
    arrays = of_one_library(values)
    like, library = arrays[0], kind_of(arrays[0])
    if library.is_traced(arrays):
        arrays = [x if x is None else library.untraced(x) for x in arrays]
    found, bags = getattr(library.library_for(like), method)(arrays, *more)
    found = library.adopted(found, like)
    size, rows, _ = bags.sizes
    return found, Segments._held(found[0] if found else arrays[0], size, rows, bags)
